"""Reads the output of `cargo test`. Only the list of what was built is JSON, since for tests that form is unstable."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.languages.rust.inline_tests import FOR_TESTS
from edgecoder.languages.toolchain import RepoFiles, ReportedTest, Status

DOC_TEST = " (doc test "  # is in the name of each, before its number
_PROGRAM = re.compile(r"^(?:     Running (?:unittests )?(\S.*?) \((.+)\)|   Doc-tests (\S+))$", re.M)
_BEGINNING = re.compile(r"^running \d+ tests?$", re.M)
_RESULT = re.compile(
    r"^.{0,200}?test (\S.*?)(?: - (?:should panic|compile fail|compile))? (?:\.\.\. (.*)|(has been running) .*)$",
    re.M,
)
_OUTPUT = re.compile(r"^---- (.+) stdout ----\n", re.M)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result: ", re.M)
_DOC_NAME = re.compile(r"(.+?) - (.*?) ?\(line (\d{1,9})\)")
_PLACE = re.compile(r"(?:panicked at (?:'.*', )?|^\s*--> |^\s+at )(\S[^:\n]{0,500}\.rs):(\d{1,9})", re.M)
_NOISE = re.compile(r"^(?:note: (?:run with|Some details).*|stack backtrace:|\s+\d+: +\S.*|\s+at \S+)\n?", re.M)
_THREAD = re.compile(r"^thread '.*?' (?:\(\d+\) )?", re.M)
_DIAGNOSTIC = re.compile(r"^(?=error[:[]|warning[:[]|   Compiling |For more information)", re.M)
_TEST_HEADER = re.compile(r"\{\{closure\}\}\n.*\n.*call_once")  # the harness's wrapper round the test
_MOST_TOLD = 2000


@dataclass(frozen=True)
class CargoLog:
    files: RepoFiles
    workspace: str  # the folder from which cargo names files

    def read(self, log: str) -> Iterator[ReportedTest]:
        start = match.start() if (match := _PROGRAM.search(log)) else len(log)
        build = log[:start].split("\n")
        messages = [json.loads(line) for line in build if line.startswith('{"reason":') and line.endswith("}")]
        if any(each["reason"] == "build-finished" and not each["success"] for each in messages):
            yield from self._build_failure("\n".join(line for line in build if not line.startswith('{"reason":')))
        roots = {
            os.path.basename(each["executable"]): each["target"]["src_path"]
            for each in messages
            if each.get("executable")
        }
        parts = _PROGRAM.split(log[start:])
        for given, program, crate, output in zip(*(parts[at::4] for at in range(1, 5)), strict=True):
            root = "" if crate else os.path.normpath(roots.get(os.path.basename(program)) or self._path(given))
            yield from self._program(root, crate, output)

    def _build_failure(self, output: str) -> Iterator[ReportedTest]:
        """No test runs unless all of them build, so each file of tests is a failed group."""
        errors = (each.strip() for each in _DIAGNOSTIC.split(output) if each.startswith("error"))
        text = "\n\n".join(dict.fromkeys(errors))
        frames = self._frames(text)
        paths = self._test_files(self.workspace) or [path for path, _ in frames[-1:]] or ["the build"]
        for path in paths:
            yield ReportedTest(path, "failed", text.strip()[:_MOST_TOLD], text, frames, is_group=True)

    def _program(self, root: str, crate: str | None, output: str) -> Iterator[ReportedTest]:
        """Doc tests can come in several runs."""
        before, *runs = _BEGINNING.split(output)
        outcomes = {name: outcome for run in runs for name, outcome in _outcomes(run).items()}
        titles = self._doc_titles(list(outcomes)) if crate else {name: self._title(root, name) for name in outcomes}
        for name, (status, text) in outcomes.items():
            message = _THREAD.sub("", _NOISE.sub("", text)).strip()[:_MOST_TOLD]
            yield ReportedTest(titles[name], status, message, text, self._frames(text))
        is_cut_short = any("\ntest result: " not in run for run in runs)
        has_failed = is_cut_short or bool(re.search(r"^error: (?:doc)?test failed", output, re.M))
        if has_failed and not any(status in ("failed", "timeout") for status, _ in outcomes.values()):
            text = _RESULT.sub("", output).strip()
            message = f"the tests' program ended early: {text}" if is_cut_short else text
            group = root or f"the doc tests of {crate}"
            yield ReportedTest(group, "failed", message[:_MOST_TOLD], text, self._frames(text), is_group=True)
        elif not runs and root:  # it has `harness = false`
            yield ReportedTest(root, "passed", text=before, is_file=True)

    def _title(self, root: str, name: str) -> str:
        """Follow the modules in a test's name to the file that holds it."""
        path, folder, parts, used = root, os.path.dirname(root), name.split("::"), 0
        for count, module in enumerate(parts[:-1], 1):
            folder = os.path.join(folder, module.removeprefix("r#"))
            if found := next((each for each in (f"{folder}.rs", f"{folder}/mod.rs") if each in self.files.paths), None):
                path, used = found, count
        return "::".join([path, *parts[used:]])

    def _doc_titles(self, names: list[str]) -> dict[str, str]:
        """Number an item's examples, since the line in rustdoc's name for one moves with every edit."""
        titles, counts = {name: name for name in names}, Counter[str]()
        for found in sorted(filter(None, map(_DOC_NAME.fullmatch, names)), key=lambda each: int(each[3])):
            item = re.sub(r"<.*>", "", found[2]).replace("::", ".") or "the crate"
            counts[title := f"{self._path(found[1])}::{item}"] += 1
            titles[found[0]] = f"{title}{DOC_TEST}{counts[title]})"
        return titles

    def _frames(self, text: str) -> list[tuple[str, int]]:
        places = ((self._path(given), int(line)) for given, line in _PLACE.findall(_TEST_HEADER.sub("", text)))
        return [place for place in dict.fromkeys(places) if place[0] in self.files.paths][::-1]

    def _path(self, given: str) -> str:
        within = os.path.normpath(os.path.join(self.workspace, given))
        return within if within in self.files.paths else os.path.normpath(given)

    def _test_files(self, folder: str) -> list[str]:
        paths = (path for path in self.files.paths if path.endswith(".rs") and path.startswith(folder))
        return [
            path
            for path in paths
            if any("cfg" not in mark[0] for mark in FOR_TESTS.finditer(self.files.text(path)))
            or re.search(r"^\s*//[/!] ?```", self.files.text(path), re.M)
        ]


def _outcomes(run: str) -> dict[str, tuple[Status, str]]:
    """A test's child process can write over its line, so the closing list says which tests failed."""
    lines, _, details = run.partition("\nfailures:\n")
    sections = _OUTPUT.split(details.rpartition("\nfailures:\n")[0])
    output = dict(zip(sections[1::2], sections[2::2], strict=True))
    is_whole, has_crashed = "\ntest result: " in run, bool(re.search(r"^error: test failed", run, re.M))
    ending = _RESULT.sub("", lines).strip()
    outcomes: dict[str, tuple[Status, str]] = {}
    for name, said, _ in _RESULT.findall(lines.partition("\nsuccesses:\n")[0]):
        if said.startswith("ignored"):
            outcomes[name] = "skipped", said.removeprefix("ignored").lstrip(", ")
        elif said == "FAILED":
            outcomes[name] = "failed", ""
        elif is_whole or said == "ok":
            outcomes[name] = "passed", ""
        else:
            outcomes[name] = "failed" if said or has_crashed else "timeout", f"{said}\n{ending}"
    for name in re.findall(r"^thread '(.+?)' (?:\(\d+\) )?has overflowed", "" if is_whole else run, re.M):
        outcomes[name] = "failed", ending
    for listed in _FAILURES.findall(run)[-1:]:
        outcomes |= {name: ("failed", output.get(name, "")) for name in map(str.strip, listed.splitlines())}
    return outcomes
