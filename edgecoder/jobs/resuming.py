"""Rebuilds a job's progress from its ledger entries, so that it can resume."""

from edgecoder.core import codec
from edgecoder.core.events import Attempted, Escalated, Event, Gated, Spent, Stepped
from edgecoder.core.task import Options, Task
from edgecoder.jobs.job import Entry, Job
from edgecoder.solver.cascade import SolveOrder

_EVENTS: dict[str, type[Event]] = {
    "spent": Spent,
    "attempted": Attempted,
    "reported": Attempted,
    "escalated": Escalated,
    "gated": Gated,
    "stepped": Stepped,
}


def since_last_retry(history: list[Entry]) -> list[Entry]:
    return history[max((at for at, entry in enumerate(history) if entry.kind == "revived"), default=0) :]


def events_in(history: list[Entry]) -> list[Event]:
    """Return the events since the last retry: a retry refills the budget, and a crash does not."""
    return [codec.load(_EVENTS[entry.kind], entry.data) for entry in since_last_retry(history) if entry.kind in _EVENTS]


def order_for(job: Job, history: list[Entry]) -> SolveOrder:
    asked = history[0].data
    task, options = codec.load(Task, asked["task"]), codec.load(Options, asked["options"])
    past = events_in(history)
    return SolveOrder(job.id, task, options, "batch" if job.parent else "solve", is_attended=False, past=past)
