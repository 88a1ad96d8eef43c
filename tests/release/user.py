"""Today's code, used as a user would use it."""

import io
import json
import os
import runpy
import signal
import subprocess
import sys
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

from tests.conftest import NOTHING_LISTENS
from tests.rig.lan import wait_for
from tests.rig.node import Cluster

_USERS_OWN = ("OLLAMA_", "EDGECODER_MODELS", "HF_", "XDG_", "FORCE_COLOR", "CODEX_", "CLAUDE_", "CLINE_", "CONTINUE_")


@contextmanager
def private_cluster(folder):
    """Apart from the user's own node, editors and engines. Modules and scripts get no `private_environment`."""
    (folder / "user").mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_USERS_OWN)} | {
        "HOME": str(folder / "user"),
        "EDGECODER_HOME": str(folder / "home"),
        "OLLAMA_HOST": NOTHING_LISTENS,
        "HF_ENDPOINT": f"http://{NOTHING_LISTENS}",
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    with patch.dict(os.environ, environment, clear=True), Cluster(folder, on_lan=False, effort=None) as cluster:
        yield cluster
    for node in cluster.nodes:
        assert not node.process or "Traceback" not in node.log, node.log


def command(node, *arguments, stdin="", **environment):
    """`python -m edgecoder`, in this process: the imports cost more than most commands do."""
    arguments, status = list(map(str, arguments)), 0
    stdout, stderr = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with (
        patch.dict(os.environ, {"EDGECODER_HOME": str(node.home)} | environment),
        patch.multiple(sys, argv=["edgecoder", *arguments], stdin=io.TextIOWrapper(io.BytesIO(stdin.encode()))),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            runpy.run_module("edgecoder", run_name="__main__")
        except SystemExit as ending:
            status = ending.code or 0
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def printed(ran):
    """The JSON of a command that must have succeeded."""
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return json.loads(ran.stdout)


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def body_of(response):
    with closing(response):
        return json.load(response)


def awaited(node, id, *statuses):
    """The job, once it has one of these statuses, or else has ended."""

    def look():
        job = body_of(node.jobs(f"/{id}"))
        return job if job["status"] in (statuses or ("succeeded", "failed", "dead", "cancelled")) else None

    return wait_for(look, f"job {id} to move on", 90)
