"""`next_stage`, with no model and no sandbox."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecoder.core.config import Config
from edgecoder.core.task import Options
from edgecoder.models.pool import ModelRequirements
from edgecoder.solver.escalation import (
    Action,
    CascadeOptions,
    StageResult,
    next_stage,
    options_for_repository,
    options_for_task,
)

TASK = options_for_task(Config(), Options(), ModelRequirements("solve", "here"))
BATCH = options_for_task(Config(), Options(), ModelRequirements("batch"))
NAMED = options_for_task(Config(), Options(model="m"), ModelRequirements("solve", model="m"))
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
