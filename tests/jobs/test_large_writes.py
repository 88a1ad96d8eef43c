"""A large change to the ledger holds up neither reads nor small writes, and is sound wherever it is cut off."""

import asyncio
import hashlib
import json
import threading
from contextlib import aclosing
from functools import partial

import pytest

from edgecoder.core import codec
from edgecoder.core.task import Task
from edgecoder.jobs import transitions
from edgecoder.jobs.audit import check_all
from edgecoder.jobs.ledger import Ledger, reading
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission
from tests.jobs.helpers import STALLS, TASK, add_job, awaited, lines, listed
from tests.rig.lan import wait_for
from tests.rig.scripted import in_turn

SIZE = 9


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(transitions, "TASKS_A_STEP", 2)


def batch_of(count=SIZE, task=TASK):
    return Submission("batch", "command", lines=list(enumerate([task] * count)))


def step(tx):
    return tx.next_steps.popitem()[1](tx)


def settle(tx):
    while tx.next_steps:
        step(tx)


async def test_a_read_does_not_wait_for_a_write_and_sees_none_of_it(tmp_path):
    has_begun, may_end = threading.Event(), threading.Event()

    def slow(tx):
        add_job(tx)
        has_begun.set()
        assert may_end.wait(60)

    async with aclosing(Ledger(tmp_path)) as ledger:
        writing = asyncio.create_task(ledger.write(slow))
        await asyncio.to_thread(has_begun.wait)
        assert await ledger.read(LedgerTransaction.counts) == {}
        with reading(tmp_path) as tx:
            assert tx.counts() == {}
        may_end.set()
        await writing
        assert await ledger.read(LedgerTransaction.counts) == {"queued": 1}


async def test_small_writes_go_between_the_steps_of_a_submission_a_cancel_and_a_retry(tmp_path):
    asked = batch_of()

    async def change(move):
        await ledger.write(lambda tx: move(tx, tx.find(asked.id)))
        await ledger.await_steps(asked.id)

    async with aclosing(Ledger(tmp_path)) as ledger:
        for large, status in (
            (partial(ledger.write_in_steps, partial(transitions.submit_step, asked=asked)), "queued"),
            (partial(change, lambda tx, job: transitions.cancel(tx, job.id)), "cancelled"),
            (partial(change, transitions.revive), "queued"),
        ):
            changed = ledger.next_change()
            running = asyncio.create_task(large())
            await changed.wait()
            assert 0 < await ledger.write(lambda tx, status=status: tx.counts(asked.id)[status]) < SIZE
            await running
            assert await ledger.read(lambda tx: tx.counts(asked.id)) == {status: SIZE}
        assert (await ledger.read(check_all))["jobs"] == SIZE + 1


def test_a_batch_is_no_job_until_its_last_step(tx):
    asked = batch_of()
    while not transitions.submit_step(tx, asked):
        assert (tx.latest(9), tx.counts(), check_all(tx)["jobs"]) == ([], {}, 0)
    indexes = [tx.entry(task.first).data["index"] for task in tx.latest(99, parent=asked.id)]
    assert indexes == list(reversed(range(SIZE)))


def test_long_tasks_make_for_short_steps(tx):
    asked = batch_of(2, Task("x" * 500_000, tests=["y" * 500_000]))
    assert not transitions.submit_step(tx, asked) and tx.counts(asked.id) == {"queued": 1}


def test_a_batch_has_the_fingerprint_that_a_stored_one_has():
    asked = Submission("batch", "command", lines=[(1, TASK), ("é", Task("naïve", tests=["f()"]))], settings="/a")
    released = ("model", "attempts", "escalate", "python", "split", "budget")
    options = {name: codec.dump(asked.options)[name] for name in released}
    whole = [{"task": None, "options": options}, codec.dump(asked.lines), "/a"]
    assert asked.fingerprint == hashlib.sha256(json.dumps(whole).encode()).hexdigest()[:32]


def test_a_cancel_that_a_crash_cuts_off_is_finished_by_recovery(tx):
    id = transitions.submit(tx, batch_of()).id
    transitions.cancel(tx, id)
    tx.next_steps.clear()
    assert tx.get(id).status == "cancelling"
    transitions.release(tx, id, "crash", "died")
    settle(tx)
    assert (tx.get(id).status, tx.counts(id)) == ("cancelled", {"cancelled": SIZE})


@pytest.mark.parametrize("overtaken", ["retry", "failure"])
def test_a_cancel_overtakes_a_change_that_is_under_way(tx, overtaken):
    id = transitions.submit(tx, batch_of()).id
    transitions.abandon(tx, id, "no model")
    if overtaken == "retry":
        settle(tx)
        transitions.revive(tx, tx.get(id))
    late = tx.next_steps.pop(id)
    transitions.cancel(tx, id)
    settle(tx)
    late(tx)
    assert tx.get(id).status == "cancelled" and tx.counts(id).keys() == {"cancelled", "dead"} and not tx.next_steps


def test_a_late_step_of_a_cancel_does_not_undo_a_retry(tx):
    id = transitions.submit(tx, batch_of()).id
    transitions.cancel(tx, id)
    late = tx.next_steps[id]  # another process also takes it up
    settle(tx)
    transitions.revive(tx, tx.get(id))
    settle(tx)
    late(tx)
    assert tx.counts(id) == {"queued": SIZE}


def test_a_task_that_fails_again_during_a_retry_is_not_retried_twice(tx):
    id = transitions.submit(tx, batch_of()).id
    transitions.abandon(tx, id, "no model")
    settle(tx)
    transitions.revive(tx, tx.get(id))
    transitions.abandon(tx, tx.having(id, "queued")[0].id, "no model")
    settle(tx)
    assert tx.counts(id) == {"queued": SIZE - 1, "dead": 1}


DIES_IN_A_SUBMISSION = """
import os
from edgecoder.jobs import transitions
submit_step = transitions.submit_step
transitions.submit_step = lambda tx, asked: os._exit(9) if tx.counts(asked.id) else submit_step(tx, asked)
"""


def test_a_batch_is_accepted_whole_or_not_at_all_and_is_cancelled_and_retried_whole(laptop):
    laptop.model.script, laptop.patch, tasks = in_turn(STALLS), DIES_IN_A_SUBMISSION, lines(600)
    assert laptop.start().cli("batch", "-", "--detach", stdin=tasks).returncode == 3
    laptop.kill()
    laptop.patch = ""
    assert listed(laptop.start()) == [] and "Jobs: 0." in laptop.cli("jobs", "check").stdout
    batch = json.loads(laptop.cli("batch", "-", "--detach", stdin=tasks).stdout)
    assert sum(batch["tasks"].values()) == 600
    wait_for(lambda: laptop.model.generations, "the batch to begin")
    assert laptop.call("cancel", text=batch["id"])["tasks"] == {"cancelled": 600}
    assert "cancelled" not in laptop.call("retry", text=batch["id"])["tasks"]
    awaited(laptop, batch["id"], "running")
    laptop.kill()
    assert json.loads(laptop.cli("jobs", "cancel", batch["id"], "--json").stdout)["tasks"] == {"cancelled": 600}
