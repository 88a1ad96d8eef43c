import json
import os
import sys

import psutil
import pytest

from tests.conversation.conftest import Coder
from tests.repo.conftest import REST, RIGHT
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, fenced, in_turn

TASK, CHECK = "Write add(a, b)", "assert add(1, 2) == 3"


class Inbox:
    def __init__(self, path):
        self.path = path
        self.settings = {"command": ["sh", "-c", 'cat >> "$0"; echo noise', str(path)]}

    def all(self):
        return list(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else []

    def types(self, count):
        wait_for(lambda: len(self.all()) >= count, f"{count} notifications")
        return [each["type"] for each in self.all()]


@pytest.fixture
def inbox(tmp_path):
    return Inbox(tmp_path / "in $(box)")


def test_a_command_with_no_daemon_notifies_before_it_exits(cluster, inbox):
    node = cluster.add("laptop", small=in_turn(fenced(RIGHT)), notify=inbox.settings)
    result = json.loads(node.cli("solve", f"{TASK} \x1b[2J $(id)", "--test", CHECK, "--json").stdout)
    title = f"Job {result['id'][:8]} is verified: {TASK} \\x1b[2J $(id)"
    assert inbox.all() == [{"type": "job_completed", "job": result["id"], "title": title}]


def test_a_failure_a_budget_and_a_question_are_each_told_once(cluster, inbox, repository):
    wrong = in_turn(*(fenced(f"def add(a, b):\n    return {n}\n") for n in range(4, 20)))
    node = cluster.add("laptop", small=wrong, notify=inbox.settings).start()
    node.cli("solve", TASK, "--test", CHECK, "--max-steps", "5")
    assert sorted(inbox.types(2)) == ["budget_warning", "job_failed"]
    repo = repository({"calc.py": RIGHT + REST})
    node.cli("fix", "fix the bug", "--repo", str(repo.folder), "--python", repo.python)
    assert inbox.types(3)[2:] == ["question"]
    assert node.cli("chat", "--history", "9").stdout.count("80% of its budget of steps") == 1


def test_time_that_is_running_out_is_told_while_the_model_is_silent(cluster, inbox):
    node = cluster.add("laptop", small=lambda prompt: Reply("", once=lambda: False), notify=inbox.settings).start()
    node.cli("solve", TASK, "--test", CHECK, "--max-seconds", "2")
    assert "budget_warning" in inbox.types(2) and any("budget of time" in each["title"] for each in inbox.all())


def test_a_batch_notifies_once_and_a_peer_not_at_all(cluster, inbox, tmp_path):
    box = cluster.add("box", large=in_turn(fenced(RIGHT)), notify=inbox.settings)
    cluster.form(box, laptop := cluster.add("laptop", notify=inbox.settings))
    lines = [json.dumps({"id": n, "task": f"{TASK} {n}", "tests": [CHECK]}) for n in range(3)]
    (tmp_path / "tasks.jsonl").write_text("\n".join(lines))
    assert laptop.cli("batch", str(tmp_path / "tasks.jsonl")).returncode == 0
    for node in (laptop, box):
        node.cli("node", "stop")
    assert inbox.types(1) == ["job_completed"] and "3 of 3 tasks solved" in inbox.all()[0]["title"]


@pytest.mark.parametrize(
    "command", [["false"], ["no-such-program"], ["sleep", "60"], ["sh", "-c", "seq 999999; exit 1"]]
)
def test_a_command_that_fails_or_hangs_harms_no_job(cluster, command):
    node = cluster.add("laptop", small=Coder(), notify={"command": command})
    node.patch = "from edgecoder.conversation import channels; channels._SECONDS = 1"
    node.start()
    assert [node.solve(TASK, CHECK)["verdict"] for _ in range(2)] == ["verified"] * 2
    wait_for(lambda: (node.home / "log.jsonl").read_text().count("The notification command") == 2, "two warnings")
    assert [child for child in psutil.Process(node.process.pid).children() if child.cmdline() == command] == []


@pytest.mark.skipif(sys.platform != "linux", reason="it plays notify-send")
def test_the_desktop_gets_the_title_as_text(cluster, tmp_path):
    (program := tmp_path / "notify-send").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/shown\n')
    program.chmod(0o755)
    node = cluster.add("laptop", small=Coder(), notify={"desktop": True})
    node.env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    node.cli("solve", f"{TASK} <b>&\\n", "--test", CHECK)
    *flags, body = (tmp_path / "shown").read_text().splitlines()
    assert flags[-2:] == ["--", "EdgeCoder"] and body.endswith("&lt;b&gt;&amp;\\\\n")


def test_an_insight_is_told_once(cluster, inbox):
    node = cluster.add("laptop", small=in_turn(fenced(RIGHT)), notify=inbox.settings)
    node.patch = "from edgecoder.conversation import notifier; notifier._INSIGHT_SECONDS = 0.05"
    node.start()
    for number in range(7):
        node.solve(f"{TASK}, number {number}", CHECK)
        inbox.types(number + (1 if number < 4 else 2))
    node.cli("node", "stop")
    assert inbox.types(8).count("insight") == 1


def test_doctor_names_a_program_that_is_missing(cluster):
    node = cluster.add("laptop", small=Coder(), notify={"command": ["no-such-program"]})
    assert "needs the program no-such-program" in node.cli("doctor").stdout
