"""Keeps files' vectors between jobs. It is only a cache: what cannot be read is made again, and no error gets out."""

import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_BUSY_SECONDS = 2.0
_KEYS_AT_ONCE = 900
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# A model is the same one if it embeds a fixed text this nearly alike. Machines differ in their last digits.
_SAME_MODEL = 0.995
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS models (name TEXT NOT NULL, sample BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS files (key BLOB PRIMARY KEY, hour INT, total INT, checksum INT, rows BLOB);
"""
# Another job may have got further with the same file.
_KEEP_THE_LONGER = """
    INSERT INTO files VALUES (?, ?, ?, ?, ?) ON CONFLICT (key)
    DO UPDATE SET hour = excluded.hour, checksum = excluded.checksum, rows = excluded.rows
    WHERE length(excluded.rows) > length(rows)
"""

_T = TypeVar("_T")


@dataclass(frozen=True)
class FileVectors:
    """The vectors of a file's first passages. A job that runs out of time leaves fewer than `total`."""

    total: int
    rows: NDArray[np.void]  # of `row_type`

    @property
    def is_whole(self) -> bool:
        return len(self.rows) >= self.total


def row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("start", "<u4"), ("end", "<u4"), ("vector", "<f2", (width,))])


class VectorCache:
    """It holds no text and no path. Any number of threads and processes may share one."""

    def __init__(self, folder: Path, most_bytes: int, clock: Callable[[], float] = time.time) -> None:
        self.path = folder / "vectors.sqlite"
        self.problem: str | None = None
        self._most_bytes = most_bytes
        self._clock = clock

    def model_mark(self, name: str, sample: NDArray[np.float32]) -> bytes:
        """Return what stands for the model in keys. A name alone will not do, since it can be given other weights."""
        own = sample.astype("<f4").tobytes()

        def find(database: sqlite3.Connection) -> bytes:
            for (known,) in database.execute("SELECT sample FROM models WHERE name = ? ORDER BY rowid", (name,)):
                is_alike = isinstance(known, bytes) and len(known) == len(own)
                if is_alike and np.frombuffer(known, "<f4") @ sample > _SAME_MODEL:
                    return bytes(known)
            database.execute("INSERT INTO models VALUES (?, ?)", (name, own))
            database.execute("DELETE FROM models WHERE rowid <= last_insert_rowid() - 20")
            return own

        return name.encode(errors="replace") + (self._using(find) or own)

    def load(self, keys: Sequence[bytes], width: int) -> dict[bytes, FileVectors]:
        found: dict[bytes, FileVectors] = {}
        kind, hour = row_type(width), self._hour()

        def read(database: sqlite3.Connection) -> None:
            stale, damaged = [], []
            for at in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[at : at + _KEYS_AT_ONCE]
                query = f"SELECT key, hour, total, checksum, rows FROM files WHERE key IN ({','.join('?' * len(some))})"
                for key, used, total, checksum, rows in database.execute(query, some).fetchall():
                    if isinstance(rows, bytes) and checksum == _checksum(key, total, rows):
                        found[key] = FileVectors(total, np.frombuffer(rows, kind))
                        if used != hour:
                            stale.append((hour, key))
                    else:
                        damaged.append((key,))
            database.executemany("DELETE FROM files WHERE key = ?", damaged)
            database.executemany("UPDATE files SET hour = ? WHERE key = ?", stale)

        self._using(read)
        return found

    def save(self, files: Mapping[bytes, FileVectors]) -> None:
        def write(database: sqlite3.Connection) -> None:
            for key, file in files.items():
                rows = file.rows.tobytes()
                values = (key, self._hour(), file.total, _checksum(key, file.total, rows), rows)
                database.execute(_KEEP_THE_LONGER, values)
            while _size(database) > self._most_bytes:
                tenth = "(SELECT count(*) / 10 + 1 FROM files)"
                oldest = f"SELECT rowid FROM files ORDER BY hour, rowid LIMIT {tenth}"
                if not database.execute(f"DELETE FROM files WHERE rowid IN ({oldest})").rowcount:
                    break

        if files:
            self._using(write)

    def _hour(self) -> int:
        return int(self._clock() // 3600)

    def _using(self, work: Callable[[sqlite3.Connection], _T]) -> _T | None:
        for may_start_afresh in (True, False):
            try:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not self.path.exists():  # closing a file that another thread has open would drop its locks
                    os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
                with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as database, database:
                    database.executescript(_SCHEMA)
                    return work(database)
            except (sqlite3.Error, OSError) as error:
                if not (may_start_afresh and getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE):
                    self.problem = f"The index of meanings could not be kept in {self.path}: {error}."
                    break
                with suppress(OSError):
                    self.path.unlink()
        return None


def _checksum(key: bytes, total: object, rows: bytes) -> int:
    return zlib.crc32(rows, zlib.crc32(f"{key!r}{total!r}".encode()))


def _size(database: sqlite3.Connection) -> int:
    pages, free, size = (
        int(database.execute(f"PRAGMA {name}").fetchone()[0]) for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
