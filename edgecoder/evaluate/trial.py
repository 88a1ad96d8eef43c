"""What passes between the command and its node. Nothing here has a place for a hidden test."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal

from edgecoder.core import codec
from edgecoder.core.task import AgreementStatus, Attempt, Effort, Source, Task, Tier, Usage, read_effort
from edgecoder.evaluate.ways import EFFORT_WAYS, Way

# The loop's verdicts, and then those of the baselines.
Claim = Literal["verified", "ran", "failed", "unchecked", "exited_0", "none"]


@dataclass(frozen=True)
class EvalModel:
    source: Source
    is_local: bool
    context: int


@dataclass(frozen=True)
class RecordedSetup:
    replies: str  # a digest of the recording
    tiers: dict[Tier, list[str]]  # the recorded models that make up each tier, in order
    seed: int | None
    delays: dict[Tier, float]  # seconds for each reply


@dataclass(frozen=True)
class EvalSetup:
    """All that an answer depends on, apart from its task."""

    models: dict[Tier, EvalModel]
    settings: dict[str, dict[str, Any]]  # by section
    solver: str  # a digest of the code that solves and scores
    replays: bool
    effort: Effort | None = None  # of the way `mesh`; None means the node's default
    python: str | None = None
    recorded: RecordedSetup | None = None

    def effort_of(self, way: Way) -> Effort:
        """A way with one tier takes the first answer that passes, whatever the node's default."""
        if way == "mesh":
            return self.effort or read_effort(self.settings["solve"].get("effort", "quick"))
        return EFFORT_WAYS.get(way, "quick")


@dataclass(frozen=True)
class EvalSurvey:
    setup: EvalSetup
    remarks: list[str]


@dataclass(frozen=True)
class Trial:
    task: Task
    way: Way
    setup: EvalSetup


@dataclass(frozen=True)
class TrialAnswer:
    code: str
    claim: Claim
    usage: Usage
    used_coordinator: bool
    used_peer: bool
    seconds: float  # with `replayed_seconds` counted in
    replayed_seconds: float
    generations: int
    replayed: int
    cut_off: int  # replies that reached their limit of tokens
    attempts: list[Attempt] = field(default_factory=list)
    coordinator_calls: int = 0  # including those that were stopped
    agreement: AgreementStatus = "alone"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(codec.dump(value), sort_keys=True).encode()).hexdigest()
