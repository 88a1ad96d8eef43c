import asyncio
import os
import tempfile
from contextlib import aclosing

import psutil
import pytest

from edgecoder.sandbox import prestarted
from edgecoder.sandbox.base import Limits, Program
from edgecoder.sandbox.prestarted import PrestartedSandbox
from tests.conftest import need_sandbox

ROOMY = Limits(seconds=20)
WAITER = f"waiter{os.getpid()}"  # other workers run programs too


def running(code):
    return Program({WAITER: "exec(input())"}, WAITER, code.encode(), waits_for_input=True)


def waiters():
    return [p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [""])[-1].endswith(f"/{WAITER}")]


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


@pytest.fixture(params=["bubblewrap", "native"])
async def sandbox(request, tmp_path, monkeypatch):
    _, plain = await need_sandbox(backend=request.param)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    async with aclosing(PrestartedSandbox(plain)) as sandbox:
        yield sandbox
        await asyncio.sleep(0.05)  # the loop stood still between the test and this, perhaps with a spare half started
    assert not list(tmp_path.glob("edgecoder-*"))
    await until(lambda: not waiters())


async def test_the_spare_serves_the_next_run_and_holds_nothing_of_the_last(sandbox):
    assert (await sandbox.run(running("left = open('left', 'w')"), ROOMY)).outcome == "ok"
    spare = await until(waiters)
    run = await sandbox.run(running("import os; print(os.listdir(), 'left' in globals())"), ROOMY)
    assert run.stdout == "[] False\n"
    assert not set(spare) & set(waiters())


@pytest.mark.long
async def test_time_counts_from_the_input(sandbox):
    limits = Limits(seconds=2)
    await sandbox.run(running("pass"), limits)
    await asyncio.sleep(2.5)
    assert (await sandbox.run(running("import time; time.sleep(0.1)"), limits)).outcome == "ok"
    assert (await sandbox.run(running("while True: pass"), limits)).outcome == "timeout"


async def test_a_run_gets_its_own_limits_and_its_own_program(sandbox):
    await sandbox.run(running("pass"), ROOMY)
    assert (await sandbox.run(running("print('x' * 99)"), Limits(seconds=20, output_bytes=9))).outcome == "output_limit"
    await sandbox.run(running("pass"), ROOMY)
    other = Program({WAITER: "print(input())"}, WAITER, b"text", waits_for_input=True)
    assert (await sandbox.run(other, ROOMY)).stdout == "text\n"


async def test_runs_at_once_each_get_their_own_answer(sandbox):
    await sandbox.run(running("pass"), ROOMY)
    runs = await asyncio.gather(*(sandbox.run(running(f"print({number})"), ROOMY) for number in range(3)))
    assert [run.stdout for run in runs] == ["0\n", "1\n", "2\n"]


async def test_a_spare_that_nobody_needs_ends(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(prestarted, "_KEEP_SECONDS", 0.5)
    await sandbox.run(running("pass"), ROOMY)
    await until(lambda: list(tmp_path.glob("edgecoder-*")))
    await until(lambda: not list(tmp_path.glob("edgecoder-*")) and not waiters())
    assert (await sandbox.run(running("print(1)"), ROOMY)).stdout == "1\n"


async def test_closing_while_a_spare_starts_leaves_nothing(sandbox, tmp_path):
    for steps in range(8):
        await sandbox.run(running("pass"), ROOMY)
        for _ in range(steps):
            await asyncio.sleep(0)
        await sandbox.aclose()
        assert not list(tmp_path.glob("edgecoder-*"))
