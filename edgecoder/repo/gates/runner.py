"""Takes a model's change through the gates, the cheap ones first, and stops at the first that fails."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from edgecoder.core.events import WHOLE_SUITE
from edgecoder.core.roles import acting_as
from edgecoder.core.task import NOT_REACHED, CheckCount, Gate
from edgecoder.core.text import list_some
from edgecoder.repo.gates import reading, testing
from edgecoder.repo.gates.fail_first import new_tests_gate
from edgecoder.repo.gates.loading import syntax_and_imports
from edgecoder.repo.gates.mutation import added_tests_gates
from edgecoder.repo.gates.reruns import Reruns
from edgecoder.repo.gates.support import SupportChanges, on_the_old_tests, rests_on_doubt, support_changes
from edgecoder.repo.gates.tools import Tools
from edgecoder.repo.goal import Goal
from edgecoder.repo.mode import JobMode
from edgecoder.repo.trust import Untrusted, why_blocked, why_flaky
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.source import is_product, is_test
from edgecoder.repo.workspace.workspace import Workspace

# Every gate, in the order that users see them, with its weight in a candidate's score.
WEIGHTS = {
    "syntax": 5,
    "format": 1,
    "lint": 3,
    "types": 3,
    "target tests": 40,
    "suite": 25,
    "new tests": 20,
    "coverage": 5,
    "mutants": 10,
    "tests untouched": 5,
    "secrets": 2,
    "placeholders": 2,
    "imports": 2,
    "signatures": 2,
    "size": 1,
    "review": 4,
}
_FOR_SOME_GOALS = ("new tests", "mutants")  # these are listed only if they ran
LIMITS = ("size", "signatures")  # the gates of mechanic mode
_LEAST_SECONDS, _SLOWDOWN = 10, 3


@dataclass
class GateReport:
    change: Change
    found: dict[str, Gate] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)  # for a gate that can be passed in part
    targets: list[TestOutcome] = field(default_factory=list)
    run: TestRun | None = None  # of the whole suite
    edited_tests: list[str] = field(default_factory=list)
    new_tests: list[str] = field(default_factory=list)  # the files that hold them
    steering: list[str] = field(default_factory=list)  # what is allowed for this goal, but bars `verified`

    def add(self, *gates: Gate) -> bool:
        """Returns whether the change is still passing."""
        self.found |= {gate.name: gate for gate in gates}
        return self.failed is None

    @property
    def gates(self) -> list[Gate]:
        names = (name for name in WEIGHTS if name in self.found or name not in _FOR_SOME_GOALS)
        return [self.found.get(name, Gate(name, "skipped", NOT_REACHED)) for name in names]

    @property
    def failed(self) -> Gate | None:
        return next((gate for gate in self.gates if gate.status == "failed"), None)

    @property
    def checks(self) -> CheckCount:
        return CheckCount(sum(each.status == "passed" for each in self.targets), len(self.targets))

    @property
    def score(self) -> float:
        worth = {"passed": 1.0, "skipped": 1.0, "warning": 0.5, "failed": 0.0}
        earned = (WEIGHTS[name] * self.shares.get(name, worth[gate.status]) for name, gate in self.found.items())
        return round(sum(earned) / sum(WEIGHTS[gate.name] for gate in self.gates), 4)

    @property
    def merit(self) -> tuple[bool, float, int]:
        return self.failed is None, self.score, -self.change.size


@dataclass
class GateRunner:
    workspace: Workspace
    baseline: TestRun
    targets: Sequence[TestOutcome]
    goal: Goal
    mode: JobMode
    base: Index  # the files that the baseline ran, with any tests that a model wrote for the goal

    def __post_init__(self) -> None:
        self.tools = Tools(self.workspace)
        self._reruns = Reruns(self.workspace.suite, self._seconds)
        self._flaky_targets: set[str] = set()

    async def judge(self, after: Index) -> GateReport:
        """Raises Untrusted if the tests turn out to be no judge of any change."""
        with acting_as("evaluator"):
            return await self._judge(after)

    async def _judge(self, after: Index) -> GateReport:
        report = GateReport(Change(self.workspace.index, after))
        support = await asyncio.to_thread(support_changes, Change(self.base, after), self.workspace.roles)
        if not self._run_static(report, support) or not report.add(
            *await syntax_and_imports(report.change, self.workspace)
        ):
            return report
        if self.targets and not await self._run_targets(report):
            return report
        # Apply the formatter's output rather than fail the change, since a small model cannot learn its style.
        gate, formatted = await self.tools.format(report.change)
        report.change = Change(self.workspace.index, after.with_overlay(formatted))
        report.add(Gate("format", "passed", "formatted by the project's formatter") if formatted else gate)
        run = await self.run_suite(report)
        if report.failed is None and self._run_static(report, support):
            await self._run_old_tests(report, support, run)
        if report.failed is None:
            await self._confirm_targets(report)
        if report.failed is None and not self.targets:
            await self._run_new_tests(report, replace(support, change=report.change), run)
        if report.failed is None:
            checked = Change(self.workspace.index, support.with_old_settings.with_overlay(formatted))
            report.add(await self.tools.check("lint", checked), await self.tools.check("types", checked))
        return report

    def _run_static(self, report: GateReport, support: SupportChanges) -> bool:
        change, limits = report.change, self._limits(report.change)
        if self.mode.widens_freely and any(gate.status == "failed" for gate in limits):
            self.mode.widen("a larger change")
            limits = self._limits(change)
        may_extend = not self.targets and self.goal.intent != "refactor"  # such a goal is never `verified` anyway
        is_strict = bool(self.targets) and self.goal.intent == "fix"
        steering = reading.steering(change, self.baseline, is_strict, self.goal.edits_tests and not self.targets)
        problems = [*support.problems(self.goal.edits_tests, may_extend), *steering]
        report.edited_tests = list(dict.fromkeys([*support.touched, *reading.edited_examples(change)]))
        report.steering = reading.doubtful_uses(change)
        untouched = reading.gate_from_problems("tests untouched", problems)
        if report.steering and not problems:
            untouched = Gate("tests untouched", "warning", report.steering[0])
        return report.add(*limits, *reading.common_gates(change), untouched)

    def _limits(self, change: Change) -> list[Gate]:
        size = reading.size(change, self.mode.allowance)
        if self.mode.name == "genius":
            return [size, Gate("signatures", "skipped", "genius mode may change them")]
        return [size, reading.signatures(change)]

    @property
    def _seconds(self) -> float:
        """A wrong candidate often loops, and must not cost the whole time limit."""
        if any(each.is_group or each.status == "timeout" for each in self.targets):
            return self.workspace.runner.config.suite_timeout  # the baseline says nothing of how long these take
        return min(self.workspace.runner.config.suite_timeout, _LEAST_SECONDS + _SLOWDOWN * self.baseline.seconds)

    async def _run_targets(self, report: GateReport) -> bool:
        run = await self.workspace.suite.run("target tests", report.change.after, self.targets, seconds=self._seconds)
        self._note_targets(report, run)
        failures = [each for each in report.targets if each.has_failed]
        added = {(file.path, line) for file in report.change.code for line in file.added}
        # The old code may have failed before it got as far as what the sandbox denies.
        if all(added.isdisjoint(each.frames) for each in failures) and (problem := why_blocked(failures)):
            raise Untrusted(problem)
        return report.failed is None

    async def _run_old_tests(self, report: GateReport, support: SupportChanges, run: TestRun) -> None:
        """What the change adds to the tests must play no part in their passing."""
        report.new_tests = [p for p in support.written if support.holds_tests(p) and p in report.change.after.paths]
        edited = Gate("tests untouched", "warning", f"a model changed {list_some(report.edited_tests, 5)}")
        if self.goal.edits_tests and report.edited_tests and not self.targets:
            report.add(edited)  # the old tests are meant to fail
            return
        old = await on_the_old_tests(support, self.baseline, run, self._reruns)

        # Even where tests may be edited, those that the user wants to pass must pass as they were.
        targets = {each.test for each in report.targets}
        broken = [each for each in old.broken if each.test in targets or not self.goal.edits_tests]
        if broken:
            report.add(Gate("tests untouched", "failed", support.needed_by(broken)))
        elif support.touched:
            report.add(edited)
        elif await self._is_in_doubt(support, run):
            report.add(Gate("tests untouched", "warning", support.doubt))
        if not self.targets and self.goal.intent != "refactor":
            return  # the new tests are what this goal is judged by
        if old.run is not run:
            report.run = replace(old.run, flaky=run.flaky | old.run.flaky)
            report.shares["coverage"] = testing.coverage_gate(report.change, old.run)[1]

    async def _is_in_doubt(self, support: SupportChanges, run: TestRun) -> bool:
        """With no target, a looser helper breaks nothing, and would count as changed code that the suite has run."""
        if not self.targets and any(path in self.base.code for path in support.in_doubt):
            return True
        return await rests_on_doubt(support, self.baseline, run, self._reruns)

    async def _run_new_tests(self, report: GateReport, support: SupportChanges, run: TestRun) -> None:
        if self.goal.intent == "tests":
            report.add(*await added_tests_gates(support, self.goal, self.baseline, run, self.workspace.suite))
        elif self.goal.intent in ("fix", "feature"):
            report.add(await new_tests_gate(support, self.goal, self.baseline, run, self._reruns))

    async def _confirm_targets(self, report: GateReport) -> None:
        """A target that can pass without the change is no evidence for it."""
        assert report.run
        self._flaky_targets |= await self._reruns.that_vary(self.base, self.targets)
        steady = [each for each in self.targets if each.test not in self._flaky_targets]
        if self.targets and not steady:
            raise Untrusted(why_flaky(self._flaky_targets))
        report.run = replace(report.run, flaky=report.run.flaky | self._flaky_targets)
        if len(steady) < len(self.targets):
            self.targets = steady
            self._note_targets(report, report.run)
            report.add(testing.suite_gate(self.baseline, report.run))
        after = report.change.after
        if self._reruns.involve_chance(after, self.targets) and (
            lucky := await self._reruns.that_vary(after, report.targets)
        ):
            report.add(Gate("target tests", "failed", f"{min(lucky)} passes only some of the time"))

    def _note_targets(self, report: GateReport, run: TestRun) -> bool:
        report.targets = testing.standing(self.targets, self.baseline, run)
        report.shares["target tests"] = report.checks.passed / report.checks.total
        return report.add(testing.target_gate(report.targets))

    async def run_suite(self, report: GateReport, traces_all: bool = False) -> TestRun:
        change, before = report.change, self.baseline
        traced = None if traces_all else [file.path for file in change.code]
        run = await self.workspace.suite.run(WHOLE_SUITE, change.after, (), traced, self._seconds)
        run = report.run = await self._reruns.with_flaky_named(Change(self.base, change.after), before, run)
        if self.targets:
            self._note_targets(report, run)  # again, since a test can pass alone and fail among the others
        else:
            report.add(Gate("target tests", "skipped", "the goal names none"))
        coverage, share = testing.coverage_gate(change, run)
        # Coverage can fail a change only if the runner reports lines, and the change leaves code for a test to run.
        own = [file for file in change.code if self.workspace.project.runs(file.path) and not is_test(file.path)]
        can_tell = any(map(is_product, before.lines)) and any(file.touched for file in own)
        if self.targets and can_tell and not testing.reaches(change, run.lines):
            coverage = Gate("coverage", "failed", "the tests never ran the changed code, so they pass by chance")
        suite = testing.suite_gate(before, run)
        report.shares["coverage"] = share
        passing = len(run.passes) / len(run.tests) if run.failures else 1
        report.shares["suite"] = passing / 2 if suite.status == "failed" else passing
        lost = testing.lost(before, run, change if self.goal.edits_tests else None)
        report.add(suite, coverage, reading.gate_from_problems("tests untouched", lost))
        return run
