"""Follows a job by reading the ledger, whichever process works on it."""

import time
from dataclasses import dataclass, field

from edgecoder.core import codec
from edgecoder.core.config import home
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Attempted, Event, Notice
from edgecoder.jobs.job import ENDED, Job
from edgecoder.jobs.owners import Owners
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.node import locator

POLL_SECONDS = 0.2
_RESTART_SECONDS = 3.0  # how long a job may be unattended, as while the daemon restarts
_SHOWN = "job = ? AND seq > ? AND kind IN ('notice', 'escalated', 'attempted', 'reported', 'requeued') ORDER BY seq"


def has_stopped(job: Job) -> bool:
    return job.status in (*ENDED, "waiting_human")


def why_unattended(jobs: list[Job]) -> str | None:
    owners = Owners(home())
    unended = [job for job in jobs if job.status in ("queued", "running", "cancelling") and not job.parent]
    if (idle := [job for job in unended if not owners.is_alive(job.owner)]) and not locator.is_running(home()):
        short = idle[0].id[:12]
        return f"Nothing is working on {short}. Start the daemon, or run: edgecoder jobs retry {short}"
    return None


@dataclass
class JobFollower:
    id: str
    since: int = 0  # the ledger's last entry at the previous poll
    _attended_at: float = field(default_factory=time.monotonic)

    def poll(self, tx: LedgerTransaction) -> tuple[Job, list[Event]]:
        """Return the job and its new progress. Raises MissingError if nothing has worked on it for a while."""
        job = tx.find(self.id)
        if has_stopped(job) or (problem := why_unattended([tx.find(job.parent) if job.parent else job])) is None:
            self._attended_at = time.monotonic()
        elif time.monotonic() > self._attended_at + _RESTART_SECONDS:
            raise MissingError(problem)
        events: list[Event] = [
            codec.load(Attempted, entry.data) if "attempt" in entry.data else Notice(entry.data["text"])
            for entry in tx.entries(_SHOWN, [job.id, self.since])
        ]
        self.id, self.since = job.id, tx.head()
        return job, events
