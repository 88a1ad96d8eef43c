"""Runs this process's jobs as asyncio tasks, and records how each one ends."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Aside, Emit, Event, Gated, Kept, Logged, Progress, Stepped, Writing, ignore
from edgecoder.core.roles import Role, acting_as, emitter_of, kind_of
from edgecoder.core.spans import current_span, span, within_trace
from edgecoder.core.tracing import TRACE, Routed, Sent, Trace
from edgecoder.jobs import transitions
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.owners import Owners
from edgecoder.jobs.transaction import Change, LedgerTransaction
from edgecoder.jobs.transitions import Submission

T = TypeVar("T")
# Work returns its outcome, and the change to the ledger that records it.
Work = Callable[[Emit], Coroutine[Any, Any, tuple[T, Change]]]


@dataclass
class ActiveJob:
    kind: str  # what it counts as, against the limits on jobs at once
    task: asyncio.Task[Any]
    writing: Writing | None = None


class JobRunner:
    def __init__(self, ledger: Ledger, owners: Owners) -> None:
        self.ledger = ledger
        self.owners = owners
        self.active: dict[str, ActiveJob] = {}
        self.is_stopping = False

    def count(self, kind: str) -> int:
        return sum(run.kind == kind for run in self.active.values())

    def spawn(
        self, id: str, trace: str, kind: str, work: Work[T], tries: int, listener: Emit = ignore
    ) -> asyncio.Task[T]:
        def append(event: Event | Routed | Sent, kind: str, role: Role) -> None:
            data = {key: value for key, value in codec.dump(event).items() if key != "kind"}
            self.ledger.write_later(lambda tx: tx.append(id, kind, data, role=role))

        def note(event: Routed | Sent) -> None:
            append(event, event.kind, "coordinator")

        def emit(event: Event) -> None:
            role = emitter_of(event)
            if isinstance(event, Writing):
                run.writing = event
                self.ledger.announce()
            elif not isinstance(event, Progress | Aside):
                append(event, kind_of(event), role)
            if not isinstance(event, Logged | Gated | Stepped | Kept):  # these are long, and only the ledger needs them
                listener(event)

        async def traced() -> T:
            TRACE.set(Trace(trace, note, self.ledger.flush))
            attributes = {"edgecoder.job.id": id, "edgecoder.job.kind": kind}
            try:
                # Whoever started the job, its own work begins with no role.
                with acting_as(None), span("job", attributes, parent=within_trace(trace)):
                    outcome, record = await work(emit)
            except EdgeCoderError:
                raise
            except Exception as error:
                logging.getLogger(__name__).exception("Job %s failed", id)
                raise EdgeCoderError(f"EdgeCoder failed: {error!r}. The node's log has the details.") from None
            self.ledger.write_later(record)
            return outcome

        run = self.active[id] = ActiveJob(kind, asyncio.create_task(traced()))
        run.task.add_done_callback(partial(self._ended, id, tries))
        return run.task

    async def run_attended(self, asked: Submission, work: Work[T], listener: Emit) -> T:
        """Runs a job at once, for a caller who waits. If the caller goes away, the job is cancelled."""

        def begin(tx: LedgerTransaction) -> None:
            transitions.start(tx, transitions.submit(tx, asked).id, self.owners.own_id())

        async def recorded(emit: Emit) -> tuple[T, Change]:
            current_span().add({"edgecoder.job.kind": asked.kind})
            await self.ledger.write(begin)
            return await work(emit)

        if self.is_stopping:
            raise MissingError("The daemon is stopping. Try again when it is back.")
        task = self.spawn(asked.id, asked.trace or asked.id, "attended", recorded, 1, listener)
        try:
            await asyncio.wait([task])
        finally:
            if not task.done():
                self.ledger.write_later(lambda tx: transitions.cancel(tx, asked.id))
                await self.interrupt([asked.id])
        with suppress(StorageError):  # an answer is worth having, even if it is not recorded yet
            await self.ledger.flush()
        if task.cancelled() and self.is_stopping and asked.kind != "subtask":
            raise MissingError(
                f"The daemon is stopping. It resumes the job when it starts: edgecoder jobs show {asked.id[:12]}"
            )
        if task.cancelled():
            raise EdgeCoderError("The job was cancelled.")
        return task.result()

    def stop(self, id: str) -> None:
        if (run := self.active.get(id)) and not run.task.cancelling():
            run.task.cancel()

    async def interrupt(self, ids: Collection[str]) -> None:
        """Cancel the jobs, and wait until they have released their engines, sandboxes and peers."""
        tasks = [self.active[id].task for id in ids if id in self.active]
        for id in ids:
            self.stop(id)
        if tasks:
            await asyncio.wait(tasks)

    def _ended(self, id: str, tries: int, task: asyncio.Task[Any]) -> None:
        if self.active.get(id) and self.active[id].task is task:
            del self.active[id]
        error = None if task.cancelled() else task.exception()
        if task.cancelled() or (isinstance(error, StorageError) and tries > 1):
            self.ledger.write_later(
                lambda tx: transitions.release(tx, id, "stop", str(error or transitions.TOLD_TO_STOP))
            )
        elif isinstance(error, EdgeCoderError):
            self.ledger.write_later(lambda tx: transitions.fail(tx, id, error, tries))
