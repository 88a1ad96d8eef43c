"""Runs this node's models: it holds their slots, measures their speed, and knows whether peers may use them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import PurePath

import psutil

from edgecoder.core.chat import Delta, Done, EmbedRequest, Output, Request, Thought
from edgecoder.core.config import Config
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit, Event
from edgecoder.core.pacing import Timeouts
from edgecoder.core.tracing import about_to_send
from edgecoder.models.catalog import Catalog, Model, Survey
from edgecoder.models.engines.base import EngineError, GenerationTimeout, ModelInfo, PromptTooLarge, Rejected
from edgecoder.models.engines.joining import as_one
from edgecoder.models.metering import ModelUse, metered
from edgecoder.models.offer import Offer
from edgecoder.models.slots import Slots, Ticket
from edgecoder.models.tokens import prompt_text

SURVEY_SECONDS = 5.0
_NEW_SAMPLE_WEIGHT = 0.3
_SLOWEST_TOKENS_PER_SECOND = 4.0
_LONGEST_REPLY = 1 << 17


@dataclass
class _Rate:
    """A rate is kept as two decaying sums, so that a two-token reply cannot swing it."""

    tokens: float = 0.0
    seconds: float = 0.0

    def add(self, tokens: int, seconds: float) -> None:
        self.tokens = self.tokens * (1 - _NEW_SAMPLE_WEIGHT) + tokens
        self.seconds = self.seconds * (1 - _NEW_SAMPLE_WEIGHT) + max(seconds, 1e-4)

    @property
    def per_second(self) -> float | None:
        return self.tokens / self.seconds if self.tokens > 0 else None


def public_name(name: str) -> str:
    """Drop a model file's folder, which may name its owner."""
    return PurePath(name).name if name.lower().endswith(".gguf") else name


def on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False


class LocalModels:
    def __init__(self, config: Config, catalog: Catalog, on_use: Callable[[ModelUse], None]) -> None:
        self.config = config
        self.catalog = catalog
        self.slots = Slots(config.node.slots, config.node.queue)
        self.problems: list[str] = []
        self.not_sharing: str | None = None
        self._on_use = on_use
        self._models: dict[str, Model] = {}
        self._spare: set[str] = set()
        self._asked_for: dict[str, Model] = {}  # by --model; never offered to peers
        self._writing: defaultdict[str, _Rate] = defaultdict(_Rate)
        self._reading: defaultdict[str, _Rate] = defaultdict(_Rate)
        self._preparing = asyncio.Lock()
        self._prepared_until = 0.0
        self._listeners: list[Emit] = []
        self._fetch_problem: str | None = None

    async def prepare(self, emit: Emit) -> None:
        """Downloads a first model if there is none. A failure is kept as a problem: a peer may still serve."""
        self._listeners.append(emit)  # whoever has to wait for a download sees its progress
        try:
            async with self._preparing:
                if time.monotonic() > self._prepared_until:
                    await self._prepare()
        finally:
            self._listeners.remove(emit)

    async def _prepare(self) -> None:
        def emit(event: Event) -> None:
            for listener in self._listeners:
                listener(event)

        try:
            self._fetch_problem = None
            self._adopt(await self.catalog.prepare(emit))
        except (EdgeCoderError, OSError) as error:
            self._fetch_problem = str(error)
            await self.refresh()
        self._prepared_until = time.monotonic() + SURVEY_SECONDS

    async def refresh(self) -> None:
        self._adopt(await self.catalog.survey())

    async def add(self, name: str, emit: Emit) -> None:
        try:
            self._asked_for[public_name(name)] = await self.catalog.named(name, emit)
        except EdgeCoderError:
            self._asked_for.pop(public_name(name), None)
            raise

    def offers(self, model: str | None = None) -> list[Offer]:
        """List the models that peers may ask for, or the one that our own user named."""
        models = {model: self._asked_for[model]} if model in self._asked_for else self._models
        return [self._offer(str(name), found.info) for name, found in models.items()]

    async def generate(self, name: str, ticket: Ticket, request: Request) -> AsyncGenerator[Output]:
        """Raises EngineError, or what the ledger raises."""
        model = self._models.get(name) or self._asked_for.get(name)
        if model is None:
            raise EngineError(f"{name} is not available any more.")
        limit, timeouts = self.config.solve.generation_timeout, Timeouts()
        async with self.slots.hold(ticket, name), aclosing(model.engine.stream(request)) as events, aclosing(timeouts):
            if host := model.info.other_host:
                await about_to_send(f"the engine at {host}", name, 0, len(prompt_text(request).encode()), request)
            yield Delta("")  # the wait for a slot is over
            with metered(name, ticket, request, self._on_use) as meter:
                started = answering_since = time.monotonic()
                first_token: float | None = None
                # Some engines slide their window along, and would write for ever. Ours may be only a guess at theirs.
                pieces, most_pieces = 0, max(4 * model.info.context, _LONGEST_REPLY)
                while True:
                    if ticket.urgency != "interactive":
                        left = answering_since + limit - time.monotonic()
                    else:  # a person can stop a long chat, so only a stall times out
                        left = limit if first_token else self._time_to_begin(name, request)
                    try:
                        event = await timeouts.within(left, anext(events))
                    except TimeoutError:
                        is_chat = ticket.urgency == "interactive"
                        stalled = f"sent nothing for {left:.0f}" if is_chat else f"took over {limit:g}"
                        raise GenerationTimeout(f"{name} {stalled} s (generation_timeout under [solve])") from None
                    except (PromptTooLarge, Rejected):
                        raise
                    except EdgeCoderError as error:
                        await self.refresh()  # an engine that has gone is withdrawn at once
                        raise EngineError(str(error)) from None
                    meter.read(event)
                    first_token = first_token or time.monotonic()
                    if isinstance(event, Done):
                        # A tool call that arrives whole says nothing about when its tokens were written.
                        if 0 < event.completion_tokens <= 4 * pieces:
                            self._measure(name, event, first_token - started, time.monotonic() - first_token)
                        break
                    if isinstance(event, Thought):  # its own limit of tokens ends it
                        answering_since = time.monotonic()
                    parts, room = event.parts if isinstance(event, Delta) else (), most_pieces - pieces
                    pieces += len(parts) or 1
                    if pieces > most_pieces and not isinstance(request, EmbedRequest):
                        if parts[:room]:
                            yield as_one(parts[:room])
                        event = Done(0, pieces, hit_limit=True)
                        break
                    if not isinstance(event, Delta) or event.text:
                        yield event
        yield event

    def _time_to_begin(self, name: str, request: Request) -> float:
        """Allow for loading the model, and for reading the prompt, which is never slower than writing."""
        size = sum(map(len, request.texts)) if isinstance(request, EmbedRequest) else len(prompt_text(request))
        rate = self._writing[name].per_second or _SLOWEST_TOKENS_PER_SECOND
        return 2 * self.config.solve.generation_timeout + size / 4 / rate

    def _measure(self, name: str, done: Done, reading: float, writing: float) -> None:
        model = self._models.get(name)
        if model is None:
            return
        if model.info.loaded:  # otherwise the wait was mostly for loading
            self._reading[name].add(done.prompt_tokens, reading)
        self._writing[name].add(max(0, done.completion_tokens - 1), writing)
        self._models[name] = replace(model, info=replace(model.info, loaded=True))

    def _offer(self, name: str, info: ModelInfo) -> Offer:
        writing, reading = self._writing[name].per_second, self._reading[name].per_second
        facts = (info.abilities, name in self._spare, info.parameters)
        return Offer(name, info.tier, info.context, info.loaded, writing, reading, *facts)

    def _adopt(self, survey: Survey) -> None:
        self._models = {}
        for model in [*survey.ready, *survey.spare]:
            self._models.setdefault(public_name(model.info.name), model)
        self._spare = {model.info.name for model in survey.spare}
        self.problems = list(dict.fromkeys(map(str, survey.broken.values())))
        if self._fetch_problem and (survey.broken or not survey.ready):
            self.problems.append(self._fetch_problem)
        mesh = self.config.mesh
        if not mesh.share:
            self.not_sharing = "it is set not to share"
        else:
            self.not_sharing = "it is on battery" if not mesh.share_on_battery and on_battery() else None
