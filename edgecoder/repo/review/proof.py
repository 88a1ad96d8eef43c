"""Runs a model's test of a finding on the old code and the new. The test lies only in an overlay of the copy."""

import posixpath
import re
from dataclasses import dataclass
from itertools import count
from typing import Literal

from edgecoder.core.roles import acting_as
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.request import ReviewFinding
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_test, is_test_setup
from edgecoder.repo.workspace.workspace import Workspace

_EXAMPLE_LINES = 40
_FRAMES = 6
_NEAR = 3  # lines
_TIMES_WITH_CHANCE = 3
_ASSERTS = re.compile(r"assert|expect|raises|throws|should|\bt\.(?:Error|Fatal|Fail)", re.I)
# A TypeError may say "expected" too, of a call that the test got wrong.
_ASSERTED = re.compile(r"\A(?!(?:Type|Name|Attribute|Reference)Error).*(?:assert|expect|DID NOT RAISE)", re.I | re.S)


@dataclass(frozen=True)
class TestPlace:
    path: str
    example_path: str = ""
    example: str = ""  # the start of the nearest test file, or the imports that the test needs


@dataclass(frozen=True)
class TestEvidence:
    # reversed: it passes only on the new code, so either the finding is false or the test asserts the bug.
    kind: Literal["shown", "fails", "refuted", "reversed", "nothing"]
    detail: str = ""  # the failure, or why the test shows nothing


@dataclass(frozen=True)
class _Side:
    """What the test's file did on one version of the code."""

    passes: list[TestOutcome]
    failures: list[TestOutcome]
    has_skips: bool
    lines: set[int] | None  # that ran, in the finding's file. None if the runner does not say


def place_for(finding: ReviewFinding, number: int, files: Index, workspace: Workspace) -> TestPlace | None:
    """The test goes beside the nearest one and is named like it, so that the project's runner finds it."""
    project = workspace.project
    if project.language is None:  # such a runner names no tests
        return None
    place = files.place_at(finding.path, finding.line)
    name, stem = place.own_name if place else "", posixpath.basename(finding.path).partition(".")[0]
    tests = [path for path in project.test_files if files.text(path).strip() and not is_test_setup(path)]
    tests = [path for path in tests if is_test(posixpath.basename(path))] or tests
    taken = {posixpath.basename(path) for path in (*files.snapshot.sizes, *files.overlay)}
    words = (f"finding{each}" for each in count(number))
    if not tests:
        if (editing := project.language.repo.workflow) is None or not project.runs(finding.path):
            return None
        names = (editing.test_name(word, finding.path, []) for word in words)
        path = posixpath.join(project.path(editing.test_folder), next(each for each in names if each not in taken))
        opening = workspace.runner.toolchain.test_opening(path, finding.path, place.name, files) if place else ()
        return TestPlace(path, example="".join(opening))

    def nearness(path: str) -> tuple[bool, ...]:
        is_beside = posixpath.dirname(path) == posixpath.dirname(finding.path)
        text = files.text(path)
        return is_beside, stem in posixpath.basename(path), bool(name) and name in text, stem in text

    nearest = max(tests, key=nearness)
    folder, own = posixpath.split(nearest)
    names = (own.replace(".", f"_{word}.", 1) if own.startswith("test") else f"{word}_{own}" for word in words)
    start = "".join(files.text(nearest).splitlines(keepends=True)[:_EXAMPLE_LINES])
    return TestPlace(posixpath.join(folder, next(each for each in names if each not in taken)), nearest, start)


@dataclass(frozen=True)
class FindingTest:
    finding: ReviewFinding
    path: str
    source: str
    change: Change
    workspace: Workspace

    async def evidence(self) -> TestEvidence:
        new = await self._run("new", self.change.after)
        if not new.failures:
            return await self._of_a_pass(new)
        if blocked := next((each for each in new.failures if each.obstacle), None):
            return TestEvidence("nothing", f"the sandbox stopped it. {blocked.brief}")
        old = await self._run("old", self.change.before)
        if not (failure := _discriminating(old, new)):
            return self._of_two_failures(old, new)
        if failure.is_group and not self._concerns_the_finding(failure):
            return TestEvidence("nothing", f"it cannot be loaded with the new code.\n{failure.message}")
        files = self._with_test(self.change.after)
        for _ in range(_TIMES_WITH_CHANCE if Reruns(self.workspace.suite).involve_chance(files, [failure]) else 0):
            if not _discriminating(await self._run("old", self.change.before), await self._run("new", files)):
                return TestEvidence("nothing", "its result varies from run to run.")
        return TestEvidence("shown", failure.brief)

    async def _of_a_pass(self, new: _Side) -> TestEvidence:
        if new.has_skips:
            return TestEvidence("nothing", "a test in it is skipped, or expected to fail.")
        if not new.passes:
            return TestEvidence("nothing", "no test in it was run.")
        if not _ASSERTS.search(self.source):
            return TestEvidence("nothing", "it asserts nothing.")
        if not self._reaches_the_line(new):
            return TestEvidence("nothing", f"it never runs line {self.finding.line}, or code that depends on it.")
        failures = (await self._run("old", self.change.before)).failures
        # A test of new code cannot even call the old, so only an assertion that fails there is telling.
        is_reversed = any(not self._is_new_code or _ASSERTED.search(each.message) for each in failures)
        return TestEvidence("reversed" if is_reversed else "refuted")

    def _reaches_the_line(self, new: _Side) -> bool:
        """Only a function's body counts, since all else runs on import. A constant is reached through its users."""
        files, path, line = self.change.after, self.finding.path, self.finding.line
        if (place := files.place_at(path, line)) is None:
            return False
        if place.kind == "function" and new.lines is not None:
            body = _body_of(place)
            return bool((body & set(range(line - _NEAR, line + _NEAR + 1)) or body) & new.lines)
        if not place.own_name:
            return False
        name = re.compile(rf"(?<![\w$]){re.escape(place.own_name)}(?![\w$])")
        users = (each for each in files.places(path) if each.kind == "function" and name.search(files.text_of(each)))
        return bool(name.search(self.source)) or any(_body_of(each) & (new.lines or set()) for each in users)

    def _concerns_the_finding(self, failure: TestOutcome) -> bool:
        """A test that imports a file by a name that the change took away fails whatever the finding says."""
        stem = posixpath.basename(self.finding.path).partition(".")[0]
        others = {path for path, _ in failure.frames} - {self.path}
        return not others.isdisjoint(self.change.after.paths) or stem in re.findall(r"[\w-]+", failure.message)

    @property
    def _is_new_code(self) -> bool:
        """So is a function with other parameters, since a test of a new one cannot call the old code."""
        path, before = self.finding.path, self.change.before
        place = self.change.after.place_at(path, self.finding.line)
        known = {(each.name, each.parameters) for each in before.places(path)}
        return path not in before.paths or bool(place and place.name and (place.name, place.parameters) not in known)

    def _of_two_failures(self, old: _Side, new: _Side) -> TestEvidence:
        """New code has no old version to pass. There the test must at least fail by an assertion, or in that code."""
        for failure in new.failures:
            is_in_the_code = any(path == self.finding.path for path, _ in failure.frames)
            is_telling = not failure.is_group and (is_in_the_code or _ASSERTED.search(failure.message))
            is_same_before = any(each.message == failure.message for each in old.failures)
            if self._is_new_code and is_telling and not is_same_before:
                return TestEvidence("fails", failure.brief)
        said = (old.failures or new.failures)[0]
        where = "".join(
            f"\n  at {path}:{line}" for path, line in said.frames[-_FRAMES:] if path in self.change.before.paths
        )
        return TestEvidence("nothing", f"it does not pass on the old code either.\n{said.message or said.text}{where}")

    def _with_test(self, files: Index) -> Index:
        """A model's test could print any file, so those that it may not see are taken out."""
        withheld = dict.fromkeys(self.workspace.runner.withheld)
        return files.with_overlay({**withheld, self.path: self.source.encode(errors="replace")})

    async def _run(self, side: str, files: Index) -> _Side:
        whole = TestOutcome(self.path, "failed", is_group=True)
        with acting_as("evaluator"):
            run = await self.workspace.suite.run(
                f"a finding's test, on the {side} code", self._with_test(files), [whole], [self.finding.path]
            )
        # The project's own command may run other tests too. A build that fails is reported under no file.
        own = [each for each in run.tests.values() if each.path == self.path]
        own = own or [each for each in run.failures if each.is_group]
        lines = run.lines.get(self.finding.path, set()) if run.lines else None
        passes, failures = [each for each in own if each.status == "passed"], [each for each in own if each.has_failed]
        return _Side(passes, failures, len(own) > len(passes) + len(failures), lines)


def _body_of(function: Place) -> set[int]:
    return set(range(min(function.body or function.start, function.end), function.end + 1))


def _discriminating(old: _Side, new: _Side) -> TestOutcome | None:
    passed = {each.test for each in old.passes}
    is_sound = bool(passed) and not old.failures
    return next((each for each in new.failures if each.test in passed or (each.is_group and is_sound)), None)
