"""However a call is ended, its job is cancelled and no process is left."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.repo.conftest import CALC, GOAL, REST, RIGHT
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, in_turn

NEVER = Reply("", once=lambda: False)


def statuses(node):
    return [job["status"] for job in json.loads(node.cli("jobs", "list", "--json").stdout)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def sleeping_children(session):
    """Every process under the server, once one of them is the test command."""
    try:
        children = psutil.Process(session.process.pid).children(recursive=True)
        return children if any(child.name() == "sleep" for child in children) else []
    except psutil.NoSuchProcess:
        return []


@pytest.mark.parametrize("has_daemon", [False, True])
def test_cancelling_a_call_cancels_its_job_and_the_server_goes_on(cluster, connect, has_daemon):
    node = cluster.add("laptop", small=in_turn(NEVER))
    session = connect(node.start() if has_daemon else node)
    id = session.begin("solve", task="Write add(a, b)")
    wait_for(lambda: node.model.generations, "the model to be asked")
    session.send(method="notifications/cancelled", params={"requestId": id})
    wait_for(lambda: node.model.generations[0].cancelled and statuses(node) == ["cancelled"], "the job to stop")
    assert session.call("run_checks", code="x = 1")["verdict"] == "ran" and id not in session.replies


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_ending_the_server_stops_a_fix_and_its_processes(cluster, connect, repository, how):
    repo, node = repository(), cluster.add("laptop", small=in_turn(NEVER))
    session = connect(node, "--python", repo.python)
    session.begin("fix", goal=GOAL, repo=str(repo.folder), test_command="sleep 600")
    wait_for(lambda: sleeping_children(session), "the tests to start")
    children = sleeping_children(session)
    wire = {os.fstat(pipe.fileno()).st_ino for pipe in (session.process.stdin, session.process.stdout)}
    if psutil.LINUX:
        held = {file.stat().st_ino for child in children for file in Path(f"/proc/{child.pid}/fd").iterdir()}
        assert held and not held & wire
    if how == "close":
        session.process.stdin.close()
    else:
        session.process.send_signal(signal.SIGTERM)
    assert session.process.wait() == (0 if how == "close" else 130)
    assert not any(map(is_alive, children))
    assert (statuses(node), list((node.home / "work").iterdir()), repo.branches) == (["cancelled"], [], [])


@pytest.mark.long
@pytest.mark.parametrize("has_daemon", [False, True])
def test_an_answered_job_stops_with_its_caller(cluster, connect, repository, has_daemon):
    repo, node = repository(CALC | {"calc.py": RIGHT + REST}), cluster.add("laptop", small=in_turn(NEVER))
    session = connect(node.start() if has_daemon else node, "--python", repo.python)
    asked = session.call("fix", goal="make it better", repo=str(repo.folder))
    session.begin("job", id=asked["id"], answer="add in calc.py should round its result")
    wait_for(lambda: node.model.generations, "the model to be asked")
    session.process.stdin.close()
    assert (session.process.wait(), statuses(node)) == (0, ["cancelled"])
