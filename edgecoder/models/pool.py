"""The seam between solving a task and finding a model for it, here or on a peer."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from edgecoder.core.chat import Ability, Output, Request
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Attempt, Budget, Source, Task, Tier

# Most urgent first. Chat and autocomplete are both "interactive".
Urgency = Literal["interactive", "solve", "batch"]
URGENCIES: tuple[Urgency, ...] = get_args(Urgency)
Generate = Callable[[Request], AsyncGenerator[Output]]


class NobodyCan(MissingError):
    """No model that meets the need could be reached. The message says why, node by node."""


class NothingFits(NobodyCan):
    """There are such models, but the prompt is too long for each."""


def without_problems(error: Exception, problems: Sequence[str]) -> str:
    """The message, for a caller that reports this node's `problems` itself."""
    told = " ".join(problems).rstrip(".")
    return str(error).replace(told, "has no working model") if told else str(error)


@dataclass(frozen=True)
class ModelRequirements:
    """With neither `tier` nor `model`, each node offers its smallest tier."""

    urgency: Urgency
    place: Literal["here", "anywhere", "idle_peer"] = "anywhere"
    tier: Tier | None = None
    model: str | None = None
    avoid: frozenset[str] = frozenset()  # values of `Placement.worker`
    abilities: frozenset[Ability] = frozenset({"chat"})
    spares: bool = False  # whether a model will do that is otherwise used only by name


@dataclass(frozen=True)
class Assignment:
    task: Task
    attempts: int
    failed: tuple[Attempt, ...] = ()  # earlier candidates, best first
    greedy_first: bool = True
    given: str = ""  # code that the answer builds on
    context: tuple[str, ...] = ()  # never sent: text that shows what is secret in the rest
    budget: Budget = field(default_factory=Budget)


@dataclass(frozen=True)
class Report:
    source: Source
    attempts: list[Attempt]
    plan: str | None = None


@dataclass(frozen=True)
class Placement:
    source: Source
    worker: str
    is_local: bool
    reason: str


@dataclass(frozen=True)
class Delivery:
    placement: Placement
    report: Report
    redacted: bool = False


LocalLoop = Callable[[Generate, Source], Awaitable[Report]]


class ModelPool(Protocol):
    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        """Make this node's models ready. Returns what is wrong with any of them."""

    async def work(self, need: ModelRequirements, assignment: Assignment, locally: LocalLoop, emit: Emit) -> Delivery:
        """Calls `locally` if the best model is on this node. Raises NobodyCan."""

    def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        """From a model that meets the first need that can be met. Raises NobodyCan.

        A Placement comes first, and only once the model has begun to answer.
        """
