"""Gives a running node its ledger. One thread writes and others read, so no read waits for a write."""

import asyncio
import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from edgecoder.core.pacing import cancel_all, wait_at_most
from edgecoder.core.roles import NotItsKind
from edgecoder.jobs.audit import holds_witnessed
from edgecoder.jobs.database import (
    FILE,
    MIGRATIONS,
    StorageError,
    connect,
    damaged,
    explained,
    inode_of,
    transaction,
)
from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.transaction import Change, LedgerTransaction
from edgecoder.jobs.witness import Head, witness, witnessed

T = TypeVar("T")
Listener = Callable[[Entry, Job | None], None]

# A command reports a failure itself; only the daemon has a log.
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())

_RETRY_SECONDS = 1.0
_MOST_LOW_PRIORITY = 10_000
_READERS = 3
# A writer in another process has no place in our queue. At first SQLite has it look at least this often.
_SECONDS_BETWEEN_STEPS = 0.025


@contextmanager
def _open_transaction(
    db: sqlite3.Connection, path: Path, writes: bool, head: Head | None = None
) -> Iterator[LedgerTransaction]:
    try:
        with explained(path, sqlite3.DatabaseError), transaction(db, writes):
            yield LedgerTransaction(db, head)
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(path, f"an entry cannot be read: {error!r}") from error


@contextmanager
def reading(home: Path) -> Iterator[LedgerTransaction]:
    """Open the ledger for a command that only reads, and so needs no daemon."""
    path = home / FILE
    with closing(connect(path)) as db, _open_transaction(db, path, writes=False, head=witnessed(path)) as tx:
        yield tx


class Ledger:
    """Changes take effect in the order of the calls. The file is opened on first use."""

    def __init__(self, home: Path) -> None:
        self.path = home / FILE
        self.problem: StorageError | None = None  # why the latest write failed
        self.listeners: list[Listener] = []
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._readers = ThreadPoolExecutor(_READERS, "ledger-reader")
        self._connections: dict[int, sqlite3.Connection] = {}  # by thread
        self._connecting = threading.Lock()
        self._inode: int | None = None
        self._keeps_witness = False
        self._next_steps: dict[str, Change] = {}
        self._stepping: dict[str, asyncio.Task[None]] = {}
        self._waiting: deque[Change] = deque()
        self._flushing: asyncio.Task[None] | None = None
        self._flush_now = asyncio.Event()
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def read(self, query: Callable[[LedgerTransaction], T]) -> T:
        return await self._loop.run_in_executor(self._readers, self._read, query)

    async def write(self, change: Callable[[LedgerTransaction], T]) -> T:
        """Returns once the change, and all before it, is on disk. If it raises, the change was not made."""
        return await self._loop.run_in_executor(self._thread, self._write, change)

    async def write_in_steps(self, step: Callable[[LedgerTransaction], T | None]) -> T:
        """Repeat the step until it returns a true value. Other writes go between."""
        while not (outcome := await self.write(step)):
            await asyncio.sleep(_SECONDS_BETWEEN_STEPS)
        return outcome

    async def await_steps(self, job_id: str) -> None:
        """Wait for the steps that a change to this job left for later. They go on if the caller goes away."""
        while job_id in self._stepping:
            await self.next_change().wait()
            if self.problem:
                raise self.problem

    def write_later(self, change: Change, low_priority: bool = False) -> None:
        """Queue the record of something that has happened. If the disk is full, it is kept until there is room."""
        if not low_priority:
            self._flush_now.set()
        if not low_priority or len(self._waiting) < _MOST_LOW_PRIORITY:
            self._waiting.append(change)
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._keep_flushing())

    async def flush(self) -> None:
        await self._loop.run_in_executor(self._thread, self._write, None)

    async def probe(self) -> None:
        """Finds out whether a problem has passed, by a write that changes nothing."""
        await self.write(lambda tx: tx.db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}"))
        self.problem = None

    def next_change(self) -> asyncio.Event:
        """Return an event that the next change sets. Take it before reading, so that no change is missed."""
        return self._changed

    def announce(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def aclose(self) -> None:
        with suppress(StorageError):
            await self.flush()
        await cancel_all([*self._stepping.values(), *filter(None, [self._flushing])])
        await self._loop.run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown()

    async def _keep_stepping(self, key: str) -> None:
        try:
            while key in self._next_steps:
                await asyncio.sleep(_RETRY_SECONDS if self.problem else _SECONDS_BETWEEN_STEPS)
                step = self._next_steps.pop(key)
                try:
                    await self.write(step)
                except StorageError:
                    self._next_steps.setdefault(key, step)
        finally:
            del self._stepping[key]
            self.announce()

    async def _keep_flushing(self) -> None:
        while self._waiting:
            await wait_at_most(self._flush_now, _RETRY_SECONDS)
            self._flush_now.clear()
            with suppress(StorageError):
                await self.flush()

    def _write(self, change: Callable[[LedgerTransaction], T] | None) -> T:
        try:
            if earlier := self._waiting.copy():
                self._transact(partial(_apply_all, earlier))
                for _ in earlier:
                    self._waiting.popleft()
            return self._transact(change) if change else None  # type: ignore[return-value]
        except StorageError as error:
            if str(error) != str(self.problem):
                _LOG.error("%s", error)
            self.problem = error
            self._loop.call_soon_threadsafe(self.announce)
            raise

    def _read(self, query: Callable[[LedgerTransaction], T]) -> T:
        with explained(self.path, OSError), _open_transaction(self._connection(), self.path, writes=False) as tx:
            return query(tx)

    def _transact(self, change: Callable[[LedgerTransaction], T]) -> T:
        with explained(self.path, OSError):
            db = self._connection()
            # SQLite would go on writing to a file that has lost its name, and all of that would vanish.
            if inode_of(self.path) != self._inode:
                raise damaged(self.path, "it was replaced while in use")
            with _open_transaction(db, self.path, writes=True) as tx:
                outcome = change(tx)
        if tx.appended:
            self.problem = None
            if self._keeps_witness:
                last, _ = tx.appended[-1]
                witness(self.path, (last.seq, last.hash))
        if tx.appended or tx.next_steps:
            self._loop.call_soon_threadsafe(self._committed, tx)
        return outcome

    def _connection(self) -> sqlite3.Connection:
        if db := self._connections.get(threading.get_ident()):
            return db
        with self._connecting:
            db = self._connections[threading.get_ident()] = connect(self.path)
            if self._inode is None:
                self._inode = inode_of(self.path)
                # A note that disagrees with the ledger is evidence of a loss, so it is left for `jobs check`.
                with _open_transaction(db, self.path, writes=False, head=witnessed(self.path)) as tx:
                    self._keeps_witness = holds_witnessed(tx)
        return db

    def _disconnect(self) -> None:
        self._readers.shutdown()
        for db in self._connections.values():
            db.close()

    def _committed(self, tx: LedgerTransaction) -> None:
        self._next_steps |= tx.next_steps
        for key in tx.next_steps.keys() - self._stepping.keys():
            self._stepping[key] = asyncio.create_task(self._keep_stepping(key))
        self.announce()
        for listener in self.listeners:
            for entry, job in tx.appended:
                listener(entry, job)


def _apply_all(changes: Iterable[Change], tx: LedgerTransaction) -> None:
    """Apply each change under a savepoint, so that one that fails does not hold up the rest."""
    for change in changes:
        kept = len(tx.appended)
        tx.db.execute("SAVEPOINT change")
        try:
            change(tx)
        except (ValueError, LookupError, TypeError, OverflowError, NotItsKind):
            _LOG.exception("An entry could not be recorded")
            tx.db.execute("ROLLBACK TO change")
            del tx.appended[kept:]
        tx.db.execute("RELEASE change")
