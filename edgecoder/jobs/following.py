"""Streams a job's ledger entries: first those written so far, then new ones as they arrive."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from edgecoder.core.events import Writing
from edgecoder.core.pacing import wait_at_most
from edgecoder.jobs import views
from edgecoder.jobs.job import ENDED, Entry, Job
from edgecoder.jobs.runner import JobRunner
from edgecoder.jobs.transaction import LedgerTransaction

_PAGE = 100
# We poll too, since entries that another process writes raise no event here.
_LONGEST_WAIT = 1.0
_SHORTEST_WAIT = 0.02


async def await_change(change: asyncio.Event) -> None:
    await asyncio.sleep(_SHORTEST_WAIT)  # a busy ledger is read in fewer, larger pages
    await wait_at_most(change, _LONGEST_WAIT)


async def follow(runs: JobRunner, id: str, since: int = 0) -> AsyncGenerator[Entry | Writing]:
    last_progress: Writing | None = None

    def read_page(tx: LedgerTransaction) -> tuple[Job, list[Entry]]:
        return (job := tx.find(id)), tx.history(job, since, _PAGE)

    while True:
        change = runs.ledger.next_change()
        job, entries = await runs.ledger.read(read_page)
        for entry in entries:
            since = entry.seq
            yield entry
        if len(entries) == _PAGE:
            continue
        if job.status in ENDED:
            return
        if (run := runs.active.get(id)) and run.writing and run.writing is not last_progress:
            yield (last_progress := run.writing)
        await await_change(change)


async def answers(runs: JobRunner, batch: Job) -> AsyncGenerator[dict[str, Any]]:
    """Yield the answer to each of a batch's tasks, as it ends."""
    since = 0

    def read_page(tx: LedgerTransaction) -> tuple[Job, list[tuple[int, dict[str, Any]]]]:
        ended = list(tx.jobs("parent = ? AND last > ? ORDER BY last LIMIT ?", [batch.id, since, _PAGE]))
        return tx.find(batch.id), [(task.last or 0, views.answer_to(tx, task)) for task in ended]

    while True:
        change = runs.ledger.next_change()
        batch, ended = await runs.ledger.read(read_page)
        for last, answer in ended:
            since = last
            yield answer
        if len(ended) == _PAGE:
            continue
        if batch.status in ENDED:
            return
        if runs.ledger.problem:
            raise runs.ledger.problem
        await await_change(change)
