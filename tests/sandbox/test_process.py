import asyncio
import gc

from edgecoder.sandbox.base import Limits
from edgecoder.sandbox.process import supervise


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
