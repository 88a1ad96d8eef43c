"""Runs the project's tests on the copy, and reads what happened to each."""

import asyncio
import json
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from edgecoder.repo.workspace import v8_coverage
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.javascript_runners import outcomes_in, script_for
from edgecoder.repo.workspace.outcomes import Lines, Reports, Status, TestOutcome, TestRun, explained, merged
from edgecoder.repo.workspace.project import Project, package_json
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.source import is_test
from edgecoder.sandbox.base import Run

_NO_TESTS_COLLECTED = 5
_FIRST_NODE_WITH_TIMEOUT = (20, 11)
_MOST_FILES_NAMED = 50
_TAIL = 20_000


@dataclass
class ProjectSuite:
    runner: CommandRunner
    project: Project
    command: str | None  # the user's own, for the shell
    left_out: set[str] = field(default_factory=set)  # they hang, and are not the job's concern

    async def run(
        self,
        label: str,
        index: Index,
        only: Sequence[TestOutcome] = (),
        traced: Collection[str] | None = (),
        seconds: float | None = None,
    ) -> TestRun:
        """`only` is a wish: a command of the project's own runs whole. `traced` is None for every file."""
        runner, test_seconds = (
            self.runner,
            min(seconds or self.runner.config.test_timeout, self.runner.config.test_timeout),
        )
        files = sorted({outcome.path for outcome in only})
        if len(files) > _MOST_FILES_NAMED or not all(path in index.paths for path in files):
            only, files = (), []
        orders = {
            "root": str(runner.tree.folder),
            "reports": str(runner.reports),
            "traced": None if traced is None else sorted(traced),
            "only": [outcome.test for outcome in only],
            "left_out": sorted(self.left_out),
            "seconds": test_seconds,
            "packages": sorted(_top_names(index)),
        }
        (runner.probes / "orders.json").write_text(json.dumps(orders), encoding="utf-8")
        env = {"EDGECODER_ORDERS": str(runner.probes / "orders.json"), "CI": "true"}
        if self.project.language == "python":
            words = self._python_command(files)
            env["PYTEST_PLUGINS"] = "edgecoder_pytest"
            # Its tracer and ours would displace each other, and its threshold would then fail every run.
            env |= {"PYTEST_ADDOPTS": "--no-cov"} if runner.toolchain.has_pytest_cov else {}
        else:
            words = self._javascript_command(index, only if traced is None else (), files, test_seconds)
            env["NODE_OPTIONS"] = f"--test-reporter={(runner.probes / 'node_reporter.mjs').as_uri()}"
            env |= {"NODE_V8_COVERAGE": str(runner.reports)} if traced is None or traced else {}
        run = await runner.run(label, words, index.overlay, env, seconds=seconds)
        return await asyncio.to_thread(self._read, run, index)

    def _python_command(self, files: list[str]) -> list[str]:
        if self.command:
            return ["sh", "-c", self.command]
        options = ["-q", "--tb=short", "--confcutdir", str(self.runner.tree.folder)]
        names = [os.path.basename(path) for path in self.project.test_files]
        if any(name.startswith("test") for name in names) and not any("test_" in n or "_test." in n for n in names):
            options += ["-o", "python_files=test*.py"]  # as unittest finds them
        return [self.runner.toolchain.executable, "-m", "pytest", *options, *map(self.runner.from_project, files)]

    def _javascript_command(
        self, index: Index, only: Sequence[TestOutcome], files: list[str], seconds: float
    ) -> list[str]:
        """`only` narrows it within the files. That can leave out a subtest, so it is never used to judge."""
        names = [] if any(outcome.is_group or outcome.is_file for outcome in only) else only
        titles = sorted({outcome.test.rpartition("::")[2] for outcome in names[:_MOST_FILES_NAMED]})
        script = script_for(package_json(index, self.project).get("scripts"), self.command, self.runner.reports, titles)
        plain = re.fullmatch(r"node((?: +--[\w=./-]+)*) +--test((?: +[^\s;&|]+)*) *", script)
        if not plain:
            return ["sh", "-c", script]
        flags, rest = plain[1], plain[2]
        if self.runner.toolchain.version >= _FIRST_NODE_WITH_TIMEOUT:
            flags += f" --test-timeout={round(seconds * 1000)}"
        if not files or " -" in rest:
            return ["sh", "-c", f"node{flags} --test{rest}"]
        patterns = [f"--test-name-pattern=^{re.escape(title)}$" for title in titles]
        return ["node", *flags.split(), "--test", *patterns, *map(self.runner.from_project, files)]

    def _read(self, run: Run, index: Index) -> TestRun:
        runner, reports = self.runner, Reports()
        reports.read(runner.reported("*.jsonl"), runner.relative)
        for text in runner.reported("*.report"):
            reports.add(outcomes_in(text, runner.relative))
        tests = reports.tests
        status: Status = "timeout" if run.outcome == "timeout" else "failed"
        output = runner.relative(run.stdout[-_TAIL:]) + run.stderr[-_TAIL:]
        for name in reports.unfinished:
            tests[name] = TestOutcome(name, status, "the test run ended in the middle of it", output)
        is_empty = run.exit_code == _NO_TESTS_COLLECTED and self.project.language == "python"
        has_failures = any(outcome.has_failed for outcome in tests.values())
        if (run.outcome != "ok" and not has_failures and not is_empty) or (not tests and self._is_opaque(run)):
            name, status = self.command or "the test command", "passed" if run.outcome == "ok" else status
            whole = TestOutcome(name, status, text=output, is_group=status != "passed", is_command=True)
            tests[name] = explained(whole)
        by_process = [
            v8_coverage.lines_run(text, str(runner.tree.folder), index.source) for text in runner.reported("*.json")
        ]
        by_file: dict[str, Lines] = {path: lines for lines in by_process for path in lines if is_test(path)}
        everything = merged(*reports.loose_lines, *by_process, *(outcome.lines for outcome in tests.values()))
        for name, outcome in tests.items():
            lines = outcome.lines or by_file.get(outcome.path) or ({} if outcome.path in index.paths else everything)
            tests[name] = replace(outcome, lines=lines, frames=[self._known(frame, index) for frame in outcome.frames])
        altered = runner.tree.altered(self.project.test_files)
        return TestRun(tests, everything, run.seconds, run.exit_code, reports.elsewhere, altered)

    def _is_opaque(self, run: Run) -> bool:
        """A runner that we cannot hear, such as a plain script. Its exit status is then the one test."""
        has_tests = bool(self.command or self.project.test_files)
        is_ours = self.project.language == "python" and not self.command
        return has_tests and not is_ours and run.exit_code != _NO_TESTS_COLLECTED and "Ran 0 tests" not in run.stderr

    def _known(self, frame: tuple[str, int], index: Index) -> tuple[str, int]:
        """A runner names files from the folder that it runs in."""
        from_project = os.path.normpath(self.project.path(frame[0]))
        return (from_project, frame[1]) if frame[0] not in index.paths and from_project in index.paths else frame


def _top_names(index: Index) -> set[str]:
    packages = {os.path.dirname(path) for path in index.code if path.endswith("/__init__.py")}
    outermost = (Path(folder) for folder in packages if os.path.dirname(folder) not in packages)
    return {folder.name for folder in outermost if len(folder.parts) <= 2 and "vendor" not in str(folder)}
