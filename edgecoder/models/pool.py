"""How a job finds a model, on this node or a peer, without knowing of the mesh."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from edgecoder.core.chat import Ability, Output, Request
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Attempt, Budget, Source, Task, Tier
from edgecoder.models.offer import Offer

# Most urgent first. Chat and autocomplete are both "interactive".
Urgency = Literal["interactive", "solve", "batch"]
URGENCIES: tuple[Urgency, ...] = get_args(Urgency)
Generate = Callable[[Request], AsyncGenerator[Output]]


# The ledger stores the names of this exception and its subclasses, so they cannot change.
class NobodyCan(MissingError):
    """No model that meets the requirements could be reached. The message says why, node by node."""


class NothingFits(NobodyCan):
    """There are suitable models, but the prompt is too long for each."""


def without_problems(error: Exception, problems: Sequence[str]) -> str:
    """Shortens an error's message for a caller that reports this node's `problems` itself."""
    told = " ".join(problems).rstrip(".")
    return str(error).replace(told, "has no working model") if told else str(error)


def broke_down(attempt: Attempt) -> bool:
    """The engine failed or hung, so asking it again now would do no good."""
    return attempt.outcome == "engine_error" or (attempt.outcome == "timeout" and not attempt.code)


@dataclass(frozen=True)
class ModelRequirements:
    """With neither `tier` nor `model`, each node offers its smallest tier."""

    urgency: Urgency
    place: Literal["here", "anywhere", "idle_peer"] = "anywhere"
    tier: Tier | None = None
    model: str | None = None
    avoid: frozenset[str] = frozenset()  # values of `Placement.worker`
    abilities: frozenset[Ability] = frozenset({"chat"})
    spares: bool = False  # also accept models that are normally used only when named


@dataclass(frozen=True)
class Assignment:
    """A task for one model to attempt. This and Report are part of the peer protocol."""

    task: Task
    attempts: int
    failed: tuple[Attempt, ...] = ()  # earlier candidates, best first
    greedy_first: bool = True
    given: str = ""  # code that the answer builds on
    context: tuple[str, ...] = ()  # searched for secrets to redact from the other fields, and never sent
    budget: Budget = field(default_factory=Budget)
    patience: int | None = None  # it stops once this many attempts in a row have failed in the same way
    draft: str = ""  # an answer to an earlier form of the task, to be changed
    no_opening_for: tuple[str, ...] = ()  # models whose servers seem unable to continue a reply that we begin


@dataclass(frozen=True)
class Report:
    source: Source
    attempts: list[Attempt]
    plan: str | None = None


@dataclass(frozen=True)
class Placement:
    source: Source
    worker: str  # the node's id and the model's name
    is_local: bool
    reason: str


@dataclass(frozen=True)
class Lease:
    """A model on this node, for the caller to make the attempts with."""

    placement: Placement
    generate: Generate


@dataclass(frozen=True)
class Delivery:
    placement: Placement
    report: Report
    redacted: bool = False


class ModelStreams(Protocol):
    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        """Makes this node's models ready, and returns what is wrong with any of them."""

    async def offers(self, need: ModelRequirements) -> list[Offer]:
        """Lists the models that meet the need and can be reached now, this node's first."""

    def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        """Streams a reply from a model that meets the first of `needs` that can be met. Raises NobodyCan.

        A Placement comes first, and only once the model has begun to answer.
        """


class ModelPool(ModelStreams, Protocol):
    def assign(
        self, need: ModelRequirements, assignment: Assignment, emit: Emit
    ) -> AbstractAsyncContextManager[Lease | Delivery]:
        """Gives a Lease if the best model is on this node, or else a peer's finished work. Raises NobodyCan."""
