"""For a goal that no test covers: a test that comes with the change must fail on the old code, and pass on the new."""

import re

from edgecoder.core.task import Gate
from edgecoder.core.text import list_some
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.gates.support import SupportChanges
from edgecoder.repo.gates.testing import reaches
from edgecoder.repo.goal import Goal
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.source import is_product

NAME = "new tests"
_ASSERTS = re.compile(
    r"assert|expect|raises|throws|should|verify|check|\bfail\b|\btest |\[ .* \]|\bt\.\w+\(|\.fail|\bexit\b|>>>", re.I
)
_LACKS_A_NAME = re.compile(r"ImportError|NameError|ReferenceError|has no attribute|is not a function|No module")


async def new_tests_gate(support: SupportChanges, goal: Goal, before: TestRun, after: TestRun, reruns: Reruns) -> Gate:
    change, written = support.change, support.written
    # A bug's own test may have been overlooked. A feature is not shown by mending something else.
    mended = [
        each for each in before.failures if each.test in after.tests and after.tests[each.test].status == "passed"
    ]
    if mended and goal.intent == "fix" and not support.touched:
        flaky = await reruns.that_vary(change.before, mended)
        if steady := [each.test for each in mended if each.test not in flaky]:
            return Gate(NAME, "passed", f"{list_some(steady, 3)} failed before, and now passes")
    if not written:
        return Gate(NAME, "failed", "no test shows that the goal is met. Add one that fails without your change")
    passing = [each for each in after.passes if each.path in written or each.test not in before.tests]
    files = change.before.with_overlay(written)
    old = await reruns.suite.run("the new tests, on the old code", files, passing, seconds=reruns.seconds)
    pairs = [(each, _on_the_old_code(each, old, support, before)) for each in passing or after.passes]
    known = {each.test for each in before.failures if not each.is_group and each.path not in support.touched}
    showing = {each.test: (each, was) for each, was in pairs if was and was.has_failed and each.test not in known}
    if not showing:
        return Gate(NAME, "failed", "every new test passes on the old code too, so none shows the change")
    if problem := _why_no_proof(list(showing.values()), support, goal, after):
        return Gate(NAME, "failed", problem)
    tests = [each for each, _ in showing.values()]
    if reruns.involve_chance(change.after, tests) and (lucky := await reruns.that_vary(change.after, tests)):
        return Gate(NAME, "failed", f"{min(lucky)} passes only some of the time")
    new = [name for name in showing if name not in before.tests] or list(showing)
    return Gate(NAME, "passed", f"fails on the old code, and passes on the new: {list_some(new, 3)}")


def _added_lines(support: SupportChanges) -> list[str]:
    written = support.written
    return [file.new.lines[at - 1] for file in support.files if file.path in written for at in file.added]


def asserts(support: SupportChanges) -> bool:
    return any(map(_ASSERTS.search, _added_lines(support)))


def _on_the_old_code(test: TestOutcome, old: TestRun, support: SupportChanges, before: TestRun) -> TestOutcome | None:
    """Its file, or the whole run, may have failed before the test began."""
    blocker = next((each for each in old.failures if each.is_group), None)
    if test.path in support.inline and test.test not in before.tests:  # it may be part of a new function or module
        blocker = blocker or TestOutcome(test.test, "failed", "the old code has no place for it", is_group=True)
    return old.tests.get(test.test) or old.tests.get(test.path) or blocker


def _why_no_proof(
    showing: list[tuple[TestOutcome, TestOutcome]], support: SupportChanges, goal: Goal, after: TestRun
) -> str | None:
    change = support.change
    added = _added_lines(support)
    old_files = change.before.paths.keys() - {path for path, file in support.inline.items() if file.tests.is_created}
    has_new_cases = any(test.path in old_files for test, _ in showing)  # an old test asserts for them
    if not (has_new_cases or asserts(support)):
        return "the new tests assert nothing"
    runs_functions = any(
        place.kind == "function" for file in change.code if is_product(file.path) for place in file.touched
    )
    can_tell = runs_functions and any(map(is_product, after.lines))
    if can_tell and not any(reaches(change, test.lines or after.lines) for test, _ in showing):
        return "the new tests never run the changed code"
    lacks_a_name = all(was.is_group or _LACKS_A_NAME.search(was.message) for _, was in showing)
    if goal.intent == "fix" and lacks_a_name and (invented := _invented_names(change, goal, added)):
        return (
            f"on the old code the new tests fail only because {invented[0]} does not exist. "
            "Show the bug through what the old code already has"
        )
    return None


def _invented_names(change: Change, goal: Goal, test_lines: list[str]) -> list[str]:
    """Return the names that the tests use, and that neither the old code nor the goal has."""
    files = [file.path for file in change.code if is_product(file.path)]
    old, new = ({p.own_name for path in files for p in side.places(path)} for side in (change.before, change.after))
    used = set(re.findall(r"[\w$]+", "".join(test_lines)))
    return sorted(name for name in (new - old) & used if name not in goal.text)
