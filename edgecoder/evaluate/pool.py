"""The node's own crew, held to the models under test, with generations that go through a Replay."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from edgecoder.core.chat import Output, Request
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Source, Tier
from edgecoder.evaluate.replay import Replay
from edgecoder.evaluate.trial import EvalModel
from edgecoder.models.pool import (
    Assignment,
    Delivery,
    Generate,
    LocalLoop,
    ModelPool,
    ModelRequirements,
    NobodyCan,
    NothingFits,
    Placement,
    Report,
)
from edgecoder.solve.policy import broke_down


def _held_to(need: ModelRequirements, model: EvalModel) -> ModelRequirements:
    return replace(
        need, place="here" if model.is_local else "anywhere", tier=model.source.tier, model=model.source.model
    )


@dataclass(frozen=True)
class TrialPool:
    """`models` are those that the way may use. A model's fault ends the trial: it must not count as a wrong answer."""

    pool: ModelPool
    models: dict[Tier, EvalModel]
    replay: Replay

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        return []  # done for the whole run, off the clock

    async def work(self, need: ModelRequirements, assignment: Assignment, locally: LocalLoop, emit: Emit) -> Delivery:
        async def replayed(generate: Generate, source: Source) -> Report:
            return await locally(partial(self.replay.generate, source, True, generate), source)

        model = self._model_for(need)
        if model is None:
            return await self.pool.work(need, assignment, replayed, emit)
        try:
            delivery = await self.pool.work(_held_to(need, model), assignment, replayed, emit)
        except NobodyCan as refusal:
            # A model is avoided once it has found the prompt too long, or has claimed a false pass.
            if isinstance(refusal, NothingFits) or need.avoid:
                raise
            raise MissingError(str(refusal)) from None
        if broke_down(last := delivery.report.attempts[-1]):
            raise MissingError(last.detail)
        return delivery

    def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        return self.pool.stream(needs, request)

    def generate(self, model: EvalModel, request: Request) -> AsyncGenerator[Output]:
        return self.replay.generate(model.source, model.is_local, partial(self._live, model), request)

    async def prime_peers(self) -> None:
        """A peer runs a loop of its own, whose generations never come here."""
        for model in self.models.values():
            if not model.is_local:
                await self.replay.prime(model.source, partial(self._live, model))

    def _model_for(self, need: ModelRequirements) -> EvalModel | None:
        """None leaves it to the mesh: idle peers that sample beside the coordinator, or a node with no model."""
        if need.place == "idle_peer":
            return None
        allowed = [model for tier, model in self.models.items() if need.tier in (None, tier)]
        is_bound = need.place == "here" and len(self.models) > 1
        return next((model for model in allowed if model.is_local or not is_bound), None)

    async def _live(self, model: EvalModel, request: Request) -> AsyncGenerator[Output]:
        async with aclosing(self.pool.stream([_held_to(ModelRequirements("solve"), model)], request)) as events:
            async for event in events:
                if not isinstance(event, Placement):
                    yield event
