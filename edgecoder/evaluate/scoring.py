"""Hidden tests, run in the command's own sandbox with no gate, the same for every way."""

import asyncio
from dataclasses import dataclass, replace

from edgecoder.config import SandboxConfig
from edgecoder.errors import InputError
from edgecoder.evaluate.problems import Problem
from edgecoder.events import Emit
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.sandbox.syntax import BadSyntax
from edgecoder.solver.brief import Brief, read_brief
from edgecoder.solver.checks import read_checks
from edgecoder.solver.judge import Judge, open_judge

# Hidden tests are longer than the visible ones, and a busy machine must not make a right answer wrong.
_LEAST_SECONDS = 15.0


@dataclass(frozen=True)
class Marker:
    problem: Problem
    visible_checks: int
    judge: Judge

    async def fault_in(self, code: str) -> str | None:
        if not code:
            return "there is no code"
        try:
            judged = await self.judge.run_checks(code)
        except BadSyntax as error:
            return str(error)
        return None if judged.outcome == "passed" else judged.detail or judged.outcome


def scoring_sandboxes(config: SandboxConfig) -> Sandboxes:
    return Sandboxes(config.model_copy(update={"timeout": max(config.timeout, _LEAST_SECONDS)}))


async def open_marker(problem: Problem, sandboxes: Sandboxes, emit: Emit) -> Marker:
    """Raises InputError if the task cannot be scored, and MissingError if its language cannot be run."""
    await sandboxes.choose(problem.task.language, None, emit)
    visible = await asyncio.to_thread(read_brief, problem.task)
    await open_judge(visible, sandboxes, None, emit)  # a broken check would stop the loop
    try:
        judge = await open_judge(await asyncio.to_thread(_hidden_brief, problem, visible), sandboxes, None, emit)
    except InputError as error:
        raise InputError(f"Its hidden tests cannot be used. {error}") from None
    if judge.cannot_run:
        raise InputError(judge.cannot_run.partition(". ")[0] + ".")
    marker = Marker(problem, visible.suite.total, judge)
    if problem.reference is not None and (fault := await marker.fault_in(problem.reference)):
        raise InputError(f"Its own solution fails its hidden tests in this sandbox: {fault}")
    return marker


def _hidden_brief(problem: Problem, visible: Brief) -> Brief:
    # Without the task's text, whose examples would become checks, and are sometimes wrong.
    task = replace(problem.task, text="-", tests=problem.hidden_tests)
    suite, _ = read_checks(task, visible.wording)
    return Brief(task, visible.wording, suite, suite.targets, [])
