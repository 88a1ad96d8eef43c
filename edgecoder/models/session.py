"""A job's budget, shared out among the models that work on it at once."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from edgecoder.core.events import Attempted, Event, Spent, Writing
from edgecoder.core.task import Budget, BudgetName


@dataclass
class Grant:
    """What one model may spend, here or on a peer. `steps` and `tokens` count down."""

    steps: int
    tokens: int
    seconds: float | None
    is_working: bool = False  # as against waiting for its turn


class ModelSession:
    def __init__(self, budget: Budget, spent: Sequence[Spent], seconds_spent: float, counts_waits: bool) -> None:
        """Time spent waiting for a busy model counts only while a person waits too."""
        assert budget.steps is not None and budget.tokens is not None and budget.seconds is not None
        self.ended: BudgetName | None = None
        self._budget = budget
        self._counts_waits = counts_waits
        self._steps, self._seconds = budget.steps - len(spent), budget.seconds - seconds_spent
        self._tokens = budget.tokens - sum(each.tokens.completion_tokens for each in spent)
        self._grants: list[Grant] = []
        self._returned = asyncio.Event()
        self._clock: asyncio.Timeout | None = None

    @property
    def used_up(self) -> BudgetName | None:
        return "steps" if self._steps <= 0 else "tokens" if self._tokens <= 0 else None

    @property
    def has_spare(self) -> bool:
        return min(self._free()) > 0

    def allowed(self, name: BudgetName) -> str:
        budget = self._budget
        return {
            "steps": f"steps ({budget.steps})",
            "tokens": f"tokens ({budget.tokens})",
            "time": f"time ({budget.seconds:g} s)",
        }[name]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Cancels the work inside, and returns, when any part of the budget runs out."""
        try:
            async with asyncio.timeout(self._seconds) as self._clock:
                self._set_clock()
                yield
        except TimeoutError:
            if not self.is_stopping:
                raise
            self.ended = self.ended or "time"

    @property
    def is_stopping(self) -> bool:
        return self._clock is not None and self._clock.expired()

    @asynccontextmanager
    async def grant(self, steps: int, tokens_a_step: int) -> AsyncIterator[Grant]:
        """Waits while others hold all that is left."""
        assert self._clock
        while not self.has_spare:
            if not self._grants:
                self._stop()
            self._returned.clear()
            await self._returned.wait()
        free = self._free()
        steps = min(steps, free[0])
        seconds = (
            max(0.0, (self._clock.when() or 0) - asyncio.get_running_loop().time()) if self._counts_waits else None
        )
        self._grants.append(grant := Grant(steps, min(steps * tokens_a_step, free[1]), seconds))
        try:
            yield grant
        finally:
            self._grants = [other for other in self._grants if other is not grant]
            self._returned.set()
            self._set_clock()

    def charge(self, grant: Grant, event: Event) -> None:
        if isinstance(event, Writing | Attempted):
            grant.is_working = isinstance(event, Writing)
            self._set_clock()
        if isinstance(event, Spent):
            tokens = max(0, event.tokens.completion_tokens)
            self._steps, self._tokens = self._steps - 1, self._tokens - tokens
            grant.steps, grant.tokens = grant.steps - 1, grant.tokens - tokens
        # A peer may not keep to its grant, and one that takes over from another starts afresh.
        elif isinstance(event, Attempted) and event.attempt.outcome != "passed" and min(self._steps, self._tokens) < 0:
            self._stop()

    def _set_clock(self) -> None:
        if self._clock is None or self._counts_waits or self.ended or self.is_stopping:
            return
        now, deadline = asyncio.get_running_loop().time(), self._clock.when()
        self._seconds = self._seconds if deadline is None else deadline - now
        should_run = self._seconds <= 0 or any(grant.is_working for grant in self._grants)
        self._clock.reschedule(now + self._seconds if should_run else None)

    def _free(self) -> tuple[int, int]:
        steps = self._steps - sum(max(0, grant.steps) for grant in self._grants)
        return steps, self._tokens - sum(max(0, grant.tokens) for grant in self._grants)

    def _stop(self) -> None:
        if self._clock and not self.is_stopping:
            self.ended = self.used_up
            self._clock.reschedule(0)
