"""A page has only the dashboard's key, so it may reach only the projects that were added from the command line."""

import json

import pytest

from tests.conversation.conftest import Coder, chat
from tests.repo.conftest import BUGGY, GOAL
from tests.rig.lan import wait_for


def say(node, text):
    seq = json.load(node.request("/v1/conversation", {"text": text}, node.bearer))["seq"]

    def reply():
        turns = json.load(node.request("/v1/conversation", headers=node.bearer))
        return next((turn["text"] for turn in turns if turn.get("to") == seq), None)

    wait_for(reply, "a reply")
    return reply()


def test_a_page_cannot_touch_a_project_that_was_not_added(cluster, repository):
    node, repo = cluster.add("laptop", small=Coder()).start(), repository()
    job = chat(node, GOAL, repo=repo)[-1]["job"]
    for message in (
        GOAL,
        f"switch to {repo.folder}",
        "switch to project project",
        "Where is add defined?",
        f"take {job}",
    ):
        assert "Started" not in (said := say(node, message)) and ("projects add" in said or "You said" in said), message
    assert "Shall I" in say(node, "also handle empty input") and "projects add" in say(node, "yes")
    assert (repo.folder / "calc.py").read_text().startswith(BUGGY)
    node.cli("projects", "add", str(repo.folder))
    assert "The change is now in" in say(node, "take it")
    node.cli("projects", "remove", "PROJECT")
    assert "projects add" in say(node, GOAL) and len(repo.branches) == 1


def test_the_routes_need_a_key_and_refuse_what_is_no_message(cluster):
    node = cluster.add("laptop").start()
    assert [node.request(path).status for path in ("/v1/conversation", "/v1/insights")] == [401, 401]
    assert node.request("/v1/conversation", {"text": "hi"}).status == 401
    bodies = [{"text": " "}, {"text": "x" * 100_001}, {"words": "hi"}]
    assert [node.request("/v1/conversation", body, node.bearer).status for body in bodies] == [400] * 3


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1, "projects": [{}]}'])
def test_projects_are_added_once_and_a_damaged_list_is_named(cluster, repository, tmp_path, damage):
    node, repo, other = cluster.add("laptop"), repository(), repository(name="deep/project")
    assert [node.cli("projects", "add", str(each)).returncode for each in (repo.folder, repo.folder, tmp_path)] == [
        0,
        0,
        2,
    ]
    assert "--name" in node.cli("projects", "add", str(other.folder)).stderr
    assert [each["name"] for each in json.loads(node.cli("projects", "list", "--json").stdout)] == ["project"]
    (node.home / "projects.json").write_text(damage)
    assert "projects.json is damaged" in node.cli("projects", "list").stderr
