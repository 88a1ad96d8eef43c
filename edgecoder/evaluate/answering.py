"""Answers one task in one way, with live models or with recorded ones."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from edgecoder.core.chat import Output, Request
from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.core.task import AgreementStatus, Attempt, Options, Result, Tier
from edgecoder.evaluate.baselines import Baseline
from edgecoder.evaluate.trial import Claim, EvalModel, Trial
from edgecoder.evaluate.ways import BASELINES, is_mesh
from edgecoder.models.pool import ModelPool
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.cascade import SolveOrder, Solver
from edgecoder.solver.parsed_task import parse_task


class EvalPool(ModelPool, Protocol):
    @property
    def models(self) -> dict[Tier, EvalModel]:
        """The models that the way may use."""

    def generate(self, model: EvalModel, request: Request) -> AsyncGenerator[Output]:
        """Asks one of them, outside the loop."""


@dataclass(frozen=True)
class Answered:
    code: str
    claim: Claim
    attempts: list[Attempt] = field(default_factory=list)
    result: Result | None = None  # a baseline has none

    @property
    def agreement(self) -> AgreementStatus:
        return self.result.agreement.status if self.result else "alone"


async def answer_task(
    config: Config, sandboxes: Sandboxes, pool: EvalPool, trial: Trial, emit: Emit, latest: Sequence[Result] = ()
) -> Answered:
    """`latest` are the results from which the solver judges whether the edge is worth waiting for."""
    python = trial.setup.python
    if trial.way not in BASELINES:
        options = Options(escalate=is_mesh(trial.way), python=python, effort=trial.setup.effort_of(trial.way))
        order = SolveOrder("eval", trial.task, options, latest=latest)
        result = await Solver(config, sandboxes, pool).solve(order, emit)
        return Answered(result.code, result.verdict.value, result.attempts, result)
    (model,) = pool.models.values()
    parsed = await asyncio.to_thread(parse_task, trial.task)
    baseline = Baseline(config, sandboxes, parsed, model.source, partial(pool.generate, model), emit, python)
    if trial.way != "plan-repair":
        return Answered(await baseline.ask_once(), "none")
    code, has_run = await baseline.plan_and_repair()
    return Answered(code, "exited_0" if has_run else "failed", baseline.attempts)
