"""A released node and today's work for each other."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest

from tests.conftest import need_program
from tests.release import work
from tests.release.released import Released
from tests.release.user import awaited, body_of, command, printed, private_cluster
from tests.rig.node import LARGE, Node, stream_of


@dataclass(frozen=True)
class Pair:
    """The laptop has only the small model, and joined the box. Each has its own release's command line."""

    laptop: Node
    box: Node
    on_laptop: Callable
    on_box: Callable
    released: Node


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Released.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module", params=["released asks today's", "today's asks released"])
def pair(request, release, tmp_path_factory, git_and_sandbox):
    with private_cluster(tmp_path_factory.mktemp("mesh")) as cluster:
        laptop, box = cluster.add("laptop", work.small), cluster.add("box", large=work.large)
        old, new = (laptop, box) if request.param.startswith("released") else (box, laptop)
        new.launch()
        release.start(old)
        new.await_start()
        on = {old.name: partial(release.command, old), new.name: partial(command, new)}
        invitation = printed(on["box"]("mesh", "invite", "--json"))
        joined = printed(on["laptop"]("mesh", "join", f"{invitation['code']}@{invitation['addresses'][0]}", "--json"))
        assert [(peer["name"], peer["online"]) for peer in joined["peers"]] == [("box", True)]
        yield Pair(laptop, box, on["laptop"], on["box"], old)


def escalate(pair, task):
    return awaited(pair.laptop, body_of(pair.laptop.jobs("", task | {"attempts": 1}))["id"])["result"]


def outcome(result):
    return result["verdict"], result["escalated"], result["solved_by"]["node"], result["solved_by"]["model"]


@pytest.mark.parametrize("task", [work.HARD, work.HARD_JAVASCRIPT], ids=["python", "javascript"])
def test_a_task_escalates_without_its_secret(pair, task):
    if task is work.HARD_JAVASCRIPT:
        need_program("node")
    asked = len(pair.box.model.generations)
    result = escalate(pair, task)
    assert outcome(result) == ("verified", True, "box", LARGE)
    assert result["language"] == task.get("language", "python")
    assert result["usage"]["coordinator"]["completion_tokens"] > 0
    seen = "".join(each.prompt for each in pair.box.model.generations[asked:])
    assert "__SECRET_1__" in seen and work.SECRET not in seen


def test_a_released_peer_lends_its_model_for_a_language_that_it_does_not_know(pair):
    if pair.released is pair.laptop:
        assert pair.laptop.jobs("", work.HARD_TYPESCRIPT).status == 400
        return
    need_program("node")
    asked = len(pair.box.model.generations)
    result = escalate(pair, work.HARD_TYPESCRIPT)
    assert outcome(result) == ("verified", True, "box", LARGE)
    assert result["usage"]["coordinator"]["completion_tokens"] > 0
    seen = "".join(each.prompt for each in pair.box.model.generations[asked:])
    assert "TypeScript" in seen and "__SECRET_" in seen and work.SECRET not in seen
    assert not [note for note in result["notes"] if "box" in note]
    assert outcome(escalate(pair, work.HARD)) == ("verified", True, "box", LARGE)


def test_an_editor_chats_and_calls_a_tool_through_the_peer(pair):
    response = pair.laptop.chat("edgecoder-coordinator", stream=True)
    assert response.headers["x-edgecoder-node"] == "box"
    *chunks, last = stream_of(response)
    text = "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])
    assert (text, last) == ("Hello from the large model.", "[DONE]")

    tools = [{"type": "function", "function": {"name": "clock", "parameters": {"type": "object"}}}]
    (choice,) = body_of(pair.laptop.chat(LARGE, "What time is it?", tools=tools))["choices"]
    (call,) = choice["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("clock", {"zone": "UTC"})


@pytest.mark.long
def test_a_fix_uses_the_peers_model(pair, tmp_path):
    repository = work.buggy_repository(tmp_path / "project")
    project = ("--repo", repository, "--python", sys.executable)
    result = printed(pair.on_laptop("fix", work.GOAL, *project, "--attempts", "1", "--json"))
    assert outcome(result) == ("verified", True, "box", LARGE)
    assert "a + b" in work.git(repository, "show", f"{result['branch']}:calc.py")


def test_the_peer_verifies_a_receipt(pair):
    receipt = body_of(pair.laptop.jobs(f"/{escalate(pair, work.EASY)['id']}/receipt"))
    found = printed(pair.on_box("verify", "-", "--json", stdin=json.dumps(receipt)))
    assert (found["signer"]["name"], found["signer"]["standing"], found["agrees"]) == ("laptop", "member", True)


def test_todays_command_line_drives_a_released_daemon_that_still_runs(pair):
    run = partial(command, pair.released)
    status = printed(run("node", "status", "--json"))
    assert (status["name"], [peer["online"] for peer in status["peers"]]) == (pair.released.name, [True])
    assert status["peers"][0]["name"] in run("mesh", "peers").stdout
    result = printed(run(*work.solving(work.EASY), "--json"))
    assert printed(run("jobs", "show", result["id"], "--json"))["verdict"] == "verified"
    assert command(pair.released, "jobs", "check").returncode == 0
    # Today's commands have opened its ledger, and it must still be able to write there.
    assert awaited(pair.released, body_of(pair.released.jobs("", work.EASY))["id"])["status"] == "succeeded"
