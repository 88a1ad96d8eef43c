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
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.gates.runner import GateReport, GateRunner
from edgecoder.repo.goal import Goal, question_about, read_goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.model_tests import write_tests
from edgecoder.repo.request import ALLOWANCES, RepoResult
from edgecoder.repo.search.suspects import find_suspects
from edgecoder.repo.strategies.base import FixTask
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.choose import choose_strategy
from edgecoder.repo.strategies.driver import review_the_best, run_strategy
from edgecoder.repo.targets import named_tests, related_failures, unmet_by_skips
from edgecoder.repo.trust import Untrusted, flaky_note, notes_on, why_blocked, why_flaky, why_skipped, why_untrusted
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


def _files_named(goal: Goal) -> set[str]:
    """A plain word may name a helper by chance, so the goal's functions count only if they share one file."""
    holders = {place.path for place in goal.places}
    return {*goal.files, *(holders if len(holders) == 1 else ())}


@dataclass
class FixRun:
    job: RepoJob
    goal: Goal
    project: Project
    candidates: Candidates | None = None
    targets: list[TestOutcome] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)  # what was left out, and may be why the job fails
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
        except Untrusted as error:
            return self._ending(Verdict.UNCHECKED, str(error))
        except NothingFits as error:
            job.record.note(f"The goal and the code are too long. {error} Shorten it, or raise a model's `context`.")
        except EdgeCoderError as error:
            if not (self.candidates and self.candidates.best):
                raise
            job.record.note(str(error))
        if not (self.candidates and self.candidates.has_passed) and (
            problem := await self._why_stuck(workspace, ended)
        ):
            return self._ending(Verdict.UNCHECKED, problem, budget_ended=ended)
        return await self._conclude(ended)

    async def _work(self, workspace: Workspace) -> RepoResult | None:
        """Returns a result only if the job ends before any change is tried."""
        job, goal, index = self.job, self.goal, self.job.index
        job.emit(Notice("Running the tests on a copy, for a baseline."))
        baseline = await workspace.suite.run("baseline", index, (), None)
        job.emit(Notice(f"Baseline: {len(baseline.passes)} pass and {len(baseline.failures)} fail."))
        workspace.learn_roles(index, baseline, _files_named(goal))
        job.record.notes += [note for note in notes_on(baseline, workspace) if note not in job.record.notes]
        if problem := why_untrusted(baseline, baseline.failures if not baseline.passes else [], goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        named = named_tests(goal, baseline, index)
        targets = [each for each in named if each.has_failed] if named else related_failures(goal, baseline, index)
        is_all_asked = goal.intent == "fix" and not goal.substance
        if (targets or is_all_asked) and (skipped := unmet_by_skips(named, goal)):
            return self._ending(Verdict.UNCHECKED, why_skipped(skipped[0], workspace))
        if named and not targets and is_all_asked:
            return await self._nothing_to_do(named, workspace)
        if problem := why_untrusted(baseline, targets, goal, workspace):
            return self._ending(Verdict.UNCHECKED, problem)
        if not named:  # a goal in general words is about the failures that a change could mend
            targets = [each for each in targets if not (each.obstacle and each.obstacle.is_certain)]
        if problem := why_blocked([each for each in targets if each.obstacle and each.obstacle.is_certain]):
            return self._ending(Verdict.UNCHECKED, problem)
        left_out = LeftOutFiles(workspace.index, workspace.runner.brought)
        if problem := await asyncio.to_thread(left_out.why_out_of_reach, goal):
            return self._ending(Verdict.UNCHECKED, problem)
        self.hints = await asyncio.to_thread(left_out.that_matter, goal, targets)
        self.targets = targets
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
        if not suspects and self.hints:
            return self._ending(Verdict.UNCHECKED, "Nothing leads to code that may be changed. " + self.hints.pop(0))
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
        self.candidates = Candidates(GateRunner(workspace, baseline, targets, ALLOWANCES[mode], index), job.record)
        if not self.model_tests:
            await self.candidates.recheck(job.order.past)
        strategy = choose_strategy(job, FixTask(goal, workspace, index, targets, suspects), self.candidates)
        await run_strategy(strategy, self.candidates)
        await review_the_best(strategy, self.candidates, goal.text, job.cascade)
        return None

    async def _nothing_to_do(self, named: list[TestOutcome], workspace: Workspace) -> RepoResult:
        if any(each.is_command for each in named):
            return self._ending(
                Verdict.UNCHECKED, "The test command passes already, but it does not say which tests ran."
            )
        reruns = Reruns(workspace.suite)
        if reruns.involve_chance(workspace.index, named) and (flaky := await reruns.that_vary(workspace.index, named)):
            return self._ending(Verdict.UNCHECKED, why_flaky(flaky))
        note = "That passes already, so nothing was changed."
        return self._ending(Verdict.VERIFIED, note, checks=CheckCount(len(named), len(named)))

    def _ending(self, verdict: Verdict, note: str = "", **more: Any) -> RepoResult:
        if verdict != Verdict.VERIFIED:
            self.job.record.notes += self.hints
        self.job.record.notes += filter(None, [note])
        facts = {"intent": self.goal.intent, "places": self.places, "model_tests": self.model_tests}
        return self.job.result(verdict, self.project.language.name, **facts | more)

    async def _why_stuck(self, workspace: Workspace, ended: BudgetName | None) -> str | None:
        """Return the reason, if no change could have been shown to mend the targets."""
        if problem := why_blocked(self.targets, certain=False):
            return problem
        # A target that hangs would cost its whole time limit again.
        if ended == "steps" and self.targets and all(each.status == "failed" for each in self.targets):
            flaky = await Reruns(workspace.suite).that_vary(workspace.index, self.targets)
            return why_flaky(flaky) if len(flaky) == len(self.targets) else None
        return None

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
        checks = report.checks if report.targets else CheckCount(by_suite, by_suite)
        if self.model_tests or report.found["tests untouched"].status != "passed":
            checks = CheckCount()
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
        if (untouched := report.found["tests untouched"]).status == "warning":
            notes.append(f"{untouched.detail}. If it is the code under test, name it in the goal.")
        if report.run and report.run.flaky:
            notes.append(flaky_note(report.run.flaky))
        if still_failing := [each for each in still_failing if not (report.run and each.test in report.run.flaky)]:
            notes.append(f"{still_failing[0].test} failed before, runs the changed lines, and still fails.")
        if snapshot.uncommittable:
            paths = list_some(snapshot.uncommittable, _NAMES_TOLD)
            notes.append(f"The tests saw any local changes in {paths}, but the branch lacks them.")
        if snapshot.uncommitted:
            paths = list_some(snapshot.uncommitted, _NAMES_TOLD)
            notes.append(f"The commit below the fix holds your uncommitted changes: {paths}")
