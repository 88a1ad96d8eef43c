"""What passes between the command and its node. Nothing here has a place for a hidden test."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal

from edgecoder import codec
from edgecoder.evaluate.ways import Way
from edgecoder.task import Attempt, Source, Task, Tier, Usage

# The loop's verdicts, and then those of the plain ways.
Claim = Literal["verified", "ran", "failed", "unchecked", "exited_0", "none"]


@dataclass(frozen=True)
class Model:
    source: Source
    is_local: bool
    context: int


@dataclass(frozen=True)
class Setup:
    """All that an answer depends on, apart from its task."""

    models: dict[Tier, Model]
    settings: dict[str, dict[str, Any]]  # by section
    solver: str  # a digest of the code that solves and scores
    replays: bool


@dataclass(frozen=True)
class Survey:
    setup: Setup
    remarks: list[str]


@dataclass(frozen=True)
class Trial:
    task: Task
    way: Way
    setup: Setup


@dataclass(frozen=True)
class Answer:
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
