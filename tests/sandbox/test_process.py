import asyncio
import gc
from contextlib import suppress

import psutil
import pytest

from edgecoder.sandbox.base import Limits
from edgecoder.sandbox.process import supervise
from tests.rig.lan import wait_for


async def test_a_loop_that_shuts_down_under_a_run_logs_no_traceback():
    logged, is_running = [], asyncio.Event()
    asyncio.get_running_loop().set_exception_handler(lambda _, context: logged.append(context["message"]))

    async def watch(pid):
        is_running.set()
        await asyncio.sleep(60)

    run = asyncio.create_task(supervise("native", ["sleep", "60"], b"", Limits(), watch))
    await is_running.wait()
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        task.cancel()
    await asyncio.sleep(0)
    run.cancel()  # by its owner too, while it cleans up
    await asyncio.wait([run])
    del run, task
    await asyncio.sleep(0)
    gc.collect()
    assert logged == []


@pytest.mark.parametrize("turns", [2, 4, 8])
async def test_a_run_that_is_cancelled_as_it_starts_leaves_no_child(tmp_path, turns):
    noted = tmp_path / "pid"
    command = ["/bin/sh", "-c", 'sleep 60 & echo $! > "$0.part"; mv "$0.part" "$0"; wait', str(noted)]
    running = asyncio.ensure_future(supervise("test", command, b"", Limits(), lambda pid: asyncio.Event().wait()))
    for _ in range(turns):
        await asyncio.sleep(0)
    wait_for(noted.exists, "the child to start")  # it blocks the loop, so the run stays at that turn
    child = psutil.Process(int(noted.read_text()))
    running.cancel()
    await asyncio.wait([running], timeout=30)
    try:
        assert running.cancelled()
        wait_for(lambda: has_ended(child), "the child to end")
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
