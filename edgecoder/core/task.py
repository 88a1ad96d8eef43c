"""A task, and the account of how it was worked."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, get_args

from edgecoder.core.errors import InputError
from edgecoder.languages.names import (
    DEFAULT_LANGUAGE,
    NAMES,
    LanguageName,
    ResultLanguageName,
    language_named,
    languages_mentioned,
)

MAX_TASK_BYTES = 1_000_000
MAX_ATTEMPTS = 50
MAX_BUDGET = 10**9
# The `detail` of a gate that an earlier failure kept from running. Stored results and the dashboard rely on this value.
NOT_REACHED = "not reached"

Tier = Literal["edge", "coordinator"]
Step = Literal["generate", "resample", "repair", "recheck", "assemble"]
# "outside_subset" means that the gate refused every attempt.
EscalationReason = Literal[
    "attempts_exhausted", "outside_subset", "timeout", "too_large", "no_local_model", "second_opinion", "edge_skipped"
]
AgreementStatus = Literal["agreed", "disputed", "alone"]
Effort = Literal["quick", "balanced", "thorough"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
BudgetName = Literal["steps", "tokens", "time"]
Outcome = Literal[
    "passed",
    "wrong_answer",
    "error",
    "name_error",
    "syntax_error",
    "refused",
    "timeout",
    "memory",
    "output_limit",
    "no_code",
    "duplicate",
    "too_large",
    "engine_error",
    "unchecked",
]


def read_language(name: str) -> LanguageName:
    language = language_named(name)
    if language is None:
        raise InputError(f"Unknown language {name!r}. Use one of {', '.join(NAMES)}.")
    return language


def read_effort(name: str) -> Effort:
    for effort in EFFORTS:
        if effort == name.strip().lower():
            return effort
    raise InputError(f"Unknown effort {name!r}. Use quick, balanced or thorough.")


def language_for(text: str, named: str | None) -> LanguageName:
    """Return the language that is named, or else the only one that the text mentions, or else the default."""
    if named is not None:
        return read_language(named)
    mentioned = languages_mentioned(text)
    return mentioned.pop() if len(mentioned) == 1 else DEFAULT_LANGUAGE


class Verdict(StrEnum):
    VERIFIED = "verified"
    RAN = "ran"
    FAILED = "failed"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Task:
    """`text` is a description or a stub. Each of `tests` is source code that checks the answer."""

    text: str
    language: LanguageName = DEFAULT_LANGUAGE
    tests: Sequence[str] = ()

    def __post_init__(self) -> None:
        language = read_language(self.language)
        parts = [self.text, *([self.tests] if isinstance(self.tests, str) else self.tests)]
        try:
            size = sum(len(part.encode()) for part in parts)
        except UnicodeEncodeError:
            raise InputError("The task is not valid Unicode text. Pass it as UTF-8.") from None
        if size > MAX_TASK_BYTES:
            raise InputError("The task and its tests are over the limit of 1 MB. Pass only the part that matters.")
        text, *tests = (part.removeprefix("\ufeff").replace("\r\n", "\n") for part in parts)
        if not text.strip():
            raise InputError('The task is empty. Say what to write, as in "Write slugify(title)".')
        object.__setattr__(self, "language", language)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "tests", tuple(tests))


@dataclass(frozen=True)
class Budget:
    """The limits for one task, on all nodes together. A step is one generation. None means the node's default."""

    steps: int | None = None
    tokens: int | None = None  # generated ones
    seconds: float | None = None


@dataclass(frozen=True)
class Source:
    node: str
    model: str
    tier: Tier


@dataclass(frozen=True)
class EarlierAnswer:
    code: str
    source: Source


@dataclass(frozen=True)
class EarlierJob:
    """What a task takes over from the job that it continues."""

    id: str
    answers: tuple[EarlierAnswer, ...] = ()  # judged again before any model is asked, the preferred one first
    draft: str = ""  # the earlier answer, for a model to change when the task asks for more


@dataclass(frozen=True)
class Options:
    model: str | None = None
    attempts: int | None = None
    escalate: bool = True
    python: str | None = None
    split: bool = False
    budget: Budget = Budget()
    effort: Effort | None = None  # None means the node's default
    follows: EarlierJob | None = None

    def __post_init__(self) -> None:
        if self.effort is not None:
            object.__setattr__(self, "effort", read_effort(self.effort))
        for name, limit in asdict(self.budget).items():
            if limit is not None and not 0 < limit <= MAX_BUDGET:
                raise InputError(f"The budget of {name} must be above 0, and at most {MAX_BUDGET:,}.")
        if self.attempts is not None and not 1 <= self.attempts <= MAX_ATTEMPTS:
            raise InputError(f"The number of attempts must be from 1 to {MAX_ATTEMPTS}.")
        if self.model is not None and not self.model.strip():
            raise InputError("The model's name is empty. Name one, or leave the option out.")

    def anchored(self) -> "Options":
        """Make the paths absolute, since a daemon has another folder and another PATH."""
        model, python = self.model, self.python
        if model and model.lower().endswith(".gguf"):
            model = os.path.abspath(os.path.expanduser(model))
        if python:
            python = os.path.abspath(shutil.which(python) or os.path.expanduser(python))
        return replace(self, model=model, python=python)


@dataclass(frozen=True)
class CheckCount:
    passed: int = 0
    total: int = 0


@dataclass(frozen=True)
class Tokens:
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.prompt_tokens + other.prompt_tokens, self.completion_tokens + other.completion_tokens)


@dataclass(frozen=True)
class Usage:
    edge: Tokens = Tokens()
    coordinator: Tokens = Tokens()


@dataclass(frozen=True)
class Attempt:
    """One candidate. `node` is where it was run; for a `recheck` that is not where it was written."""

    node: str
    model: str
    step: Step
    outcome: Outcome
    code: str = ""
    detail: str = ""
    seconds: float = 0.0
    checks: CheckCount = CheckCount()
    part: str | None = None  # the function that it was for, when the task was split


@dataclass(frozen=True)
class Gate:
    """One check of a change to a repository. Only `failed` stops the change."""

    name: str
    status: Literal["passed", "failed", "warning", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Dispute:
    """An input on which answers that pass differ. The returned answer's outcome comes first."""

    call: str
    outcomes: list[str]
    checks: list[str]  # for each outcome, a test that asks for it


@dataclass(frozen=True)
class Agreement:
    """How the answers that pass compare on inputs beyond the checks. It has no part in the verdict."""

    status: AgreementStatus = "alone"
    answers: int = 0
    models: int = 0
    inputs: int = 0
    disputes: list[Dispute] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    id: str
    verdict: Verdict
    language: ResultLanguageName
    code: str
    plan: str | None
    checks: CheckCount
    solved_by: Source | None
    escalated: bool
    escalation_reason: EscalationReason | None
    attempts: list[Attempt]
    usage: Usage
    notes: list[str] = field(default_factory=list)
    routes: list[str] = field(default_factory=list)  # why each piece of work went where it did
    budget_ended: BudgetName | None = None
    # By keyword only, so that a subclass's fields keep their positions.
    agreement: Agreement = field(default_factory=Agreement, kw_only=True)
    follows: str | None = field(default=None, kw_only=True)  # the id of the job that this one continues

    def to_dict(self) -> dict[str, Any]:
        """Return the Result as `solve --json` prints it."""
        return {**asdict(self), "verdict": self.verdict.value}
