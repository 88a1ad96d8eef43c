"""`node start --background`."""

import json
import os
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from edgecoder.core.errors import EdgeCoderError
from edgecoder.node import background, locator
from tests.release import work
from tests.release.user import body_of, printed
from tests.rig.lan import wait_for


@pytest.fixture
def box(cluster):
    node = cluster.add("box", work.small)
    yield node
    if locator.is_running(node.home) and (daemon := locator.announced(node.home)):
        with suppress(ProcessLookupError):
            os.kill(daemon.pid, signal.SIGKILL)


def test_it_returns_once_the_daemon_answers_and_leaves_it_running(box):
    log = box.home / "daemon.log"
    log.write_bytes(b"x" * 10_000_001)
    settings = (box.home / "config.toml").rename(box.home / "other.toml")
    ran = box.cli("node", "start", "--background", "--json", "--config", str(settings))
    started = printed(ran)
    assert body_of(box.request("/health"))["status"] == "ok"
    assert (started["url"], started["log"]) == (box.url, str(log))
    assert os.getsid(started["pid"]) == started["pid"] and psutil.Process(started["pid"]).terminal() is None
    assert "box is running at" in ran.stderr and "box is running at" in log.read_text()
    assert log.stat().st_mode & 0o77 == 0 and (box.home / "daemon.log.1").stat().st_size > log.stat().st_size

    again = box.cli("node", "start", "--background")
    assert (again.returncode, again.stdout) == (2, "") and "already running" in again.stderr
    assert json.loads(box.cli("node", "status", "--json").stdout)["name"] == "box"
    assert box.cli("node", "stop").returncode == 0 and not locator.is_running(box.home)


def test_a_failure_is_the_daemons_own_error_and_status(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        box = cluster.add("box", api={"port": taken.getsockname()[1]})
        (box.home / "daemon.log").write_text("error: from an earlier run\n")
        behind, in_front = box.cli("node", "start", "--background"), box.cli("node", "start")
    assert (behind.returncode, behind.stdout, behind.stderr) == (in_front.returncode, "", in_front.stderr)
    assert behind.returncode > 1 and not locator.is_running(box.home)


def test_json_needs_the_background(box):
    ran = box.cli("node", "start", "--json")
    assert ran.returncode == 2 and "Add --background" in ran.stderr


def test_a_daemon_that_is_killed_is_reported_with_its_output(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "daemon_command", lambda _: ["sh", "-c", "echo last words; kill -9 $$"])
    with pytest.raises(EdgeCoderError, match=r"killed by signal 9 .*daemon.log.\nlast words"):
        background.start_in_background(tmp_path, None)


def test_a_daemon_that_never_answers_is_not_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "daemon_command", lambda _: ["sleep", "600"])
    monkeypatch.setattr(background, "_START_SECONDS", 0)
    before = set(psutil.Process().children())
    with pytest.raises(EdgeCoderError, match="did not answer"):
        background.start_in_background(tmp_path, None)
    wait_for(lambda: set(psutil.Process().children()) <= before, "the daemon to go")
