"""The one way for a job to ask a model. It owns the job's budget, its token counts, and each reply's stream.

Models that work on a job at the same time each get a share of the budget, which is a session too. Whatever a
share spends, on this node or on a peer, is also counted against the session that it came from.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import replace

from edgecoder.core.chat import ChatRequest, Delta, Output
from edgecoder.core.events import Attempted, Emit, Event, Spent, Writing
from edgecoder.core.task import MAX_BUDGET, Budget, BudgetName, Source, Tier, Tokens, Usage
from edgecoder.models.pool import Placement
from edgecoder.models.reply import ModelReply
from edgecoder.models.thinking import THINKING_TOKENS

_PROGRESS_SECONDS = 0.25


class ModelSession:
    def __init__(self, budget: Budget, emit: Emit, past: Sequence[Event] = (), counts_waits: bool = True) -> None:
        """A job that resumes has spent its `past`. Without `counts_waits`, time runs only while a model writes."""
        self.budget = budget
        self.steps_left, self.tokens_left = budget.steps or MAX_BUDGET, budget.tokens or MAX_BUDGET
        self.ended: BudgetName | None = None  # the limit that cancelled the work, if one did
        self.answered_at = 0.0  # when the latest request got its slot
        self._emit = emit
        self._tokens: defaultdict[Tier, Tokens] = defaultdict(Tokens)
        self._shares: list[ModelSession] = []
        self._share_returned = asyncio.Event()
        self._is_writing = False
        self._counts_waits = counts_waits
        self._clock: asyncio.Timeout | None = None
        self._seconds_left = budget.seconds or MAX_BUDGET
        self._seconds_left -= sum(event.attempt.seconds for event in past if isinstance(event, Attempted))
        self._created_at = time.monotonic()
        self._seconds_held: float = 0
        self._is_holding_back = False
        for event in past:
            self._count(event)

    async def ask(
        self,
        generate: Callable[[ChatRequest], AsyncGenerator[Placement | Output]],
        request: ChatRequest,
        source: Source | None = None,
        stop_when: Callable[[str], bool] | None = None,
        on_placed: Callable[[Placement], None] | None = None,
        on_event: Callable[[Placement | Output], None] | None = None,
    ) -> ModelReply:
        """Streams one reply, and charges for it even if it breaks off.

        With no `source`, the stream must begin with a Placement. `stop_when` sees each piece of the text.
        """
        limit = max(1, min(request.max_tokens or MAX_BUDGET, self.tokens_left))
        spare = max(0, self.tokens_left - limit)
        request = replace(request, max_tokens=limit, thinking_tokens=spare if spare < THINKING_TOKENS else None)
        reply, has_begun, reported_at = None, False, 0.0
        try:
            async with aclosing(generate(request)) as events:
                async for event in events:
                    if isinstance(event, Placement):
                        source = event.source
                        if on_placed:
                            on_placed(event)
                    if reply is None:
                        assert source
                        reply, self.answered_at = ModelReply(source, request.opening), time.monotonic()
                    has_begun = has_begun or event != Delta("")  # an empty one says only that a slot was free
                    if not isinstance(event, Placement):
                        reply.add(event)
                    if on_event:
                        on_event(event)
                    if not reply.done and time.monotonic() > reported_at + _PROGRESS_SECONDS:
                        reported_at = time.monotonic()
                        self.hear(Writing(reply.source.node, reply.source.model, reply.tokens.completion_tokens))
                    if stop_when and isinstance(event, Delta) and stop_when(event.text):
                        break
        finally:
            if reply and has_begun:
                self.hear(Spent(reply.source, reply.tokens))
        assert reply
        return reply

    def hear(self, event: Event) -> None:
        """Counts an event from this node's model or a peer's, and passes it on."""
        self._count(event)
        self._emit(event)

    @property
    def usage(self) -> Usage:
        return Usage(self._tokens["edge"], self._tokens["coordinator"])

    @property
    def used_up(self) -> BudgetName | None:
        if self.steps_left <= 0:
            return "steps"
        return "tokens" if self.tokens_left <= 0 else None

    @property
    def seconds_left(self) -> float:
        return self._created_at + self._seconds_left - self._seconds_held - time.monotonic()

    @contextmanager
    def using_only(self, part: float) -> Iterator[None]:
        """Keeps the rest of what is left for later work. The caller has to watch `seconds_left` itself."""
        steps, tokens = (int(max(0, left) * (1 - part)) for left in (self.steps_left, self.tokens_left))
        self.steps_left, self.tokens_left = self.steps_left - steps, self.tokens_left - tokens
        self._seconds_held, self._is_holding_back = self.seconds_left * (1 - part), part < 1
        try:
            yield
        finally:
            self.steps_left, self.tokens_left = self.steps_left + steps, self.tokens_left + tokens
            self._seconds_held, self._is_holding_back = 0, False

    @property
    def has_spare(self) -> bool:
        return min(self._unshared()) > 0

    @property
    def is_stopping(self) -> bool:
        return self._clock is not None and self._clock.expired()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """When the time runs out, or the shares have spent the rest, this cancels the work inside and sets `ended`."""
        try:
            async with asyncio.timeout(self._created_at + self._seconds_left - time.monotonic()) as self._clock:
                self._set_clock()
                yield
        except TimeoutError:
            if not self.is_stopping:
                raise
            self.ended = self.ended or "time"

    @asynccontextmanager
    async def share(self, steps: int, tokens_a_step: int, emit: Emit) -> AsyncIterator["ModelSession"]:
        """Reserves part of the budget for one model. It waits while other shares hold all that is left."""
        assert self._clock
        while not self.has_spare:
            if not self._shares:
                self._stop()
            self._share_returned.clear()
            await self._share_returned.wait()
        free_steps, free_tokens = self._unshared()
        steps, seconds = min(steps, free_steps), None
        # The model may prove to be one that thinks, but room for that must not starve the others.
        tokens = max(steps * tokens_a_step, min(steps * (tokens_a_step + THINKING_TOKENS), free_tokens // 3))
        if self._counts_waits:
            seconds = max(0.0, (self._clock.when() or 0) - asyncio.get_running_loop().time())

        def hear(event: Event) -> None:
            self._count(event)
            emit(event)

        share = ModelSession(Budget(steps, min(tokens, free_tokens), seconds), hear)
        self._shares.append(share)
        try:
            yield share
        finally:
            self._shares.remove(share)
            self._share_returned.set()
            self._set_clock()

    def _count(self, event: Event) -> None:
        if isinstance(event, Spent):
            self.steps_left -= 1
            self.tokens_left -= max(0, event.tokens.completion_tokens)
            self._tokens[event.source.tier] += event.tokens
        elif isinstance(event, Writing | Attempted):
            self._is_writing = isinstance(event, Writing)
            self._set_clock()
        # A peer can overspend its share. The job then stops at the next attempt that does not pass.
        is_overspent = min(self.steps_left, self.tokens_left) < 0 and not self._is_holding_back
        if is_overspent and isinstance(event, Attempted) and event.attempt.outcome != "passed":
            self._stop()

    def _set_clock(self) -> None:
        if self._clock is None or self._counts_waits or self.ended or self.is_stopping:
            return
        now, deadline = asyncio.get_running_loop().time(), self._clock.when()
        if deadline is not None:
            self._seconds_left = deadline - now
        should_run = self._seconds_left <= 0 or any(share._is_writing for share in self._shares)
        self._clock.reschedule(now + self._seconds_left if should_run else None)

    def _unshared(self) -> tuple[int, int]:
        steps = self.steps_left - sum(max(0, share.steps_left) for share in self._shares)
        return steps, self.tokens_left - sum(max(0, share.tokens_left) for share in self._shares)

    def _stop(self) -> None:
        if self._clock and not self.is_stopping:
            self.ended = self.used_up
            self._clock.reschedule(0)
