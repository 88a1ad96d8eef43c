"""The daemon's own thread neither parses code nor reads a repository, and a job on its own loop can be stopped."""

import signal
import subprocess

import pytest

from tests.jobs.helpers import STALLS, listed
from tests.repo.conftest import GOAL, RIGHT, fixer, run
from tests.rig.lan import wait_for
from tests.rig.scripted import in_turn

TELLS = """
import ast, edgecoder, threading, traceback, tree_sitter
from edgecoder.repo.workspace.snapshot import Snapshot
def told(function):
    def telling(*args, **kwargs):
        is_on_loop = threading.current_thread() is threading.main_thread()
        caller = traceback.extract_stack(limit=2)[0].filename
        if caller.startswith(edgecoder.__path__[0]):
            print(function.__name__, "on the loop" if is_on_loop else "in a thread", caller, flush=True)
        return function(*args, **kwargs)
    return telling
ast.parse, tree_sitter.Parser, Snapshot.read = map(told, (ast.parse, tree_sitter.Parser, Snapshot.read))
"""


@pytest.mark.long
def test_no_job_parses_or_reads_on_the_daemons_loop(cluster, repository):
    node = cluster.add("laptop", small=fixer(RIGHT))
    node.patch = TELLS
    node.start().patch = ""
    assert node.solve("Write add(a, b)", "assert add(2, 3) == 5")["verdict"] == "verified"
    assert run(node, repository(), "fix", GOAL)["verdict"] == "verified"
    assert all(node.has_logged(f"{name} in a thread") for name in ("parse", "Parser", "read"))
    assert not node.has_logged("on the loop"), node.log


@pytest.mark.parametrize("has_daemon", [False, pytest.param(True, marks=pytest.mark.long)])
def test_ctrl_c_cancels_a_fix_and_leaves_no_copy(cluster, repository, has_daemon):
    node, repo = cluster.add("laptop", small=in_turn(STALLS)), repository()
    if has_daemon:
        node.start()
    arguments = ("fix", GOAL, "--repo", str(repo.folder), "--python", repo.python)
    command = node.spawn(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: node.model.generations, "the model to be asked", 90)
    command.send_signal(signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=60)[1]
    wait_for(lambda: listed(node)[0]["status"] == "cancelled", "the job to be cancelled")
    assert not list((node.home / "work").iterdir()) and not repo.branches
