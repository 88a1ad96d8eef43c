"""The lists of jobs, of a batch's tasks and of what was sent."""

import json
import subprocess

import pytest

from edgecoder.core.errors import InputError
from edgecoder.jobs import sends, transitions, views
from edgecoder.jobs.audit import check_all
from edgecoder.jobs.batch_tasks import tasks_of
from edgecoder.jobs.summaries import summary_of
from tests.jobs.helpers import STALLS, lines, listed
from tests.jobs.history import BOX, History, result_of
from tests.rig.lan import wait_for
from tests.rig.scripted import fenced


@pytest.fixture
def history(tx):
    tx.db.execute("BEGIN")
    return History(tx)


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("Write add(a, b)\ndef add(a, b): ...", "Write add(a, b)"),
        ("import a CSV file, and sum it", "import a CSV file, and sum it"),
        ("from typing import List\n\ndef helper():\n    def inner(): ...\ndef mean(xs):\n    ...", "def mean(xs)"),
        ("@cache\nasync def load(key):\n    ...", "async def load(key)"),
        ("const fs = require('fs');\nexport function read(path) {\n", "export function read(path)"),
        ("/*\nAdds two numbers\n*/\nconst add = (a, b) => {\n", "const add = (a, b) =>"),
        ("  \n", ""),
    ],
)
def test_a_stub_is_titled_by_what_it_defines(text, summary):
    assert summary_of(text) == summary


def test_a_batch_lists_failures_first_and_every_task_once(history):
    batch = history.tx.find(history.batch(120, failing=range(3, 120, 2)))

    def ids(**asked):
        return [task["task_id"] for task in tasks_of(history.tx, batch, **asked)["tasks"]]

    failures = [f"case/{number}" for number in range(3, 120, 2)]
    others = [id for number in range(120) if (id := f"case/{number}") not in failures]
    assert [id for page in range(3) for id in ids(page=page)] == failures + others
    assert ids(show="failed", page=99) == failures[50:]
    assert (ids(text="CASE/77"), ids(text="task_8(", show="succeeded"), ids(text="%")) == (["case/77"], ["case/8"], [])
    with pytest.raises(InputError):
        ids(show="purple")


def test_only_a_results_own_agreement_marks_a_dispute(history):
    batch = history.tx.find(history.batch(3, failing=range(0)))
    history.end(id := history.begin(), result_of(id, code='{"agreement":{"status":"disputed"}}'))
    assert [task["task_id"] for task in tasks_of(history.tx, batch, "disputed")["tasks"]] == ["case/2"]
    assert not views.brief(history.tx, history.tx.find(id))["disputed"]


def test_every_send_can_be_reached_and_filtered(history):
    tx, jobs = history.tx, [history.begin(f"Write task_{number}()") for number in range(70)]
    for number, id in enumerate(jobs):
        history.send(id, "mini" if number % 2 else "gpu-box")
    tx.append(jobs[0], "sent", {"node": "odd", "model": "m", "secrets": 0, "bytes": 1, "content": float("nan")})

    def reached(**asked):
        pages = [sends.sends(tx, **asked)]
        while pages[-1]["has_more"]:
            pages.append(sends.sends(tx, pages[-1]["sent"][-1]["seq"], **asked))
        return [row["job"] for page in pages for row in page["sent"]][::-1]

    assert reached() == [*jobs, jobs[0]] and reached(node="mini") == jobs[1::2]
    assert reached(task="TASK_7(") == reached(task=jobs[7][:12]) == [jobs[7]] and not reached(node="mini", task="_8(")
    assert sends.receivers(tx) == ["gpu-box", "mini"]


def test_a_job_has_escalated_only_if_a_coordinator_wrote_for_it(history):
    alone, helped = history.begin(), history.begin()
    history.write(helped, BOX, is_local=False)
    for id in (alone, helped):
        history.die(id)
    assert [views.brief(history.tx, history.tx.find(id))["escalated"] for id in (alone, helped)] == [False, True]


def test_a_dismissed_job_needs_no_attention_until_it_dies_again(history):
    tx, id = history.tx, history.begin()

    def groups():
        return [name for name in ("attention", "recent") if views.overview(tx)[name]]

    with pytest.raises(transitions.Conflict):
        transitions.dismiss(tx, tx.find(id))
    history.die(id)
    transitions.dismiss(tx, tx.find(id))
    assert (groups(), tx.find(id).status) == (["recent"], "dead")
    transitions.revive(tx, tx.find(id))
    history.die(id)
    assert groups() == ["attention"] and check_all(tx)["jobs"] == 1


def test_a_retry_of_a_job_whose_answer_was_no_use_asks_again(history):
    tx, id = history.tx, history.begin("make it better", "fix")
    transitions.ask_the_user(tx, id, "Which function?")
    transitions.answer(tx, tx.find(id), "any")
    transitions.start(tx, id, "me")
    transitions.fail(tx, id, InputError("That is still too little."), 1)
    transitions.revive(tx, tx.find(id))
    assert views.brief(tx, tx.find(id))["question"] == "Which function?" and check_all(tx)["jobs"] == 1


def test_the_terminal_names_a_batchs_failures_and_does_not_call_cancelled_tasks_failed(laptop, tmp_path):
    laptop.model.script = lambda prompt: fenced("def add(a, b): return 0")
    (file := tmp_path / "tasks.jsonl").write_text(lines(1))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    assert laptop.start().cli("batch", str(file), "--attempts", "1").stderr.endswith("Failed: t0\n1 failed\n")
    laptop.model.script = lambda prompt: STALLS
    file.write_text(lines(3))
    with laptop.spawn("batch", str(file), **pipes) as running:
        batch = wait_for(lambda: listed(laptop, "--status", "running"), "the batch to begin")[0]
        laptop.cli("jobs", "cancel", batch["id"])
        printed, told = running.communicate()
    assert (running.returncode, told.splitlines()[-1]) == (1, "3 cancelled") and "Failed" not in told
    assert sorted(json.loads(line)["task_id"] for line in printed.splitlines()) == ["t0", "t1", "t2"]
