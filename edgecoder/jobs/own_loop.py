"""Runs a job on an event loop of its own, in a thread, so that nothing which it computes can stop the node's loop.

A job on a repository reads, parses and compares files between almost any two awaits. It shares only the models and
its events with the node, and both cross back to the node's loop here.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from edgecoder.core.chat import Output, Request
from edgecoder.core.events import Emit, Event
from edgecoder.core.pacing import Feed
from edgecoder.core.roles import emitter_of
from edgecoder.jobs.suspects import watch_loop
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements, ModelStreams, Placement

T = TypeVar("T")

_SILENCE_SECONDS = 60


async def on_own_loop(
    work: Callable[[ModelStreams, Emit], Coroutine[Any, Any, T]], pool: ModelStreams, emit: Emit
) -> T:
    """`work` gets a pool and an `emit` that it may use from its thread. The thread has ended when this does."""
    node_loop, own_loop, stop = asyncio.get_running_loop(), asyncio.new_event_loop(), asyncio.Event()
    watch_loop(own_loop)

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: own_loop) as runner:
            runner.run(stop.wait())

    def emit_on_node_loop(event: Event) -> None:
        emitter_of(event)  # a refusal must stop the work, and not be lost on the node's loop
        node_loop.call_soon_threadsafe(emit, event)

    thread = ThreadPoolExecutor(1, "job")
    serving = thread.submit(serve)
    thread.shutdown(wait=False)
    try:
        return await _run_on(own_loop, work(_SharedPool(pool, node_loop), emit_on_node_loop))
    finally:
        own_loop.call_soon_threadsafe(stop.set)
        await _outlast(serving, on_cancel=lambda: None)


@dataclass(frozen=True)
class _SharedPool:
    pool: ModelStreams
    node_loop: asyncio.AbstractEventLoop

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        return await _run_on(self.node_loop, self.pool.prepare(model, emit))

    async def offers(self, need: ModelRequirements) -> list[Offer]:
        return await _run_on(self.node_loop, self.pool.offers(need))

    async def stream(self, needs: Sequence[ModelRequirements], request: Request) -> AsyncGenerator[Placement | Output]:
        feed: Feed[Placement | Output] = Feed()
        own_loop = asyncio.get_running_loop()

        async def relay() -> None:
            async with aclosing(self.pool.stream(needs, request)) as events:
                async for event in events:
                    own_loop.call_soon_threadsafe(feed.add, event)

        async with aclosing(feed.batches(lambda: _run_on(self.node_loop, relay()), _SILENCE_SECONDS)) as batches:
            async for batch in batches:
                for event in batch:
                    yield event


async def _run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Unlike `run_coroutine_threadsafe`, this waits for cancelled work to release its slot or its sandbox."""
    started: Future[asyncio.Task[T]] = Future()
    ended: Future[asyncio.Task[T]] = Future()

    def start() -> None:
        started.set_result(task := loop.create_task(work))
        task.add_done_callback(end)

    def end(task: asyncio.Task[T]) -> None:
        if not task.cancelled():
            task.exception()  # a cancelled caller never asks for it, and asyncio would log that
        ended.set_result(task)

    loop.call_soon_threadsafe(start)
    task = await _outlast(ended, on_cancel=partial(loop.call_soon_threadsafe, lambda: started.result().cancel()))
    return task.result()


async def _outlast(future: Future[T], on_cancel: Callable[[], object]) -> T:
    """If the caller is cancelled, that is raised only once the future is done."""
    waiting, cancelled = asyncio.wrap_future(future), None
    while not waiting.done():
        try:
            await asyncio.wait([waiting])
        except asyncio.CancelledError as error:
            cancelled = error
            on_cancel()
    if cancelled:
        raise cancelled
    return waiting.result()
