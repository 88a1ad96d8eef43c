"""Reads a bounded number of the latest ended jobs, so that the time taken does not grow with the ledger."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import TypeVar

from edgecoder.insights.ended_job import EndedJob, read_ended
from edgecoder.jobs.job import ENDED, ON_A_REPOSITORY, Job, Status
from edgecoder.jobs.transaction import LedgerTransaction, now

Key = TypeVar("Key", bound=Hashable)

DAYS = 30
MOST_JOBS = 200  # for each of: jobs on a repository, single tasks, and tasks of batches
_LOOKED_AT = 5_000  # on a shared machine, most of these are peers' tasks
_MOST_BATCHES = 10
_STATUSES: tuple[Status, ...] = ("succeeded", "failed", "dead")
_LATEST = "SELECT first, kind, status FROM jobs WHERE parent = '' AND last IS NOT NULL ORDER BY last DESC LIMIT ?"

# An ending is known by its job, number and time. Its hash would serve too, but SQLite stores that behind the Result,
# and would read each large diff again to reach it.
_Ending = tuple[str, int | None, int]
_known: dict[_Ending, EndedJob | None] = {}


def recent_jobs(tx: LedgerTransaction) -> list[EndedJob]:
    """Newest first. Work for peers is left out, and so are cancelled jobs."""
    global _known  # it is replaced whole, so threads need no lock and it never outgrows one call's jobs
    horizon, known = now() - DAYS * 86_400_000, _known
    endings = {(job.id, job.last, job.updated): job for job in _latest(tx) if job.updated > horizon}
    _known = known = {key: known[key] if key in known else _read(tx, job) for key, job in endings.items()}
    return sorted(filter(None, known.values()), key=lambda job: -job.ended)


def _latest(tx: LedgerTransaction) -> list[Job]:
    """Each kind has its own allowance, so that a large batch does not hide what happened in a project."""
    rows = tx.db.execute(_LATEST, [_LOOKED_AT]).fetchall()

    def ended(kinds: tuple[str, ...], statuses: tuple[Status, ...], limit: int) -> list[Job]:
        firsts = list(islice((first for first, kind, status in rows if kind in kinds and status in statuses), limit))
        return list(tx.jobs(f"first IN ({', '.join('?' * len(firsts))}) ORDER BY last DESC", firsts))

    tasks: list[Job] = []
    running = tx.jobs("parent = '' AND status = 'running' AND kind = 'batch' LIMIT ?", [_MOST_BATCHES])
    for batch in [*running, *ended(("batch",), ENDED, _MOST_BATCHES)]:
        # By their place in the file, since the tasks that end last are the hard ones.
        tasks += tx.latest(MOST_JOBS - len(tasks), _STATUSES, batch.id)
    return [*ended(ON_A_REPOSITORY, _STATUSES, MOST_JOBS), *ended(("solve",), _STATUSES, MOST_JOBS), *tasks]


def _read(tx: LedgerTransaction, job: Job) -> EndedJob | None:
    try:
        return read_ended(tx, job)
    except (ValueError, LookupError, TypeError, AttributeError):  # `jobs check` reports a damaged entry
        return None


def without_retries(jobs: list[EndedJob]) -> list[EndedJob]:
    """Keep the latest run of each request. An earlier one counts too only if it delivered another change."""
    asked, delivered, kept = set[object](), set[object](), []
    for job in jobs:
        request = (job.project, job.kind, job.request)
        is_delivery = job.status == "succeeded" and bool(job.change)
        if request not in asked or (is_delivery and (request, job.change) not in delivered):
            kept.append(job)
        asked.add(request)
        if is_delivery:
            delivered.add((request, job.change))
    return kept


def grouped(jobs: Iterable[EndedJob], key: Callable[[EndedJob], Key]) -> dict[Key, list[EndedJob]]:
    groups: dict[Key, list[EndedJob]] = {}
    for job in jobs:
        groups.setdefault(key(job), []).append(job)
    return groups
