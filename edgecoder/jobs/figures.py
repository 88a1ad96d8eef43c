"""Computes the dashboard's charts and alerts from the per-minute tallies."""

import math
from collections import Counter, defaultdict
from typing import Any

from edgecoder.jobs.tallies import BIN_RATIO
from edgecoder.jobs.transaction import LedgerTransaction, now

# Each range has a length and a bucket size, both in minutes.
RANGES = {"hour": (60, 2), "day": (1440, 60), "week": (10_080, 360)}
_SUMS = ("solves", "solved", "solved_locally", "escalated", "second_opinions", "edge_tokens", "coordinator_tokens")
_REPEATS = 3
_SPIKE_MINUTES, _SPIKE_RATIO, _SMALLEST_SPIKE = 10, 3, 2000
_FEWEST_SOLVES, _RISE = 10, 0.25

Minutes = dict[int, Counter[str]]


def _tallies(tx: LedgerTransaction, since: int, step: int) -> Minutes:
    """Sum the tallies in buckets of `step` minutes, keyed by each bucket's first minute."""
    grouped: defaultdict[int, Counter[str]] = defaultdict(Counter)
    rows = "SELECT minute / ?1 * ?1, name, sum(amount) FROM tallies WHERE minute >= ?2 GROUP BY 1, 2"
    for minute, name, amount in tx.db.execute(rows, [step, since]):
        grouped[minute][name] = amount
    return dict(grouped)


def _named(tally: Counter[str], prefix: str) -> dict[str, int]:
    return {name.removeprefix(prefix): amount for name, amount in tally.items() if name.startswith(prefix)}


def _quantile(tally: Counter[str], share: float) -> float | None:
    bins = sorted((int(name), count) for name, count in _named(tally, "seconds:").items())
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
    starts = range(minute // step * step - length + step, minute + 1, step)
    grouped = _tallies(tx, starts[0], step)
    total = sum(grouped.values(), Counter[str]())
    charts = {
        "range": period,
        "step": step * 60,
        "totals": _bucket(total),
        "buckets": [{"at": start * 60, **_bucket(grouped.get(start, Counter()))} for start in starts],
        "alerts": alerts(_tallies(tx, minute - 1440, 1), minute),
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
        if recent["solves"] < _FEWEST_SOLVES and at > minute - 180:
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
