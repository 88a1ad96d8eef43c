"""Everything that happened to a task, and the Result that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgecoder.core.events import Attempted, Emit, Escalated, Event, Notice, Spent
from edgecoder.core.task import (
    Attempt,
    BudgetName,
    CheckCount,
    EscalationReason,
    Language,
    Result,
    Source,
    Tier,
    Tokens,
    Usage,
    Verdict,
)
from edgecoder.solve.policy import is_settled, merit
from edgecoder.solve.verifier import Verifier


@dataclass
class TaskRecord:
    emit: Emit
    attempts: list[Attempt] = field(default_factory=list)
    # Only what this node's own sandbox judged. A peer's word never gets in here.
    judged: list[tuple[Attempt, Source]] = field(default_factory=list)
    # Candidates that were cut off on their way here, and have yet to be run.
    unjudged: list[tuple[Attempt, Source]] = field(default_factory=list)
    tokens: dict[Tier, Tokens] = field(default_factory=lambda: {"edge": Tokens(), "coordinator": Tokens()})
    notes: list[str] = field(default_factory=list)
    routes: list[str] = field(default_factory=list)
    plan: str | None = None
    escalated: bool = False
    escalation_reason: EscalationReason | None = None

    @staticmethod
    def after(past: Sequence[Event], emit: Emit) -> "TaskRecord":
        """Whatever passed before has to pass again."""
        record, sources = TaskRecord(emit), dict[tuple[str, str], Source]()
        for event in past:
            match event:
                case Escalated(reason):
                    record.escalation_reason = reason
                case Spent(source, tokens):
                    sources[source.node, source.model] = source
                    record.tokens[source.tier] += tokens
                    record.escalated |= record.escalation_reason is not None and source.tier == "coordinator"
                case Attempted(attempt):
                    record.attempts.append(attempt)
                    if not attempt.part and (writer := sources.get((attempt.node, attempt.model))):
                        record.unjudged.append((attempt, writer))
        return record

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.emit(Notice(text))

    @property
    def settled(self) -> bool:
        return is_settled([attempt for attempt, _ in self.judged])

    def ranked(self) -> list[tuple[Attempt, Source]]:
        """Distinct candidates, best first. Among equals a coordinator's goes first."""
        written = [entry for entry in self.judged if entry[0].code and entry[0].outcome != "duplicate"]
        return sorted(written, key=lambda entry: (merit(entry[0]), entry[1].tier == "coordinator"), reverse=True)

    def result(self, id: str, language: Language, judge: Verifier, budget_ended: BudgetName | None) -> Result:
        best, source = next(iter(self.ranked()), (None, None))
        checks = best.checks if best else CheckCount(0, judge.total)
        if best and best.outcome == "passed":
            verdict = Verdict.VERIFIED if checks.total else Verdict.RAN
        elif best and (best.outcome == "unchecked" or judge.cannot_run):
            verdict = Verdict.UNCHECKED
            self.notes.append(judge.cannot_run or best.detail)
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
            usage=Usage(self.tokens["edge"], self.tokens["coordinator"]),
            notes=self.notes,
            routes=self.routes,
            budget_ended=budget_ended,
        )
