"""`fix --detach`, and `jobs wait` for each kind of job."""

import json

import pytest

from tests.repo.conftest import CALC, GOAL, REST, RIGHT, fixer

TASK = {"id": "one", "task": "Write add(a, b)", "tests": ["assert add(2, 3) == 5"]}


def detached(node, repo, goal):
    ran = node.cli("fix", goal, "--detach", "--json", "--repo", str(repo.folder), "--python", repo.python)
    return json.loads(ran.stdout)["id"]


def test_with_no_daemon_nothing_is_queued(cluster, repository):
    node = cluster.add("laptop", small=fixer(RIGHT))
    ran = node.cli("fix", GOAL, "--detach", "--repo", str(repository().folder))
    assert (ran.returncode, ran.stdout, "edgecoder node start" in ran.stderr) == (3, "", True)
    assert node.cli("jobs", "wait", "abcd").returncode == 2


@pytest.mark.long
def test_a_detached_job_is_waited_for_and_ends_as_its_command_would(cluster, repository, tmp_path):
    repo, node = repository(), cluster.add("laptop", small=fixer(RIGHT)).start()
    assert node.cli("fix", GOAL, "--detach", "--repo", str(tmp_path)).returncode == 2
    id = detached(node, repo, GOAL)
    waited = node.cli("jobs", "wait", id[:8], "--json")
    assert (waited.returncode, json.loads(waited.stdout)["verdict"]) == (0, "verified")
    assert "Baseline: 1 pass and 1 fail." in waited.stderr
    assert node.cli("jobs", "wait", id).stdout == json.loads(waited.stdout)["diff"]

    wrong = node.cli("jobs", "wait", detached(node, repo, "make test_ad pass"))
    assert (wrong.returncode, "Did you mean test_add?" in wrong.stderr) == (2, True)

    id = detached(node, repository(CALC | {"calc.py": RIGHT + REST}, "good"), "make it better")
    asked = node.cli("jobs", "wait", id, "--json")
    assert (asked.returncode, bool(json.loads(asked.stdout)["question"])) == (1, True)
    assert "jobs answer" in node.cli("fix", "--continue", id, "more").stderr
    node.cli("jobs", "cancel", id)
    assert (node.cli("jobs", "wait", id).returncode, node.cli("fix", "--continue", id, "more").returncode) == (1, 2)


@pytest.mark.long
def test_a_batch_and_its_task_are_waited_for(cluster):
    node = cluster.add("laptop", small=fixer(RIGHT)).start()
    lines = [TASK, TASK | {"id": "two", "tests": ["assert add(2, 3) == 6"]}]
    batch = node.cli("batch", "-", "--detach", "--attempts", "1", stdin="\n".join(map(json.dumps, lines)))
    waited = node.cli("jobs", "wait", json.loads(batch.stdout)["id"])
    results = {result["task_id"]: result for result in map(json.loads, waited.stdout.splitlines())}
    assert (waited.returncode, results["one"]["verdict"], results["two"]["verdict"]) == (1, "verified", "failed")
    task = node.cli("jobs", "wait", results["one"]["id"])
    assert (task.returncode, task.stdout) == (0, RIGHT)
    assert node.cli("jobs", "wait", results["two"]["id"]).returncode == 1
