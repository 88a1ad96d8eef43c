"""How the first model has done on this node's latest tasks, which says whether it is worth waiting for."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from edgecoder.core.task import Result

# Tasks that skip the first model push its own out of this window, so in time it is tried again.
TASKS_REMEMBERED = 40
_FEWEST_TASKS = 8


@dataclass(frozen=True)
class TrackRecord:
    edge_seconds: float  # for a task, in the mean
    finished_share: float  # of the tasks, those that it finished with no coordinator
    coordinator_seconds: float  # for an attempt

    @property
    def only_delays(self) -> bool:
        return self.edge_seconds > self.finished_share * self.coordinator_seconds


def track_record(results: Sequence[Result], node: str, model: str) -> TrackRecord | None:
    """None until that model has begun enough tasks, and a coordinator has been timed."""
    begun = [
        result
        for result in results
        if result.attempts and (result.attempts[0].node, result.attempts[0].model) == (node, model)
        if result.checks.total and not result.follows
    ]
    coordinators = {
        (source.node, source.model) for each in results if (source := each.solved_by) and source.tier == "coordinator"
    }
    timed = [
        attempt.seconds
        for result in results
        for attempt in result.attempts
        if (attempt.node, attempt.model) in coordinators and attempt.code and attempt.step != "recheck"
    ]
    if len(begun) < _FEWEST_TASKS or not timed:
        return None
    seconds = [sum(each.seconds for each in result.attempts if each.model == model) for result in begun]
    finished = [result.verdict == "verified" and not result.escalated for result in begun]
    return TrackRecord(fmean(seconds), fmean(finished), fmean(timed))
