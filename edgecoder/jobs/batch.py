"""Runs a batch's tasks, as many at once as the mesh can hold."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from edgecoder.core.errors import MissingError
from edgecoder.core.task import Result
from edgecoder.jobs import transitions
from edgecoder.jobs.job import Job
from edgecoder.jobs.runner import JobRunner
from edgecoder.jobs.transaction import LedgerTransaction

# Tasks that are being checked on this node hold no slot, so a few more than fit may be under way.
_BEYOND_CAPACITY = 2


@dataclass
class Batch:
    id: str
    runs: JobRunner
    capacity: Callable[[], int]
    spawn: Callable[[Job], asyncio.Task[Result]]
    _running: dict[asyncio.Task[Result], str] = field(default_factory=dict)
    _no_node_error: MissingError | None = None

    async def run(self) -> None:
        try:
            while True:
                while len(self._running) < self.capacity() + _BEYOND_CAPACITY and await self._start_another():
                    pass
                if not self._running:
                    return
                # The wait is short, since a node may come online and add capacity.
                done, _ = await asyncio.wait(self._running, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    del self._running[task]
                    if not task.cancelled():
                        error = task.exception()
                        self._no_node_error = error if isinstance(error, MissingError) and not self.capacity() else None
        finally:
            await self.runs.interrupt(list(self._running.values()))

    async def _start_another(self) -> bool:
        if self.runs.is_stopping:
            return False
        if self._no_node_error and not self.capacity():
            # One task has waited for a node already; the rest need not.
            await self.runs.ledger.write_in_steps(self._give_up)
            return False
        owners = self.runs.owners
        job = await self.runs.ledger.write(lambda tx: transitions.start_next(tx, self.id, "solve", owners.own_id()))
        if job:
            self._running[self.spawn(job)] = job.id
        return job is not None

    def _give_up(self, tx: LedgerTransaction) -> bool:
        tasks = tx.having(self.id, "queued", limit=transitions.TASKS_A_STEP)
        for task in tasks:
            transitions.abandon(tx, task.id, str(self._no_node_error))
        return len(tasks) < transitions.TASKS_A_STEP
