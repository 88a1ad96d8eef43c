"""Helps asyncio code to batch a stream, time out cheaply, wait and cancel."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import aclosing, suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_MOST_WAITING = 64


class Feed(Generic[T]):
    """Runs a producer in its own task, so that the reader can send a keep-alive while it is silent."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._has_items = asyncio.Event()
        self._has_room = asyncio.Event()

    def add(self, item: T) -> None:
        self._items.append(item)
        self._has_items.set()

    async def pour(self, items: AsyncGenerator[T]) -> None:
        """Add every item. This waits for a slow reader, so that it cannot make us hold a whole reply."""
        async with aclosing(items):
            async for item in items:
                self.add(item)
                if len(self._items) >= _MOST_WAITING:
                    self._has_room.clear()
                    await self._has_room.wait()

    async def batches(self, produce: Callable[[], Awaitable[None]], silence: float) -> AsyncGenerator[list[T]]:
        """Yield what `produce` adds, and an empty batch after each `silence` seconds. Its exception comes last."""
        producing = asyncio.ensure_future(produce())
        producing.add_done_callback(lambda _: self._has_items.set())
        try:
            while self._items or not producing.done():
                if not self._items:
                    self._has_items.clear()
                    alarm = asyncio.get_running_loop().call_later(silence, self._has_items.set)
                    try:
                        await self._has_items.wait()
                    finally:
                        alarm.cancel()
                batch, self._items = self._items, []
                self._has_room.set()
                if batch or not producing.done():
                    yield batch
            producing.result()
        finally:
            await cancel_all([producing])


class Timeouts:
    """Times many short waits in a row with one timer, since setting a timer costs as much as relaying a token."""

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
        self._timer = self._loop.call_at(self._due, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        if self._waiting and self._loop.time() >= self._due:
            self._waiting.reschedule(0)
        elif self._waiting and self._due < math.inf:
            self._set_timer()


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    """Wait for the event, for at most `seconds`. Python 3.11's `wait_for` can swallow a cancellation."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def cancel_all(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, wait for them to end, and discard what they raise."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def first_of(*works: Awaitable[T]) -> T:
    """Return the result of whichever ends first, and cancel the others."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        await cancel_all(tasks)
