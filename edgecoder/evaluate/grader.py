"""Runs an answer's hidden tests, in the command's own sandbox and with no gate, alike for every way."""

import asyncio
import os
from dataclasses import dataclass, field, replace

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit
from edgecoder.evaluate.sandboxes import PinnedSandboxes
from edgecoder.evaluate.tasks import EvalTask
from edgecoder.languages.solvable import interpreter_for
from edgecoder.languages.syntax import BadSyntax
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.checks import read_checks
from edgecoder.solver.parsed_task import ParsedTask, parse_task
from edgecoder.solver.verifier import Verifier, open_verifier

# Hidden tests are longer than the visible ones, and a busy machine must not make a right answer wrong.
_LEAST_SECONDS = 15.0
_MOST_CROWDING = 8
_LEAST_MEMORY_MB = 1024


class LacksPackage(InputError):
    """The hidden tests import a package that the interpreter does not have."""


@dataclass(frozen=True)
class Grader:
    problem: EvalTask
    visible_checks: int
    verifier: Verifier
    sandboxes: Sandboxes
    _faults: dict[str, str | None] = field(default_factory=dict)  # by code, since ways often give the same answer

    async def fault_in(self, code: str) -> str | None:
        if code not in self._faults:
            self._faults[code] = await self._run(code)
        return self._faults[code]

    async def _run(self, code: str) -> str | None:
        if not code:
            return "there is no code"
        self.sandboxes.limits = replace(self.sandboxes.limits, seconds=self.sandboxes.config.timeout * _crowding())
        try:
            found = await self.verifier.run_checks(code)
        except BadSyntax as error:
            return str(error)
        return None if found.outcome == "passed" else found.detail or found.outcome


def _crowding() -> int:
    """How many programs share each core just now. The time limit is in wall-clock seconds, so it grows with this."""
    return min(max(round(os.getloadavg()[0] / (os.cpu_count() or 1)), 1), _MOST_CROWDING)


def scoring_sandboxes(config: SandboxConfig, python: str | None = None) -> Sandboxes:
    limits = {"timeout": max(config.timeout, _LEAST_SECONDS), "memory_mb": max(config.memory_mb, _LEAST_MEMORY_MB)}
    return PinnedSandboxes(config.model_copy(update=limits), python)


async def open_grader(problem: EvalTask, sandboxes: Sandboxes, emit: Emit) -> Grader:
    """Raises InputError if the task cannot be scored, and MissingError if its language cannot be run."""
    interpreter = interpreter_for(problem.task.language)
    await sandboxes.choose(interpreter, None, emit)
    visible = await asyncio.to_thread(parse_task, problem.task)
    await open_verifier(visible, sandboxes, None, emit)  # a broken check would stop the loop
    try:
        hidden = await asyncio.to_thread(_with_hidden_tests, problem, visible)
        verifier = await open_verifier(hidden, sandboxes, None, emit)
    except InputError as error:
        raise InputError(f"Its hidden tests cannot be used. {error}") from None
    if verifier.cannot_run:  # its remedy is of use here only if that is to pass --python
        raise LacksPackage(
            verifier.cannot_run if interpreter.takes_path else verifier.cannot_run.partition(". ")[0] + "."
        )
    grader = Grader(problem, visible.suite.total, verifier, sandboxes)
    if problem.reference is not None and (fault := await grader.fault_in(problem.reference)):
        raise InputError(f"Its own solution fails its hidden tests in this sandbox: {fault}")
    return grader


def _with_hidden_tests(problem: EvalTask, visible: ParsedTask) -> ParsedTask:
    # Without the task's text, whose examples would become checks, and are sometimes wrong.
    task = replace(problem.task, text="-", tests=problem.hidden_tests)
    suite, _ = read_checks(task, visible.wording)
    return ParsedTask(task, visible.wording, suite, suite.targets, [])
