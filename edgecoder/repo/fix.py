"""`fix`, from the goal to the commit."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.events import Notice
from edgecoder.core.task import BudgetName, CheckCount, Verdict
from edgecoder.core.text import list_some
from edgecoder.models.pool import NothingFits
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.gates.runner import GateReport, GateRunner
from edgecoder.repo.goal import Goal, question_about, read_goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.model_tests import write_tests
from edgecoder.repo.request import ALLOWANCES, RepoResult
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.choose import choose_strategy
from edgecoder.repo.strategies.driver import review_the_best, run_strategy
from edgecoder.repo.targets import named_tests, related_failures, why_untrusted
from edgecoder.repo.workspace import deliver
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.workspace import Workspace

_NAMES_TOLD = 3


async def fix(job: RepoJob) -> RepoResult:
    order = job.order
    text = "\n".join(filter(None, [order.request.text.strip(), order.answer]))
    goal = await asyncio.to_thread(read_goal, text, job.index, order.answer)
    return await FixRun(job, goal, job.project([*goal.files, *(place.path for place in goal.places)])).run()


@dataclass
class FixRun:
    job: RepoJob
    goal: Goal
    project: Project
    candidates: Candidates | None = None
    places: list[str] = field(default_factory=list)
    model_tests: list[str] = field(default_factory=list)

    async def run(self) -> RepoResult:
        job = self.job
        ended: BudgetName | None = None
        try:
            workspace = await job.workspace(self.project)
        except MissingError as error:
            return self._ending(Verdict.UNCHECKED, str(error))
        try:
            async with job.session.running():
                if early := await self._work(workspace):
                    return early
            ended = job.session.ended
        except BudgetEnded:
            ended = job.session.used_up or "steps"
        except NothingFits as error:
            job.record.note(f"The goal and the code are too long. {error} Shorten it, or raise a model's `context`.")
        except EdgeCoderError as error:
            if not (self.candidates and self.candidates.best):
                raise
            job.record.note(str(error))
        return await self._conclude(ended)

    async def _work(self, workspace: Workspace) -> RepoResult | None:
        """Returns a result only if the job ends before any change is tried."""
        job, goal, index = self.job, self.goal, self.job.index
        job.emit(Notice("Running the tests on a copy, for a baseline."))
        baseline = await workspace.suite.run("baseline", index, (), None)
        job.emit(Notice(f"Baseline: {len(baseline.passes)} pass and {len(baseline.failures)} fail."))
        if problem := why_untrusted(baseline, baseline.failures if not baseline.passes else [], goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        named = named_tests(goal, baseline, index)
        targets = [each for each in named if each.has_failed] if named else related_failures(goal, baseline, index)
        if named and not targets and (goal.intent == "fix" and not goal.substance):
            return self._nothing_to_do(named)
        if problem := why_untrusted(baseline, targets, goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        workspace.suite.left_out = {
            each.test for each in baseline.failures if each.status == "timeout" and each not in targets
        }

        suspects = await find_suspects(workspace, index, goal, targets, baseline)
        self.places = [suspect.place.label for suspect in suspects]
        question = None if targets else question_about(goal, [each.place for each in suspects], baseline)
        if question and job.order.answer:
            raise InputError(f"That is still too little to act on. {question} Run `edgecoder fix` with that goal.")
        if question:
            return self._ending(Verdict.UNCHECKED, question=question)
        if not suspects:
            return self._ending(Verdict.FAILED, "Nothing leads to the code at fault. Name its function or file.")
        if targets:
            job.emit(Notice(f"To make pass: {list_some([each.test for each in targets], _NAMES_TOLD)}"))
        job.emit(Notice(f"Likeliest places: {', '.join(self.places[:_NAMES_TOLD])}"))

        if not targets and goal.intent != "refactor":
            if not (written := await write_tests(workspace, goal, suspects[0].place, baseline, job.cascade)):
                return self._ending(Verdict.FAILED, "No model wrote a test that fails. Write one, and name it.")
            index, baseline, targets = written.index, written.baseline, written.failures
            self.model_tests = list(index.overlay)
        mode = job.order.request.mode
        self.candidates = Candidates(GateRunner(workspace, baseline, targets, ALLOWANCES[mode]), job.record)
        if not self.model_tests:
            await self.candidates.recheck(job.order.past)
        strategy = choose_strategy(job, FixTask(goal, workspace, index, targets, suspects), self.candidates)
        await run_strategy(strategy, self.candidates)
        await review_the_best(strategy, self.candidates, goal.text, job.cascade)
        return None

    def _nothing_to_do(self, named: list[TestOutcome]) -> RepoResult:
        passed = sum(each.status == "passed" for each in named)
        if passed < len(named):
            skipped = next(each.test for each in named if each.status != "passed")
            raise InputError(f"{skipped} is skipped or expected to fail, so it cannot judge a fix. Remove that mark.")
        if any(each.is_command for each in named):
            return self._ending(
                Verdict.UNCHECKED, "The test command passes already, but it does not say which tests ran."
            )
        note = "That passes already, so nothing was changed."
        return self._ending(Verdict.VERIFIED, note, checks=CheckCount(passed, passed))

    def _ending(self, verdict: Verdict, note: str = "", **more: Any) -> RepoResult:
        self.job.record.notes += filter(None, [note])
        facts = {"intent": self.goal.intent, "places": self.places, "model_tests": self.model_tests}
        return self.job.result(verdict, self.project.language.name, **facts | more)

    async def _conclude(self, ended: BudgetName | None) -> RepoResult:
        best = self.candidates.best if self.candidates else None
        out_of = f"The budget of {ended} ran out." if ended else ""
        if self.candidates is None or best is None:
            return self._ending(Verdict.FAILED, out_of, budget_ended=ended)
        report, author = best.report, best.proposal.author
        facts: dict[str, Any] = {
            "code": best.code,
            "solved_by": author,
            "diff": report.change.diff(),
            "gates": report.gates,
        }
        if report.failed or report.run is None:
            return self._ending(Verdict.FAILED, out_of, checks=report.checks, budget_ended=ended, **facts)
        # With no target, the suite is the judge, and only of code that it runs.
        by_suite = len(report.run.passes) if report.shares["coverage"] else 0
        checks = (
            CheckCount() if self.model_tests else report.checks if report.targets else CheckCount(by_suite, by_suite)
        )
        verdict = Verdict.VERIFIED if checks.total else Verdict.RAN
        self._note_limits(report, self.candidates.still_failing_there())
        message = deliver.message_for(self.goal.text, verdict, [author.model], report.gates)
        commit = await deliver.commit(report.change, message)
        facts["take"] = await deliver.take_command(report.change, commit)
        branch = deliver.branch_for(self.job.order.id)
        return self._ending(verdict, checks=checks, branch=branch, commit=commit, **facts)

    def _note_limits(self, report: GateReport, still_failing: list[TestOutcome]) -> None:
        notes, snapshot = self.job.record.notes, self.job.index.snapshot
        if self.model_tests:
            notes.append(f"{self.model_tests[0]} is model-written, so it is no proof. Read it first.")
        if any(each.is_file or each.is_command for each in report.targets):
            notes.append("This runner names no tests, so its exit status is all that was seen.")
        if still_failing:
            notes.append(f"{still_failing[0].test} failed before, runs the changed lines, and still fails.")
        if snapshot.uncommittable:
            paths = list_some(snapshot.uncommittable, _NAMES_TOLD)
            notes.append(f"The tests saw any local changes in {paths}, but the branch lacks them.")
        if snapshot.uncommitted:
            paths = list_some(snapshot.uncommitted, _NAMES_TOLD)
            notes.append(f"The commit below the fix holds your uncommitted changes: {paths}")
