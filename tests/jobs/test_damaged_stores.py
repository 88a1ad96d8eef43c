"""A damaged file in the home folder is named and kept, and stops only what needs it."""

import json
import shutil
import subprocess

import pytest

from edgecoder.jobs.database import FILE
from tests.api.conftest import error_of
from tests.jobs.helpers import ADD, add_job, awaited, listed, submit
from tests.rig.lan import wait_for
from tests.rig.scripted import in_turn
from tests.solver.test_cascade import RIGHT, TEST

SOLVE = ("solve", "Write add(a, b)", "--test", TEST)


@pytest.mark.parametrize("lost", ["all but the note", "all but the log", "the log", "the file's bytes"])
def test_a_ledger_that_has_lost_entries_is_not_whole_until_it_is_moved_away(laptop, lost):
    awaited(laptop, submit(laptop.start()), "succeeded")
    laptop.kill()
    endings = {"all but the note": ("", "-wal", "-shm"), "all but the log": ("", "-head"), "the log": ("-wal", "-shm")}
    for ending in endings.get(lost, ()):
        (laptop.home / f"{FILE}{ending}").unlink()
    if lost == "the file's bytes":
        (laptop.home / FILE).write_bytes(b"")
    for command in (["jobs", "check"], ["jobs", "export"], ["doctor"]):
        ran = laptop.cli(*command)
        assert ran.returncode and "is whole" not in ran.stdout and FILE in ran.stdout + ran.stderr
    if lost in ("all but the log", "the file's bytes"):
        assert (laptop.home / f"{FILE}-wal").stat().st_size
    for path in laptop.home.glob(f"{FILE}*"):
        path.unlink()
    assert "is whole" in laptop.cli("jobs", "check").stdout


def test_an_older_copy_works_and_is_reported_until_it_is_accepted(laptop, tmp_path):
    laptop.cli(*SOLVE)
    shutil.copy(laptop.home / FILE, tmp_path)
    laptop.cli(*SOLVE)
    shutil.copy(tmp_path / FILE, laptop.home)
    assert laptop.cli(*SOLVE).returncode == 0
    assert f"delete {FILE}-head" in laptop.cli("jobs", "check").stderr
    (laptop.home / f"{FILE}-head").unlink()
    assert laptop.cli("jobs", "check").returncode == 0


def test_a_ledger_with_a_damaged_index_is_not_whole(tx, laptop):
    add_job(tx, "succeeded")
    (page,) = tx.db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'jobs_by_trace'").fetchone()
    data = bytearray(tx.db.serialize())
    data[page * 4096 - 10] ^= 1
    (laptop.home / FILE).write_bytes(data)
    assert "file is damaged" in laptop.cli("jobs", "check").stderr


def test_a_daemon_accepts_no_job_into_a_ledger_that_has_been_moved(laptop, tmp_path):
    awaited(laptop, submit(laptop.start()), "succeeded")
    (laptop.home / FILE).rename(tmp_path / FILE)
    assert error_of(laptop.jobs("", ADD))[1] == "storage" and laptop.chat("edgecoder").status == 200
    (tmp_path / FILE).rename(laptop.home / FILE)
    assert awaited(laptop, submit(laptop), "succeeded")


def test_commands_that_start_together_in_a_new_home_make_one_ledger(laptop):
    commands = [laptop.spawn(*SOLVE, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [command.wait() for command in commands] == [0] * 3 and len(listed(laptop)) == 3


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("roster.json", lambda data: data[:50]),
        ("roster.json", lambda data: json.dumps(json.loads(data) | {"records": []}).encode()),
        ("identity.pem", lambda data: bytes(len(data))),
        ("identity.pem", None),
    ],
)
@pytest.mark.long
def test_a_node_whose_mesh_files_are_damaged_works_alone_until_they_are_restored(laptop, name, damage):
    laptop.start().call("invite")
    mesh, path = laptop.call("status")["mesh"], laptop.home / name
    laptop.kill()
    whole = path.read_bytes()
    path.write_bytes(damage(whole)) if damage else path.unlink()
    alone = laptop.cli(*SOLVE, "--no-escalate")
    assert alone.returncode == 0 and name not in alone.stderr
    assert laptop.start().chat("edgecoder").status == 200 and name in laptop.log
    warned = laptop.cli(*SOLVE)
    assert warned.returncode == 0 and name in warned.stderr and name in laptop.call("status")["advice"][0]
    laptop.cli("jobs", "receipt", listed(laptop)[0]["id"])
    refused = laptop.cli("mesh", "invite")
    assert refused.returncode == 2 and "Restore it" in refused.stderr
    assert path.read_bytes() == damage(whole) if damage else not path.exists()
    path.write_bytes(whole)
    assert laptop.call("status")["mesh"] == mesh


def test_a_roster_that_is_damaged_under_a_daemon_does_not_stop_its_heartbeats(cluster, laptop):
    gpu, third = cluster.add("gpu", None, in_turn(RIGHT)), cluster.add("third")
    cluster.form(laptop, gpu)
    (gpu.home / "roster.json").write_text("{")
    third.start().join(laptop)
    wait_for(lambda: gpu.sees(laptop, third), "the new member to be known")
    assert (gpu.home / "roster.json").read_text() == "{"


@pytest.mark.parametrize("text", [b"\xff{", b'{"format": 99}'])
@pytest.mark.long
def test_damaged_addresses_are_kept_and_learnt_again(cluster, laptop, text):
    gpu = cluster.add("gpu", None, in_turn(RIGHT))
    cluster.form(laptop, gpu)
    laptop.kill()
    (laptop.home / "addresses.json").write_bytes(text)
    assert laptop.cli(*SOLVE).returncode == 0
    laptop.start().join(gpu)
    assert laptop.sees(gpu) and (laptop.home / "addresses.json.damaged").read_bytes() == text
    assert "addresses.json.damaged" in laptop.call("status")["advice"][0]


@pytest.mark.parametrize(
    ("name", "text"), [("token", b""), ("token", b"\xff\0"), ("token", b"cut"), ("daemon.json", b'{"format": 1, "p')]
)
@pytest.mark.long
def test_work_goes_on_beside_a_daemon_that_cannot_be_called(laptop, name, text):
    (laptop.start().home / name).write_bytes(text)
    solved, status = laptop.cli(*SOLVE), laptop.cli("node", "status")
    assert (solved.returncode, status.returncode, (laptop.home / name).read_bytes()) == (0, 3, text)
    assert all(name in ran.stderr and "Restart the daemon" in ran.stderr for ran in (solved, status))
    laptop.kill()
    assert laptop.start().cli("node", "status").returncode == 0
    if name == "token" and text != b"cut":
        assert (laptop.home / "token.damaged").read_bytes() == text and "token.damaged" in laptop.log
