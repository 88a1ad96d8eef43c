"""Decides from a job's entries whether it is what crashes its process. This module does no I/O."""

from edgecoder.jobs.job import Entry

# A job that takes its process down with it must not do so for ever.
MOST_CRASHES = 10
_CRASHES_BEFORE_ISOLATION = 3


def presumed_suspects(history: list[Entry]) -> list[str]:
    """For a process that left no record: a job was at work if it had just started, or had just got a reply."""
    return [history[-1].job] if history[-1].kind in ("started", "spent") else []


def is_culprit(history: list[Entry], suspects: list[str]) -> bool:
    """Tell whether the job alone was executing at this crash and at enough others. Its first crash is not watched."""
    alone = [history[0].job]
    return suspects == alone and 1 + _latest_crashes(history).count(alone) >= MOST_CRASHES - 1


def needs_isolation(history: list[Entry]) -> bool:
    """Jobs that are executing at crash after crash are run one at a time, which tells the culprit from the rest."""
    return sum(history[0].job in suspects for suspects in _latest_crashes(history)) >= _CRASHES_BEFORE_ISOLATION


def _latest_crashes(history: list[Entry]) -> list[list[str]]:
    """Return each crash's suspects, back to a crash that had none: that one shows a cause outside the jobs."""
    crashes: list[list[str]] = []
    for entry in history:
        is_crash = entry.kind == "requeued" and entry.data["cause"] == "crash"
        if is_crash and entry.data.get("suspects"):
            crashes.append(entry.data["suspects"])
        elif is_crash or entry.kind == "revived":
            crashes.clear()
    return crashes
