"""Submits, cancels and retries a node's jobs, and works through their queue."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from edgecoder.core import codec
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit, ignore
from edgecoder.core.pacing import wait_at_most
from edgecoder.core.task import Options, Result, Task, Verdict
from edgecoder.jobs import transitions
from edgecoder.jobs.batch import Batch
from edgecoder.jobs.blame import needs_isolation
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.job import ENDED, ON_A_REPOSITORY, Job
from edgecoder.jobs.repository import RepositoryJobs
from edgecoder.jobs.resuming import order_for
from edgecoder.jobs.retention import prune
from edgecoder.jobs.runner import JobRunner, Work
from edgecoder.jobs.track_record import latest_results
from edgecoder.jobs.transaction import Change, LedgerTransaction
from edgecoder.jobs.transitions import Submission
from edgecoder.languages.names import DEFAULT_LANGUAGE
from edgecoder.languages.solvable import interpreter_for
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.git import open_repository
from edgecoder.solver.cascade import SolveOrder, Solver
from edgecoder.solver.parsed_task import parse_task

T = TypeVar("T")

DRAIN_SECONDS = 3.0
_POLL_SECONDS = 2.0
_PRUNE_SECONDS = 3600.0
_BATCHES_AT_ONCE = 4
_OTHER_SETTINGS = "It was begun under another configuration file. `edgecoder jobs retry` runs it under this node's."


@dataclass
class Jobs:
    runs: JobRunner
    solver: Solver
    repositories: RepositoryJobs
    capacity: Callable[[], int]
    settings: str  # the path of the configuration file
    is_daemon: bool  # a command with no daemon runs only the job that it was asked for
    _wake: asyncio.Event = field(default_factory=asyncio.Event)
    _foreground: dict[str, Emit] = field(default_factory=dict)
    _isolation: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def solve(self, task: Task, options: Options, emit: Emit, origin: str) -> Result:
        asked = Submission("solve", origin, task, options=options, settings=self.settings)
        return await self.runs.run_attended(asked, partial(self._solve, SolveOrder(asked.id, task, options)), emit)

    async def work_on(self, request: RepoRequest, options: Options, emit: Emit) -> dict[str, Any]:
        asked = Submission(request.command, "command", options=options, settings=self.settings, request=request)
        return await self.runs.run_attended(asked, partial(self.repositories.run, asked.id), emit)

    async def queue(self, request: RepoRequest, options: Options) -> Job:
        await open_repository(Path(request.folder))  # a wrong folder is refused now, not queued
        return await self.submit(Submission(request.command, "command", options=options, request=request))

    async def answer(self, typed: str, text: str) -> Job:
        return await self._update(typed, partial(transitions.answer, text=text))

    async def submit(self, asked: Submission) -> Job:
        """Returns once the job is on disk."""
        if asked.task:
            await asyncio.to_thread(parse_task, asked.task)  # a broken test is refused now, not queued
        asked = replace(asked, settings=self.settings)
        if asked.lines:
            await asyncio.to_thread(lambda: asked.fingerprint)  # now, and not while the ledger is locked
        job = await self.runs.ledger.write_in_steps(partial(transitions.submit_step, asked=asked))
        self._wake.set()
        return job

    async def cancel(self, typed: str) -> Job:
        def request(tx: LedgerTransaction, job: Job) -> None:
            if job.status in ENDED and job.status != "cancelled":
                raise transitions.Conflict(f"That job has ended already: its status is {job.status}.")
            transitions.cancel(tx, job.id)
            self._recover(tx)

        try:
            job = await self._update(typed, request)
        except StorageError:
            job = await self.runs.ledger.read(lambda tx: tx.find(typed))
            if job.id not in self.runs.active:
                raise
            # A full disk must not keep the job running.
            self.runs.ledger.write_later(partial(transitions.cancel, job_id=job.id))
        self.runs.stop(job.id)
        return job

    async def pause(self, typed: str) -> None:
        """The work is stopped, and goes on as after a restart once the job is resumed."""

        def hold(tx: LedgerTransaction, job: Job) -> None:
            run = self.runs.active.get(job.id)
            if job.parent or (job.status == "running" and (run is None or run.kind == "attended")):
                raise transitions.Conflict(f"A command or a batch is waiting for job {job.id[:8]}, so it cannot pause.")
            if not tx.append(job.id, "paused", {}):
                raise transitions.Conflict(f"Job {job.id[:8]} cannot be paused: its status is {job.status}.")

        self.runs.stop((await self._update(typed, hold)).id)

    async def resume(self, typed: str) -> None:
        await self._update(typed, _resume_if_paused)

    async def retry(self, typed: str) -> Job:
        def revive(tx: LedgerTransaction, job: Job) -> None:
            self._recover(tx)
            _resume_if_paused(tx, job)
            transitions.revive(tx, tx.find(job.id))  # recovery may have changed its status

        job = await self._update(typed, revive)
        await self.runs.ledger.await_steps(job.id)
        return job

    def run_in_foreground(self, id: str, emit: Emit) -> None:
        """In a command with no daemon, run this job here whenever no other process is running it."""
        if not self.is_daemon:
            self._foreground[id] = emit
            self._wake.set()

    async def run_queue(self) -> None:
        """Start queued jobs, recover orphaned ones and prune old ones, for as long as the node runs."""
        self.runs.ledger.listeners.append(
            lambda entry, _: self._wake.set() if entry.kind in ("finished", "requeued") else None
        )
        synced_at = pruned_at = -_PRUNE_SECONDS
        while True:
            self._wake.clear()
            with suppress(StorageError):  # the ledger has reported it
                has_work = self.is_daemon or bool(self.runs.active or self._foreground)
                if has_work and time.monotonic() > synced_at + _POLL_SECONDS / 4:
                    synced_at = time.monotonic()
                    await self._sync_with_other_processes()
                if self.runs.ledger.problem:
                    await self.runs.ledger.probe()
                await (self._start_queued() if self.is_daemon else self._start_foreground())
                if has_work and time.monotonic() > pruned_at + _PRUNE_SECONDS:
                    await self.runs.ledger.write(self._prune)
                    pruned_at = time.monotonic()
            await wait_at_most(self._wake, _POLL_SECONDS if self.is_daemon else _POLL_SECONDS / 4)

    async def drain(self, seconds: float) -> None:
        """Lets running tasks end, briefly, and puts the rest back in the queue."""
        self.runs.is_stopping = True
        if self.runs.active and seconds:
            await asyncio.wait([run.task for run in self.runs.active.values()], timeout=seconds)
        await self.runs.interrupt(list(self.runs.active))

    async def _update(self, typed: str, change: Callable[[LedgerTransaction, Job], None]) -> Job:
        """Change the job with the id that the user typed, and return it as it then stands."""

        def update(tx: LedgerTransaction) -> Job:
            change(tx, job := tx.find(typed))
            return tx.find(job.id)

        job = await self.runs.ledger.write(update)
        self._wake.set()
        return job

    async def _sync_with_other_processes(self) -> None:
        """Another process may have died with a job, or asked us to cancel one of ours."""
        ledger, ids = self.runs.ledger, list(self.runs.active)
        if await ledger.read(self._orphans):
            await ledger.write(self._recover)
        for job in await ledger.read(lambda tx: list(map(tx.get, ids))):
            if job and job.status == "cancelling":
                self.runs.stop(job.id)

    def _orphans(self, tx: LedgerTransaction) -> list[Job]:
        return [job for job in tx.having("", "running", "cancelling") if not self.runs.owners.is_alive(job.owner)]

    def _recover(self, tx: LedgerTransaction) -> None:
        for job in self._orphans(tx):
            transitions.release(tx, job.id, "crash", "Its process died.", self.runs.owners.suspects(job.owner))

    def _prune(self, tx: LedgerTransaction) -> None:
        self.runs.owners.forget_the_dead(but={job.owner for job in tx.having("", "running")})
        if prune(tx, self.solver.config.jobs.keep_days):
            tx.next_steps["retention"] = self._prune

    async def _start_queued(self) -> None:
        limits = {"solve": self.solver.config.node.slots + 2, "batch": _BATCHES_AT_ONCE}
        limits |= dict.fromkeys(ON_A_REPOSITORY, 1)
        for kind, limit in limits.items():
            while self.runs.count(kind) < limit and not self.runs.is_stopping:
                if not (job := await self.runs.ledger.write(partial(self._take_next, kind))):
                    break
                self._spawn(job, ignore)

    async def _start_foreground(self) -> None:
        def start(id: str, tx: LedgerTransaction) -> Job | None:
            job = tx.get(id)
            if job is None or job.is_paused or (job.kind in ON_A_REPOSITORY and self.runs.count(job.kind)):
                return None
            return transitions.start(tx, id, self.runs.owners.own_id())

        for id, emit in list(self._foreground.items()):
            if job := await self.runs.ledger.write(partial(start, id)):
                self._spawn(job, emit)

    def _take_next(self, kind: str, tx: LedgerTransaction) -> Job | None:
        while job := transitions.start_next(tx, "", kind, self.runs.owners.own_id()):
            history = tx.history(job)
            if history[0].data["settings"] == self.settings or any(entry.kind == "revived" for entry in history):
                return job
            transitions.abandon(tx, job.id, _OTHER_SETTINGS)
        return None

    def _spawn(self, job: Job, emit: Emit) -> None:
        tries = self.solver.config.jobs.tries if self.is_daemon else 1
        self.runs.spawn(job.id, job.trace, job.kind, self._watched(job, partial(self._run, job)), tries, emit)

    def _watched(self, job: Job, work: Work[T]) -> Work[T]:
        """Watch a job that has met a crash, so that the next crash shows whether it had a part."""

        async def watched(emit: Emit) -> tuple[T, Change]:
            is_suspect = await self.runs.ledger.read(lambda tx: needs_isolation(tx.history(job)))
            async with self._isolation if is_suspect else nullcontext():
                return await self.runs.owners.record.watch(job.id, work(emit))

        return watched if job.crashes and job.kind != "batch" else work

    async def _run(self, job: Job, emit: Emit) -> tuple[object, Change]:
        if job.kind in ON_A_REPOSITORY:
            return await self.repositories.run(job.id, emit)
        if job.kind != "batch":
            return await self._resume(job, emit)
        options = await self.runs.ledger.read(lambda tx: codec.load(Options, tx.entry(job.first).data["options"]))
        await self.prepare_for_batch(options, emit)
        await Batch(job.id, self.runs, self.capacity, self._spawn_task).run()
        return None, lambda tx: transitions.finish_batch(tx, job.id)

    def _spawn_task(self, job: Job) -> asyncio.Task[Result]:
        """A batch's task gets one try, since it waits for nodes and retries engines itself."""
        return self.runs.spawn(job.id, job.trace, "task", self._watched(job, partial(self._resume, job)), 1)

    async def _resume(self, job: Job, emit: Emit) -> tuple[Result, Change]:
        return await self._solve(await self.runs.ledger.read(lambda tx: order_for(job, tx.history(job))), emit)

    async def _solve(self, order: SolveOrder, emit: Emit) -> tuple[Result, Change]:
        started = time.monotonic()
        latest = await self.runs.ledger.read(latest_results) if order.urgency == "solve" else []
        result = await self.solver.solve(replace(order, latest=latest), emit)
        is_good = result.verdict in (Verdict.VERIFIED, Verdict.RAN)
        node = self.solver.config.node.name
        return result, transitions.with_result(order.id, result.to_dict(), is_good, started, node)

    async def prepare_for_batch(self, options: Options, emit: Emit) -> None:
        """Check --model and --python first, so that a bad one is one error and not one for each task."""
        await self.solver.pool.prepare(options.model, emit)
        with suppress(MissingError):
            await self.solver.sandboxes.choose(interpreter_for(DEFAULT_LANGUAGE), options.python, emit)


def _resume_if_paused(tx: LedgerTransaction, job: Job) -> None:
    if job.is_paused:
        tx.append(job.id, "resumed", {})
