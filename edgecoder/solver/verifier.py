"""Gates and runs a candidate against the checks. Only the harness's own report can say that they passed."""

import asyncio
import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from edgecoder.core import codec
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import CheckCount, Outcome
from edgecoder.languages import gate
from edgecoder.languages.checks import broken_test
from edgecoder.sandbox.base import Program, Run, Sandbox
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.sandbox.process import last_line
from edgecoder.solver.parsed_task import ParsedTask
from edgecoder.solver.type_check import type_errors

_PROGRESS_LINE_BYTES = 64
_USUAL_CHECKS = 125
TYPES_UNCHECKED, TYPE_ERROR = "Types were not checked", "An answer passed the checks, but has a type error"


@dataclass(frozen=True)
class Verification:
    outcome: Outcome
    detail: str
    checks: CheckCount


@dataclass(frozen=True)
class _Failure:
    outcome: Outcome
    detail: str
    missing: str


@dataclass(frozen=True)
class _Summary:
    passed: int
    total: int | None
    skipped: int
    failure: _Failure | None
    skips: list[str] | None = None  # the first few by name, if the harness vouches that the answer caused no skip


@dataclass(frozen=True)
class _Report:
    run: Run
    summary: _Summary | None
    current: str | None  # the check that was running last
    passed: int


@cache
def _harness(files: tuple[Path, ...]) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in files}


class Verifier:
    """`open_verifier` makes it. If `cannot_run` is set, every candidate that passes the gate is unchecked."""

    def __init__(
        self, parsed: ParsedTask, sandboxes: Sandboxes, sandbox: Sandbox | None, cannot_run: str | None
    ) -> None:
        self._parsed = parsed
        self._sandboxes = sandboxes
        self._sandbox = sandbox
        self.cannot_run = cannot_run
        self._tests_lack = ""  # the module that the tests import and the sandbox does not have
        self.total = parsed.suite.total
        self.skipped = 0
        self._skips: list[str] = []
        self._is_counted = False  # it stays False if setting the tests up needs the answer
        self._types_note: str | None = None
        self._has_passed = False

    @property
    def notes(self) -> list[str]:
        """Ask after the last run."""
        return [note for note in (self.skip_note, self._types_note) if note]

    @property
    def skip_note(self) -> str | None:
        """Ask after the last run, since a test may skip itself only once it has used the answer."""
        if not self.skipped:
            return None
        names = ", ".join(map(encodable, self._skips)) + (", and others" if self.skipped > len(self._skips) else "")
        note = f"{self.skipped} of the tests are skipped or marked to fail, and are not counted"
        return f"{note}: {names}" if self._skips else f"{note}."

    async def rehearse(self) -> None:
        """Run the checks with no answer, to tell a broken test from a wrong answer. Raises InputError."""
        report = await self._run(None)
        summary = report.summary
        if summary is None:
            raise broken_test(
                f"with no answer loaded, the tests did not finish: {last_line(report.run.stderr) or 'they exited'}. "
                "Mend them, or raise the limits under [sandbox]."
            )
        if summary.failure and summary.failure.missing:
            self._tests_lack = summary.failure.missing
            self.cannot_run = self._lacking(summary.failure.missing, "tests need")
        elif summary.failure:
            raise broken_test(summary.failure.detail)
        elif summary.total is not None:
            self.skipped, self._skips, self._is_counted = summary.skipped, summary.skips or [], True
            self.total = summary.total - summary.skipped
            if self.total <= 0:
                raise broken_test("every test is skipped, or reaches no assertion. Leave at least one to run.")

    async def judge(self, code: str) -> Verification:
        none_passed = CheckCount(0, self.total)
        packages = self._sandbox.runtime.packages if self._sandbox else frozenset()
        language, level = self._parsed.task.language, self._sandboxes.config.gate
        objection = await asyncio.to_thread(gate.check, code, language, level, packages, self._parsed.suite.mocked)
        if objection and not (objection.missing and self._is_wanted(objection.missing)):
            return Verification(objection.outcome, objection.message, none_passed)
        if objection or self.cannot_run:
            reason = self.cannot_run or self._lacking(str(objection and objection.missing), "answer needs")
            return Verification("unchecked", reason, none_passed)
        found = await self.run_checks(code)
        return await self._with_types_checked(code, found) if found.outcome == "passed" else found

    async def _with_types_checked(self, code: str, passed: Verification) -> Verification:
        checker = self._parsed.language.solve.type_checker
        if not (checker and self._sandbox):
            return passed
        try:
            errors = await type_errors(checker, self._sandboxes, self._sandbox, code, self._parsed.task.text)
        except MissingError as error:
            self._types_note, self._has_passed = f"{TYPES_UNCHECKED}: {str(error).rstrip('.')}.", True
            return passed
        if not errors:
            self._types_note, self._has_passed = None, True
            return passed
        if not self._has_passed:
            self._types_note = f"{TYPE_ERROR}: {errors}"
        # Peers know a fixed list of outcomes. This one ran, and is a slip that the model is asked to repair.
        return Verification("name_error", f"type error, {errors}", passed.checks)

    async def run_checks(self, code: str) -> Verification:
        """Run the checks in the sandbox, without the gate. May raise BadSyntax."""
        return self._verification(await self._run(code))

    def _is_wanted(self, module: str) -> bool:
        """A library that the user asked for is a missing dependency; any other is the model's invention."""
        parsed = self._parsed
        asked = module.lower() in {word.lower() for word in parsed.wording.words} and module not in parsed.targets
        is_in_tests = module in (self._tests_lack, *re.split(r"[./]", self._tests_lack))
        return asked or is_in_tests or (not module.isidentifier() and module in parsed.task.text)

    def _lacking(self, module: str, who_needs: str) -> str:
        return f"The {who_needs} {module}, {self._parsed.language.solve.lacks_module}"

    def _verification(self, report: _Report) -> Verification:
        summary, run = report.summary, report.run
        if summary is None or run.outcome not in ("ok", "error"):
            outcome: Outcome = "error" if run.outcome == "ok" else run.outcome
            reason = last_line(run.stderr) or "the code exited before the checks were done"
            detail = f"{reason[:300]}, in: {report.current}" if report.current else reason[:300]
            return Verification(outcome, encodable(detail), CheckCount(report.passed, self.total))
        total = self.total
        is_recounted = not self._is_counted or (summary.skips is not None and not summary.failure)
        if is_recounted and summary.total is not None and (summary.passed or not summary.failure):
            total = max(summary.total - summary.skipped, min(total, 1))
            self.skipped, self._skips = summary.skipped, summary.skips or []
        counted = CheckCount(summary.passed, max(total, summary.passed))
        if summary.failure:
            return Verification(summary.failure.outcome, summary.failure.detail, counted)
        if counted.passed < counted.total:
            return Verification("error", "a check was skipped, or did not run to its end", counted)
        return Verification("passed", "", counted)

    async def _run(self, code: str | None) -> _Report:
        run, reports = await self.run_harness(code)
        summary, current, passed = None, None, 0
        for report in reports:
            with suppress(ValueError, LookupError):
                match report:
                    case [check, int(passed)]:
                        current = self._parsed.suite.labels[check] if isinstance(check, int) else str(check)
                    case dict(told):
                        summary = codec.load(_Summary, {**told, "failure": _cleaned(told.get("failure"))})
        return _Report(run, summary, current, passed)

    async def run_harness(self, code: str | None, **more_orders: object) -> tuple[Run, list[Any]]:
        """Return the run, and the harness's reports."""
        assert self._sandbox is not None
        parsed, limits = self._parsed, self._sandboxes.limits
        support = parsed.language.solve
        tag = secrets.token_hex(12)
        orders: dict[str, Any] = {
            **parsed.suite.orders,
            "tag": tag,
            "code": code and await asyncio.to_thread(support.for_harness, code),
            "targets": parsed.targets,
            "lent": self._sandbox.runtime.lent_modules,
            **more_orders,
        }
        # Most tasks get equal limits this way, and so can use a sandbox that was started in advance.
        progress_bytes = _PROGRESS_LINE_BYTES * max(self.total, _USUAL_CHECKS)
        limits = replace(limits, output_bytes=limits.output_bytes + progress_bytes)
        program = Program(
            _harness(support.harness), support.harness[0].name, json.dumps(orders).encode(), waits_for_input=True
        )
        async with self._sandboxes.turn:
            run = await self._sandbox.run(program, limits)
        reports = []
        for line in run.stdout.split("\n"):
            if line.startswith(tag):
                with suppress(ValueError):  # cut off by a limit
                    reports.append(json.loads(line.removeprefix(tag)))
        return run, reports


def encodable(text: str) -> str:
    """A candidate can put half of a surrogate pair into an error message."""
    return text.encode(errors="backslashreplace").decode()


def _cleaned(failure: dict[str, str] | None) -> dict[str, str] | None:
    return failure and {key: encodable(value) for key, value in failure.items()}


async def open_verifier(parsed: ParsedTask, sandboxes: Sandboxes, python: str | None, emit: Emit) -> Verifier:
    try:
        sandbox = await sandboxes.choose(parsed.language.solve.interpreter, python, emit)
    except MissingError as error:
        return Verifier(parsed, sandboxes, None, str(error))
    verifier = Verifier(parsed, sandboxes, sandbox, None)
    if parsed.suite.total:
        await verifier.rehearse()
    return verifier
