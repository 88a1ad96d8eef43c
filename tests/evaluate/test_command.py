"""`edgecoder eval` with real nodes and scripted models."""

import json
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from aiohttp import web

from tests.rig.lan import wait_for
from tests.rig.node import LARGE, SMALL
from tests.rig.scripted import FOREVER, Reply, fenced

HIDDEN = 987654
NAMES = ("double", "triple", "square")
RIGHT = {"double": "2 * n", "triple": "3 * n", "square": "n * n"}


def line(name):
    def check(n):
        return f"assert {name}({n}) == {eval(RIGHT[name], {'n': n})}"

    return {"id": name, "task": f"Write {name}(n)", "tests": check(2), "hidden_tests": [check(HIDDEN)]}


def task_file(folder, *lines):
    path = folder / "sums.jsonl"
    path.write_text("\n".join(json.dumps(line(each) if isinstance(each, str) else each) for each in lines))
    return str(path)


def answering(bodies, **reply):
    def script(prompt):
        name = next((name for name in bodies if f"Write {name}(n)" in prompt), None)
        if name is None or "numbered plan" in prompt:
            return "1. Do it."
        return Reply(fenced(f"def {name}(n):\n    return {bodies[name]}"), **reply)

    return script


# Right; wrong, and seen to be; wrong, though it passes the visible check.
WEAK = answering({"double": "2 * n", "triple": "n", "square": "n + 2"})
STRONG = answering(RIGHT)
QUICK = {"effort": "quick"}


def evaluated(node, *arguments, status=0):
    ran = node.cli("eval", *arguments, "--json")
    assert ran.returncode == status, ran.stderr
    return json.loads(ran.stdout)


def column(summary, figure):
    return {way: figures[figure] for way, figures in summary["ways"].items()}


def asked(model):
    """Leaves out the requests that only set up the engine's cache."""
    return [generation for generation in model.generations if generation.body["max_tokens"] > 1]


def trials(summary):
    return list(map(json.loads, Path(summary["folder"], "results.jsonl").read_text().splitlines()))


@pytest.mark.long
def test_six_ways_through_a_daemon_and_its_peer(cluster, tmp_path):
    laptop, gpu = cluster.add("laptop", WEAK, solve=QUICK), cluster.add("gpu", None, STRONG)
    cluster.form(gpu, laptop)
    file = task_file(tmp_path, *NAMES)
    summary = evaluated(laptop, file)
    assert list(column(summary, "right").items()) == [
        ("edge-once", 1),
        ("coordinator-once", 3),
        ("plan-repair", 1),
        ("edge-loop", 1),
        ("coordinator-loop", 3),
        ("mesh", 2),
    ]
    assert list(column(summary, "verified").values()) == [0, 0, 0, 2, 3, 3]
    assert list(column(summary, "wrong_among_verified").values()) == [0, 0, 0, 1, 0, 1]
    assert list(column(summary, "generations").values()) == [3, 3, 6, 10, 3, 6]
    assert list(column(summary, "local").values()) == list(column(summary, "on_edge").values()) == [3, 0, 3, 3, 0, 2]
    assert list(column(summary, "coordinator_calls").values()) == [0, 3, 0, 0, 3, 1]
    assert summary["ways"]["plan-repair"]["wrong_among_exited_0"] == 2
    assert summary["mesh_against_coordinator_once"] == {
        "right_points": pytest.approx(-100 / 3),
        "only_mesh_right": 0,
        "only_coordinator_right": 1,
        "coordinator_tokens_ratio": pytest.approx(1 / 3),
        "on_edge_share": pytest.approx(2 / 3),
        "time_ratio": pytest.approx(
            summary["ways"]["mesh"]["mean_seconds"] / summary["ways"]["coordinator-once"]["mean_seconds"]
        ),
        "wrong_among_verified_share": pytest.approx(1 / 3),
    }
    (escalated,) = [each for each in trials(summary) if (each["task_id"], each["way"]) == ("triple", "mesh")]
    assert [(a["node"], a["step"]) for a in escalated["answer"]["attempts"][-2:]] == [
        ("gpu", "generate"),
        ("laptop", "recheck"),
    ]
    assert [each["task_id"] for each in trials(summary)] == [name for name in NAMES for _ in range(6)]
    assert len({tuple(each["way"] for each in trials(summary)[at : at + 6]) for at in (0, 6, 12)}) > 1

    generations = [*laptop.model.generations, *gpu.model.generations]
    assert not any(str(HIDDEN) in json.dumps(generation.body) for generation in generations)
    stored = [path.read_bytes() for path in gpu.home.rglob("*") if path.is_file()]
    assert any(b"Write triple" in data for data in stored) and not any(b"%d" % HIDDEN in data for data in stored)

    ran = laptop.cli("eval", file)
    assert len([*laptop.model.generations, *gpu.model.generations]) == len(generations)
    rows = [row.split() for row in ran.stdout.splitlines()]
    assert ["mesh", "2/3", "67%", "21-94%", "1/3", "67%", "67%"] in [row[:7] for row in rows]
    assert f"coordinator: {LARGE} on gpu" in ran.stdout and "-33.3 points" in ran.stdout
    assert "18 of 18 answers" in ran.stderr
    texts = list(ElementTree.parse(Path(summary["folder"], "chart.svg")).getroot().itertext())
    assert {"mesh", "67%", "sums: 3 of 3 tasks"} <= set(texts)


@pytest.mark.long
def test_a_coordinator_that_an_idle_peer_overtakes_is_still_counted(cluster, tmp_path):
    overtaking = answering(RIGHT, once=lambda: any("triple" in g.prompt for g in gpu.model.generations), delay=2)
    laptop, idle = cluster.add("laptop", WEAK, solve=QUICK), cluster.add("idle", overtaking)
    gpu = cluster.add("gpu", None, lambda prompt: Reply("word " * 800, spread=100) if "triple" in prompt else "Hi")
    cluster.form(gpu, laptop, idle)
    mesh = evaluated(laptop, task_file(tmp_path, "triple"), "--way", "mesh")["ways"]["mesh"]
    assert (mesh["right"], mesh["on_edge"]) == (1, 0) and 0 < mesh["tokens"]["coordinator"]["completion_tokens"] < 1000
    assert mesh["coordinator_calls"] == 1


@pytest.mark.long
def test_a_peers_call_that_is_stopped_before_its_first_token_is_counted(cluster, tmp_path):
    overtaking = answering(RIGHT, once=lambda: any("triple" in g.prompt for g in gpu.model.generations))
    laptop, idle = cluster.add("laptop", WEAK, solve=QUICK), cluster.add("idle", overtaking)
    gpu = cluster.add("gpu", None, lambda prompt: Reply("never", delay=FOREVER) if "triple" in prompt else "Hi")
    cluster.form(gpu, laptop, idle)
    mesh = evaluated(laptop, task_file(tmp_path, "triple"), "--way", "mesh")["ways"]["mesh"]
    assert (mesh["right"], mesh["coordinator_calls"], mesh["tokens"]["coordinator"]["completion_tokens"]) == (1, 1, 0)


@pytest.mark.long
def test_each_effort_is_reported_beside_the_coordinator(cluster, tmp_path):
    node, file = cluster.add("solo", WEAK, STRONG, solve={"effort": "thorough"}), task_file(tmp_path, "double")
    both = evaluated(node, file, "--effort", "Thorough,quick")
    assert column(both, "right") == {"coordinator-once": 1, "mesh-quick": 1, "mesh-thorough": 1}
    assert list(both["efforts"]) == ["quick", "thorough"] and column(both, "coordinator_calls")["mesh-quick"] == 0
    one = evaluated(node, file, "--effort", "quick")
    assert column(one, "coordinator_calls") == {"coordinator-once": 1, "mesh": 0}
    assert one["efforts"]["quick"]["against_coordinator_once"] == one["mesh_against_coordinator_once"]
    assert list(evaluated(node, file, "--way", "mesh")["efforts"]) == ["thorough"]


@pytest.mark.long
def test_a_node_with_no_model_scores_its_peers(cluster, tmp_path):
    thin, both = cluster.add("thin"), cluster.add("both", WEAK, STRONG)
    cluster.form(both, thin)
    summary = evaluated(thin, task_file(tmp_path, "triple"))
    assert list(column(summary, "right").values()) == [0, 1, 0, 0, 1, 1]
    assert set(column(summary, "local").values()) == {0}


@pytest.mark.long
def test_another_policy_replays_what_it_shares_and_counts_its_seconds(cluster, tmp_path):
    samples = iter(range(100, 200))

    def slow(prompt):
        return answering({"triple": next(samples)}, delay=0.3)(prompt)

    node = cluster.add("solo", slow, STRONG, solve=QUICK | {"attempts": 3})
    arguments = (task_file(tmp_path, "triple"), "--way", "MESH")
    first = evaluated(node, *arguments)
    assert (len(asked(node.models[SMALL])), first["ways"]["mesh"]["replayed"]) == (3, 0)
    assert (first["ways"]["mesh"]["local"], first["ways"]["mesh"]["on_edge"]) == (1, 0)

    config = node.home / "config.toml"
    config.write_text(config.read_text().replace("attempts = 3", "attempts = 4"))
    ran = node.cli("eval", *arguments, "--json")
    second = json.loads(ran.stdout)
    assert second["folder"] != first["folder"] and "made with other settings" in ran.stderr
    assert [len(asked(node.models[name])) for name in (SMALL, LARGE)] == [4, 1]
    (old,), (new,) = ([each["answer"] for each in trials(summary)] for summary in (first, second))
    codes = [attempt["code"] for attempt in new["attempts"][:4]]
    assert codes[:3] == [attempt["code"] for attempt in old["attempts"][:3]] and len(set(codes)) == 4
    assert (new["generations"], new["replayed"]) == (5, 4)
    assert new["usage"]["coordinator"] == old["usage"]["coordinator"]
    assert new["replayed_seconds"] >= 0.85 and new["seconds"] >= new["replayed_seconds"] + 0.25
    # The engine is first given the prompt that it would have had in its cache.
    primer, live = node.models[SMALL].generations[-2:]
    assert (primer.body["max_tokens"], primer.prompt) == (1, live.prompt)

    fresh = evaluated(node, *arguments, "--no-replay")
    assert (fresh["ways"]["mesh"]["replayed"], len(asked(node.models[SMALL]))) == (0, 8)


def test_plain_ways_get_the_loops_prompt_a_cold_cache_room_and_no_gate(cluster, tmp_path):
    node = cluster.add("solo", answering({"double": "eval('2 * n')"}), solve={"max_tokens": 64, "attempts_alone": 3})
    summary = evaluated(node, task_file(tmp_path, "double"))
    assert column(summary, "right") == {"edge-once": 1, "plan-repair": 1, "edge-loop": 1}
    assert (summary["ways"]["plan-repair"]["exited_0"], summary["ways"]["edge-loop"]["verified"]) == (1, 0)
    assert list(summary["skipped"]) == ["coordinator-once", "coordinator-loop", "mesh"]
    assert "no coordinator model" in summary["skipped"]["mesh"] and not summary["mesh_against_coordinator_once"]

    bodies = [generation.body for generation in node.model.generations]
    starts = [at for at, body in enumerate(bodies) if body.get("cache_prompt") is False]
    assert [bodies[at - 1]["messages"] for at in starts] == [[{"role": "user", "content": "Hi"}]] * 3
    plan, once, loop = sorted((bodies[at] for at in starts), key=lambda body: len(body["messages"]))
    assert once["messages"] == loop["messages"][:2] and not once.get("stop") and once["temperature"] == 0
    assert (plan["max_tokens"], once["max_tokens"], loop["max_tokens"]) == (1024, 1024, 64)

    ran = node.cli("eval", "--way", "mesh")
    assert ran.returncode == 3 and "no coordinator model" in ran.stderr


def test_plan_repair_is_shown_the_error(cluster, tmp_path):
    def script(prompt):
        return (
            STRONG(prompt) if "ZeroDivisionError" in prompt else fenced("TWO = 2 // 0\ndef double(n): return TWO * n")
        )

    summary = evaluated(cluster.add("solo", script), task_file(tmp_path, "double"), "--way", "plan-repair")
    assert [summary["ways"]["plan-repair"][figure] for figure in ("right", "exited_0", "generations")] == [1, 1, 3]


@pytest.mark.parametrize(("number", "with_daemon"), [(signal.SIGINT, False), (signal.SIGKILL, True)])
@pytest.mark.long
def test_it_resumes(cluster, tmp_path, number, with_daemon):
    def hangs(prompt):
        return Reply("never", delay=FOREVER) if "triple" in prompt else STRONG(prompt)

    node = cluster.add("solo", hangs)
    if with_daemon:
        node.start()
    arguments = (task_file(tmp_path, *NAMES), "--ways", "edge-once,edge-loop", "--no-replay", "--out", str(tmp_path))
    with node.spawn("eval", *arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: "triple" in "".join(g.prompt for g in node.model.generations), "the second task", 90)
            rival = node.cli("eval", *arguments)
            process.send_signal(number)
            printed, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert rival.returncode == 2 and "Another `edgecoder eval`" in rival.stderr
    if number == signal.SIGINT:
        assert process.returncode == 130 and "1 task of 3" in printed and "1/1 100%" in printed
    wait_for(lambda: node.model.generations[-1].cancelled, "the generation to stop")

    (results,) = tmp_path.glob("sums-*/results.jsonl")
    results.write_text(results.read_text() + '{"task_id": "tri')
    node.model.script = STRONG
    assert column(evaluated(node, *arguments), "right") == {"edge-once": 3, "edge-loop": 3}
    assert column(evaluated(node, *arguments), "right") == {"edge-once": 3, "edge-loop": 3}
    assert [sum(name in g.prompt for g in asked(node.model)) for name in NAMES] == [2, 3, 2]


@pytest.mark.parametrize("way", ["coordinator-once", "mesh"])
@pytest.mark.long
def test_a_models_fault_is_no_wrong_answer(cluster, tmp_path, way):
    def broken(prompt):
        if "triple" in prompt:
            raise web.HTTPInternalServerError(text="out of memory")
        return STRONG(prompt)

    node = cluster.add("solo", WEAK, broken, solve=QUICK)
    arguments = (task_file(tmp_path, *NAMES), "--way", way, "--way", "edge-once")
    assert column(evaluated(node, *arguments, status=3), "tasks") == {"edge-once": 2, way: 2}
    node.models[LARGE].script = STRONG
    assert column(evaluated(node, *arguments), "tasks") == {"edge-once": 3, way: 3}


@pytest.mark.long
def test_tasks_that_cannot_be_scored_are_named_and_edited_ones_are_scored_again(cluster, tmp_path):
    node = cluster.add("solo", STRONG)
    lines = [
        line("double") | {"solution": "def double(n): return 4"},
        line("double") | {"id": "broken\x1b[2J", "hidden_tests": "assert double(1) =="},
        line("triple") | {"tests": []},
        line("square"),
    ]
    summary = evaluated(node, task_file(tmp_path, *lines), "--way", "edge-once", "--limit", "1")
    assert list(summary["left_out"]) == ["double", "broken\x1b[2J"] and summary["without_checks"] == 1
    assert "own solution fails" in summary["left_out"]["double"] and column(summary, "right") == {"edge-once": 1}

    lines[2]["hidden_tests"] = "assert triple(1) == 4"
    ran = node.cli("eval", task_file(tmp_path, *lines), "--way", "edge-once")
    assert "1/2 50%" in ran.stdout and "Left out broken\\x1b[2J" in ran.stdout
    summary = evaluated(node, task_file(tmp_path, *lines), "--way", "edge-once", "--with-checks")
    assert (summary["tasks_scored"], column(summary, "right")) == (1, {"edge-once": 1})


@pytest.mark.usefixtures("fresh_interpreters")
def test_with_no_file_it_runs_the_built_in_tasks(cluster):
    node = cluster.add("solo", lambda prompt: "I cannot.")
    summary = evaluated(node, "--way", "edge-once", "--only", "even", "--limit", "2")
    assert [(each["task_id"], each["fault"]) for each in trials(summary)] == [
        ("clamp_all", "there is no code"),
        ("drop_repeats", "there is no code"),
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--way", "cloud"], "Choose from edge-once"),
        (["--only", "some"], "even or odd"),
        (["no.gz"], "Cannot read"),
        (["--effort", "quick,hard"], "Use quick, balanced or thorough"),
        (["--seed", "0"], "Add --recorded"),
        (["--recorded", "a", "--edge-delay", "nan"], "from 0 to 600"),
    ],
)
def test_bad_usage(cluster, arguments, said):
    ran = cluster.add("solo").cli("eval", *arguments)
    assert ran.returncode == 2 and said in ran.stderr
