"""The file itself: its chain, its age, its versions and its failures."""

import json
import shutil
import sqlite3
import subprocess
import threading
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.errors import MissingError
from edgecoder.jobs import database, transitions, views
from edgecoder.jobs import transaction as book_module
from edgecoder.jobs.audit import Tampered, check_all, checked_history
from edgecoder.jobs.database import FILE, connect
from edgecoder.jobs.figures import alerts
from edgecoder.jobs.job import ENDED
from edgecoder.jobs.retention import prune
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission
from tests.api.conftest import error_of
from tests.conftest import lacking
from tests.jobs.helpers import ADD, TASK, add_job, awaited, listed, shown, submit
from tests.mesh.test_membership import identity_in_format_1
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, in_turn
from tests.solver.test_cascade import RIGHT

DAY = 86_400_000


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE ledger SET body = replace(body, 'add', 'sub') WHERE seq = 4",
        "UPDATE ledger SET body = x'ff' WHERE seq = 5",
        "UPDATE ledger SET at = at + 1 WHERE seq = 5",
        "UPDATE ledger SET trace = 'x' WHERE seq = 6",
        "UPDATE ledger SET job = 'x' WHERE seq = 5",
        "UPDATE ledger SET hash = 'x' WHERE seq = 6",
        "DELETE FROM ledger WHERE seq = 5",
        "DELETE FROM ledger WHERE seq >= 6",
        "DELETE FROM ledger WHERE seq <= 3",
        "UPDATE jobs SET status = 'succeeded'",
    ],
)
def test_a_change_is_detected(tx, change):
    _, id = add_job(tx, "succeeded"), add_job(tx, "failed")
    assert check_all(tx)["entries"] == 6
    tx.db.execute(change)
    for check in (check_all, lambda tx: checked_history(tx, tx.find(id))):
        with pytest.raises(Tampered):
            check(tx)


def test_a_changed_result_or_count_is_not_served(tx):
    id = add_job(tx, "failed")
    tx.db.execute("UPDATE counts SET jobs = 7")
    with pytest.raises(Tampered, match="counts"):
        check_all(tx)
    tx.db.execute("UPDATE ledger SET body = replace(body, 'null', '1')")
    with pytest.raises(Tampered):
        views.full(tx, tx.find(id))


MOVES = {
    "start": lambda tx, job: transitions.start(tx, job.id, "me"),
    "succeed": lambda tx, job: (
        job.status == "running" and job.kind == "solve" and transitions.finish(tx, job.id, "succeeded")
    ),
    "fail": lambda tx, job: job.status == "running" and transitions.fail(tx, job.id, MissingError("no model"), 2),
    "crash": lambda tx, job: transitions.release(tx, job.id, "crash", "died"),
    "cancel": lambda tx, job: transitions.cancel(tx, job.id),
    "revive": transitions.revive,
    "sum up": lambda tx, job: job.kind == "batch" and job.status == "running" and transitions.finish_batch(tx, job.id),
}


@given(st.lists(st.tuples(st.sampled_from(sorted(MOVES)), st.integers(0, 3)), max_size=40))
def test_no_order_of_moves_ends_a_job_twice_or_strands_one(steps):
    tx = LedgerTransaction(sqlite3.connect(":memory:"))
    for step in (step for migration in database.MIGRATIONS for step in migration):
        tx.db.execute(step)
    add_job(tx)
    batch = transitions.submit(tx, Submission("batch", "command", lines=[(1, TASK), (2, TASK)]))
    for name, index in steps:
        with suppress(transitions.Conflict):
            MOVES[name](tx, list(tx.jobs("true"))[index])
        tasks = tx.latest(9, parent=batch.id)
        assert tx.get(batch.id).status not in ENDED or all(task.status in ENDED for task in tasks)
        assert tx.counts(batch.id) == Counter(task.status for task in tasks)
    for job in tx.jobs("true"):
        seen = Counter(entry.kind for entry in tx.history(job))
        assert seen["finished"] == seen["revived"] + (job.status in ENDED)
    check_all(tx)


def test_retention_cuts_only_what_is_old_and_ended_and_keeps_the_chain_whole(tx, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(book_module, "now", lambda real=book_module.now: real() - 40 * DAY)
        old, waiting, held = add_job(tx, "succeeded"), add_job(tx), add_job(tx, "dead")
    recent = add_job(tx, "succeeded")
    prune(tx, 30)
    assert [job.id for job in tx.latest(9)] == [recent, held, waiting] and not tx.get(old)
    assert check_all(tx)["jobs"] == 3 and tx.counts() == {"queued": 1, "dead": 1, "succeeded": 1}
    head = tx.head()
    assert not prune(tx, 30) and tx.head() == head
    tx.db.execute("DELETE FROM ledger WHERE seq = 4")
    with pytest.raises(Tampered, match="entry 4 is missing"):
        check_all(tx)


def test_retention_keeps_a_large_batchs_first_tasks_with_it_and_drops_those_of_no_batch(tx, monkeypatch):
    monkeypatch.setattr(transitions, "TASKS_A_STEP", 2)
    lines = list(enumerate([TASK] * 5))
    with monkeypatch.context() as past:
        past.setattr(book_module, "now", lambda real=book_module.now: real() - 40 * DAY)
        transitions.submit_step(tx, interrupted := Submission("batch", "command", lines=lines))
        batch = transitions.submit(tx, Submission("batch", "command", lines=lines))
        transitions.finish(tx, tx.latest(9, parent=batch.id)[-1].id, "succeeded")
    prune(tx, 30)
    assert (tx.counts(interrupted.id), tx.counts(batch.id)) == ({}, {"succeeded": 1, "queued": 4})
    assert check_all(tx)["jobs"] == 6


def test_a_migration_is_all_or_nothing(tx, tmp_path, monkeypatch):
    id, released = add_job(tx), database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", [*released, ["ALTER TABLE jobs ADD colour", "NOT SQL"]])
    with pytest.raises(database.StorageError):
        connect(tmp_path / FILE)
    database.MIGRATIONS[-1].pop()
    with closing(connect(tmp_path / FILE)) as db:
        assert db.execute("SELECT id, colour FROM jobs").fetchall() == [(id, None)]
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(database.Unusable, match="newer EdgeCoder"):
        connect(tmp_path / FILE)


def test_a_home_folder_of_format_1_opens_whole(cluster):
    laptop = cluster.add("laptop", in_turn(RIGHT))
    kept = Path(__file__).parent / "home_format_1"
    settings = (laptop.home / "config.toml").read_text()
    shutil.copytree(kept, laptop.home, dirs_exist_ok=True)
    (laptop.home / "identity.pem").write_text(identity_in_format_1((kept / "certificate.pem").read_text()))
    expected = json.loads((kept / "expected_jobs.json").read_text())
    # The release called a job escalated even when it had found no coordinator. That wrong result is corrected.
    expected = [job | {"escalated": False} if job["status"] == "dead" else job for job in expected]
    jobs = listed(laptop)
    assert [{key: job[key] for key in old} for job, old in zip(jobs, expected, strict=True)] == expected
    assert {job["status"] for job in jobs} == {"succeeded", "failed", "cancelled", "dead", "running"}
    assert all(laptop.cli("jobs", "show", job["id"]).returncode == 0 for job in jobs)
    assert "this node" in laptop.cli("verify", str(kept / "receipt.json")).stdout
    # Its unfinished job resumes, whatever folder it was begun in.
    (laptop.home / "config.toml").write_text(settings + "\n[jobs]\nkeep_days = 100000\n")
    assert awaited(laptop.start(), jobs[0]["id"], "succeeded", "dead")["status"] == "succeeded"
    assert "gpu-box" in laptop.peers() and laptop.cli("jobs", "check").returncode == 0


@pytest.mark.parametrize("damage", ["text", "cut", "cut by a byte", "empty", "foreign"])
def test_a_damaged_file_is_named_and_left_alone(cluster, damage):
    laptop = cluster.add("laptop", in_turn(RIGHT))
    path = laptop.home / FILE
    if damage == "foreign":
        with closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE mine (x)")
    else:
        laptop.cli("solve", "Write add(a, b)")
        length = {"cut": 8192, "cut by a byte": -1, "empty": 0}.get(damage)
        path.write_bytes(b"not a database" * 100 if damage == "text" else path.read_bytes()[:length])
    before = path.read_bytes()
    for command in (["jobs", "list"], ["jobs", "check"], ["solve", "Write add(a, b)"], ["node", "start"]):
        ran = laptop.cli(*command)
        assert ran.returncode == 3 and "is damaged" in ran.stderr and "move jobs.sqlite*" in ran.stderr
    assert path.read_bytes() == before


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "laptop").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
        lacking("a small disk needs the right to mount (root)")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_refuses_new_jobs_and_loses_none(disk, cluster):
    is_full = threading.Event()
    laptop = cluster.add("laptop", in_turn(Reply(RIGHT, once=is_full.is_set), RIGHT)).start()
    id = submit(laptop)
    wait_for(lambda: laptop.model.generations, "the job to begin")
    with suppress(OSError):
        (disk / "ballast").write_bytes(bytes(5_000_000))
    refused = laptop.jobs("", ADD)
    assert refused.status == 507 and "Free some disk space" in json.load(refused)["error"]["message"]
    is_full.set()
    wait_for(lambda: laptop.model.generations[0].ended, "the running job's answer")
    assert laptop.chat("edgecoder").status == 200 and error_of(laptop.jobs("", ADD)) == (507, "storage")
    (disk / "ballast").unlink()
    wait_for(lambda: b"edgecoder_ledger_writable 1.0" in laptop.request("/metrics").read(), "the ledger to recover")
    assert awaited(laptop, id, "succeeded") and len(listed(laptop)) == 1 and shown(laptop, id)


@pytest.mark.parametrize(
    ("latest", "kinds"),
    [
        ({}, []),
        ({"error:no model": 2, "edge_tokens": 2500, "escalated": 4}, []),
        ({"error:no model": 3}, ["repeated_error"]),
        ({"edge_tokens": 3000}, ["token_spike"]),
        ({"escalated": 5}, ["escalation_rising"]),
    ],
)
def test_what_stands_out(latest, kinds):
    usual = {"solves": 10, "escalated": 2, "edge_tokens": 1000}
    day = {minute: Counter(usual) for minute in (100, 300, 500)} | {999: Counter(usual | latest)}
    assert [alert["kind"] for alert in alerts(day, 1000)] == kinds
