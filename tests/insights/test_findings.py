"""Each insight, on a history that should give it and on those that should not."""

import shlex
from dataclasses import replace

import pytest

from edgecoder.core.task import Agreement, Budget, Options
from edgecoder.jobs import transitions
from edgecoder.repo.request import Chain
from tests.insights.histories import LARGE, diff_of

FAILURE = "attempts_exhausted"


def test_a_quiet_history_gives_nothing(history):
    assert history.found() == []
    for _ in range(2):
        history.solve(reason=FAILURE)
        history.fix("make test_add pass", refused=[("lint", "unused import")], steps=20)
        history.dead("No model.")
    assert history.found() == []


def test_a_healthy_history_gives_only_what_worked_well(history):
    for number in range(20):
        history.minute += 10
        history.solve(reason=FAILURE if number == 7 else "second_opinion")
        history.fix(refused=[("lint", "unused import")] if number % 6 == 0 else [("target tests", "wrong")])
    found = {each.title: each for each in history.found()}
    assert found.keys() == {"small-1b does well at Python tasks.", "small-1b does well at bug fixes in shop."}
    tasks = found["small-1b does well at Python tasks."]
    assert tasks.evidence[0].startswith("19 of the last 20 passed their checks")
    assert "edgecoder solve --model small-1b" in tasks.advice


@pytest.mark.parametrize(
    "outcome",
    [{"checks": 0}, {"text": "Write the same()"}, {"agreement": Agreement("disputed")}, {"passes": False}],
    ids=["no checks", "one task", "disputed", "failed"],
)
def test_no_praise_without_proof(history, outcome):
    for _ in range(4):
        history.solve(text=outcome.get("text"))
        history.solve(**outcome)
    assert history.found() == []


def test_an_outside_agent_is_praised_by_name_but_not_for_contests_that_it_won(history):
    for _ in range(5):
        history.fix(agent="aider", intent="feature")
        history.fix(agent="opencode", request={"other_agents": ("aider",)})
    titles = {each.title: each.advice for each in history.found()}
    assert "--agent aider --model small-1b" in titles["aider with small-1b does well at features in shop."]
    assert not any("opencode" in title for title in titles)


def test_the_same_goal_on_the_same_file_is_repeated_work(history):
    goals = ["make test_add pass", "Please fix test_add.", "test_add fails again"]
    ids = [
        history.fix(goal, diff=diff_of("calc.py", n) + diff_of(f"tests/test_{n}.py", n)) for n, goal in enumerate(goals)
    ]
    [insight] = history.found()
    assert insight.title == "The same work on calc.py in shop has been done 3 times."
    assert (insight.jobs, insight.project) == (ids[::-1], str(history.project))
    assert f"edgecoder jobs take {ids[-1][:12]}" in insight.advice
    history.fix(goals[0])
    assert [(each.id, each.evidence[0]) for each in history.found()] == [
        (insight.id, "4 jobs met the same goal, with 4 different changes.")
    ]


def test_the_same_change_is_repeated_work_whatever_the_goal(history):
    for _ in range(3):
        history.fix(diff="--- /dev/null\n+++ b/my notes.py\t\n@@ -0,0 +1 @@\n+x = 1\n")
    [insight] = history.found()
    assert "on my notes.py in" in insight.title
    assert insight.evidence[0].startswith("3 jobs made exactly the same change")


@pytest.mark.parametrize(
    "job",
    [
        lambda n: {"goal": f"add a docstring to the function f{n} in calc.py"},
        lambda n: {"goal": "make the failing tests pass"},
        lambda n: {"goal": "add type hints", "path": f"module{n}.py"},
        lambda n: {"goal": "make test_add pass", "passes": n == 3},
        lambda n: {"goal": "make test_add pass", "request": {"chain": Chain("earlier")}},
        lambda n: {"goal": "make test_add pass", "request": {"folder": f"/gone/{n}"}},
    ],
    ids=["other goals", "a general goal", "other files", "retries", "follow-ups", "other projects"],
)
def test_what_is_not_repeated_work(history, job):
    for number in range(4):
        history.fix(**job(number))
    assert history.found() == []


def test_a_kind_of_task_that_always_escalates(history):
    for _ in range(4):
        history.solve(language="javascript", reason=FAILURE)
    history.solve()
    assert history.found() == []
    history.solve(language="javascript", reason="timeout")
    [insight] = history.found()
    assert insight.title == "JavaScript tasks always escalate."
    assert insight.evidence == [
        "5 of the last 5 escalated.",
        "In 4 jobs, none of the small model's attempts passed.",
        "In 1 job, the small model's code ran out of time.",
        "large-7b then solved 5.",
    ]
    assert "edgecoder solve --model large-7b" in insight.advice
    history.solve(language="javascript")
    assert history.found() == []


@pytest.mark.parametrize(
    "outcome",
    [
        {"reason": "second_opinion"},
        {"reason": "edge_skipped"},
        {"reason": "no_local_model"},
        {"reason": FAILURE, "text": "Write the same()"},
    ],
    ids=lambda outcome: " ".join(outcome.values()),
)
def test_what_is_not_trouble_with_the_small_model(history, outcome):
    for _ in range(8):
        history.solve(**outcome)
    assert history.found("always_escalates") == []


@pytest.mark.parametrize(
    ("outcome", "advice"),
    [
        ({"reason": "too_large"}, "`context`"),
        ({"reason": "outside_subset"}, '[sandbox] gate = "standard"'),
        ({"reason": FAILURE, "passes": False}, "Escalating seldom helps"),
    ],
)
def test_the_advice_follows_the_reason_to_escalate(history, outcome, advice):
    history.batch(5, **outcome)
    [insight] = history.found(sandbox={"gate": "strict"})
    assert advice in insight.advice


def test_a_name_stays_one_word_in_a_suggested_command(history):
    name = "big; echo $HOME 'x'"
    for _ in range(5):
        history.fix(reason=FAILURE, large=replace(LARGE, model=name))
    [insight] = history.found()
    assert insight.title == "Bug fixes in shop always escalate."
    assert shlex.split(insight.advice.split("`")[1]) == ["edgecoder", "fix", "--model", name, "..."]


@pytest.mark.parametrize(
    ("name", "unit", "used"), [("steps", "steps", 8), ("tokens", "tokens", 9), ("time", "seconds", 10)]
)
def test_a_budget_that_will_run_out_until_it_is_raised(history, name, unit, used):
    def found(limit):
        return history.found("budget_running_out", jobs={f"max_{unit}": limit})

    for amount in (7, used, used):
        history.solve(**{unit: amount})
    history.solve(options=Options(budget=Budget(**{unit: 10})), **{unit: 10})
    assert found(10) == []
    history.solve(passes=False, budget_ended=name, **{unit: 10})
    [insight] = found(10)
    assert insight.evidence == [
        "3 of the last 4 used at least 80% of it.",
        f"The latest of those used 10 {unit}, and the limit is 10.",
        "1 ran out before the work was done.",
    ]
    assert f"`[jobs] max_{unit} = 20`" in insight.advice
    assert found(20) == []


@pytest.mark.parametrize(
    ("asked", "outcome", "advice"),
    [
        ({}, {"steps": 18}, ["--mode genius"]),
        ({"may_widen": True}, {"steps": 18}, []),
        ({"may_widen": True}, {"steps": 20, "budget_ended": "steps", "passes": False}, ["--mode genius"]),
        ({"may_widen": True}, {"steps": 90}, ["genius mode's limit. Give such a goal `--max-steps 200`"]),
    ],
)
def test_a_fix_is_held_to_the_steps_of_its_mode(history, asked, outcome, advice):
    for _ in range(3):
        history.fix(request=asked, **outcome)
    for insight, words in zip(history.found(), advice, strict=True):
        assert words in insight.advice


def test_only_a_job_s_last_try_counts(history):
    for _ in range(3):
        id = history.solve(passes=False, steps=9)
    assert len(history.found(jobs={"max_steps": 10})) == 1
    transitions.revive(history.tx, history.tx.get(id))
    history.work(id, steps=1)
    assert history.found(jobs={"max_steps": 10}) == []


def test_a_repeated_error_keeps_its_id_until_it_stops(history):
    ids = [history.dead("No model: ollama is \x1b[31mdown") for _ in range(3)]
    [insight] = history.found()
    assert insight.evidence == [
        r"3 times in the last hour: No model: ollama is \x1b[31mdown",
        "3 jobs could not be run.",
    ]
    assert insight.jobs == ids[::-1]
    assert f"edgecoder jobs retry {ids[-1][:12]}" in insight.advice
    for _ in range(8):
        history.minute += 15
        history.dead("No model: ollama is \x1b[31mdown")
        assert [each.id for each in history.found()] == [insight.id]
    history.minute += 120
    assert history.found() == []
    for _ in range(3):
        history.dead("No model: ollama is \x1b[31mdown")
    [again] = history.found()
    assert again.id != insight.id


def test_a_token_spike_names_the_job_that_spent_most(history):
    for _ in range(3):
        history.solve(tokens=900)
        history.minute += 30
    history.solve(tokens=900)
    assert history.found() == []
    id = history.solve(tokens=5000)
    [insight] = history.found("token_spike")
    assert insight.evidence[0].startswith("5,900 tokens")
    assert insight.evidence[1].endswith(f"{id[:12]} generated the most: 5,000.")
    history.minute += 3
    history.solve(tokens=100)
    assert [each.id for each in history.found("token_spike")] == [insight.id]


@pytest.mark.parametrize(("reason", "count"), [(FAILURE, 1), ("second_opinion", 0)])
def test_rising_escalation_leaves_out_second_opinions(history, reason, count):
    history.batch(10)
    history.minute += 30
    history.batch(10, reason=reason)
    found = history.found("escalation_rising")
    assert [each.evidence[1] for each in found] == ["In 10 jobs, none of the small model's attempts passed."][:count]


def test_old_jobs_say_nothing(history):
    for _ in range(3):
        history.fix("make test_add pass")
    history.minute += 31 * 1440
    assert history.found() == []
