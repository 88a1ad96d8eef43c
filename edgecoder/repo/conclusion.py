"""How a `fix` ends once changes have been tried: the verdict, its caveats and the commit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgecoder.core.task import BudgetName, CheckCount, Verdict
from edgecoder.core.text import list_some
from edgecoder.repo.earlier import to_keep
from edgecoder.repo.gates.own_tests import own_tests
from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.gates.testing import coverage_gate
from edgecoder.repo.goal import Goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import RepoResult
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.trust import flaky_note
from edgecoder.repo.workspace import deliver
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.workspace import Workspace

_NAMES_TOLD = 3


@dataclass
class Conclusion:
    job: RepoJob
    goal: Goal
    candidates: Candidates | None
    targets: list[TestOutcome]
    model_tests: list[str]
    ending: Callable[..., RepoResult]  # builds the Result from a verdict, a note and further fields

    async def result(self, ended: BudgetName | None) -> RepoResult:
        best = self.candidates.best if self.candidates else None
        out_of = f"The budget of {ended} ran out." if ended else ""
        last = self.candidates.last if self.candidates else None
        said: dict[str, Any] = {"agent": last.agent, "summary": last.summary} if last else {}
        unjudged = self.candidates.unjudged if self.candidates else None
        if self.candidates is None or best is None or (unjudged and best.report.failed):
            if self.candidates and unjudged:
                change = Change(self.job.index, unjudged)
                said |= {"agent": self.candidates.unjudged_by, "diff": change.diff()}
                self.job.emit(to_keep(change))
            return self.ending(Verdict.FAILED, out_of, budget_ended=ended, **said)
        report, author = best.report, best.proposal.author
        facts: dict[str, Any] = {
            "code": best.code,
            "solved_by": author,
            "diff": report.change.diff(),
            "gates": report.gates,
            "agent": best.proposal.agent,
            "summary": said["summary"] if report.failed else best.proposal.summary,
            "edited_tests": report.edited_tests,
        }
        if report.failed or report.run is None:
            self.job.emit(to_keep(report.change))
            if report.edited_tests and not (self.targets or self.goal.edits_tests):
                self.job.record.notes.append("If existing tests must change for this goal, say so in the goal.")
            return self.ending(Verdict.FAILED, out_of, checks=report.checks, budget_ended=ended, **facts)
        # With no target, the suite is the judge, and only of code that it runs.
        by_suite = len(report.run.passes) if report.shares["coverage"] else 0
        checks = report.checks if report.targets else CheckCount(by_suite, by_suite)
        if not self.targets:
            self.model_tests = self.model_tests or [p for p in report.new_tests if p not in report.edited_tests]
        is_proven = bool(self.targets) or (self.goal.intent == "refactor" and not self.model_tests)
        if not is_proven or report.found["tests untouched"].status != "passed":
            checks = CheckCount()
        if checks.total:
            checks = await self._by_own_tests(report, checks, self.candidates.gates.workspace)
        verdict = Verdict.VERIFIED if checks.total else Verdict.RAN
        self._note_limits(report, self.candidates.still_failing_there())
        message = deliver.message_for(self.goal.text, verdict, [author.model], report.gates)
        commit = await deliver.commit(report.change, message)
        facts["take"] = await deliver.take_command(report.change, commit, self.job.earlier.base)
        facts["base"] = self.job.earlier.base
        branch = deliver.branch_for(self.job.order.id)
        return self.ending(verdict, checks=checks, branch=branch, commit=commit, model_tests=self.model_tests, **facts)

    async def _by_own_tests(self, report: GateReport, checks: CheckCount, workspace: Workspace) -> CheckCount:
        """Leave out of the count what rests on tests that a model wrote in an earlier job."""
        own = await own_tests(self.job.earlier.done, report.change.after, report.targets, workspace)
        if own.doubt:
            self.job.record.notes.append(own.doubt)
            return CheckCount()
        if own.run is None or report.targets:
            return checks
        by_suite = len(own.run.passes) if coverage_gate(report.change, own.run)[1] else 0
        return CheckCount(by_suite, by_suite)

    def _note_limits(self, report: GateReport, still_failing: list[TestOutcome]) -> None:
        notes, snapshot = self.job.record.notes, self.job.index.snapshot
        if self.model_tests:
            notes.append(f"The new tests in {self.model_tests[0]} are model-written, so they are no proof. Read them.")
        if any(each.is_file or each.is_command for each in report.targets):
            notes.append("This runner names no tests, so its exit status is all that was seen.")
        if report.edited_tests:
            paths = list_some(report.edited_tests, _NAMES_TOLD)
            notes.append(f"A model changed the tests in {paths}, so they are no proof. Read those edits first.")
        elif report.steering:
            notes.append(f"The tests are no proof, since {report.steering[0]}. Read that code.")
        elif (untouched := report.found["tests untouched"]).status == "warning":
            notes.append(f"{untouched.detail}. If it is the code under test, name it in the goal.")
        if report.run and report.run.flaky:
            notes.append(flaky_note(report.run.flaky))
        if still_failing := [each for each in still_failing if not (report.run and each.test in report.run.flaky)]:
            notes.append(f"{still_failing[0].test} failed before, runs the changed lines, and still fails.")
        if unseen := [file.path for file in report.change.files if not (file.old.text or file.new.text)]:
            notes.append(f"The diff cannot show these binary or empty files, which come or go: {list_some(unseen, 10)}")
        if snapshot.uncommittable:
            paths = list_some(snapshot.uncommittable, _NAMES_TOLD)
            notes.append(f"The tests saw any local changes in {paths}, but the branch lacks them.")
        if snapshot.uncommitted:
            paths = list_some(snapshot.uncommitted, _NAMES_TOLD)
            notes.append(f"The commit below the fix holds your uncommitted changes: {paths}")
