"""`review`: runs the gates and the reviewer on the user's own diff."""

from collections.abc import Iterator
from dataclasses import replace

from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import WITH_THE_CHANGE, Gated, Notice
from edgecoder.core.task import CheckCount, Gate, Verdict
from edgecoder.languages.registry import language_of
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.gates import reading, testing
from edgecoder.repo.gates.loading import syntax_and_imports
from edgecoder.repo.gates.reviewer import opinion_on
from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.gates.tools import Tools
from edgecoder.repo.goal import Goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import Allowance, RepoResult
from edgecoder.repo.review.revisions import change_named
from edgecoder.repo.targets import why_untrusted
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.outcomes import TestRun
from edgecoder.repo.workspace.source import is_test
from edgecoder.repo.workspace.workspace import Workspace


async def review(job: RepoJob, revision: str) -> RepoResult:
    change, purpose = await change_named(revision, job.index, job.emit)
    project = job.project(file.path for file in change.files)
    report, notes = GateReport(change), job.record.notes
    report.add(reading.size(change, Allowance(0)), *reading.common_gates(change))
    changed = reading.signatures(change, "has changed").detail
    report.add(Gate("signatures", "warning" if changed else "passed", changed))
    async with job.session.running():
        try:
            await _run_gates(report, await job.workspace(project), job)
        except MissingError as error:
            notes.append(str(error))
        report.add(await _opinion(change, purpose, job))
    if job.session.ended:
        notes.append("The budget of time ran out.")
    job.emit(Gated(report.gates, report.score, {}))
    run = report.run
    checks = CheckCount(len(run.passes), len(run.passes) + len(run.failures)) if run else CheckCount()
    gates = [gate for gate in report.gates if gate.name != "target tests"]
    facts = {"checks": checks, "diff": change.diff(), "gates": gates, "solved_by": job.cascade.last_source}
    return job.result(_verdict(report), project.language.name, intent="review", **facts)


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
    hopeless = [] if after.passes or before.passes else after.failures
    if problem := why_untrusted(after, hopeless, Goal("", "review", [], [], None, []), workspace):
        raise MissingError(problem)
    if any(each.is_command for each in hopeless):
        raise MissingError("The test command fails with the change and without it, and names no tests. Mend it first.")
    report.add(*await syntax_and_imports(change, workspace), (await tools.format(change))[0])
    report.add(await tools.check("lint", change), await tools.check("types", change))
    coverage, report.shares["coverage"] = testing.coverage_gate(change, after)
    report.add(testing.suite_gate(before, after), coverage, _tests_untouched(change, before, after))
    report.run = after


def _tests_untouched(change: Change, before: TestRun, after: TestRun) -> Gate:
    edited = [file for file in change.files if is_test(file.path) and file.removed]
    gate = reading.gate_from_problems(
        "tests untouched", [*testing.lost(before, after), *_edited_to_pass(change, before, after)]
    )
    if gate.status == "passed" and edited:
        return replace(gate, status="warning", detail=f"existing tests are edited in {edited[0].path}")
    return gate


def _edited_to_pass(change: Change, before: TestRun, after: TestRun) -> Iterator[str]:
    touched = {(file.path, place.own_name) for file in change.files if is_test(file.path) for place in file.touched}
    for earlier in before.failures:
        name, now = earlier.test.rpartition("::")[2].partition("[")[0], after.tests.get(earlier.test)
        language = language_of(earlier.path)
        are_calls = language and language.repo.outlining.test_call  # such tests have no names in the outline
        is_edited = (earlier.path, name) in touched or ((earlier.path, "") in touched and are_calls)
        if now and now.status == "passed" and is_edited:
            yield f"{earlier.test} failed, was edited, and now passes"


async def _opinion(change: Change, purpose: str, job: RepoJob) -> Gate:
    try:
        return (await opinion_on(change, purpose, job.cascade)).gate
    except (EdgeCoderError, BudgetEnded) as error:
        return Gate("review", "skipped", str(error) or "the budget ran out")
