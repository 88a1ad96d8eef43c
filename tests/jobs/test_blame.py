"""A job that kills its process is given up. No other job is."""

import asyncio
import json
from contextlib import closing

import pytest

from edgecoder.jobs import transitions
from edgecoder.jobs.blame import MOST_CRASHES, needs_isolation
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.suspects import SuspectRecord, suspects_in
from tests.jobs.helpers import STALLS, add_job, awaited, lines, submit
from tests.rig.lan import wait_for
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT


def crash(tx, id, suspects, *entries):
    has_started = transitions.start(tx, id, "me")
    for kind in entries:
        tx.append(id, kind, {})
    transitions.release(tx, id, "crash", "died", suspects)
    return has_started


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_job_that_kills_its_process_dies_in_the_end_and_a_retry_clears_it(tx, is_recorded):
    id = add_job(tx)
    for _ in range(2):
        while crash(tx, id, [id] if is_recorded else None):
            pass
        assert (tx.get(id).status, tx.get(id).crashes) == ("dead", MOST_CRASHES - 1)
        transitions.revive(tx, tx.get(id))


@pytest.mark.parametrize("entries", [["routed"], ["notice"], ["routed", "notice"], ["routed", "sent"]])
def test_with_no_record_a_job_that_only_waited_outlives_any_number_of_crashes(tx, entries):
    id = add_job(tx)
    assert all(crash(tx, id, None, *entries) for _ in range(2 * MOST_CRASHES))


@pytest.mark.parametrize("pattern", [[""], ["other"], ["it other"], ["it"] * 7 + [""]])
def test_a_job_outlives_crashes_that_are_not_shown_to_be_its_own(tx, pattern):
    id = add_job(tx)
    assert all(crash(tx, id, names.replace("it", id).split()) for names in pattern * 2 * MOST_CRASHES)
    assert needs_isolation(tx.history(tx.get(id))) == (pattern == ["it other"])


def test_two_culprits_that_take_turns_both_die(tx):
    ids = add_job(tx), add_job(tx)
    for culprit in ids * MOST_CRASHES:
        for id in ids:
            crash(tx, id, [culprit])
    assert tx.counts() == {"dead": 2}


def test_a_job_is_a_suspect_in_its_own_tasks_and_threads_but_not_while_it_waits(tmp_path):
    path, seen = tmp_path / "record", {}

    def look(place):
        seen[place] = suspects_in(path)

    async def child():
        look("in its task")
        await asyncio.sleep(3600)

    async def work(is_waiting):
        look("in it")
        await asyncio.to_thread(look, "in its thread")
        started = asyncio.create_task(child())
        await asyncio.sleep(0)
        is_waiting.set()
        try:
            await started
        finally:
            look("as it is cancelled")

    async def main(record):
        job = asyncio.create_task(record.watch("job", work(is_waiting := asyncio.Event())))
        await is_waiting.wait()
        await asyncio.to_thread(look, "elsewhere")
        job.cancel()
        await asyncio.wait([job])

    with closing(SuspectRecord(path)) as record:
        asyncio.run(main(record))
    assert seen.pop("elsewhere") == [] and list(seen.values()) == [["job"]] * 4


def tasks_of(node):
    with reading(node.home) as tx:
        return list(tx.jobs("kind = 'solve'"))


def all_wait(node):
    """A task that has only just started is still executing, and is rightly suspected."""
    tasks = tasks_of(node)
    return all(
        job.status == "running" and not suspects_in(node.home / f"owners/{job.owner}.executing") for job in tasks
    )


@pytest.mark.long
def test_tasks_that_wait_for_a_busy_model_outlive_a_user_who_keeps_killing_the_daemon(laptop):
    laptop.model.script = in_turn(STALLS)
    batch = json.loads(laptop.start().cli("batch", "-", "--detach", stdin=lines(4)).stdout)["id"]
    single = submit(laptop)
    for _ in range(MOST_CRASHES + 2):
        wait_for(lambda: laptop.model.generations and all_wait(laptop), "every task to wait for the model")
        laptop.kill()
        laptop.model.generations.clear()
        laptop.start()
    laptop.kill()
    laptop.model.script = in_turn(RIGHT)
    laptop.start()
    assert [awaited(laptop, id, "succeeded", "dead")["status"] for id in (batch, single)] == ["succeeded"] * 2


# The culprit kills the daemon. If both jobs are running, it does so while the bystander computes in a thread.
POISONED = """
import asyncio, os, threading
from edgecoder.core.pacing import wait_at_most
from edgecoder.solver.cascade import Solver
solve, has_culprit, is_computing = Solver.solve, threading.Event(), asyncio.Event()
def compute(loop):
    loop.call_soon_threadsafe(is_computing.set)
    if has_culprit.wait(0.5):
        threading.Event().wait()
async def poisoned(self, order, emit):
    if "bystander" in order.task.text:
        await asyncio.to_thread(compute, asyncio.get_running_loop())
    elif "culprit" in order.task.text:
        has_culprit.set()
        await wait_at_most(is_computing, 0.2)
        {dying}
    return await solve(self, order, emit)
Solver.solve = poisoned
"""


@pytest.mark.long
@pytest.mark.parametrize("dying", ["os._exit(9)", "await asyncio.to_thread(os._exit, 9)"])
def test_the_job_that_kills_the_daemon_dies_and_the_one_beside_it_does_not(laptop, dying):
    laptop.model.script = in_turn(STALLS)
    laptop.start()
    culprit, bystander = (submit(laptop, task=f"Write add(a, b), {name}") for name in ("culprit", "bystander"))
    wait_for(lambda: laptop.model.generations, "the work to begin")
    laptop.kill()
    laptop.model.script, laptop.patch = in_turn(RIGHT), POISONED.format(dying=dying)
    for _ in range(3 * MOST_CRASHES):
        laptop.launch()
        wait_for(lambda: laptop.process.poll() is not None or tasks_of(laptop)[0].status == "dead", "a crash", 60)
        if laptop.process.poll() is None:
            break
    laptop.await_start()
    assert awaited(laptop, bystander, "succeeded", "dead")["status"] == "succeeded"
    assert "may be the cause" in awaited(laptop, culprit, "dead")["error"]
    wait_for(lambda: len(list(laptop.home.glob("owners/*.executing"))) <= 1, "old records to go")
