"""What passes between the command and its node. Nothing here has a place for a hidden test."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal

from edgecoder.core import codec
from edgecoder.core.task import Attempt, Source, Task, Tier, Usage
from edgecoder.evaluate.ways import Way

# The loop's verdicts, and then those of the baselines.
Claim = Literal["verified", "ran", "failed", "unchecked", "exited_0", "none"]


@dataclass(frozen=True)
class EvalModel:
    source: Source
    is_local: bool
    context: int


@dataclass(frozen=True)
class EvalSetup:
    """All that an answer depends on, apart from its task."""

    models: dict[Tier, EvalModel]
    settings: dict[str, dict[str, Any]]  # by section
    solver: str  # a digest of the code that solves and scores
    replays: bool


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


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(codec.dump(value), sort_keys=True).encode()).hexdigest()
