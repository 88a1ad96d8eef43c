"""Tries the likeliest places until a change passes every gate, and builds on any change that mends a part."""

from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace

from edgecoder.core.events import Notice
from edgecoder.core.task import Step, Tier
from edgecoder.models.pool import NothingFits
from edgecoder.repo.cascade import BudgetEnded, RepoCascade
from edgecoder.repo.gates.testing import lost, regressions
from edgecoder.repo.request import Mode
from edgecoder.repo.search.missing_names import place_to_add
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.strategies.base import Candidate, FixTask, Proposal
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.workflow.drafter import Drafter, moved
from edgecoder.repo.strategies.workflow.moves import moves_for
from edgecoder.repo.strategies.workflow.plan import follow_a_plan
from edgecoder.repo.strategies.workflow.prompts import EditRequest
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome

_STEPS_FOR_A_BETTER = 4
_TRIES_BETWEEN_PLANS = 6
# A model mends a named slip, but hardly ever its own logic.
_REPAIRABLE = {"syntax", "imports", "lint", "types", "signatures", "placeholders", "secrets"}


class Workflow:
    """The `Strategy` for small models."""

    def __init__(self, task: FixTask, cascade: RepoCascade, candidates: Candidates, mode: Mode) -> None:
        self._goal, self._workspace = task.goal, task.workspace
        self._cascade, self._candidates = cascade, candidates
        self._plans = mode == "genius"
        self._drafter = Drafter(
            task.goal.with_story, cascade, keeps_headers=not self._plans and task.goal.intent == "fix"
        )
        # These four, and the goal's places, move on whenever a change mends some of the targets.
        self._base, self._failures, self._suspects = task.base, task.targets, task.suspects
        self._kept = task.kept
        self._gained = 0
        self._tries = 0
        self._edits: dict[Tier, Iterator[EditRequest]] = {}  # each tier begins with its own best guess

    async def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        if self._kept:
            await self._take_over(self._kept)
        while not self._candidates.has_passed:
            if self._tries:
                if not self._has_a_step:
                    await self._candidates.judge_again_in_genius_mode()
                    if self._candidates.has_passed:
                        return
                    raise BudgetEnded
                self._cascade.count_failure()
            found, was_blind, failure = None, False, next(iter(self._failures), None)
            if self._plans and self._tries % _TRIES_BETWEEN_PLANS == 0:
                temperature = 0.8 if self._tries else 0.0
                plan = follow_a_plan(self._drafter, self._goal, self._suspects, self._base, failure, temperature)
                async for planned in plan:
                    found = yield planned
            elif proposal := await self._propose(edit := self._next_edit(), failure):
                found, was_blind = (yield proposal), bool(edit.blind_from)
            if found and (repair := await self._repair(found, was_blind, failure)):
                found = (yield repair) or found
            await self._learn_from(found)
            self._tries += 1
        # Tests that still fail in the changed code may be failing of the same bug.
        for _ in range(_STEPS_FOR_A_BETTER):
            if (left := self._candidates.still_failing_there()) and self._has_a_step:
                yield await self._drafter.propose(self._next_edit(), self._base, left[0], "resample")

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        edit = EditRequest(
            moved(candidate.proposal.place, candidate.index, candidate.proposal.base), 0.2, advice=advice
        )
        return await self._drafter.propose(edit, candidate.index, None, "repair")

    async def _take_over(self, kept: Index) -> None:
        """Build on a failed job's change. One that mends nothing is dropped, since the workflow could not undo it."""
        gates, emit = self._candidates.gates, self._cascade.record.emit
        report = await gates.judge(kept)
        if report.failed and not report.checks.passed:
            emit(Notice("The failed job's change mends nothing, so the workflow starts again without it."))
            return
        run = await gates.run_suite(report, traces_all=True)
        left = [each for each in report.targets if each.has_failed] or regressions(gates.baseline, run)
        goal = replace(self._goal, places=[moved(each, kept, self._base) for each in self._goal.places])
        if suspects := await find_suspects(self._workspace, kept, goal, left, run):
            self._goal, self._gained = goal, report.checks.passed
            self._base, self._failures, self._suspects = kept, left, suspects
            emit(Notice(f"Going on from the failed job's change, at {suspects[0].place.label}."))

    @property
    def _has_a_step(self) -> bool:
        return self._cascade.session.steps_left > 1  # the last is kept for the reviewer

    def _next_edit(self) -> EditRequest:
        may_hide = self._goal.intent == "fix"
        edits = self._edits.setdefault(self._cascade.tier, moves_for(self._suspects, self._base, may_hide))
        return next(filter(self._drafter.is_worth_asking, edits))

    async def _propose(self, edit: EditRequest, failure: TestOutcome | None) -> Proposal | None:
        """A place that is too long for every model is given up, and None is returned."""
        step: Step = "resample" if self._tries else "generate"
        try:
            return await self._drafter.propose(edit, self._base, failure, step)
        except NothingFits as error:
            self._suspects, self._edits = [each for each in self._suspects if each.place != edit.place], {}
            if not self._suspects:
                raise
            self._cascade.record.note(f"{edit.place.label} is too long for the model. {error}")
            return None

    async def _repair(self, found: Candidate, was_blind: bool, failure: TestOutcome | None) -> Proposal | None:
        gate = found.report.failed
        if not (gate and gate.name in _REPAIRABLE and self._has_a_step):
            return None
        is_from_a_tool = gate.name in ("lint", "types")
        if was_blind and not is_from_a_tool:
            return None  # another try is likelier to help than a repair
        # Where the outline is broken, or the signature is not to change, the model starts again from the old code.
        base = self._base if gate.name in ("syntax", "signatures") else found.index
        advice = f"An earlier try was refused. {gate.name}: {gate.detail}"
        edit = EditRequest(moved(found.proposal.place, base, found.proposal.base), 0.2, advice=advice)
        return await self._drafter.propose(edit, base, None if is_from_a_tool else failure, "repair")

    async def _learn_from(self, found: Candidate | None) -> None:
        """If a change mends some of the targets and breaks nothing, later tries build on it."""
        if found is None or found.report.failed is None or found.report.failed.name != "target tests":
            return
        report, place, gates = found.report, found.proposal.place, self._candidates.gates
        left = [each for each in report.targets if each.has_failed]
        needs_more = place.kind == "new" and any(
            (more := place_to_add(each, self._goal, self._workspace, found.index)) and more.name != place.name
            for each in left[:5]
        )
        if report.checks.passed <= self._gained and not needs_more:
            return
        run = await gates.run_suite(report, traces_all=True)
        if regressions(gates.baseline, run) or any(lost(gates.baseline, run)):
            return
        left = [each for each in report.targets if each.has_failed]
        if left and (needs_more or self._is_elsewhere(left, found)):
            goal = replace(self._goal, places=[moved(each, found.index, self._base) for each in self._goal.places])
            suspects = await find_suspects(self._workspace, found.index, goal, left, run)
            if suspects:
                self._goal = goal
                self._base, self._failures, self._suspects, self._edits = found.index, left, suspects, {}
                self._gained = report.checks.passed
                self._cascade.record.emit(Notice(f"That mends a part. Going on from it, at {suspects[0].place.label}."))

    def _is_elsewhere(self, left: list[TestOutcome], found: Candidate) -> bool:
        """Whether the rest of the bug seems to lie elsewhere: some failing test never runs the new lines.

        That is also assumed once the first model has used its attempts.
        """
        return not all(map(found.is_run_by, left)) or self._tries >= self._cascade.policy.first_attempts
