"""Gives a running node its ledger. One thread owns the file, so the event loop never waits for a disk."""

import asyncio
import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from edgecoder.core.pacing import wait_at_most
from edgecoder.jobs.database import FILE, MIGRATIONS, StorageError, connect, damaged, explained, transaction
from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.transaction import Change, LedgerTransaction

T = TypeVar("T")
Listener = Callable[[Entry, Job | None], None]

# A command reports a failure itself; only the daemon has a log.
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())

_RETRY_SECONDS = 1.0
_MOST_LOW_PRIORITY = 10_000


@contextmanager
def _open_transaction(db: sqlite3.Connection, path: Path, writes: bool) -> Iterator[LedgerTransaction]:
    try:
        with explained(path, sqlite3.DatabaseError), transaction(db, writes):
            yield LedgerTransaction(db)
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(path, f"an entry cannot be read: {error!r}") from error


@contextmanager
def reading(home: Path) -> Iterator[LedgerTransaction]:
    """Open the ledger for a command that only reads, and so needs no daemon."""
    with closing(connect(home / FILE)) as db, _open_transaction(db, home / FILE, writes=False) as tx:
        yield tx


class Ledger:
    """Changes take effect in the order of the calls. The file is opened on first use."""

    def __init__(self, home: Path) -> None:
        self.path = home / FILE
        self.problem: StorageError | None = None  # why the latest write failed
        self.listeners: list[Listener] = []
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._db: sqlite3.Connection | None = None
        self._waiting: deque[Change] = deque()
        self._flushing: asyncio.Task[None] | None = None
        self._flush_now = asyncio.Event()
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def read(self, query: Callable[[LedgerTransaction], T]) -> T:
        return await self._loop.run_in_executor(self._thread, self._transact, query, False)

    async def write(self, change: Callable[[LedgerTransaction], T]) -> T:
        """Returns once the change, and all before it, is on disk. If it raises, the change was not made."""
        return await self._loop.run_in_executor(self._thread, self._write, change)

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
        if self._flushing:
            self._flushing.cancel()
            await asyncio.wait([self._flushing])
        with suppress(StorageError):
            await self.flush()
        if self._db:
            await self._loop.run_in_executor(self._thread, self._db.close)
        self._thread.shutdown()

    async def _keep_flushing(self) -> None:
        while self._waiting:
            await wait_at_most(self._flush_now, _RETRY_SECONDS)
            self._flush_now.clear()
            with suppress(StorageError):
                await self.flush()

    def _write(self, change: Callable[[LedgerTransaction], T] | None) -> T:
        try:
            if earlier := self._waiting.copy():
                self._transact(partial(_apply_all, earlier), True)
                for _ in earlier:
                    self._waiting.popleft()
            return self._transact(change, True) if change else None  # type: ignore[return-value]
        except StorageError as error:
            if str(error) != str(self.problem):
                _LOG.error("%s", error)
            self.problem = error
            self._loop.call_soon_threadsafe(self.announce)
            raise

    def _transact(self, action: Callable[[LedgerTransaction], T], writes: bool) -> T:
        self._db = self._db or connect(self.path)
        with explained(self.path, OSError), _open_transaction(self._db, self.path, writes) as tx:
            outcome = action(tx)
        if tx.appended:
            self.problem = None
            self._loop.call_soon_threadsafe(self._notify, tx.appended)
        return outcome

    def _notify(self, appended: list[tuple[Entry, Job | None]]) -> None:
        self.announce()
        for listener in self.listeners:
            for entry, job in appended:
                listener(entry, job)


def _apply_all(changes: Iterable[Change], tx: LedgerTransaction) -> None:
    """Apply each change under a savepoint, so that one that fails does not hold up the rest."""
    for change in changes:
        kept = len(tx.appended)
        tx.db.execute("SAVEPOINT change")
        try:
            change(tx)
        except (ValueError, LookupError, TypeError, OverflowError):
            _LOG.exception("An entry could not be recorded")
            tx.db.execute("ROLLBACK TO change")
            del tx.appended[kept:]
        tx.db.execute("RELEASE change")
