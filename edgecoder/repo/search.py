"""Tries the likeliest places until a change passes every gate, and keeps any ground that is gained on the way."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from edgecoder.events import Notice
from edgecoder.repo.absent import at_the_end, place_to_add
from edgecoder.repo.fixer import Candidate, Fixer, moved
from edgecoder.repo.gates.testing import lost, regressions
from edgecoder.repo.index import Index
from edgecoder.repo.intake import Goal
from edgecoder.repo.locate import Suspect, locate
from edgecoder.repo.moves import moves_for
from edgecoder.repo.outcomes import TestOutcome, TestRun
from edgecoder.repo.plan import follow_a_plan
from edgecoder.repo.prompts import Move
from edgecoder.repo.site import Site
from edgecoder.repo.source import is_product
from edgecoder.repo.writer import BudgetEnded
from edgecoder.solver.crew import NothingFits
from edgecoder.task import Tier

_STEPS_FOR_A_BETTER = 4
_TRIES_BETWEEN_PLANS = 6
# A model mends a named slip, but hardly ever its own logic.
_REPAIRABLE = {"syntax", "imports", "lint", "types", "signatures", "placeholders", "secrets"}


async def find_suspects(
    site: Site, index: Index, goal: Goal, failures: list[TestOutcome], run: TestRun
) -> list[Suspect]:
    if site.project.language == "javascript" and any(
        each.path in index.paths and not each.is_group for each in failures
    ):
        # Node counts lines by process, so only a run of their own shows what the failing tests ran.
        alone = await site.suite.run("the failing tests alone", index, failures, None)
        again = {each.test: each.lines for each in alone.failures}
        failures = [replace(each, lines=again.get(each.test) or each.lines) for each in failures]
    suspects = await asyncio.to_thread(locate, index, goal, failures, run.passes)
    new = next(filter(None, (place_to_add(failure, goal, site, index) for failure in failures[:5])), None)
    if new is None and goal.new_name and goal.intent == "feature" and not failures:
        paths = [*filter(is_product, goal.files), *(each.place.path for each in suspects), *index.code]
        new = at_the_end(paths[0], goal.new_name, index) if paths else None
    return [Suspect(new, 10), *suspects] if new else suspects


@dataclass
class Search:
    site: Site
    goal: Goal
    fixer: Fixer
    suspects: list[Suspect]
    base: Index  # what the next candidate builds on
    failures: list[TestOutcome]
    edge_tries: int
    plans: bool
    _tries: int = 0
    _gained: int = 0
    _moves: dict[Tier, Iterator[Move]] = field(default_factory=dict)  # each tier begins with its own best guess

    async def run(self) -> None:
        """Raises BudgetEnded, or what the last model that could be asked raised."""
        writer = self.fixer.writer
        while not self.fixer.has_passed:
            if self._tries and writer.steps <= 1:  # the last is the judge's
                raise BudgetEnded
            if self._tries >= self.edge_tries:
                writer.escalate("attempts_exhausted", "no attempt passed")
            await self._learn_from(await self._repaired(await self._try()))
            self._tries += 1
        # Tests that still fail in the changed code may be failing of the same bug.
        for _ in range(_STEPS_FOR_A_BETTER):
            if (left := self.fixer.still_failing_there()) and writer.steps > 1:
                await self.fixer.attempt(self._next_move(), self.base, left[0], "resample")

    async def _try(self) -> Candidate | None:
        failure = next(iter(self.failures), None)
        if self.plans and self._tries % _TRIES_BETWEEN_PLANS == 0:
            temperature = 0.8 if self._tries else 0.0
            return await follow_a_plan(self.fixer, self.goal, self.suspects, self.base, failure, temperature)
        move = self._next_move()
        try:
            return await self.fixer.attempt(move, self.base, failure, "resample" if self._tries else "generate")
        except NothingFits as error:
            self.suspects, self._moves = [each for each in self.suspects if each.place != move.place], {}
            if not self.suspects:
                raise
            self.fixer.writer.record.note(f"{move.place.label} is too long for the model. {error}")
            return None

    def _next_move(self) -> Move:
        tier = self.fixer.writer.tier
        moves = self._moves.setdefault(tier, moves_for(self.suspects, self.base, self.goal.intent == "fix"))
        return next(filter(self.fixer.is_worth, moves))

    async def _repaired(self, found: Candidate | None) -> Candidate | None:
        gate = found.trial.failed if found else None
        if not (found and gate and gate.name in _REPAIRABLE) or self.fixer.writer.steps <= 1:
            return found
        if found.draft.is_blind and gate.name not in ("lint", "types"):
            return found  # another try is likelier to help than a repair
        # Where the outline is broken, or the signature is not to change, the model starts again from the old code.
        starts_again = gate.name in ("syntax", "signatures")
        base = self.base if starts_again else found.index
        move = Move(
            moved(found.draft.place, base), 0.2, advice=f"An earlier try was refused. {gate.name}: {gate.detail}"
        )
        failure = None if gate.name in ("lint", "types") else next(iter(self.failures), None)
        return await self.fixer.attempt(move, base, failure, "repair") or found

    async def _learn_from(self, found: Candidate | None) -> None:
        """A change that gains some of the targets, and breaks nothing, is where the search goes on from."""
        if found is None or found.trial.failed is None or found.trial.failed.name != "target tests":
            return
        trial, keeper = found.trial, self.fixer.keeper
        left = [each for each in trial.targets if each.has_failed]
        needs_more = found.draft.place.kind == "new" and any(
            (more := place_to_add(each, self.goal, self.site, found.index)) and more.name != found.draft.place.name
            for each in left[:5]
        )
        if trial.checks.passed <= self._gained and not needs_more:
            return
        run = await keeper.run_suite(trial, traces_all=True)
        if regressions(keeper.baseline, run) or any(lost(keeper.baseline, run)):
            return
        left = [each for each in trial.targets if each.has_failed]
        if left and self._is_elsewhere(left, found) | needs_more:
            suspects = await find_suspects(self.site, found.index, self.goal, left, run)
            if suspects:
                self.base, self.failures, self.suspects, self._moves = found.index, left, suspects, {}
                self._gained = trial.checks.passed
                self.fixer.writer.emit(Notice(f"That mends a part. Going on from it, at {suspects[0].place.label}."))

    def _is_elsewhere(self, left: list[TestOutcome], found: Candidate) -> bool:
        """If every test that still fails runs the new lines, they are more likely wrong than half right."""
        return not all(map(found.is_run_by, left)) or self._tries >= self.edge_tries
