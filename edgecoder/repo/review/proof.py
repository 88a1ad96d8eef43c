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
from edgecoder.repo.workspace.source import is_test, is_test_setup
from edgecoder.repo.workspace.workspace import Workspace

_EXAMPLE_LINES = 40
_NEAR = 3  # lines
_TIMES_WITH_CHANCE = 3
_ASSERTS = re.compile(r"assert|expect|raises|throws|should|\bt\.(?:Error|Fatal|Fail)", re.I)
_ASSERTED = re.compile(r"assert|expect|DID NOT RAISE", re.I)


@dataclass(frozen=True)
class TestPlace:
    path: str
    example_path: str = ""
    example: str = ""  # the start of the nearest test file, or the imports that the test needs


@dataclass(frozen=True)
class TestEvidence:
    kind: Literal["shown", "fails", "refuted", "nothing"]
    detail: str = ""  # the failure, or why the test shows nothing


@dataclass(frozen=True)
class _Side:
    """What the test's file did on one version of the code."""

    passes: list[TestOutcome]
    failures: list[TestOutcome]
    lines: set[int] | None  # that ran, in the finding's file. None if the runner does not say


def place_for(finding: ReviewFinding, files: Index, workspace: Workspace) -> TestPlace | None:
    """The test goes beside the nearest one and is named like it, so that the project's runner finds it."""
    project = workspace.project
    if project.language is None:  # such a runner names no tests
        return None
    place = files.place_at(finding.path, finding.line)
    name, stem = place.own_name if place else "", posixpath.basename(finding.path).partition(".")[0]
    tests = [path for path in project.test_files if files.text(path).strip() and not is_test_setup(path)]
    tests = [path for path in tests if is_test(posixpath.basename(path))] or tests
    taken = {posixpath.basename(path) for path in (*files.snapshot.sizes, *files.overlay)}
    words = (f"finding{number}" for number in count(1))
    if not tests:
        if (editing := project.language.repo.workflow) is None or not project.runs(finding.path):
            return None
        names = (editing.test_name(word, finding.path, []) for word in words)
        path = posixpath.join(project.path(editing.test_folder), next(each for each in names if each not in taken))
        opening = workspace.runner.toolchain.test_opening(path, finding.path, place.name, files) if place else ()
        return TestPlace(path, example="".join(opening))

    def nearness(path: str) -> tuple[bool, ...]:
        is_beside = posixpath.dirname(path) == posixpath.dirname(finding.path)
        return is_beside, bool(name) and name in files.text(path), stem in posixpath.basename(path)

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
            return self._of_a_pass(new)
        if blocked := next((each for each in new.failures if each.obstacle), None):
            return TestEvidence("nothing", f"the sandbox stopped it. {blocked.brief}")
        old = await self._run("old", self.change.before)
        if not (failure := _discriminating(old, new)):
            return self._of_two_failures(old, new)
        files = self._with_test(self.change.after)
        for _ in range(_TIMES_WITH_CHANCE if Reruns(self.workspace.suite).involve_chance(files, [failure]) else 0):
            if not _discriminating(await self._run("old", self.change.before), await self._run("new", files)):
                return TestEvidence("nothing", "its result varies from run to run.")
        return TestEvidence("shown", failure.brief)

    def _of_a_pass(self, new: _Side) -> TestEvidence:
        if not new.passes:
            return TestEvidence("nothing", "no test in it was run.")
        if not _ASSERTS.search(self.source):
            return TestEvidence("nothing", "it asserts nothing.")
        line, place = self.finding.line, self.change.after.place_at(self.finding.path, self.finding.line)
        wanted = set(range(line - _NEAR, line + _NEAR + 1))
        if place and place.kind == "function":  # its header runs on import, which shows nothing
            first = min(place.body or place.start, place.end)
            wanted = set(range(first, place.end + 1)) & wanted or set(range(first, place.end + 1))
        if new.lines is None:
            is_reached = bool(place and place.own_name and place.own_name in self.source)
        else:
            is_reached = bool(wanted & new.lines)
        return TestEvidence("refuted") if is_reached else TestEvidence("nothing", f"it never runs line {line}.")

    def _of_two_failures(self, old: _Side, new: _Side) -> TestEvidence:
        """New code has no old version to pass. There the test must at least fail by an assertion, or in that code."""
        finding, before = self.finding, self.change.before
        place = self.change.after.place_at(finding.path, finding.line)
        is_new = finding.path not in before.paths or bool(
            place and place.name and all(each.name != place.name for each in before.places(finding.path))
        )
        for failure in new.failures:
            is_in_the_code = any(path == finding.path for path, _ in failure.frames)
            is_telling = not failure.is_group and (is_in_the_code or _ASSERTED.search(failure.message))
            is_same_before = any(each.message == failure.message for each in old.failures)
            if is_new and is_telling and not is_same_before:
                return TestEvidence("fails", failure.brief)
        said = (old.failures or new.failures)[0]
        return TestEvidence("nothing", f"it does not pass on the old code either.\n{said.message or said.text}")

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
        return _Side([each for each in own if each.status == "passed"], [e for e in own if e.has_failed], lines)


def _discriminating(old: _Side, new: _Side) -> TestOutcome | None:
    passed = {each.test for each in old.passes}
    is_sound = bool(passed) and not old.failures
    return next((each for each in new.failures if each.test in passed or (each.is_group and is_sound)), None)
