"""Splits a change into the product's part and the tests' part, and runs the old tests on the product's part alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from edgecoder.core.text import list_some
from edgecoder.languages.registry import language_of
from edgecoder.repo.gates.inline_tests import SplitFile, split
from edgecoder.repo.gates.new_tests import only_adds_tests, removes_nothing
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.roles import Roles, is_project_file, is_runner_settings
from edgecoder.repo.workspace.source import is_code, is_test, is_test_setup
from edgecoder.repo.workspace.unparsed_roles import Role

_NAMES_TOLD = 3
_TOOL_SETTINGS = re.compile(r"(?:^|/)(?:\.[^/]+|[^/]*config\.(?:[^/]*\.)?(?:json|[cm]?js)|[^/]+\.(?:toml|ini|cfg))$")


@dataclass(frozen=True)
class SupportChanges:
    change: Change
    restored: dict[str, bytes | None]  # the tests and their support, each as it was
    in_doubt: list[str]  # changed files that may be support
    helpers: list[Place]  # changed functions of the tests' that lie in the product's files
    intrusions: list[tuple[str, str]]  # files of the product, and the support that each now loads
    rewritten: list[str]  # old tests and support to which the change does more than add tests
    inline: dict[str, SplitFile]  # files of the product in which tests have changed

    @property
    def files(self) -> list[FileChange]:
        """The changed files. Of those in `inline`, it has only the tests."""
        return [self.inline[file.path].tests if file.path in self.inline else file for file in self.change.files]

    def holds_tests(self, path: str) -> bool:
        return is_test(path) or path in self.inline

    @property
    def edited(self) -> list[str]:
        """The tests and their support that were there before, but not settings that are shared with the product."""
        paths = (path for path in self.restored if is_code(path) or is_test(path))
        return [path for path in paths if self.change.before.data(path) is not None]

    @property
    def with_old_settings(self) -> Index:
        """The new code with the old settings of linters and type checkers, so that a change cannot silence them."""
        before = self.change.before
        paths = (path for path in (*self.restored, *self.in_doubt) if _TOOL_SETTINGS.search(path))
        return self.change.after.with_overlay({path: self.restored.get(path, before.data(path)) for path in paths})

    @property
    def doubt(self) -> str:
        return f"Only the tests use {list_some(self.in_doubt, _NAMES_TOLD)}, so it may be part of them"

    @property
    def written(self) -> dict[str, bytes | None]:
        """The tests' part of the change. Over the old files, it gives the new tests on the old code."""
        paths = (path for path in self.restored if is_test(path) or not is_runner_settings(path))
        grafted = {path: file.with_old_code for path, file in self.inline.items()}
        return {path: self.change.after.data(path) for path in paths} | grafted

    @property
    def product_changes(self) -> list[str]:
        paths = [file.path for file in self.change.files if file.path not in self.restored and is_code(file.path)]
        return paths + [path for path, file in self.inline.items() if file.changes_the_product]

    @property
    def touched(self) -> list[str]:
        """The old tests and support that now differ, and any code that sets up every test. These bar `verified`."""
        settings = (
            path for path in self.restored if is_runner_settings(path) and self.change.before.data(path) is None
        )
        setup = (path for path in self.restored if is_test_setup(path))
        return list(dict.fromkeys([*self.rewritten, *settings, *setup, *(each.path for each in self.helpers)]))

    def problems(self, may_edit: bool, may_extend: bool) -> Iterator[str]:
        """Yield what a fix may not do, whatever the tests then say. To extend a test is to add lines, such as cases."""
        snapshot, files = self.change.after.snapshot, [file for file in self.files if self.holds_tests(file.path)]
        extended = {file.path for file in files if may_extend and removes_nothing(file)}
        names = [*(path for path in self.rewritten if path not in extended), *(each.label for each in self.helpers)]
        for name in () if may_edit else names:
            yield (
                f"the tests in {name} must not change"
                if name in self.inline
                else f"{name} is part of the tests, and must not change"
            )
        yield from (f"{path} must not load {other}, which is part of the tests" for path, other in self.intrusions)
        folders = tuple(path for path in snapshot.left_out if path.endswith("/"))
        for file in self.change.files:
            if file.path in snapshot.left_out or file.path.startswith(folders):
                yield f"{file.path} is ignored by git or is not ours to change, so the branch could not hold it"

    def needed_by(self, broken: list[TestOutcome]) -> str:
        paths = sorted(self.restored, key=lambda path: path == broken[0].path)
        more = f"; and {len(broken) - 1} more" if broken[1:] else ""
        return f"without the change to {list_some(paths, _NAMES_TOLD)}, the old tests fail: {broken[0].brief}{more}"


@dataclass(frozen=True)
class OldTests:
    run: TestRun  # of the old tests, with their old support, on the new code
    broken: list[TestOutcome]  # those that do not pass so, and yet are no failure with the whole change


def support_changes(change: Change, roles: Roles) -> SupportChanges:
    """An old file keeps the role that it had, so that a change cannot make a helper its own by importing it."""
    before, after, toolchain = change.before, change.after, roles.toolchain
    later = replace(roles, index=after)
    paths = [path for path in sorted({*before.overlay, *after.overlay}) if before.data(path) != after.data(path)]
    survivors = before.with_overlay({path: None for path in paths if after.data(path) is None})

    def role_of(path: str) -> Role:
        if path in roles.index.paths or before.data(path) is not None:
            return roles.of(path) if path in roles.index.paths or path in roles.index.snapshot.sizes else "support"
        return "support" if language_of(path) and toolchain.shadows(path, survivors) else later.of(path)

    found = {path: role_of(path) for path in paths}
    restored: dict[str, bytes | None] = {}
    for path in (path for path in paths if found[path] == "support"):
        old, new = before.data(path), after.data(path)
        if (kept := toolchain.shipped_part(path, old, new) if old and new else old) != new:
            restored[path] = kept
    files = [file for file in change.files if found.get(file.path) == "product" and language_of(file.path)]
    inline = {file.path: parts for file in files if (parts := split(file))}
    restored |= {path: file.with_old_tests for path, file in inline.items()}
    helpers = [
        place
        for file in files
        if not file.old.test_lines
        for place in before.places(file.path)
        if place.kind == "function" and before.text_of(place) not in file.new.text and roles.is_helper(place)
    ]
    intrusions = [
        (file.path, other)
        for file in files
        for other in later.loaded_by(file.path)
        if other in roles.index.paths and not roles.loads(file.path, other) and roles.of(other) == "support"
    ]
    extended = {file.path for file in change.files if is_test(file.path) and only_adds_tests(file)}
    extended |= {path for path, file in inline.items() if file.tests.is_created or only_adds_tests(file.tests)}

    def is_rewritten(path: str) -> bool:
        if is_project_file(path):
            return True
        if is_runner_settings(path) and not is_test(path):  # the product may have its own settings in there
            return toolchain.runner_part(path, before.text(path)) != toolchain.runner_part(path, after.text(path))
        return path not in extended

    rewritten = [path for path in restored if before.data(path) is not None and is_rewritten(path)]
    in_doubt = [path for path in paths if found[path] == "in doubt"]
    return SupportChanges(change, restored, in_doubt, helpers, intrusions, rewritten, inline)


async def on_the_old_tests(support: SupportChanges, before: TestRun, after: TestRun, reruns: Reruns) -> OldTests:
    return await _run_with(support.change.after.with_overlay(support.restored), support.change, before, after, reruns)


async def rests_on_doubt(support: SupportChanges, before: TestRun, after: TestRun, reruns: Reruns) -> bool:
    """Tell whether the tests need the change to a file that may be their support. They do not need a README's."""
    if not support.in_doubt:
        return False
    change = support.change
    files = change.after.with_overlay(support.restored | {path: change.before.data(path) for path in support.in_doubt})
    return bool((await _run_with(files, change, before, after, reruns)).broken)


async def _run_with(files: Index, change: Change, before: TestRun, after: TestRun, reruns: Reruns) -> OldTests:
    """Run a mixture of the two sides of a change, unless it is one of them."""
    paths = {*change.before.overlay, *change.after.overlay}
    if all(files.data(path) == change.after.data(path) for path in paths):
        return OldTests(after, [])
    if all(files.data(path) == change.before.data(path) for path in paths):
        run = before
    else:
        traced = [file.path for file in change.code]
        run = await reruns.suite.run("the old tests, on the new code", files, (), traced, reruns.seconds)
        run = await reruns.with_flaky_named(Change(change.before, files), before, run)
    broken: dict[str, TestOutcome] = {}
    for earlier in before.tests.values():
        now = after.standing_for(earlier, before)
        is_claimed = all(each.status == "passed" for each in now)
        if is_claimed and earlier.status != "skipped" and earlier.test not in run.flaky | after.flaky:
            broken |= {each.test: each for each in _standing(earlier, before, run) if each.status != "passed"}
    return OldTests(run, list(broken.values()))


def _standing(earlier: TestOutcome, before: TestRun, run: TestRun) -> list[TestOutcome]:
    """A case whose name holds a date or a random number is never found again."""
    return (
        []
        if "[" in earlier.test and earlier.test not in run.tests and not run.failures
        else run.standing_for(earlier, before)
    )
