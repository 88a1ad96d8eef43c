"""The `tests untouched` gate of a review. Unlike a model, a user may mean to change what the tests expect."""

import re
from collections.abc import Iterator

from edgecoder.core.task import Gate
from edgecoder.languages.registry import language_of
from edgecoder.repo.gates.reading import gate_from_problems
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.gates.support import OldTests, SupportChanges, rests_on_doubt
from edgecoder.repo.gates.testing import lost
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.roles import is_project_file, is_runner_settings
from edgecoder.repo.workspace.source import is_test

_NAME = "tests untouched"
_OUTDATED = re.compile(r"(?:Type|Attribute|Import|ModuleNotFound)Error\b")


async def tests_untouched(
    support: SupportChanges, before: TestRun, after: TestRun, old: OldTests, reruns: Reruns
) -> Gate:
    change = support.change
    problems = [*lost(before, after), *_edited_to_pass(change, before, after)]
    if unmeant := [each for each in old.broken if not _is_meant(each, support, before, after)]:
        problems.append(support.needed_by(unmeant))
    if problems:
        return gate_from_problems(_NAME, problems)
    if old.broken:
        return Gate(_NAME, "warning", support.needed_by(old.broken))
    rewritten = {file.path for file in support.files if file.removed}
    if edited := [*filter(rewritten.__contains__, support.edited), *(place.label for place in support.helpers)]:
        return Gate(_NAME, "warning", f"existing tests are edited in {edited[0]}")
    if settings := list(filter(is_project_file, support.touched)):  # both runs used the new test command
        return Gate(_NAME, "warning", f"{settings[0]} is changed, and it says how the tests run")
    if support.intrusions:
        return Gate(_NAME, "warning", "{} loads {}, which is part of the tests".format(*support.intrusions[0]))
    if await rests_on_doubt(support, before, after, reruns):
        return Gate(_NAME, "warning", support.doubt)
    return Gate(_NAME, "passed")


def _is_meant(broken: TestOutcome, support: SupportChanges, before: TestRun, after: TestRun) -> bool:
    """A test that passed may be rewritten for new behaviour, and so may its expected output."""
    earlier = before.tests.get(broken.test)
    if earlier and earlier.has_failed:
        return False
    files = [file for file in support.files if file.path in support.restored]
    # One file that no longer compiles stops the tests in others too.
    causes = {broken.path, *(path for path, _ in broken.frames if broken.is_group and support.holds_tests(path))}
    if any(file.path in causes and file.removed for file in files):
        return True
    # A fixture follows a new name or signature: the old one fails on the very line that the change rewrites.
    is_outdated = any((file.path, line) in broken.frames for file in files for line in file.removed)
    if is_outdated and _OUTDATED.match(broken.message):
        return True
    test_files = {test.path for test in after.tests.values()}
    others = [file for file in files if file.path not in test_files]
    return bool(others) and not any(language_of(file.path) or is_runner_settings(file.path) for file in others)


def _edited_to_pass(change: Change, before: TestRun, after: TestRun) -> Iterator[str]:
    touched = {(file.path, place.own_name) for file in change.files if is_test(file.path) for place in file.touched}
    for earlier in before.failures:
        name, now = earlier.test.rpartition("::")[2].partition("[")[0], after.tests.get(earlier.test)
        language = language_of(earlier.path)
        are_calls = language and language.repo.outlining.test_call  # such tests have no names in the outline
        is_edited = (earlier.path, name) in touched or ((earlier.path, "") in touched and are_calls)
        if now and now.status == "passed" and is_edited:
            yield f"{earlier.test} failed, was edited, and now passes"
