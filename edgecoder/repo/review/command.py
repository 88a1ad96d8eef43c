"""`review`: runs the gates on the user's own change, and has a model look for bugs in it."""

import asyncio

from edgecoder.core.errors import MissingError
from edgecoder.core.events import WITH_THE_CHANGE, Gated, Notice
from edgecoder.core.task import CheckCount, Gate, Verdict
from edgecoder.repo.gates import reading, testing
from edgecoder.repo.gates.loading import syntax_and_imports
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.gates.support import on_the_old_tests, support_changes
from edgecoder.repo.gates.tools import Tools
from edgecoder.repo.goal import Goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.read_only_loop import workspace_for_reading
from edgecoder.repo.request import Allowance, RepoResult
from edgecoder.repo.review.inspection import Inspection
from edgecoder.repo.review.revisions import change_named
from edgecoder.repo.review.tests_untouched import tests_untouched
from edgecoder.repo.trust import flaky_note, notes_on, why_blocked, why_untrusted
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.obstacles import NO_SERVER


async def review(job: RepoJob, revision: str) -> RepoResult:
    named = await change_named(revision, job.index, job.emit)
    change = named.change
    project = job.project(file.path for file in change.files)
    report, notes = GateReport(change), job.record.notes
    report.add(reading.size(change, Allowance(0)), *reading.common_gates(change))
    changed = reading.signatures(change, "has changed").detail
    report.add(Gate("signatures", "warning" if changed else "passed", changed))
    inspection = await Inspection.of(job, change, job.order.request.goal.strip() or named.purpose, named.silent)
    workspace, why_unchecked = None, []
    async with job.session.running():
        try:
            workspace = await job.workspace(project)
            await _run_gates(report, workspace, job)
        except MissingError as error:
            why_unchecked.append(str(error))
        await inspection.run(workspace or await workspace_for_reading(job), can_test=report.run is not None)
    report.add(inspection.gate)
    notes += [*inspection.notes, *why_unchecked]  # the last note explains an unchecked verdict
    if job.session.ended:
        notes.append("The budget of time ran out.")
    job.emit(Gated(report.gates, report.score, {}))
    run = report.run
    checks = CheckCount(len(run.passes), len(run.passes) + len(run.failures)) if run else CheckCount()
    gates = [gate for gate in report.gates if gate.name != "target tests"]
    facts = {"checks": checks, "diff": change.diff(), "gates": gates, "solved_by": job.cascade.last_source}
    found = {"findings": inspection.findings, "unread": list(inspection.unread)}
    return job.result(_verdict(report), project.language_name, intent="review", **facts, **found)


def _verdict(report: GateReport) -> Verdict:
    if report.failed or report.run is None:
        return Verdict.FAILED if report.failed else Verdict.UNCHECKED
    are_sound = all(report.found[name].status == "passed" for name in ("suite", "tests untouched"))
    return Verdict.VERIFIED if are_sound and report.run.passes and report.shares["coverage"] else Verdict.RAN


async def _run_gates(report: GateReport, workspace: Workspace, job: RepoJob) -> None:
    """Unlike a candidate, the user's change goes through all of them, so that one run tells of every problem."""
    change, tools = report.change, Tools(workspace)
    job.emit(Notice("Running the tests on a copy, with and without the change."))
    before = await workspace.suite.run("before the change", change.before)
    after = await workspace.suite.run(WITH_THE_CHANGE, change.after, traced=[file.path for file in change.code])
    workspace.learn_roles(change.before, before)
    job.record.notes += notes_on(after, workspace)
    job.record.notes += LeftOutFiles(workspace.index, workspace.runner.brought).in_review(change)
    hopeless = [] if after.passes or before.passes else after.failures
    if problem := why_untrusted(after, hopeless, Goal("", "review", [], [], None, []), workspace):
        raise MissingError(problem)
    if any(each.is_command for each in hopeless):
        raise MissingError("The test command fails with the change and without it, and names no tests. Mend it first.")
    regressions = testing.regressions(before, after)
    # A test that passed before started its own server, so the change has broken that.
    broke_a_server = any(each.obstacle == NO_SERVER and each.test in before.tests for each in regressions)
    if not broke_a_server and (problem := why_blocked(regressions, certain=False)):
        raise MissingError(problem)
    reruns = Reruns(workspace.suite)
    after = await reruns.with_flaky_named(change, before, after)
    if after.flaky:
        job.record.notes.append(flaky_note(after.flaky))
    support = await asyncio.to_thread(support_changes, change, workspace.roles)
    old = await on_the_old_tests(support, before, after, reruns)
    report.add(*await syntax_and_imports(change, workspace), (await tools.format(change))[0])
    report.add(await tools.check("lint", change), await tools.check("types", change))
    coverage, report.shares["coverage"] = testing.coverage_gate(change, after)
    report.add(testing.suite_gate(before, after), coverage, await tests_untouched(support, before, after, old, reruns))
    report.run = after
