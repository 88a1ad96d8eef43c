"""Reads the events of `go test -json`, which `go doc test2json` describes."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from edgecoder.languages.go.modules import GoModules, tests_by_folder, tests_in
from edgecoder.languages.toolchain import RepoFiles, ReportedTest, Status

_ENDINGS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(
    r"^\s*(?:=== [A-Z]+ |--- (?:PASS|FAIL|SKIP): |# |FAIL\b|PASS$|coverage: |exit status ).*\n?", re.M
)
_PLACE = re.compile(r"^\s*(?:Error Trace:\s*|cover: )?([^\s:][^:\n]{0,500}\.go):(\d{1,9})\b", re.M)
_OLD_BUILD_FAILURE = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")  # before Go 1.24, it is not an event
_TIMED_OUT = "panic: test timed out"
_MOST_TOLD = 2000


@dataclass
class _Package:
    output: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by test; "" is its own
    statuses: dict[str, Status | None] = field(default_factory=dict)  # None while a test runs
    ending: Status | None = None
    failed_build: str | None = None


def read(log: str, modules: GoModules, project: str, files: RepoFiles) -> Iterator[ReportedTest]:
    packages, builds = _gathered(log)
    wanted = "".join(line for line in builds[""] if line.startswith("go: downloading "))  # the error omits the name
    test_files = tests_by_folder(files)
    for imported, package in packages.items():
        if (folder := modules.path_of(imported)) is not None:
            homes = {name: path for path in test_files.get(folder, ()) for name in tests_in(files.text(path))}
            reader = _PackageReader(package, folder, homes, project, files)
            yield from reader.tests()
            said = "".join(builds.get(package.failed_build or "") or builds[""])
            yield from reader.groups(said + wanted if "module lookup disabled" in said else said)


def _gathered(log: str) -> tuple[dict[str, _Package], dict[str, list[str]]]:
    """Return each package's events, and each build's output. What is not an event goes under ""."""
    packages = defaultdict[str, _Package](_Package)
    builds = defaultdict[str, list[str]](list)
    for line in log.split("\n"):
        try:
            event = json.loads(line)
            action, test = event["Action"], event.get("Test", "")
        except (ValueError, LookupError, TypeError):
            if old := _OLD_BUILD_FAILURE.match(line):
                packages[old[1]].ending, packages[old[1]].failed_build = "failed", ""
            builds[""].append(f"{line}\n")
            continue
        if "ImportPath" in event:
            builds[event["ImportPath"]].append(event.get("Output", ""))
            continue
        package = packages[event.get("Package", "")]
        if action == "output":
            package.output[test].append(event["Output"])
            if _OLD_BUILD_FAILURE.match(event["Output"]) and not test:
                package.failed_build = ""
        elif test and (action == "run" or action in _ENDINGS):
            package.statuses[test] = _ENDINGS.get(action)
        elif action in _ENDINGS:
            package.ending, package.failed_build = _ENDINGS[action], event.get("FailedBuild", package.failed_build)
    return packages, builds


@dataclass
class _PackageReader:
    package: _Package
    folder: str
    homes: dict[str, str]  # the file of each test function
    project: str
    files: RepoFiles

    def tests(self) -> Iterator[ReportedTest]:
        """A subtest is named as a case: TestAdd[negative]."""
        package = self.package
        said = {test: "".join(lines) for test, lines in package.output.items()}
        is_late = package.ending is None or any(_TIMED_OUT in text for text in said.values())
        below = defaultdict[str, list[str]](list)
        for test, status in package.statuses.items():
            if "/" in test and status in ("failed", None):
                below[test.partition("/")[0]].append(said.get(test, ""))
        for test, status in package.statuses.items():
            function, _, case = test.partition("/")
            name = f"{self.homes.get(function) or self.folder or '.'}::{function}" + (f"[{case}]" if case else "")
            text = "".join([*below.get(test, ()), said.get(test, ""), "" if status else said.get("", "")])
            if status in ("passed", "skipped"):
                yield ReportedTest(name, status, _message(text) if status == "skipped" else "")
                continue
            if case and not _message(text):
                text += said.get(function, "")  # a panic is printed under the outermost test
            message = _message(text) or "the test run ended in the middle of it"
            yield ReportedTest(name, status or ("timeout" if is_late else "failed"), message, text, self._frames(text))
        yield from self._never_started(said)

    def _never_started(self, said: dict[str, str]) -> Iterator[ReportedTest]:
        """A panic or an exit ends all of a package's tests."""
        statuses = self.package.statuses
        enders = (t for t, status in statuses.items() if status is None or (status == "failed" and _panics(said, t)))
        if ender := next(enders, None):
            for function in (each for each in self.homes if each not in statuses):
                yield ReportedTest(f"{self.homes[function]}::{function}", "skipped", f"{ender} ended the run first")

    def groups(self, build_output: str) -> Iterator[ReportedTest]:
        """If a package fails and none of its tests does, each of its test files is a failed group."""
        package = self.package
        if package.ending != "failed" or any(status in ("failed", None) for status in package.statuses.values()):
            return
        text = build_output if package.failed_build is not None else "".join(package.output[""])
        frames = self._frames(text)
        paths = dict.fromkeys(self.homes.values()) or [frames[-1][0] if frames else self.folder or "."]
        for path in paths:
            yield ReportedTest(path, "failed", _message(text) or "its package failed", text, frames, is_group=True)

    def _frames(self, text: str) -> list[tuple[str, int]]:
        """A test's log names a file alone, the compiler names it from the project, and a panic names it in full."""
        frames = []
        for given, line in _PLACE.findall(text):
            bases = (self.folder,) if "/" not in given else (self.project, "")
            paths = (os.path.normpath(os.path.join(base, given)) for base in (*bases, ""))
            if path := next((each for each in paths if each in self.files.paths), None):
                frames.append((path, int(line)))
        return list(dict.fromkeys(frames))[::-1]


def _panics(said: dict[str, str], test: str) -> bool:
    return "\npanic: " in said.get(test, "")


def _message(text: str) -> str:
    return _FRAMING.sub("", text.partition("\ngoroutine ")[0]).strip()[:_MOST_TOLD]
