"""Defines the events that a job sends to its listeners while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from edgecoder.core.chat import Message
from edgecoder.core.task import Attempt, EscalationReason, Gate, Source, Tokens

# Scoring looks for these labels of `Logged` in the ledger, so they must not change.
WHOLE_SUITE, WITH_THE_CHANGE = "the whole suite", "with the change"


@dataclass(frozen=True)
class Notice:
    text: str
    kind: Literal["notice"] = "notice"


class Aside(Notice):
    """This notice is shown but not recorded, since the ledger has a fuller entry of its own."""


class UnreadExample(Notice):
    """An example in the task could not be made into a check."""


@dataclass(frozen=True)
class Progress:
    """A download or a conversion has reached `done` of its `total` bytes."""

    label: str
    done: int
    total: int
    kind: Literal["progress"] = "progress"


@dataclass(frozen=True)
class Writing:
    """A model has been asked, and has written this many tokens so far."""

    node: str
    model: str
    tokens: int
    kind: Literal["writing"] = "writing"


@dataclass(frozen=True)
class Attempted:
    attempt: Attempt
    kind: Literal["attempted"] = "attempted"


class Reported(Attempted):
    """A peer says how its own attempt went. The ledger keeps this apart from what this node's sandbox found."""


@dataclass(frozen=True)
class Spent:
    """One generation has ended."""

    source: Source
    tokens: Tokens
    kind: Literal["spent"] = "spent"


@dataclass(frozen=True)
class Escalated:
    reason: EscalationReason
    text: str
    kind: Literal["escalated"] = "escalated"


@dataclass(frozen=True)
class Logged:
    """One of a project's commands has run. This holds all its output, of which a model sees only a part."""

    label: str
    command: str
    output: str
    exit_code: int | None
    seconds: float
    kind: Literal["logged"] = "logged"


@dataclass(frozen=True)
class Gated:
    """A change has been through the gates. If it passed, `edits` lets a job that resumes try it first."""

    gates: list[Gate]
    score: float
    edits: dict[str, tuple[str, str]]  # by path: a hash of the file as it was, and its new text
    kind: Literal["gated"] = "gated"


@dataclass(frozen=True)
class Stepped:
    """The agent has made one step. A job that resumes replays these."""

    number: int
    source: Source
    told: str  # what the model was told after its last step
    reply: Message
    results: list[str]  # one for each of the reply's calls
    edits: dict[str, tuple[str, str | None]]  # by path: a hash of the file as it was, and its new bytes in base64
    quoted: list[str]  # the files that were first shown in this step
    kind: Literal["stepped"] = "stepped"


@dataclass(frozen=True)
class Kept:
    """A job has ended with no branch. This is its best change, for a job that continues it."""

    edits: dict[str, tuple[str | None, str | None]]  # by path: the file before and after, in base64, if it is there
    kind: Literal["kept"] = "kept"


Event = Notice | Progress | Writing | Attempted | Spent | Escalated | Logged | Gated | Stepped | Kept
Emit = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Discard the event. Callers that have no listener pass this."""
