"""`edgecoder eval --recorded`: how replies are read and served, and whole runs with no model."""

import asyncio
import gzip
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from edgecoder.cli.evaluate_recording import read_recording
from edgecoder.core.chat import ChatRequest, Delta, Message
from edgecoder.core.config import Config
from edgecoder.core.errors import InputError
from edgecoder.core.task import Source
from edgecoder.evaluate.recorded_pool import RecordedPool
from edgecoder.evaluate.recording import RecordedRow, Recording, choose_tiers
from edgecoder.evaluate.trial import EvalModel
from edgecoder.sandbox.choose import Sandboxes
from tests.evaluate.test_command import column, evaluated, line, task_file, trials
from tests.rig.scripted import fenced

RECORDING = Recording(
    [
        RecordedRow("T", "a:1b", 0.8, list("123456")),
        RecordedRow("T", "a:1b", 0, ["greedy"]),
        RecordedRow("T", "b:3b", 0, ["second"]),
    ]
)
MODELS = {tier: EvalModel(Source(tier, tier, tier), True, 512) for tier in ("edge", "coordinator")}


def row(task, model, temperature, *replies):
    return {"task_id": task, "model": model, "temperature": temperature, "replies": replies}


def recording_file(folder, *rows):
    path = folder / "replies.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return str(path)


def served(temperatures, models=("a:1b", "b:3b"), seed=None):
    queue = RECORDING.queue("t", models, seed)
    return [reply and reply.text for reply in map(queue.take, temperatures)]


def test_each_reply_is_served_once():
    assert served([0.8, 0, 0, 1, 1, 1, 1, 1, 0]) == ["1", "greedy", *"23456", "second", None]
    assert served([1] * 9) == [*"123456", "second", "greedy", None]
    assert served([0, 0.8], ["b:3b", "a:1b"]) == ["second", "greedy"]


def test_a_seed_shuffles_only_a_models_samples():
    first, again, other = (served([0] * 8, seed=seed) for seed in (1, 1, 2))
    assert first == again != other and (other[0], sorted(other[1:7]), other[7]) == ("greedy", list("123456"), "second")


@pytest.mark.parametrize(
    ("recorded", "edge", "coordinator", "tiers"),
    [
        (["1.5b", "3b", "7b"], [], [], {"edge": ["1.5b", "3b"], "coordinator": ["7b"]}),
        (["3b", "7b", "32b"], [], [], {"edge": ["3b"], "coordinator": ["32b"]}),
        (["7b", "14b", "32b"], [], ["14b"], {"edge": ["7b"], "coordinator": ["14b"]}),
        (["big", "small"], ["small"], [], {"edge": ["small"], "coordinator": ["big"]}),
        (["3b"], [], [], {"edge": ["3b"]}),
    ],
)
def test_tiers_follow_size_unless_named(recorded, edge, coordinator, tiers):
    assert choose_tiers(recorded, {"edge": edge, "coordinator": coordinator}) == tiers


@pytest.mark.parametrize(
    ("edge", "coordinator", "said"),
    [([], [], "gives a size"), (["c"], [], "Choose from a, b"), (["a"], ["a"], "agree with itself")],
)
def test_tiers_that_cannot_be_made(edge, coordinator, said):
    with pytest.raises(InputError, match=said):
        choose_tiers(["a", "b"], {"edge": edge, "coordinator": coordinator})


def test_a_recording_as_people_save_it(tmp_path):
    rows = [row("1", "a:1b", 0, "x\ny"), row("b", "a:1b", 0.8, "z", "")]
    untidy = "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)).replace("model", "Model").replace("a:1b", " A:1B")
    (tmp_path / "untidy").write_bytes(untidy.replace('"1"', "1").replace("\\n", "\\r\\n").encode())
    assert read_recording(tmp_path / "untidy") == read_recording(Path(recording_file(tmp_path, *rows)))


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([], "has no replies"),
        ([1], "line 1: not a JSON object"),
        ([[row("a", "m", 0, "x")]], "is a JSON array"),
        ([{"task_id": "a", "model": "m", "replies": []}], "temperature: Field required"),
        ([row("a", "m", 0, 5)], "replies.0"),
        ([row("a", "m", -1, "x")], "0 or more"),
        ([row("a", "m", 0, "x"), row("A", "M", 0.0, "x")], "line 2: line 1 has the same task"),
    ],
)
def test_a_bad_recording_is_refused(tmp_path, rows, said):
    with pytest.raises(InputError, match=said):
        read_recording(Path(recording_file(tmp_path, *rows)))


async def test_the_tiers_work_side_by_side_and_a_stopped_call_counts():
    queues = {"edge": RECORDING.queue("T", ["b:3b"], None), "coordinator": RECORDING.queue("T", ["a:1b"], None)}
    delays = {"edge": 0, "coordinator": 3600}
    pool, begun = RecordedPool(Config(), Sandboxes(Config().sandbox), MODELS, queues, delays), []

    async def ask(tier, temperature=0.0):
        text = ""
        async for event in pool.generate(MODELS[tier], ChatRequest((Message("user", "Hi"),), None, temperature)):
            if event == Delta(""):
                begun.append(tier)
            text += event.text if isinstance(event, Delta) else ""
        return text

    waiting = [asyncio.create_task(ask("coordinator", temperature)) for temperature in (0.0, 0.8)]
    assert [await ask("edge"), await ask("edge")] == ["second", ""]
    assert sorted(begun) == ["coordinator", "edge"]  # the coordinator's second request waits for its first
    for task in waiting:
        task.cancel()
    await asyncio.wait(waiting)
    assert pool.calls == {"edge": 1, "coordinator": 2}
    delays["coordinator"] = 0
    assert [await ask("coordinator"), await ask("coordinator")] == ["greedy", "1"]


def code(name, body):
    return fenced(f"def {name}(n):\n    return {body}")


@pytest.mark.long
def test_a_run_needs_no_model(cluster, tmp_path):
    replies = recording_file(
        tmp_path,
        row("double", "small:1b", 0, code("double", "n")),
        row("double", "small:3b", 0, code("double", "2 * n")),
        row("double", "large:7b", 0, code("double", "n + 2")),
        row("triple", "small:1b", 0, code("triple", "n")),
        row("triple", "large:7b", 0, code("triple", "n + 1")),
        row("triple", "large:7b", 0.8, code("triple", "3 * n")),
        row("square", "small:1b", 0, code("square", "n * n")),
    )
    node, arguments = cluster.add("solo"), (task_file(tmp_path, "double", "triple", "square"), "--recorded", replies)
    summary = evaluated(node, *arguments, "--effort", "quick", "--coordinator-delay", "0.05")
    assert column(summary, "right") == {"coordinator-once": 0, "mesh": 2} and summary["without_recording"] == 1
    assert column(summary, "generations") == {"coordinator-once": 2, "mesh": 5}
    quick = summary["efforts"]["quick"]
    assert (quick["coordinator_calls_per_task"], quick["against_coordinator_once"]["right_points"]) == (1, 100)
    assert quick["against_coordinator_once"]["time_ratio"] and not (node.home / "generations").exists()
    assert "recorded replies of large:7b" in "".join(
        ElementTree.parse(f"{summary['folder']}/chart.svg").getroot().itertext()
    )

    ran = node.cli("eval", *arguments, "--edge", "small:3B", "--seed", "3")
    for said in ("recorded replies of small:3b\n", "seed 3", "2 tasks with no recorded replies", "hold no plans"):
        assert said in ran.stdout
    ran = node.cli("eval", "--recorded", replies)
    assert ran.returncode == 2 and "no replies to these tasks" in ran.stderr


@pytest.mark.long
def test_whole_replies_are_read_despite_the_opening_and_the_stop_strings(cluster, tmp_path):
    whole = "def double(n):\n    return TWO * n\n\nTWO = 2\n"
    replies = {
        "bare": whole,
        "prose": f" Here it is:\n```\n{whole}```\nIt doubles.",
        "helper": f"```python\nTWO = 2\nprint(TWO)\n```\nThen:\n```python\n{whole}```\n",
        "body": "    twice = 2 * n\n    return twice\n",
    }
    stub = {"task": 'def double(n):\n    """Double it."""\n'}
    file = task_file(tmp_path, *(line("double") | stub | {"id": id} for id in replies))
    recorded = recording_file(tmp_path, *(row(id, "a:1b", 0, reply) for id, reply in replies.items()))
    summary = evaluated(cluster.add("solo"), file, "--recorded", recorded, "--ways", "edge-once,edge-loop")
    assert [(each["task_id"], each["way"], each["fault"]) for each in trials(summary) if not each["is_right"]] == []
    assert column(summary, "tasks") == {"edge-once": 4, "edge-loop": 4}


@pytest.mark.long
def test_hidden_tests_that_import_a_package_need_an_interpreter_that_has_it(cluster, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "tables.py").write_text("TEN = 10\n")
    file = task_file(tmp_path, line("double") | {"hidden_tests": "import tables\nassert double(5) == tables.TEN"})
    recorded = recording_file(
        tmp_path, row("double", "a:1b", 0, "import tables\ndouble = lambda n: n * tables.TEN // 5")
    )
    node, arguments = cluster.add("solo"), (file, "--recorded", recorded, "--way", "edge-loop")
    ran = node.cli("eval", *arguments)
    assert ran.returncode == 3 and "need tables" in ran.stderr and "Pass --python" in ran.stderr
    ran = node.cli("eval", *arguments, "--python", str(tmp_path / "nothing"))
    assert ran.returncode == 2 and "is not a Python 3 interpreter" in ran.stderr
    figures = evaluated(node, *arguments, "--python", str(tmp_path / "venv/bin/python"))["ways"]["edge-loop"]
    assert (figures["right"], figures["verified"]) == (1, 1)


@pytest.mark.long
def test_one_reply_cannot_agree_with_itself(cluster, tmp_path):
    replies = recording_file(
        tmp_path,
        row("double", "small:1b", 0, code("double", "2 * n")),
        row("double", "large:7b", 0, code("double", "n + n")),
        row("triple", "small:1b", 0, code("triple", "n")),
        row("triple", "large:7b", 0, code("triple", "3 * n")),
        row("square", "small:1b", 0, code("square", "n + 2")),
        row("square", "large:7b", 0, code("square", "n * n")),
    )
    file = task_file(tmp_path, "double", "triple", "square")
    summary = evaluated(cluster.add("solo"), file, "--recorded", replies, "--effort", "thorough")
    ends = [each["answer"]["agreement"] for each in trials(summary) if each["way"] == "mesh"]
    assert ends == ["agreed", "alone", "disputed"] and summary["efforts"]["thorough"]["coordinator_calls_per_task"] == 1
