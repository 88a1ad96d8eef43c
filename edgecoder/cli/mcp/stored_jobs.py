"""Reads and follows jobs in the ledger, whichever process works on them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from edgecoder.cli.job_follower import POLL_SECONDS, JobFollower, has_stopped
from edgecoder.core import codec
from edgecoder.core.config import home
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit
from edgecoder.jobs import views
from edgecoder.jobs.audit import checked
from edgecoder.jobs.job import ON_A_REPOSITORY, Job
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
    follower, deadline = JobFollower(id), time.monotonic() + seconds
    while True:
        job, events = await from_ledger(follower.poll)
        for event in events:
            emit(event)
        if has_stopped(job) or time.monotonic() >= deadline:
            return
        await asyncio.sleep(POLL_SECONDS)
