"""Runs the project's tests on the copy, and reads what happened to each."""

import asyncio
import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from edgecoder.languages.toolchain import Lines, Status, SuiteRequest
from edgecoder.repo.workspace.built import run_in_place_of_source
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import Reports, TestOutcome, TestRun, explained, merged
from edgecoder.repo.workspace.outline import places_in
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.source import is_test, lines_of
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.obstacles import obstacle_in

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
        """Run the tests in `only`, or all if the project's command cannot be narrowed. `traced=None` traces all."""
        runner = self.runner
        test_seconds = min(seconds or runner.config.test_timeout, runner.config.test_timeout)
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
            "packages": sorted(runner.toolchain.own_packages(index)),
        }
        (runner.probes / "orders.json").write_text(json.dumps(orders), encoding="utf-8")
        # Narrowing a run to titles can leave out a subtest, so a run that judges a change is never narrowed.
        named = () if traced is not None or any(each.is_group or each.is_file for each in only) else only
        request = SuiteRequest(
            repository=index,
            files=list(map(runner.from_project, files)),
            titles=sorted({outcome.test.rpartition("::")[2] for outcome in named[:_MOST_FILES_NAMED]}),
            seconds=test_seconds,
            wants_coverage=traced is None or bool(traced),
            copy=runner.tree.folder,
            probes=runner.probes,
            reports=runner.reports,
            tests=[] if any(each.is_group or each.is_file for each in only) else [each.test for each in only],
            left_out=self.left_out,
        )
        words, env = runner.toolchain.test_command(request)
        env |= {"EDGECODER_ORDERS": str(runner.probes / "orders.json"), "CI": "true"}
        run = await runner.run(label, words, index.overlay, env, seconds=seconds)
        return await asyncio.to_thread(self._read, run, index, bool(only))

    def _read(self, run: Run, index: Index, is_narrowed: bool) -> TestRun:
        runner, reports = self.runner, Reports()
        reports.read(runner.reported("*.jsonl"), runner.relative)
        for text in runner.reported("*.report"):
            reports.read_runner_report(text, runner.toolchain, runner.relative)
        for text in runner.reported("*.log"):
            reports.read_log(runner.relative(text), runner.toolchain, index)
        tests = reports.tests
        status: Status = "timeout" if run.outcome == "timeout" else "failed"
        output = runner.relative(run.stdout[-_TAIL:]) + run.stderr[-_TAIL:]
        for name in reports.unfinished:
            tests[name] = TestOutcome(name, status, "the test run ended in the middle of it", output)
        is_empty = runner.toolchain.found_no_tests(run)
        # If the runner reports nothing, as a plain script does, its exit status is the one test.
        is_opaque = (self.command or self.project.test_files) and runner.toolchain.may_have_run_unreported(run)
        has_failures = any(outcome.has_failed for outcome in tests.values())
        if (run.outcome != "ok" and not has_failures and not is_empty) or (not tests and is_opaque):
            name, status = self.command or "the test command", "passed" if run.outcome == "ok" else status
            whole = TestOutcome(name, status, text=output, is_group=status != "passed", is_command=True)
            tests[name] = explained(whole)
        by_process = [self._lines_in(report, index) for report in runner.reported("*.json")]
        by_file: dict[str, Lines] = {path: lines for lines in by_process for path in lines if is_test(path)}
        profiled = merged(*(runner.toolchain.read_profile(text, index) for text in runner.reported("*.cover")))
        if is_narrowed:  # only then is it near to what each test ran
            by_file |= {outcome.path: profiled for outcome in tests.values() if profiled}
        everything = merged(*reports.loose_lines, *by_process, profiled, *(outcome.lines for outcome in tests.values()))
        for name, outcome in tests.items():
            lines = outcome.lines or by_file.get(outcome.path) or ({} if outcome.path in index.paths else everything)
            said = f"{outcome.message}\n{outcome.text}" if outcome.has_failed else ""
            tests[name] = replace(
                outcome,
                message=runner.brought.hidden_in(outcome.message),
                text=runner.brought.hidden_in(outcome.text),
                lines=lines,
                frames=[self._repository_frame(frame, index) for frame in outcome.frames],
                obstacle=obstacle_in(said, runner.sandbox.name),
            )
        altered = runner.tree.altered(list(filter(is_test, index.paths)))
        present = [path for path in everything if path in index.paths or path in runner.brought.sizes]
        rebuilt = set(runner.tree.altered(present))
        built = run_in_place_of_source([path for path in present if path not in rebuilt], everything, index)
        lines = {path: numbers for path, numbers in everything.items() if path not in rebuilt}
        return TestRun(tests, lines, run.seconds, run.exit_code, reports.elsewhere, altered, built)

    def _lines_in(self, report: str, index: Index) -> Lines:
        def saved_lines(path: str) -> list[str] | None:
            if path in self.runner.brought.sizes:
                return []
            return lines_of(source.saved) if (source := index.source(path)) else None

        coverage = self.runner.toolchain.read_coverage(report, self.runner.tree.folder, saved_lines)
        for path, called in coverage.functions.items():
            places = places_in(source) if (source := index.source(path)) else []
            ran = (place for place in places if place.kind != "function" or place.own_name in called)
            coverage.lines[path] = {line for place in ran for line in range(place.start, place.end + 1)}
        return coverage.lines

    def _repository_frame(self, frame: tuple[str, int], index: Index) -> tuple[str, int]:
        """A runner names files from the folder that it runs in."""
        from_project = os.path.normpath(self.project.path(frame[0]))
        return (from_project, frame[1]) if frame[0] not in index.paths and from_project in index.paths else frame
