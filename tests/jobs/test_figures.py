"""The dashboard's figures, held to what really happened."""

import math
import shutil
from contextlib import closing, contextmanager
from unittest import mock

import pytest

from edgecoder.jobs import figures as figures_module
from edgecoder.jobs import tally_tables, transitions
from edgecoder.jobs.audit import check_all
from edgecoder.jobs.database import FILE, connect
from edgecoder.jobs.figures import RANGES, _tallies, alerts, figures
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.retention import prune
from edgecoder.jobs.transaction import LedgerTransaction
from tests.jobs.helpers import awaited, submit
from tests.jobs.history import DAY, HOUR, MINUTE, History, result_of
from tests.release.sample_home import SAMPLE, as_released
from tests.rig.lan import wait_for
from tests.rig.scripted import Reply, in_turn
from tests.solver.test_cascade import RIGHT, wrong

# An odd time, so that no period begins on a whole hour.
NOW = 20_000 * DAY + 5 * HOUR + 17 * MINUTE + 42_000


@pytest.fixture
def history(tx, monkeypatch):
    tx.db.execute("BEGIN")
    with History(tx, at=NOW).clock() as history:
        monkeypatch.setattr(figures_module, "now", lambda: history.at)
        yield history


def totals(tx, period="day", *names):
    found = figures(tx, period)[0]["totals"]
    return [found[name] for name in names or ("solves", "solved")]


def truth(history, start, end):
    tasks = [task for task in history.tasks.values() if start <= task.at < end]
    seconds = sorted(task.seconds for task in tasks if task.seconds)

    def quantile(share):
        return pytest.approx(seconds[math.ceil(share * len(seconds)) - 1], rel=0.05, abs=0.03) if seconds else None

    def tokens(tier):
        return sum(count for at, by, count in history.tokens if start <= at < end and by == tier)

    return {
        "solves": len(tasks),
        "solved": sum(task.is_solved for task in tasks),
        "solved_locally": sum(task.is_local for task in tasks),
        "escalated": sum(task.has_escalated for task in tasks),
        "second_opinions": sum(task.is_second_opinion for task in tasks),
        "edge_tokens": tokens("edge"),
        "coordinator_tokens": tokens("coordinator"),
        "median_seconds": quantile(0.5),
        "p90_seconds": quantile(0.9),
    }


def assert_true_figures(history):
    for period, (length, _) in RANGES.items():
        charts, _ = figures(history.tx, period)
        start = (history.at // MINUTE - length) * MINUTE
        assert not charts["is_counting"] and charts["totals"] == truth(history, start, math.inf)
        edges = [bucket.pop("at") * 1000 for bucket in charts["buckets"]]
        assert edges[0] == start
        assert charts["buckets"] == [truth(history, *span) for span in zip(edges, [*edges[1:], math.inf], strict=True)]


@contextmanager
def as_the_first_release(tx):
    """It knows nothing of our tables, and leaves totals by other rules."""
    with mock.patch.object(tally_tables, "prepare"), mock.patch.object(tally_tables, "record"):
        yield
    tx.db.execute("REPLACE INTO tallies VALUES (?, 'solves', 999)", [NOW // MINUTE])


def finish_counting(tx):
    tally_tables.recount(tx)
    while tx.next_steps:
        tx.next_steps.popitem()[1](tx)


@pytest.mark.parametrize("seed", range(2))
def test_every_figure_agrees_with_a_generated_history(history, seed):
    history.chance.seed(seed)
    history.at -= 2 * HOUR
    history.add_some(300, days=9)
    history.at = NOW
    history.add_some(80, days=2 / 24)
    assert all(truth(history, NOW - HOUR, math.inf)[name] for name in ("solved_locally", "second_opinions"))
    assert_true_figures(history)


def test_what_the_first_release_wrote_is_counted_afresh_while_work_goes_on(history, monkeypatch):
    monkeypatch.setattr(tally_tables, "ENTRIES_A_STEP", 150)
    history.at -= 2 * DAY
    history.add_some(40, days=3)
    history.at += DAY
    with as_the_first_release(history.tx):
        history.add_some(120, days=1)
    charts, _ = figures(history.tx, "week")
    assert charts["is_counting"] and charts["totals"]["solves"] == 0
    history.at = NOW
    history.add_some(120, days=1)  # some of these retry jobs that are counted, and some jobs that are not yet
    assert figures(history.tx, "week")[0]["is_counting"]
    finish_counting(history.tx)
    assert_true_figures(history)


def test_a_ledger_that_the_release_left_shows_its_tasks(tmp_path, monkeypatch):
    shutil.copy(SAMPLE / "home" / FILE, tmp_path)
    shown = as_released("show")
    monkeypatch.setattr(figures_module, "now", lambda: int(shown["unfinished"]["updated"] * 1000) + MINUTE)
    with closing(connect(tmp_path / FILE)) as db:
        before = check_all(tx := LedgerTransaction(db))
        finish_counting(tx)
        tasks = list(tx.jobs("kind IN ('solve', 'fix') AND status IN ('succeeded', 'failed', 'dead')"))
        solved = [tx.entry(task.last).data["result"] for task in tasks if task.status == "succeeded"]
        here = [result for result in solved if result["solved_by"]["node"] == "laptop"]
        assert len(tasks) > len(solved) > len(here) > 0
        assert totals(tx, "hour", "solves", "solved", "solved_locally") == [len(tasks), len(solved), len(here)]
        assert check_all(tx) == before


def test_a_task_that_no_model_could_take_is_not_solved(history):
    history.solve(history.begin())
    for _ in range(3):
        history.die(history.begin())
    assert totals(history.tx) == [4, 1]


def test_a_retried_task_is_the_same_task_and_counts_when_it_last_ended(history):
    history.at -= 2 * DAY
    history.solve(id := history.begin(), is_solved=False)
    for is_solved in (False, True):
        history.at += DAY
        transitions.revive(history.tx, history.tx.find(id))
        history.solve(id, is_solved)
    assert totals(history.tx, "week") == totals(history.tx, "hour") == [1, 1]


@pytest.mark.parametrize(("period", "length"), [("hour", HOUR), ("day", DAY), ("week", 7 * DAY)])
def test_a_period_reaches_back_its_whole_length_and_no_further(history, period, length):
    for age in (length + 2 * MINUTE, length - 1000, length * 0.98):
        history.at = NOW - int(age)
        history.solve(history.begin())
    history.at = NOW
    assert totals(history.tx, period) == [2, 2]


def test_a_fix_that_changed_nothing_solved_nothing(history):
    history.end(id := history.begin("make test_add pass", "fix"), result_of(id, intent="fix", diff=""))
    history.end(id := history.begin("make test_add pass", "fix"), result_of(id, False, intent="fix", diff=""))
    assert totals(history.tx) == [1, 0]


def test_what_retention_has_deleted_leaves_the_figures(history):
    history.at -= 3 * DAY
    history.solve(history.begin())
    history.at = NOW
    history.solve(history.begin(), is_solved=False)
    with mock.patch("edgecoder.jobs.retention.now", lambda: NOW):
        prune(history.tx, keep_days=2)
    assert totals(history.tx, "week") == [1, 0]


def test_the_alerts_are_those_of_the_whole_day_minute_by_minute(history):
    history.at -= 10 * MINUTE
    history.add_some(150, days=1)
    history.at = NOW
    for _ in range(30):
        history.solve(history.begin(), where="box")
    for _ in range(3):
        history.die(history.begin())
    expected = alerts(_tallies(history.tx, NOW // MINUTE - 1440, 1), NOW // MINUTE)
    assert {"repeated_error", "token_spike"} <= {alert["kind"] for alert in expected}
    assert figures(history.tx, "hour")[0]["alerts"] == expected


def test_a_peer_with_this_nodes_name_is_a_peer_and_a_stopped_chat_has_its_tokens(cluster):
    laptop, peer = cluster.add("laptop", wrong()), cluster.add("peer", None, in_turn(RIGHT), node={"name": "laptop"})
    peer.name = "laptop"
    cluster.form(laptop, peer)
    assert awaited(laptop, submit(laptop), "succeeded")["result"]["solved_by"]["node"] == "laptop"

    def figure(*names):
        with reading(laptop.home) as tx:
            return totals(tx, "hour", *names)

    solved, here, tokens = figure("solved", "solved_locally", "edge_tokens")
    assert (solved, here) == (1, 0)
    laptop.model.script = in_turn(Reply("abcd" * 6 + "last" + "more" * 9, stall_after=7))
    with closing(laptop.chat("small-1b", stream=True)) as reply:
        next(line for line in reply if b"last" in line)
    assert wait_for(lambda: figure("edge_tokens")[0] - tokens, "the chat to be recorded") == 7
