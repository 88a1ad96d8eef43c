"""`review`: the gates and the judge, on the user's own diff."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from edgecoder.errors import EdgeCoderError, MissingError
from edgecoder.events import Gated, Notice
from edgecoder.repo.change import Change
from edgecoder.repo.engagement import Engagement
from edgecoder.repo.gates import reading, testing
from edgecoder.repo.gates.keeper import Trial
from edgecoder.repo.gates.loading import syntax_and_imports
from edgecoder.repo.gates.tools import Tools
from edgecoder.repo.intake import Goal
from edgecoder.repo.judge import opinion_on
from edgecoder.repo.outcomes import TestRun
from edgecoder.repo.request import Allowance, RepoResult
from edgecoder.repo.revisions import change_named
from edgecoder.repo.site import Site
from edgecoder.repo.source import is_test
from edgecoder.repo.targets import why_untrusted
from edgecoder.repo.writer import BudgetEnded
from edgecoder.task import CheckCount, Gate, Verdict


async def review(job: Engagement, revision: str) -> RepoResult:
    change, purpose = await change_named(revision, job.index, job.emit)
    project = job.project(file.path for file in change.files)
    trial, notes = Trial(change), job.writer.record.notes
    signatures = reading.signatures(change)
    trial.add(reading.size(change, Allowance(0)), reading.secrets(change), reading.placeholders(change))
    changed = signatures.detail.replace("must keep its signature", "has changed")
    trial.add(Gate("signatures", "warning" if changed else "passed", changed))
    try:
        async with asyncio.timeout_at(job.deadline):
            try:
                await _run_gates(trial, await job.site(project), job)
            except MissingError as error:
                notes.append(str(error))
            trial.add(await _opinion(change, purpose, job))
    except TimeoutError:
        notes.append("The budget of time ran out.")
    job.emit(Gated(trial.gates, trial.score, {}))
    run = trial.run
    checks = CheckCount(len(run.passes), len(run.passes) + len(run.failures)) if run else CheckCount()
    gates = [gate for gate in trial.gates if gate.name != "target tests"]
    facts = {"checks": checks, "diff": change.diff(), "gates": gates, "solved_by": job.writer.last_source}
    return job.result(_verdict(trial), project.language, intent="review", **facts)


def _verdict(trial: Trial) -> Verdict:
    if trial.failed or trial.run is None:
        return Verdict.FAILED if trial.failed else Verdict.UNCHECKED
    are_sound = all(trial.found[name].status == "passed" for name in ("suite", "tests untouched"))
    return Verdict.VERIFIED if are_sound and trial.run.passes and trial.shares["coverage"] else Verdict.RAN


async def _run_gates(trial: Trial, site: Site, job: Engagement) -> None:
    """Unlike a candidate, the user's change goes through all of them, so that one run tells of every problem."""
    change, tools = trial.change, Tools(site)
    job.emit(Notice("Running the tests on a copy, with and without the change."))
    before = await site.suite.run("before the change", change.before)
    after = await site.suite.run("with the change", change.after, traced=[file.path for file in change.code])
    hopeless = [] if after.passes or before.passes else after.failures
    if problem := why_untrusted(after, hopeless, Goal("", "review", [], [], None, []), site):
        raise MissingError(problem)
    if any(each.is_command for each in hopeless):
        raise MissingError("The test command fails with the change and without it, and names no tests. Mend it first.")
    trial.add(*await syntax_and_imports(change, site), (await tools.format(change))[0])
    trial.add(await tools.check("lint", change), await tools.check("types", change))
    coverage, trial.shares["coverage"] = testing.coverage_gate(change, after)
    trial.add(testing.suite_gate(before, after), coverage, _tests_untouched(change, before, after))
    trial.run = after


def _tests_untouched(change: Change, before: TestRun, after: TestRun) -> Gate:
    edited = [file for file in change.files if is_test(file.path) and file.removed]
    gate = reading.verdict("tests untouched", [*testing.lost(before, after), *_bent(change, before, after)])
    if gate.status == "passed" and edited:
        return replace(gate, status="warning", detail=f"existing tests are edited in {edited[0].path}")
    return gate


def _bent(change: Change, before: TestRun, after: TestRun) -> Iterator[str]:
    touched = {(file.path, place.own_name) for file in change.files if is_test(file.path) for place in file.touched}
    for earlier in before.failures:
        name, now = earlier.test.rpartition("::")[2].partition("[")[0], after.tests.get(earlier.test)
        is_edited = (earlier.path, name) in touched or (
            (earlier.path, "") in touched and not earlier.path.endswith(".py")
        )
        if now and now.status == "passed" and is_edited:
            yield f"{earlier.test} failed, was edited, and now passes"


async def _opinion(change: Change, purpose: str, job: Engagement) -> Gate:
    try:
        return (await opinion_on(change, purpose, job.writer)).gate
    except (EdgeCoderError, BudgetEnded) as error:
        return Gate("review", "skipped", str(error) or "the budget ran out")
