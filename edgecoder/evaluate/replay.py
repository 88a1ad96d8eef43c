"""Replays or records one trial's generations, and keeps its time.

A trial's time is what it would have been had nothing been kept, and had no other way run before it. So a
replayed generation counts the seconds that it first took, and an engine's prefix cache is set up off the clock.
Where two models may work at once, those seconds are really waited: they cannot be added up, and they decide which
model finishes first.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from edgecoder.core.chat import ChatRequest, Delta, Done, Message, Output, Request
from edgecoder.core.task import Source
from edgecoder.evaluate.generations import Generation, Generations, request_key
from edgecoder.models.pool import Generate
from edgecoder.models.reply import ModelReply

_UNRELATED = ChatRequest((Message("user", "Hi"),), temperature=0.0)
# llama.cpp's server also keeps the prompts that were displaced. Ollama ignores this option.
_FROM_COLD = {"cache_prompt": False}


class Replay:
    def __init__(
        self, kept: Generations, identify: Callable[[Source], object], replays: bool, may_overlap: bool
    ) -> None:
        self.replayed = 0
        self.replayed_seconds = 0.0
        self.cut_off = 0
        self._kept = kept
        self._identify = identify
        self._replays = replays
        self._may_overlap = may_overlap
        self._pause = asyncio.Lock()  # so that no moment is taken off the clock twice
        self._repeats: Counter[str] = Counter()
        self._last_asked: dict[Source, ChatRequest] = {}
        self._in_step: set[Source] = set()  # engines whose last prompt was this trial's last
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started + (0.0 if self._may_overlap else self.replayed_seconds)

    async def prime(self, source: Source, live: Generate) -> None:
        """Loads the model, and replaces another way's prompt in its cache with this trial's last one."""
        primer = replace(self._last_asked.get(source, _UNRELATED), max_tokens=1)
        async with self._off_the_clock(), aclosing(live(primer)) as events:
            async for _ in events:
                pass
        self._in_step.add(source)

    async def generate(
        self, source: Source, is_local: bool, live: Generate, request: Request
    ) -> AsyncGenerator[Output]:
        assert isinstance(request, ChatRequest)
        # A local model's first request bypasses its prompt cache. A peer's loop cannot do that, so no way asks it to.
        if is_local and source not in self._last_asked:
            request = replace(request, sampling=request.sampling | _FROM_COLD)
        key = request_key(self._identify(source), request)
        repeat = self._repeats[key]
        self._repeats[key] += 1
        async with self._off_the_clock():
            generation = await asyncio.to_thread(self._kept.find, key, repeat) if self._replays else None
        if generation:
            if self._may_overlap:
                await asyncio.sleep(generation.seconds)
            self.replayed += 1
            self.replayed_seconds += generation.seconds
            self._in_step.discard(source)
            self._last_asked[source] = request
            yield Delta(generation.text)
        else:
            if source not in self._in_step:
                await self.prime(source, live)
            self._last_asked[source] = request
            started, reply = time.monotonic(), ModelReply(source)
            async with aclosing(live(request)) as events:
                async for event in events:
                    reply.add(event)
                    if isinstance(event, Delta):
                        yield event
            done = replace(reply.done or Done(), completion_tokens=reply.tokens.completion_tokens)
            generation = Generation(reply.text, done, time.monotonic() - started)
            async with self._off_the_clock():
                await asyncio.to_thread(self._kept.keep, key, repeat, generation)
        self.cut_off += generation.done.hit_limit
        yield generation.done

    @asynccontextmanager
    async def _off_the_clock(self) -> AsyncIterator[None]:
        async with self._pause:
            paused = time.monotonic()
            try:
                yield
            finally:
                self._started += time.monotonic() - paused
