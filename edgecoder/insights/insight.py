"""Something that the ledger shows, with its evidence and what to do about it."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

InsightKind = Literal[
    "repeated_error",
    "token_spike",
    "escalation_rising",
    "budget_running_out",
    "repeated_work",
    "always_escalates",
    "lesson",
    "worked_well",
]
MOST_JOBS_NAMED = 10


@dataclass(frozen=True)
class Insight:
    id: str  # stays the same while the same thing stays true
    kind: InsightKind
    title: str
    evidence: list[str]
    advice: str
    jobs: list[str] = field(default_factory=list)  # the ids of some that show it
    project: str | None = None  # the repository's root
    lesson: str | None = None  # the line that accepting it adds to the project's context.md

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def digest(*parts: object) -> str:
    """No part may hold a set, whose order differs from one process to the next."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()[:16]


def id_for(kind: InsightKind, *subject: object) -> str:
    """The subject must hold no count, or the insight would be new after each job."""
    return digest(kind, *subject)[:8]
