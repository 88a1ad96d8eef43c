"""Tries the likeliest places until a change passes every gate, and keeps any ground that is gained on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from edgecoder.core.events import Notice
from edgecoder.core.task import Tier
from edgecoder.models.pool import NothingFits
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.gates.testing import lost, regressions
from edgecoder.repo.goal import Goal
from edgecoder.repo.search.absent import place_to_add
from edgecoder.repo.search.locate import Suspect
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.strategies.workflow.drafter import Candidate, Drafter, moved
from edgecoder.repo.strategies.workflow.moves import moves_for
from edgecoder.repo.strategies.workflow.plan import follow_a_plan
from edgecoder.repo.strategies.workflow.prompts import EditRequest
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.workspace import Workspace

_STEPS_FOR_A_BETTER = 4
_TRIES_BETWEEN_PLANS = 6
# A model mends a named slip, but hardly ever its own logic.
_REPAIRABLE = {"syntax", "imports", "lint", "types", "signatures", "placeholders", "secrets"}


@dataclass
class Workflow:
    workspace: Workspace
    goal: Goal
    drafter: Drafter
    suspects: list[Suspect]
    base: Index  # what the next candidate builds on
    failures: list[TestOutcome]
    edge_tries: int
    plans: bool
    _tries: int = 0
    _gained: int = 0
    _moves: dict[Tier, Iterator[EditRequest]] = field(default_factory=dict)  # each tier begins with its own best guess

    async def run(self) -> None:
        """Raises BudgetEnded, or what the last model that could be asked raised."""
        cascade = self.drafter.cascade
        while not self.drafter.has_passed:
            if self._tries and cascade.steps <= 1:  # the last is the judge's
                raise BudgetEnded
            if self._tries >= self.edge_tries:
                cascade.escalate("attempts_exhausted", "no attempt passed")
            await self._learn_from(await self._repaired(await self._try()))
            self._tries += 1
        # Tests that still fail in the changed code may be failing of the same bug.
        for _ in range(_STEPS_FOR_A_BETTER):
            if (left := self.drafter.still_failing_there()) and cascade.steps > 1:
                await self.drafter.attempt(self._next_move(), self.base, left[0], "resample")

    async def _try(self) -> Candidate | None:
        failure = next(iter(self.failures), None)
        if self.plans and self._tries % _TRIES_BETWEEN_PLANS == 0:
            temperature = 0.8 if self._tries else 0.0
            return await follow_a_plan(self.drafter, self.goal, self.suspects, self.base, failure, temperature)
        move = self._next_move()
        try:
            return await self.drafter.attempt(move, self.base, failure, "resample" if self._tries else "generate")
        except NothingFits as error:
            self.suspects, self._moves = [each for each in self.suspects if each.place != move.place], {}
            if not self.suspects:
                raise
            self.drafter.cascade.record.note(f"{move.place.label} is too long for the model. {error}")
            return None

    def _next_move(self) -> EditRequest:
        tier = self.drafter.cascade.tier
        moves = self._moves.setdefault(tier, moves_for(self.suspects, self.base, self.goal.intent == "fix"))
        return next(filter(self.drafter.is_worth, moves))

    async def _repaired(self, found: Candidate | None) -> Candidate | None:
        gate = found.report.failed if found else None
        if not (found and gate and gate.name in _REPAIRABLE) or self.drafter.cascade.steps <= 1:
            return found
        if found.draft.is_blind and gate.name not in ("lint", "types"):
            return found  # another try is likelier to help than a repair
        # Where the outline is broken, or the signature is not to change, the model starts again from the old code.
        starts_again = gate.name in ("syntax", "signatures")
        base = self.base if starts_again else found.index
        move = EditRequest(
            moved(found.draft.place, base), 0.2, advice=f"An earlier try was refused. {gate.name}: {gate.detail}"
        )
        failure = None if gate.name in ("lint", "types") else next(iter(self.failures), None)
        return await self.drafter.attempt(move, base, failure, "repair") or found

    async def _learn_from(self, found: Candidate | None) -> None:
        """A change that gains some of the targets, and breaks nothing, is where the search goes on from."""
        if found is None or found.report.failed is None or found.report.failed.name != "target tests":
            return
        report, gates = found.report, self.drafter.gates
        left = [each for each in report.targets if each.has_failed]
        needs_more = found.draft.place.kind == "new" and any(
            (more := place_to_add(each, self.goal, self.workspace, found.index)) and more.name != found.draft.place.name
            for each in left[:5]
        )
        if report.checks.passed <= self._gained and not needs_more:
            return
        run = await gates.run_suite(report, traces_all=True)
        if regressions(gates.baseline, run) or any(lost(gates.baseline, run)):
            return
        left = [each for each in report.targets if each.has_failed]
        if left and self._is_elsewhere(left, found) | needs_more:
            suspects = await find_suspects(self.workspace, found.index, self.goal, left, run)
            if suspects:
                self.base, self.failures, self.suspects, self._moves = found.index, left, suspects, {}
                self._gained = report.checks.passed
                self.drafter.cascade.emit(Notice(f"That mends a part. Going on from it, at {suspects[0].place.label}."))

    def _is_elsewhere(self, left: list[TestOutcome], found: Candidate) -> bool:
        """If every test that still fails runs the new lines, they are more likely wrong than half right."""
        return not all(map(found.is_run_by, left)) or self._tries >= self.edge_tries
