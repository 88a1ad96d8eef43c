import json

import pytest

from tests.jobs.helpers import STALLS, awaited, lines, shown, submit
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, fenced, in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong

NEARLY = fenced("def add(a, b):\n    return 5")
TESTS = (TEST, "assert add(1, 1) == 2")
IGNORES_ITS_BUDGET = "from edgecoder.models.session import ModelSession; ModelSession.used_up = None"


def solve(node, **budget):
    return node.solve("Write add(a, b)", *TESTS, budget=budget)


@pytest.fixture
def team(cluster):
    nodes = [cluster.add("laptop", wrong()), cluster.add("gpu", None, wrong()), cluster.add("idle", wrong())]
    cluster.form(*nodes)
    return nodes


@pytest.mark.long
def test_steps_and_tokens_hold_across_peers(team):
    answer = wrong()
    team[1].model.script = lambda prompt: Reply(answer(prompt), delay=1)  # so that the idle peer gets its turn
    for steps in (1, 3, 4, 7):
        result = solve(team[0], steps=steps)
        assert (result["verdict"], result["budget_ended"]) == ("failed", "steps") and result["code"]
        assert sum(len(node.model.generations) for node in team) == steps
        for node in team:
            node.model.generations.clear()
    result = solve(team[0], tokens=50)
    spent = result["usage"]["edge"]["completion_tokens"]
    assert result["budget_ended"] == "tokens" and "The budget of tokens (50) ran out" in result["notes"][-1]
    assert [generation.body["max_tokens"] for generation in team[1].model.generations] == [50 - spent]
    assert solve(team[0], tokens=1000)["budget_ended"] is None and not team[2].model.generations


@pytest.mark.long
def test_time_returns_a_peers_best_attempt_and_stops_it(team):
    laptop, gpu, _ = team
    gpu.model.script = in_turn(NEARLY, STALLS)
    result = solve(laptop, seconds=15)
    assert (result["budget_ended"], result["checks"]["passed"], result["solved_by"]["node"]) == ("time", 1, "gpu")
    assert result["attempts"][-1]["step"] == "recheck" and result["escalated"]
    assert wait_for(lambda: gpu.model.generations[1].cancelled, "the peer to stop")


def test_a_peer_that_overspends_is_cut_off(cluster):
    laptop, gpu = cluster.add("laptop"), cluster.add("gpu", None, in_turn(NEARLY, fenced("def add(a, b): 1"), STALLS))
    gpu.patch = IGNORES_ITS_BUDGET
    cluster.form(laptop, gpu)
    result = solve(laptop, steps=1)
    assert (result["budget_ended"], result["checks"]["passed"]) == ("steps", 1)


def test_the_flags_and_an_answer_on_the_last_step(cluster):
    laptop = cluster.add("laptop", in_turn(STALLS, NEARLY, RIGHT), jobs={"max_steps": 2})
    ran = laptop.cli("solve", "Write add(a, b)", "--max-seconds", "2")
    assert ran.returncode == 1 and "The budget of time (2 s) ran out" in ran.stderr
    laptop.model.script = in_turn(NEARLY, RIGHT)
    result = json.loads(laptop.cli("solve", "Write add(a, b)", "--test", TESTS[1], "--json").stdout)
    assert (result["verdict"], result["budget_ended"]) == ("verified", None)
    assert laptop.cli("solve", "x", "--max-tokens", "0").returncode == 2


def test_a_crash_keeps_the_best_attempt_and_does_not_refill_the_budget(cluster):
    laptop = cluster.add("laptop", in_turn(NEARLY, STALLS, fenced("def add(a, b): 1"), RIGHT)).start()
    id = submit(laptop, tests=TESTS, budget={"steps": 2})
    wait_for(lambda: len(laptop.model.generations) == 2 and len(shown(laptop, id)["timeline"]) == 5, "one attempt")
    laptop.kill()
    result = awaited(laptop.start(), id, "failed", "succeeded")["result"]
    assert (result["budget_ended"], result["checks"]["passed"], len(laptop.model.generations)) == ("steps", 1, 3)
    assert [attempt["step"] for attempt in result["attempts"]] == ["generate", "recheck", "generate"]


@pytest.mark.long
def test_a_batchs_tasks_are_not_charged_for_their_wait(cluster):
    laptop = cluster.add("laptop", in_turn(Reply(RIGHT, delay=3)))
    assert "4 verified" in laptop.cli("batch", "-", "--max-seconds", "8", stdin=lines(4)).stderr
    laptop.model.script = in_turn(STALLS)
    assert json.loads(laptop.cli("batch", "-", "--max-seconds", "1", stdin=lines(1)).stdout)["budget_ended"] == "time"


def test_a_generation_that_breaks_off_is_charged(cluster):
    hangs = in_turn(Reply("x" * 400, stall_after=90))
    laptop = cluster.add("laptop", hangs, hangs, solve={"generation_timeout": 4}).start()
    result = solve(laptop, steps=1)
    assert (result["budget_ended"], result["usage"]["edge"]["completion_tokens"]) == ("steps", 90)
    assert "before a whole answer" in result["notes"][-1]
