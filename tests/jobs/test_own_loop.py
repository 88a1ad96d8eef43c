"""What a job computes does not stop the node's event loop."""

import asyncio
import threading
from contextlib import aclosing, closing

import pytest

from edgecoder.core.chat import Delta
from edgecoder.core.events import Notice, ignore
from edgecoder.jobs.own_loop import on_own_loop
from edgecoder.jobs.suspects import SuspectRecord, suspects_in
from edgecoder.models.pool import NobodyCan


class OneSlot:
    """Streams two pieces, and then fails or falls silent."""

    def __init__(self, error=None):
        self.error, self.is_taken, self.loop = error, False, asyncio.get_running_loop()

    async def prepare(self, model, emit):
        assert asyncio.get_running_loop() is self.loop
        emit(Notice("prepared"))
        return [model]

    async def stream(self, needs, request):
        assert asyncio.get_running_loop() is self.loop
        self.is_taken = True
        try:
            yield Delta("a")
            yield Delta("b")
            if self.error:
                raise self.error
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            self.is_taken = False


async def test_the_node_hears_a_job_that_never_awaits():
    was_heard = threading.Event()

    async def work(pool, emit):
        emit(Notice("computing"))
        return was_heard.wait(60)

    assert await on_own_loop(work, OneSlot(), lambda event: was_heard.set())


async def test_events_pieces_and_errors_cross_in_order():
    heard = []

    async def work(pool, emit):
        assert await pool.prepare("small", emit) == ["small"]
        async for piece in pool.stream([], None):
            emit(Notice(piece.text))

    with pytest.raises(NobodyCan, match="gone"):
        await on_own_loop(work, OneSlot(NobodyCan("gone")), heard.append)
    assert [event.text for event in heard] == ["prepared", "a", "b"]


async def test_a_cancelled_job_ends_only_once_it_has_freed_its_slot_and_tidied_up():
    slot, has_begun, tidied = OneSlot(), asyncio.Event(), []

    async def work(pool, emit):
        try:
            async with aclosing(pool.stream([], None)) as pieces:
                async for piece in pieces:
                    emit(Notice(piece.text))
        finally:
            await asyncio.sleep(0.01)
            tidied.append(slot.is_taken)

    job = asyncio.create_task(on_own_loop(work, slot, lambda event: has_begun.set()))
    await has_begun.wait()
    job.cancel()
    await asyncio.wait([job])
    assert job.cancelled() and tidied == [False]


def test_a_job_on_its_own_loop_is_a_suspect_only_while_it_executes(tmp_path):
    path, seen = tmp_path / "record", []

    async def work(pool, emit):
        seen.append(suspects_in(path))
        await asyncio.Event().wait()

    async def main(record):
        job = asyncio.create_task(record.watch("job", on_own_loop(work, OneSlot(), ignore)))
        async with asyncio.timeout(60):
            while not seen or suspects_in(path):
                await asyncio.sleep(0.01)
        job.cancel()
        await asyncio.wait([job])

    with closing(SuspectRecord(path)) as record:
        asyncio.run(main(record))
    assert seen == [["job"]]
