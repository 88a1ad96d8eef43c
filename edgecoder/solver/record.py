"""Everything that happened to a task, and the Result that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgecoder.core.events import Attempted, Emit, Escalated, Event, Notice, Spent
from edgecoder.core.task import (
    Attempt,
    BudgetName,
    CheckCount,
    EscalationReason,
    Outcome,
    Result,
    Source,
    Usage,
    Verdict,
)
from edgecoder.languages.names import LanguageName
from edgecoder.solver.verifier import Verifier
from edgecoder.solver.vote import PassingAnswer, Vote

_NEVER_RAN: set[Outcome] = {"syntax_error", "refused", "duplicate"}
SETTLING: set[Outcome] = {"passed", "unchecked"}


def merit(attempt: Attempt) -> tuple[bool, bool, bool, int, bool]:
    """A sort key: the better attempt is the greater."""
    outcome = attempt.outcome
    return (
        outcome == "passed",
        outcome == "unchecked",
        bool(attempt.code) and outcome not in _NEVER_RAN,
        attempt.checks.passed,
        outcome == "wrong_answer",
    )


@dataclass
class TaskRecord:
    emit: Emit
    attempts: list[Attempt] = field(default_factory=list)
    # Only what this node's own sandbox ran. A peer's word never gets in here.
    checked: list[tuple[Attempt, Source]] = field(default_factory=list)
    # Candidates that were cut off on their way here, and have yet to be run.
    unverified: list[tuple[Attempt, Source]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    routes: list[str] = field(default_factory=list)
    plan: str | None = None
    escalated: bool = False
    escalation_reason: EscalationReason | None = None
    vote: Vote = field(default_factory=Vote)

    @staticmethod
    def after(past: Sequence[Event], emit: Emit) -> "TaskRecord":
        """The record of a job that resumes. An attempt that passed before has to pass again."""
        record, sources = TaskRecord(emit), dict[tuple[str, str], Source]()
        for event in past:
            match event:
                case Escalated(reason):
                    record.escalation_reason = reason
                case Spent(source):
                    sources[source.node, source.model] = source
                    record.escalated |= record.escalation_reason is not None and source.tier == "coordinator"
                case Attempted(attempt):
                    record.attempts.append(attempt)
                    if not attempt.part and (writer := sources.get((attempt.node, attempt.model))):
                        record.unverified.append((attempt, writer))
        return record

    def salvage(self, heard: Sequence[Event], is_local: bool, was_for_coordinator: bool) -> None:
        """Keeps the attempts of a model that the budget stopped before it could report."""
        author = None
        for event in heard:
            if isinstance(event, Spent):
                author = event.source
                self.escalated |= was_for_coordinator and self.escalation_reason is not None
            elif isinstance(event, Attempted) and author:
                self.attempts.append(event.attempt)
                (self.checked if is_local else self.unverified).append((event.attempt, author))

    def note(self, text: str, kind: type[Notice] = Notice) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.emit(kind(text))

    @property
    def settled(self) -> bool:
        """No further attempt could give a better verdict."""
        return any(attempt.outcome in SETTLING for attempt, _ in self.checked)

    @property
    def answers(self) -> list[PassingAnswer]:
        return [PassingAnswer(attempt.code, source) for attempt, source in self.checked if attempt.outcome == "passed"]

    def ranked(self) -> list[tuple[Attempt, Source]]:
        """The distinct candidates, best first. Among equals the vote's winner goes first, and then a coordinator's."""
        written = [entry for entry in self.checked if entry[0].code and entry[0].outcome != "duplicate"]

        def rank(entry: tuple[Attempt, Source]) -> tuple[object, ...]:
            attempt, source = entry
            is_winner = attempt.outcome == "passed" and PassingAnswer(attempt.code, source) == self.vote.winner
            return is_winner, merit(attempt), source.tier == "coordinator"

        return sorted(written, key=rank, reverse=True)

    def result(
        self, id: str, language: LanguageName, verifier: Verifier, usage: Usage, ended: BudgetName | None
    ) -> Result:
        best, source = next(iter(self.ranked()), (None, None))
        checks = best.checks if best else CheckCount(0, verifier.total)
        if best and best.outcome == "passed":
            verdict = Verdict.VERIFIED if checks.total else Verdict.RAN
        elif best and (best.outcome == "unchecked" or verifier.cannot_run):
            verdict = Verdict.UNCHECKED
            self.notes.append(verifier.cannot_run or best.detail)
        else:
            verdict = Verdict.FAILED
        return Result(
            id=id,
            verdict=verdict,
            language=language,
            code=best.code if best else "",
            plan=self.plan,
            checks=checks,
            solved_by=source,
            escalated=self.escalated,
            escalation_reason=self.escalation_reason,
            attempts=self.attempts,
            usage=usage,
            notes=self.notes,
            routes=self.routes,
            budget_ended=ended,
            agreement=self.vote.agreement,
        )
