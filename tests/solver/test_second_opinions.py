"""Efforts and second opinions, on a laptop and a box with scripted models."""

import pytest

from edgecoder.solver.escalation import Action
from edgecoder.solver.track_record import TrackRecord
from tests.rig.node import Cluster
from tests.rig.scripted import FOREVER, Reply, fenced, in_turn
from tests.solver.test_next_stage import ABSENT, ALONE, after, policy

TASK, TEST = "Write largest(xs)", "assert largest([1, 4]) == 4"
CAREFUL = fenced("def largest(xs):\n    return max(xs, default=0)")
CAREFUL_TOO = fenced("def largest(xs):\n    return max(xs) if xs else 0")
LUCKY = fenced("def largest(xs):\n    return xs[-1] if xs else 0")
WRONG = fenced("def largest(xs):\n    return 1")
WRONG_TOO = fenced("def largest(xs):\n    return min(xs)")


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, sandboxed):
    with Cluster(tmp_path_factory.mktemp("nodes"), on_lan=False) as cluster:
        laptop, box = cluster.add("laptop", small=in_turn("")), cluster.add("box", large=in_turn(""))
        cluster.form(laptop, box)
        yield laptop, box


@pytest.fixture
def solve(nodes):
    def solve(small, large=("",), effort="balanced", tests=(TEST,), **options):
        """Returns the Result, and how many requests each model got."""
        for node, replies in zip(nodes, (small, large), strict=True):
            node.model.script = in_turn(*replies)
            node.model.generations.clear()
        result = nodes[0].solve(TASK, *tests, effort=effort, **options)
        return result, tuple(len(node.model.generations) for node in nodes)

    return solve


def summary(result):
    return result["verdict"], *(result["agreement"][key] for key in ("status", "answers", "models"))


def test_quick_takes_the_first_answer_that_passes(solve):
    result, calls = solve([LUCKY], effort="quick")
    assert (summary(result), calls) == (("verified", "alone", 1, 1), (1, 0))


def test_two_small_answers_that_agree_need_no_coordinator(solve):
    result, calls = solve([CAREFUL, CAREFUL_TOO])
    assert (summary(result), calls, result["escalated"]) == (("verified", "agreed", 2, 1), (2, 0), False)
    assert result["agreement"]["inputs"] >= 100


def test_the_coordinator_settles_a_dispute_without_seeing_either_answer(solve, nodes):
    result, calls = solve([LUCKY, CAREFUL], [CAREFUL_TOO])
    assert (summary(result), calls) == (("verified", "disputed", 3, 2), (2, 1))
    assert result["code"].strip() in CAREFUL_TOO and result["escalation_reason"] == "second_opinion"
    assert "return" not in nodes[1].model.generations[0].prompt


def test_an_answer_is_kept_when_every_other_fails(solve):
    result, _ = solve([LUCKY, WRONG], [WRONG], effort="thorough")
    assert summary(result) == ("verified", "alone", 1, 1) and result["code"].strip() in LUCKY


def test_an_answer_is_kept_when_the_budget_ends_during_a_second_opinion(solve):
    result, calls = solve([LUCKY], budget={"steps": 1})
    assert (summary(result), calls, result["budget_ended"]) == (("verified", "alone", 1, 1), (1, 0), None)


def test_with_no_peer_the_first_model_settles_a_dispute(solve):
    result, calls = solve([LUCKY, CAREFUL, CAREFUL_TOO], escalate=False)
    assert (summary(result), calls) == (("verified", "disputed", 3, 1), (3, 0))
    assert result["code"].strip() in CAREFUL


def test_with_no_checks_there_is_nothing_to_compare_on(solve):
    result, calls = solve([LUCKY], tests=())
    assert (summary(result), calls) == (("ran", "alone", 1, 1), (1, 0))


def test_thorough_hears_both_tiers_at_the_same_time(solve, nodes):
    laptop, box = (node.model.generations for node in nodes)
    result, calls = solve([Reply(CAREFUL, once=lambda: box)], [Reply(CAREFUL_TOO, once=lambda: laptop)], "thorough")
    assert (summary(result), calls, result["escalated"]) == (("verified", "agreed", 3, 2), (2, 1), True)


def test_thorough_lets_the_coordinator_outvote_the_small_model(solve):
    result, _ = solve([LUCKY], [CAREFUL, CAREFUL_TOO], effort="thorough")
    assert (result["agreement"]["status"], result["solved_by"]["tier"]) == ("disputed", "coordinator")


def test_attempts_stop_when_they_repeat_a_failure(solve):
    assert solve([WRONG, WRONG_TOO], [WRONG, WRONG_TOO], attempts=6)[1] == (2, 2)
    assert solve([WRONG, WRONG_TOO], [WRONG, WRONG_TOO], "quick", attempts=6)[1] == (6, 6)


def test_a_picked_check_is_settled_by_the_answers_already_written(solve):
    first, _ = solve([LUCKY, CAREFUL], [CAREFUL_TOO])
    source = {"node": "laptop", "model": "small-1b", "tier": "edge"}
    codes = [first["code"], first["attempts"][0]["code"]]
    follows = {"id": first["id"], "answers": [{"code": code, "source": source} for code in codes]}
    picked = first["agreement"]["disputes"][0]["checks"][1]
    result, calls = solve([Reply("", delay=FOREVER)], tests=(TEST, picked), follows=follows)
    assert (result["verdict"], result["code"], result["follows"], calls) == ("verified", codes[1], first["id"], (0, 0))


def test_a_wish_is_not_met_by_writing_the_draft_again(solve):
    follows = {"id": "1", "draft": "def largest(xs):\n    return xs[-1] if xs else 0\n"}
    changed, _ = solve([LUCKY], [CAREFUL], follows=follows)
    assert changed["code"].strip() in CAREFUL and not changed["notes"]
    for escalate in (True, False):
        same, _ = solve([LUCKY], [LUCKY], follows=follows, escalate=escalate)
        assert same["verdict"] == "verified" and "has not changed" in same["notes"][-1]


def test_a_draft_reaches_a_peer_without_its_secrets(solve, nodes):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    solve([WRONG], [CAREFUL], follows={"id": "1", "draft": f'KEY = "{token}"\ndef largest(xs): ...'})
    prompt = nodes[1].model.generations[0].prompt
    assert "def largest(xs): ..." in prompt and token not in prompt


def test_a_small_model_that_only_adds_delay_is_skipped(cluster):
    laptop = cluster.add("laptop", small=in_turn(Reply(WRONG, delay=0.02)), large=in_turn(CAREFUL))
    laptop.start()
    reasons = [laptop.solve(TASK, TEST, effort="balanced")["escalation_reason"] for _ in range(9)]
    assert reasons == ["attempts_exhausted"] * 8 + ["edge_skipped"]
    assert laptop.solve(TASK, TEST, effort="quick")["escalation_reason"] == "attempts_exhausted"


def test_a_skipped_model_gives_two_answers_when_no_coordinator_is_there():
    stage = after(policy("balanced", TrackRecord(20, 0.5, 4)), ABSENT, ALONE)
    assert (stage.action, stage.asks_coordinator) == (Action.SECOND_OPINION, False)


def test_an_answer_does_not_wait_long_for_a_coordinator_that_never_replies(tmp_path, sandboxed):
    with Cluster(tmp_path, on_lan=False) as cluster:
        laptop = cluster.add("laptop", small=in_turn(LUCKY, CAREFUL, CAREFUL_TOO), solve={"generation_timeout": 3})
        cluster.form(laptop, cluster.add("box", large=in_turn(Reply(CAREFUL, delay=FOREVER))))
        result = laptop.solve(TASK, TEST, effort="balanced")
    assert summary(result) == ("verified", "disputed", 3, 1) and result["code"].strip() in CAREFUL
    assert any("No second opinion came" in note for note in result["notes"])
