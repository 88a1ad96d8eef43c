"""A producer in a task of its own, read in batches, so that its reader can speak during a silence."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_WAITING = 64


class Feed(Generic[T]):
    def __init__(self) -> None:
        self._items: list[T] = []
        self._has_news = asyncio.Event()
        self._has_room = asyncio.Event()

    def add(self, item: T) -> None:
        self._items.append(item)
        self._has_news.set()

    async def pour(self, items: AsyncGenerator[T]) -> None:
        """Waits for a slow reader, so that it cannot make us hold a whole reply."""
        async with aclosing(items):
            async for item in items:
                self.add(item)
                if len(self._items) >= _MOST_WAITING:
                    self._has_room.clear()
                    await self._has_room.wait()

    async def batches(self, produce: Callable[[], Awaitable[None]], silence: float) -> AsyncGenerator[list[T]]:
        """An empty batch for each spell of silence. What `produce` raises comes after all that it added."""
        producing = asyncio.ensure_future(produce())
        producing.add_done_callback(lambda _: self._has_news.set())
        try:
            while self._items or not producing.done():
                if not self._items:
                    self._has_news.clear()
                    alarm = asyncio.get_running_loop().call_later(silence, self._has_news.set)
                    try:
                        await self._has_news.wait()
                    finally:
                        alarm.cancel()
                batch, self._items = self._items, []
                self._has_room.set()
                if batch or not producing.done():
                    yield batch
            producing.result()
        finally:
            producing.cancel()
            await asyncio.gather(producing, return_exceptions=True)


class Timeouts:
    """`asyncio.timeout` for many short waits in a row. One timer serves them all: a timer costs as much as a token."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._due = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._waiting: asyncio.Timeout | None = None

    async def within(self, seconds: float | None, work: Awaitable[T]) -> T:
        self._due = math.inf if seconds is None else self._loop.time() + seconds
        if self._due < (self._timer.when() if self._timer else math.inf):
            self._set_timer()
        try:
            async with asyncio.timeout(None) as self._waiting:
                return await work
        finally:
            self._waiting = None

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(self._due, self._ring)

    def _ring(self) -> None:
        self._timer = None
        if self._waiting and self._loop.time() >= self._due:
            self._waiting.reschedule(0)
        elif self._waiting and self._due < math.inf:
            self._set_timer()


async def await_either(event: asyncio.Event, seconds: float) -> None:
    """The event, or the time. Python 3.11's `wait_for` can swallow a cancellation."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
