import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import MissingError
from edgecoder.core.events import ignore
from edgecoder.languages.solvable import interpreter_for
from edgecoder.sandbox.base import Limits, Program
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.sandbox.native import seatbelt_command
from tests.conftest import lacking, need_program, need_sandbox
from tests.rig.docker import BASE_IMAGE, ORDINARY_ID
from tests.sandbox.test_isolation import leftovers


@pytest.mark.long
def test_the_isolation_suite_passes_as_an_ordinary_user(docker_host):
    if os.geteuid():
        lacking("only root can run the isolation suite as both root and an ordinary user")
    need_program("bwrap", "node")
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, ORDINARY_ID, ORDINARY_ID)
        env = os.environ | {"HOME": home, "TMPDIR": home, "EDGECODER_TEST_DOCKER": docker_host}
        suite = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/sandbox/test_isolation.py"]
        command = ["unshare", "--mount", sys.executable, "-m", "tests.rig.as_user", *suite]
        ran = subprocess.run(command, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.returncode == 0 and "skipped" not in ran.stdout, ran.stdout[-5000:] + ran.stderr


def fake_bwrap(folder, monkeypatch, script):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


async def test_an_installed_but_forbidden_bubblewrap_is_passed_over(tmp_path, monkeypatch):
    await need_sandbox(backend="native")
    fake_bwrap(tmp_path, monkeypatch, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    assert (await Sandboxes(SandboxConfig()).choose(interpreter_for("python"), None, ignore)).name == "native"
    with pytest.raises(MissingError, match="uid map: Permission denied"):
        await Sandboxes(SandboxConfig(backend="bubblewrap")).choose(interpreter_for("python"), None, ignore)


async def test_a_backend_that_confines_nothing_is_refused(tmp_path, monkeypatch):
    await need_sandbox(backend="native")
    fake_bwrap(tmp_path, monkeypatch, "exit 0")
    with pytest.raises(MissingError, match="could read a file outside"):
        await Sandboxes(SandboxConfig(backend="bubblewrap")).choose(interpreter_for("python"), None, ignore)


async def test_a_container_has_the_promised_settings(docker_host, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_host)
    _, sandbox = await need_sandbox(backend="docker", python_image=BASE_IMAGE)
    running = asyncio.create_task(sandbox.run(Program({"main": "import time; time.sleep(3)"}, "main"), Limits(20)))
    while not (containers := leftovers("docker")):
        await asyncio.sleep(0.05)
    (container,) = json.loads(subprocess.check_output(["docker", "inspect", containers[0]]))
    await running
    wanted = {"NetworkMode": "none", "ReadonlyRootfs": True, "Memory": 256 << 20, "NanoCpus": 5e8, "PidsLimit": 50}
    assert {key: container["HostConfig"][key] for key in wanted} == wanted
    assert container["Config"]["User"] == "65534:65534"


def test_no_path_can_alter_the_seatbelt_profile():
    hostile = '/tmp/")) (allow default) (("'
    _, _, profile, *parameters = seatbelt_command((hostile,), "/scratch")
    assert "(deny default)" in profile and "allow default" not in profile and "network" not in profile
    assert profile.count("(") == profile.count(")")
    assert f"READ0={os.path.realpath(hostile)}" in parameters
