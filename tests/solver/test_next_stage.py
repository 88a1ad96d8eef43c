"""`next_stage`, with no model and no sandbox."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.config import Config
from edgecoder.core.task import Agreement, Options, Source
from edgecoder.models.pool import ModelRequirements
from edgecoder.solver.escalation import (
    Action,
    CascadeOptions,
    StageResult,
    next_stage,
    options_for_repository,
    options_for_task,
)
from edgecoder.solver.track_record import TrackRecord
from edgecoder.solver.vote import PassingAnswer, Vote

TASK = options_for_task(Config(), Options(effort="quick"), ModelRequirements("solve", "here"))
BATCH = options_for_task(Config(), Options(effort="quick"), ModelRequirements("batch"))
NAMED = options_for_task(Config(), Options(model="m", effort="quick"), ModelRequirements("solve", model="m"))
FIX = options_for_repository(Config(), Options(), wants_best_model=False)
ASK = options_for_repository(Config(), Options(), wants_best_model=True)

WRONG = {"answered_by": "edge", "attempts": 3, "outcomes": ("wrong_answer",)}
WRONG_TOO = WRONG | {"answered_by": "coordinator"}
ABSENT = {"answered_by": None, "is_unavailable": True}
TOO_LARGE = ABSENT | {"is_too_large": True}


def after(options, *endings):
    history = []
    for ending in endings:
        history.append(StageResult(next_stage(history, options), **ending))
    return next_stage(history, options)


@pytest.mark.parametrize(
    ("options", "endings", "expected"),
    [
        (TASK, [], (Action.START, 3)),
        (TASK, [WRONG | {"is_settled": True}], None),
        (TASK, [WRONG], (Action.ESCALATE, 3)),
        (TASK, [WRONG, WRONG_TOO], None),
        (TASK, [WRONG, ABSENT], (Action.RETRY, 5)),
        (TASK, [WRONG, ABSENT, WRONG], None),
        (TASK, [WRONG_TOO], (Action.RETRY, 5)),
        (TASK, [ABSENT, ABSENT], (Action.RETRY, 8)),
        (replace(TASK, may_escalate=False), [WRONG], (Action.RETRY, 5)),
        (replace(TASK, may_escalate=False), [ABSENT], None),
        (replace(TASK, attempts_alone=3), [WRONG, ABSENT], None),
        (BATCH, [], (Action.START, 2)),
        (BATCH, [ABSENT, ABSENT], None),
        (NAMED, [ABSENT], None),
        (NAMED, [TOO_LARGE], (Action.ESCALATE, 3)),
        (NAMED, [TOO_LARGE, ABSENT], None),
        (FIX, [], (Action.START, 8)),
        (FIX, [WRONG], (Action.ESCALATE, None)),
        (FIX, [WRONG, ABSENT], (Action.RETRY, None)),
        (FIX, [ABSENT, ABSENT], None),
        (FIX, [TOO_LARGE, ABSENT], (Action.RETRY, None)),
        (ASK, [ABSENT], (Action.RETRY, None)),
        (ASK, [ABSENT, ABSENT], None),
    ],
)
def test_what_comes_next(options, endings, expected):
    stage = after(options, *endings)
    assert (stage and (stage.action, stage.attempts)) == expected


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (WRONG, "attempts_exhausted"),
        (
            WRONG
            | {
                "outcomes": (
                    "refused",
                    "duplicate",
                )
            },
            "outside_subset",
        ),
        (ABSENT | {"outcomes": ("timeout",)}, "timeout"),
        (ABSENT | {"outcomes": ("engine_error",)}, "no_local_model"),
        (TOO_LARGE, "too_large"),
        # A peer's small model answered, but with nothing to run here.
        (WRONG | {"outcomes": ()}, "attempts_exhausted"),
    ],
)
def test_idle_peers_sample_only_for_a_hard_task_that_someone_waits_for(ending, reason):
    stage = after(TASK, ending)
    assert (stage.reason, stage.samplers) == (reason, 2 if reason == "attempts_exhausted" else 0)
    assert after(BATCH, ending).samplers == 0


def test_only_a_node_with_no_model_turns_to_its_peers_small_ones():
    alone, tried = after(TASK, ABSENT, ABSENT), after(TASK, WRONG, ABSENT)
    assert (alone.asks_peers, alone.greedy_first, tried.asks_peers, tried.greedy_first) == (True, True, False, False)


FLAGS = dict.fromkeys(["starts_on_coordinator", "needs_first_model", "can_ask_peers", "can_shorten"], st.booleans())


@given(
    st.builds(CascadeOptions, st.booleans(), st.integers(1, 9), attempts_alone=st.none() | st.integers(1, 9), **FLAGS),
    st.lists(st.sampled_from([WRONG, WRONG_TOO, ABSENT, TOO_LARGE]), min_size=3, max_size=3),
)
def test_every_job_stops_and_escalates_at_most_once(options, endings):
    history = []
    while stage := next_stage(history, options):
        assert len(history) < 3 and stage.attempts != 0
        if stage.action is Action.ESCALATE:
            assert options.may_escalate and len(history) == 1 and history[0].answered_by != "coordinator"
        history.append(StageResult(stage, **endings[len(history)]))


def test_a_repository_job_gives_one_reason_however_its_attempts_failed():
    assert after(FIX, WRONG | {"outcomes": ("refused",)}).reason == "attempts_exhausted"
    assert after(FIX, ABSENT | {"outcomes": ("timeout",)}).reason == "no_local_model"


def policy(effort, past=None, **options):
    return options_for_task(Config(), Options(effort=effort, **options), ModelRequirements("solve", "here"), True, past)


def voted(status, lead=0, by="edge", attempts=1):
    vote = Vote(PassingAnswer("", Source("n", "m", by)), Agreement(status), can_compare=True, lead=lead)
    return {"answered_by": by, "attempts": attempts, "is_settled": True, "vote": vote}


ALONE, AGREED, TIED = voted("alone"), voted("agreed", 2), voted("disputed")
FIRST, COORDINATOR = False, True


@pytest.mark.parametrize(
    ("effort", "endings", "asks"),
    [
        ("balanced", [ALONE], FIRST),
        ("balanced", [ALONE, AGREED], None),
        ("balanced", [ALONE, TIED], COORDINATOR),
        ("balanced", [ALONE, voted("alone", attempts=2)], COORDINATOR),
        ("balanced", [ALONE, TIED, voted("disputed", by="coordinator")], None),
        ("balanced", [ALONE, TIED, TIED | ABSENT], FIRST),
        ("balanced", [ALONE, TIED, TIED | ABSENT, voted("disputed", 1)], None),
        ("balanced", [voted("alone", by="coordinator"), voted("disputed", by="coordinator")], FIRST),
        ("thorough", [voted("agreed", 3, "coordinator")], None),
        ("thorough", [voted("disputed", 1, "coordinator")], COORDINATOR),
        ("thorough", [voted("disputed", 2, "coordinator")], None),
    ],
)
def test_who_gives_the_next_opinion(effort, endings, asks):
    stage = after(policy(effort), *endings)
    assert (stage and stage.asks_coordinator) == asks


def test_the_first_model_makes_its_last_attempt_beside_the_coordinator():
    assert after(policy("balanced")).attempts == 2
    assert after(policy("balanced"), WRONG | {"attempts": 2}).alongside.attempts == 1


def test_a_model_that_gave_up_on_a_second_answer_is_not_asked_again():
    gave_up = voted("alone", attempts=2) | {"outcomes": ("wrong_answer", "duplicate")}
    assert after(policy("balanced", attempts=8), ALONE, gave_up).asks_coordinator


def test_only_balanced_skips_a_model_that_adds_delay():
    slow, useful = TrackRecord(20, 0.5, 4), TrackRecord(1.5, 0.5, 4)
    assert after(policy("balanced", slow)).reason == "edge_skipped"
    assert not after(policy("balanced", slow), ABSENT).asks_coordinator
    assert after(policy("thorough", slow)).alongside
    others = [policy("balanced", useful), policy("quick", slow), policy("balanced", slow, escalate=False)]
    assert not any(after(each).asks_coordinator for each in others)


@given(st.sampled_from(["balanced", "thorough"]), st.booleans(), st.none() | st.integers(1, 4), st.data())
def test_second_opinions_come_to_an_end(effort, escalate, attempts, data):
    options, history = policy(effort, escalate=escalate, attempts=attempts), []
    while stage := next_stage(history, options):
        assert len(history) < 12 and stage.attempts > 0 and (escalate or not stage.asks_coordinator)
        ending = data.draw(st.sampled_from([ALONE, TIED, voted("disputed", 1), TIED | ABSENT | {"attempts": 0}]))
        history.append(StageResult(stage, **ending))
