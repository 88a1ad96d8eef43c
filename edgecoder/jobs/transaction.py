"""Reads and writes the ledger's tables within one transaction. A job changes only through `append`."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.core.roles import Role, writer_of
from edgecoder.jobs import tally_tables
from edgecoder.jobs.job import NO_HASH, Entry, Job, Status, after, submitted_by
from edgecoder.jobs.witness import Head

_JOB_COLUMNS = ", ".join(field.name for field in fields(Job))
_ENTRY_COLUMNS = "seq, at, job, trace, kind, body, hash"
_SHORTEST_PREFIX = 4

Change = Callable[["LedgerTransaction"], object]


class NoSuchJob(InputError):
    pass


def now() -> int:
    return time.time_ns() // 1_000_000


class LedgerTransaction:
    def __init__(self, db: sqlite3.Connection, witnessed: Head | None = None) -> None:
        self.db = db
        self.witnessed = witnessed
        self.appended: list[tuple[Entry, Job | None]] = []
        # A large change does one step, and leaves the next here, under its job's id, for a later transaction.
        self.next_steps: dict[str, Change] = {}

    def append(
        self, job_id: str, kind: str, data: dict[str, Any], trace: str = "", role: Role | None = None
    ) -> Job | None:
        """Returns the job as it now stands, or None if the entry cannot follow its status and was left out.

        Raises NotItsKind if the role does not own the kind.
        """
        data = data | {"role": writer_of(kind, role)}
        before = self.get(job_id) if job_id else None
        is_allowed = before is None if kind == "submitted" else before is not None and before.allows(kind)
        if job_id and not is_allowed:
            return None
        tally_tables.prepare(self)
        (seq, hash), body = self._last(), json.dumps(data, separators=(",", ":"))
        row = (seq + 1, now(), job_id, before.trace if before else trace, kind, body)
        entry = Entry(*row, Entry(*row).hash_after(hash))
        self.db.execute(f"INSERT INTO ledger ({_ENTRY_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, entry.hash))
        job = after(before, entry) if before else submitted_by(entry) if job_id else None
        if job and job is not before:
            self._index(job, before)
        tally_tables.record(self, entry, before, job)
        self.appended.append((entry, job))
        return job

    def head(self) -> int:
        """Return the highest number that an entry ever had."""
        row = self.db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'ledger'").fetchone()
        return int(row[0]) if row else 0

    def get(self, job_id: str) -> Job | None:
        return next(self.jobs("id = ?", [job_id]), None)

    def find(self, typed: str) -> Job:
        """Find a job by its id or a prefix of it. On a peer, a trace id finds the subtask that it served last."""
        wanted = typed.strip().lower()
        span = [wanted, wanted + "g"] if len(wanted) >= _SHORTEST_PREFIX and wanted.isascii() else ["", ""]
        found = list(self.jobs("id >= ? AND id < ? LIMIT 2", span))
        if len(found) > 1:
            raise NoSuchJob(f"Several jobs begin with {wanted}. Give more of the id.")
        found = found or list(self.jobs("trace >= ? AND trace < ? ORDER BY trace DESC, first DESC LIMIT 1", span))
        if not found:
            is_short = 0 < len(wanted) < _SHORTEST_PREFIX
            advice = f"Give at least {_SHORTEST_PREFIX} characters of its id. " if is_short else ""
            raise NoSuchJob(
                f"There is no job {typed[:100]!r} on this node. {advice}`edgecoder jobs list` shows the latest."
            )
        return found[0]

    def jobs(self, where: str, values: Sequence[object] | Mapping[str, object] = ()) -> Iterator[Job]:
        return (Job(*row) for row in self.db.execute(f"SELECT {_JOB_COLUMNS} FROM jobs WHERE {where}", values))

    def latest(
        self, limit: int, statuses: Sequence[Status] = (), parent: str = "", before: Job | None = None
    ) -> list[Job]:
        page = [before.first if before else 2**62, limit]
        order = "first < ? ORDER BY first DESC LIMIT ?"
        if not statuses:
            return list(self.jobs(f"parent = ? AND {order}", [parent, *page]))
        where = f"parent = ? AND status = ? AND {order}"
        found = [job for status in statuses for job in self.jobs(where, [parent, status, *page])]
        return sorted(found, key=lambda job: -job.first)[:limit]

    def having(self, parent: str, *statuses: Status, limit: int = -1) -> list[Job]:
        """The limit is for each status."""
        where = "parent = ? AND status = ? LIMIT ?"
        return [job for status in statuses for job in self.jobs(where, [parent, status, limit])]

    def counts(self, parent: str = "") -> dict[str, int]:
        return dict(self.db.execute("SELECT status, jobs FROM counts WHERE parent = ? AND jobs > 0", [parent]))

    def entries(self, where: str, values: Sequence[object] = ()) -> Iterator[Entry]:
        return (Entry(*row) for row in self.db.execute(f"SELECT {_ENTRY_COLUMNS} FROM ledger WHERE {where}", values))

    def entry(self, seq: int) -> Entry:
        for entry in self.entries("seq = ?", [seq]):
            return entry
        raise LookupError(f"entry {seq} is missing")

    def history(self, job: Job, since: int = 0, limit: int = -1) -> list[Entry]:
        return list(self.entries("job = ? AND seq > ? ORDER BY seq LIMIT ?", [job.id, since, limit]))

    def _last(self) -> tuple[int, str]:
        if self.appended:
            return self.appended[-1][0].seq, self.appended[-1][0].hash
        row = self.db.execute("SELECT hash FROM ledger ORDER BY seq DESC LIMIT 1").fetchone()
        return self.head(), row[0] if row else NO_HASH

    def _index(self, job: Job, before: Job | None) -> None:
        values = list(vars(job).values())
        self.db.execute(f"REPLACE INTO jobs ({_JOB_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values)
        count = "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs"
        self.db.execute(count, [job.parent, job.status, 1])
        if before:
            self.db.execute(count, [before.parent, before.status, -1])
