"""Computes the dashboard's charts and alerts from the totals that `tallies.py` defines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from edgecoder.jobs import tally_tables
from edgecoder.jobs.tallies import BIN_RATIO
from edgecoder.jobs.transaction import LedgerTransaction, now

# Each range has a length and a bucket size, both in minutes.
RANGES = {"hour": (60, 2), "day": (1440, 60), "week": (10_080, 360)}
_SUMS = ("solves", "solved", "solved_locally", "escalated", "second_opinions", "edge_tokens", "coordinator_tokens")
_REPEATS = 3
_SPIKE_MINUTES, _SPIKE_RATIO, _SMALLEST_SPIKE = 10, 3, 2000
_FEWEST_SOLVES, _RISE, _RECENT_MINUTES = 10, 0.25, 180
_ALERTED_ON = ("solves", "escalated", "second_opinions", "edge_tokens", "coordinator_tokens")

Minutes = dict[int, Counter[str]]


def _tallies(tx: LedgerTransaction, since: int, step: int) -> Minutes:
    """Sum the tallies in buckets of `step` minutes, keyed by each bucket's first minute."""
    rows = "SELECT minute / ?1 * ?1, name, sum(amount) FROM tallies WHERE minute >= ?2 GROUP BY 1, 2"
    return _gathered(tx.db.execute(rows, [step, since]))


def _gathered(rows: Iterable[tuple[int, str, int]]) -> Minutes:
    grouped: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for minute, name, amount in rows:
        grouped[minute][name] = amount
    return dict(grouped)


def _buckets(tx: LedgerTransaction, since: int, step: int) -> Minutes:
    """Like `_tallies`, but whole hours come from their own totals, so that a busy week is no slower to read."""
    if step % 60:
        return _tallies(tx, since, step)
    (oldest,) = tx.db.execute("SELECT min(minute) FROM tallies").fetchone()
    if oldest is None:
        return {}
    whole_hours = math.ceil(max(since, oldest) / 60) * 60  # retention deletes only the minutes
    rows = """SELECT minute / ?1 * ?1, name, sum(amount) FROM (
        SELECT * FROM tallies WHERE minute >= ?2 AND minute < ?3
        UNION ALL SELECT * FROM hourly_tallies WHERE minute >= ?3) GROUP BY 1, 2"""
    return _gathered(tx.db.execute(rows, [step, since, whole_hours]))


def _day_for_alerts(tx: LedgerTransaction, minute: int) -> Minutes:
    """Read no more of the day than the alerts tell apart: its recent minutes, and intervals before those."""
    rows = f"""SELECT iif(minute > ?1 - ?2, minute, ?1 - (?1 - minute) / ?3 * ?3), name, sum(amount) FROM tallies
        WHERE minute >= ?1 - 1440 AND (name IN {_ALERTED_ON} OR (minute > ?1 - 60 AND name LIKE 'error:%'))
        GROUP BY 1, 2"""
    return _gathered(tx.db.execute(rows, [minute, _RECENT_MINUTES, _SPIKE_MINUTES]))


def _named(tally: Counter[str], prefix: str) -> dict[str, int]:
    return {name.removeprefix(prefix): amount for name, amount in tally.items() if name.startswith(prefix)}


def _quantile(tally: Counter[str], share: float) -> float | None:
    bins = sorted((int(name), count) for name, count in _named(+tally, "seconds:").items())  # a retry leaves zeros
    left = math.ceil(share * sum(count for _, count in bins))
    for index, count in bins:
        if (left := left - count) <= 0:
            return round(BIN_RATIO**index, 2)
    return None


def _bucket(tally: Counter[str]) -> dict[str, Any]:
    sums = {name: tally[name] for name in _SUMS}
    return {**sums, "median_seconds": _quantile(tally, 0.5), "p90_seconds": _quantile(tally, 0.9)}


def figures(tx: LedgerTransaction, period: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the charts, and how much editor traffic went to each peer."""
    length, step = RANGES[period]
    minute = now() // 60_000
    since, uncounted = minute - length, tally_tables.progress(tx)
    grouped = {} if uncounted is None else _buckets(tx, since, step)
    total: Counter[str] = Counter()
    for tally in grouped.values():
        total.update(tally)
    # Buckets begin at round times, so the first holds only the part that is within the period.
    starts = range(since // step * step, minute + 1, step)
    charts = {
        "range": period,
        "step": step * 60,
        "is_counting": uncounted != 0 and tx.head() > 0,
        "totals": _bucket(total),
        "buckets": [{"at": max(start, since) * 60, **_bucket(grouped.get(start, Counter()))} for start in starts],
        "alerts": alerts(_day_for_alerts(tx, minute), minute),
    }
    requests = sorted(_named(total, "requests:").items())
    return charts, [{"node": node, "requests": count, "bytes": total[f"bytes:{node}"]} for node, count in requests]


def alerts(day: Minutes, minute: int) -> list[dict[str, str]]:
    found = [("repeated_error", text) for text in _repeated_errors(day, minute)]
    found += [("token_spike", _token_spike(day, minute)), ("escalation_rising", _rising_escalation(day, minute))]
    return [{"kind": kind, "text": text} for kind, text in found if text]


def _repeated_errors(day: Minutes, minute: int) -> list[str]:
    last_hour = sum((tally for at, tally in day.items() if at > minute - 60), Counter[str]())
    errors = Counter(_named(last_hour, "error:"))
    return [f"{count} times in the last hour: {text}" for text, count in errors.most_common(3) if count >= _REPEATS]


def _token_spike(day: Minutes, minute: int) -> str:
    """Compare with the intervals in which anything was generated, since most of a day is idle."""
    intervals: Counter[int] = Counter()
    for at, tally in day.items():
        intervals[max(0, minute - at) // _SPIKE_MINUTES] += tally["edge_tokens"] + tally["coordinator_tokens"]
    latest, earlier = intervals.pop(0, 0), sorted(filter(None, intervals.values()))
    if len(earlier) < 3 or latest < max(_SMALLEST_SPIKE, _SPIKE_RATIO * (usual := earlier[len(earlier) // 2])):
        return ""
    return f"{latest:,} tokens were generated in the last {_SPIKE_MINUTES} minutes. The usual figure is {usual:,}."


def _rising_escalation(day: Minutes, minute: int) -> str:
    recent: Counter[str] = Counter()
    before: Counter[str] = Counter()
    for at in sorted(day, reverse=True):
        if recent["solves"] < _FEWEST_SOLVES and at > minute - _RECENT_MINUTES:
            recent.update(day[at])
        else:
            before.update(day[at])
    if min(recent["solves"], before["solves"]) < _FEWEST_SOLVES:
        return ""
    # A second opinion follows from the effort that was asked for, and is no sign of trouble.
    rate, earlier_rate = ((each["escalated"] - each["second_opinions"]) / each["solves"] for each in (recent, before))
    if rate < earlier_rate + _RISE:
        return ""
    latest = f"{rate:.0%} of the last {recent['solves']} tasks had to escalate"
    return f"{latest}, against {earlier_rate:.0%} earlier in the day."
