"""A ModelPool that offers only the models under test, and passes their generations through a Replay."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from edgecoder.core.chat import Output, Request
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Source, Tier
from edgecoder.evaluate.replay import Replay
from edgecoder.evaluate.trial import EvalModel
from edgecoder.evaluate.usage import PeerCalls
from edgecoder.models.engines.base import EngineError, PromptTooLarge
from edgecoder.models.offer import Offer
from edgecoder.models.pool import (
    Assignment,
    Delivery,
    Generate,
    Lease,
    ModelPool,
    ModelRequirements,
    NobodyCan,
    NothingFits,
    Placement,
    broke_down,
)


async def _ending_the_trial(generate: Generate, request: Request) -> AsyncGenerator[Output]:
    """Raises an engine's failure as MissingError, so that it ends the trial and is not scored as an attempt."""
    try:
        async with aclosing(generate(request)) as events:
            async for event in events:
                yield event
    except PromptTooLarge:
        raise
    except EngineError as error:
        raise MissingError(str(error)) from None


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
    calls: Counter[Tier] = field(default_factory=Counter)  # the generations that were begun

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        return []  # the survey did that for the whole run, outside any trial's time

    async def offers(self, need: ModelRequirements) -> list[Offer]:
        return await self.pool.offers(need)

    @asynccontextmanager
    async def assign(
        self, need: ModelRequirements, assignment: Assignment, emit: Emit
    ) -> AsyncIterator[Lease | Delivery]:
        model = self._model_for(need)
        peer = PeerCalls(emit)
        try:
            async with self.pool.assign(_held_to(need, model) if model else need, assignment, peer.hear) as assigned:
                peer.is_writing = False
                if isinstance(assigned, Lease):
                    live = partial(_ending_the_trial, assigned.generate) if model else assigned.generate
                    yield Lease(assigned.placement, partial(self._counted, assigned.placement.source, True, live))
                elif model and broke_down(assigned.report.attempts[-1]):
                    raise MissingError(assigned.report.attempts[-1].detail)
                else:
                    yield assigned
        except NobodyCan as refusal:
            # A model is avoided once it has found the prompt too long, or has claimed a false pass.
            if model is None or isinstance(refusal, NothingFits) or need.avoid:
                raise
            raise MissingError(str(refusal)) from None
        except asyncio.CancelledError:
            peer.begun += peer.is_writing
            raise
        finally:
            if model and not model.is_local:
                self.calls[model.source.tier] += peer.begun

    def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        return self.pool.stream(needs, request)

    def generate(self, model: EvalModel, request: Request) -> AsyncGenerator[Output]:
        return self._counted(model.source, model.is_local, partial(self._live, model), request)

    async def prime_peers(self) -> None:
        """Warms up the peers' models now, since a peer's generations do not pass through the Replay."""
        for model in self.models.values():
            if not model.is_local:
                await self.replay.prime(model.source, partial(self._live, model))

    def _counted(self, source: Source, is_local: bool, live: Generate, request: Request) -> AsyncGenerator[Output]:
        self.calls[source.tier] += 1
        return self.replay.generate(source, is_local, live, request)

    def _model_for(self, need: ModelRequirements) -> EvalModel | None:
        """None leaves the choice to the mesh. That is for idle peers that sample, and for a node with no model."""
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
