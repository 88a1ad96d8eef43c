"""A ModelPool that serves recorded replies. The first tier stands for this node, and the other for a peer."""

import asyncio
import textwrap
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial

from edgecoder.core.chat import ChatRequest, Delta, Done, Message, Output, Request
from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.core.task import Tier
from edgecoder.evaluate.recording import ReplyQueue
from edgecoder.evaluate.trial import EvalModel
from edgecoder.models.engines.base import parameters_in
from edgecoder.models.offer import Offer
from edgecoder.models.pool import Assignment, Delivery, Lease, ModelRequirements, NobodyCan, Placement
from edgecoder.models.tokens import likely_tokens
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.attempts import work_for_peer


class RecordedPool:
    def __init__(
        self,
        config: Config,
        sandboxes: Sandboxes,
        models: dict[Tier, EvalModel],
        queues: dict[Tier, ReplyQueue],
        delays: dict[Tier, float],
    ) -> None:
        self.models = models
        self.calls: Counter[Tier] = Counter()
        self._config = config
        self._sandboxes = sandboxes
        self._queues = queues
        self._delays = delays
        self._slots = {tier: asyncio.Lock() for tier in models}
        self._here = next(iter(models.values()))

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        return []  # there is nothing to load

    async def offers(self, need: ModelRequirements) -> list[Offer]:
        return [
            Offer(each.source.model, each.source.tier, each.context, parameters=parameters_in(each.source.model))
            for each in self._meeting(need)
        ]

    @asynccontextmanager
    async def assign(
        self, need: ModelRequirements, assignment: Assignment, emit: Emit
    ) -> AsyncIterator[Lease | Delivery]:
        model = self._first_meeting([need])
        placement, generate = self._placement(model), partial(self.generate, model)
        if placement.is_local:
            yield Lease(placement, generate)
        else:
            report = await work_for_peer(self._config, self._sandboxes, assignment, generate, model.source, emit)
            yield Delivery(placement, report)

    async def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        model = self._first_meeting(needs)
        yield self._placement(model)
        async with aclosing(self.generate(model, request)) as events:
            async for event in events:
                yield event

    async def generate(self, model: EvalModel, request: Request) -> AsyncGenerator[Output]:
        """The reply is whole, so the request's opening, stop strings and limit of tokens do not apply to it."""
        assert isinstance(request, ChatRequest)
        tier = model.source.tier
        reply = self._queues[tier].take(request.temperature)
        if reply is None:
            yield Done()
            return
        self.calls[tier] += 1
        try:
            async with self._slots[tier]:
                yield Delta("")
                await asyncio.sleep(self._delays[tier])
        except (asyncio.CancelledError, GeneratorExit):
            self._queues[tier].put_back(reply)
            raise
        # Leading space would make it read as the continuation of our opening.
        text = textwrap.dedent(reply.text).lstrip() if reply.text[:1].isspace() else reply.text
        yield Delta(text)
        yield Done(likely_tokens(request), likely_tokens(ChatRequest((Message("assistant", text),))))

    def _meeting(self, need: ModelRequirements) -> list[EvalModel]:
        reachable = {"here": [self._here], "anywhere": list(self.models.values()), "idle_peer": []}[need.place]
        return [
            model
            for model in reachable
            if need.tier in (None, model.source.tier)
            and need.model in (None, model.source.model)
            and self._placement(model).worker not in need.avoid
        ]

    def _first_meeting(self, needs: Sequence[ModelRequirements]) -> EvalModel:
        if models := [model for need in needs for model in self._meeting(need)]:
            return models[0]
        raise NobodyCan("No other model is in the recording.")

    def _placement(self, model: EvalModel) -> Placement:
        return Placement(model.source, model.source.tier, model is self._here, "its replies are recorded")
