"""Reads and follows jobs in the ledger, whichever process works on them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from edgecoder.cli.wait import POLL_SECONDS, RESTART_SECONDS, show_progress, why_unattended
from edgecoder.core import codec
from edgecoder.core.config import home
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.events import Emit, Event
from edgecoder.jobs import views
from edgecoder.jobs.audit import checked
from edgecoder.jobs.job import ENDED, ON_A_REPOSITORY, Job
from edgecoder.jobs.ledger import reading
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.request import RepoRequest

T = TypeVar("T")


@dataclass(frozen=True)
class StoredJob:
    job: Job
    view: dict[str, Any]
    request: RepoRequest | None


async def from_ledger(read: Callable[[LedgerTransaction], T]) -> T:
    def in_thread() -> T:
        with reading(home()) as tx:
            return read(tx)

    return await asyncio.to_thread(in_thread)


async def stored_job(typed: str) -> StoredJob:
    def read(tx: LedgerTransaction) -> StoredJob:
        job = tx.find(typed)
        if job.kind not in ("solve", *ON_A_REPOSITORY):  # a subtask holds another member's code
            raise InputError(f"Job {job.id[:12]} is a {job.kind}, which only `edgecoder jobs` shows.")
        asked = checked(tx, tx.entry(job.first)).data
        request = codec.load(RepoRequest, asked["request"]) if job.kind in ON_A_REPOSITORY else None
        return StoredJob(job, views.full(tx, job), request)

    return await from_ledger(read)


async def await_stop(id: str, seconds: float, emit: Emit) -> None:
    """Return once the job has ended or asked a question, or when the time is up."""
    since, events = 0, list[Event]()

    def read(tx: LedgerTransaction) -> tuple[bool, str | None, int]:
        job = tx.find(id)
        show_progress(tx, job, since, events.append)
        top = tx.find(job.parent) if job.parent else job
        return job.status in (*ENDED, "waiting_human"), why_unattended([top]), tx.head()

    started = attended_at = time.monotonic()
    while True:
        has_stopped, problem, since = await from_ledger(read)
        while events:
            emit(events.pop(0))
        if problem is None:
            attended_at = time.monotonic()
        elif time.monotonic() > attended_at + RESTART_SECONDS:
            raise MissingError(problem)
        if has_stopped or time.monotonic() >= started + seconds:
            return
        await asyncio.sleep(POLL_SECONDS)
