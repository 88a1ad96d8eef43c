"""Opens and upgrades the ledger's SQLite file, and explains its failures to the user."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.jobs import witness

FILE = "jobs.sqlite"
_APPLICATION_ID = int.from_bytes(b"EdCo")
_BUSY_SECONDS = 30
_SMALLEST_PAGE = 512
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON", "journal_size_limit = 8388608")

# A release may append to this list, and never change what is in it. The file's version is its length.
# Only `ledger` is a record. The other tables are indexes, kept in step in the same transaction.
MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE ledger (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, job TEXT NOT NULL, trace TEXT NOT NULL,
            kind TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)""",
        "CREATE INDEX ledger_by_job ON ledger (job)",
        "CREATE INDEX ledger_sent ON ledger (kind) WHERE kind = 'sent'",
        "CREATE INDEX ledger_pruned ON ledger (kind) WHERE kind = 'pruned'",
        """CREATE TABLE jobs (
            first INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT, trace TEXT, parent TEXT, summary TEXT,
            origin TEXT, key TEXT, fingerprint TEXT, created INTEGER, updated INTEGER, status TEXT, owner TEXT,
            not_before INTEGER, errors INTEGER, crashes INTEGER, escalated INTEGER, last INTEGER, verdict TEXT,
            error TEXT)""",
        "CREATE INDEX jobs_by_parent ON jobs (parent)",
        "CREATE INDEX jobs_by_status ON jobs (parent, status)",
        "CREATE INDEX jobs_queued ON jobs (parent, kind) WHERE status = 'queued'",
        "CREATE INDEX jobs_by_end ON jobs (parent, last) WHERE last IS NOT NULL",
        "CREATE INDEX jobs_by_trace ON jobs (trace)",
        "CREATE UNIQUE INDEX jobs_by_key ON jobs (key) WHERE key IS NOT NULL",
        "CREATE TABLE counts (parent TEXT, status TEXT, jobs INTEGER, PRIMARY KEY (parent, status)) WITHOUT ROWID",
        "CREATE TABLE tallies (minute INTEGER, name TEXT, amount INTEGER, PRIMARY KEY (minute, name)) WITHOUT ROWID",
    ],
]
# The node that a `sent` entry went to. Python writes some JSON that SQLite refuses, such as NaN.
RECEIVER = "iif(json_valid(body), json_extract(body, '$.node'), NULL)"
# These need no new format, since SQLite keeps an index in step for a release that does not know of it.
INDEXES = {
    "ledger_own": "ON ledger (kind) WHERE job = ''",
    "ledger_sent_to": f"ON ledger (kind, {RECEIVER}) WHERE kind = 'sent'",
}


class StorageError(MissingError):
    """The ledger cannot be read or written just now."""


class Unusable(StorageError):
    """The file is damaged, or not ours. It is left as it is."""


def damaged(path: Path, cause: str) -> Unusable:
    return Unusable(
        f"{path} is damaged ({cause}), and has been left as it is. Stop the node, then restore the file from a "
        f"backup, or move {path.name}* to another folder to begin a new history."
    )


@contextmanager
def explained(path: Path, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")):
            raise damaged(path, str(error)) from None
        advice = "Free some disk space, or check the file's permissions"
        if name.startswith("SQLITE_BUSY"):
            advice = "Close the program that holds it"
        raise StorageError(f"Cannot use {path}: {error}. {advice}. Nothing that it holds is lost.") from None


@contextmanager
def transaction(db: sqlite3.Connection, writes: bool) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    with db:
        yield


def connect(path: Path) -> sqlite3.Connection:
    with explained(path, sqlite3.DatabaseError, OSError), ExitStack() as on_failure:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The traces are looked for first, since another process may be creating the ledger just now.
        has_traces = any(os.path.exists(f"{path}{suffix}") for suffix in ("-wal", witness.SUFFIX))
        if not has_traces and not os.path.lexists(path):
            _create(path)
        inode_of(path)  # SQLite takes an empty file for a new database, and deletes its write-ahead log
        db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        on_failure.callback(db.close)
        version = _version(db, path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        for pragma in _PRAGMAS:
            db.execute(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            _upgrade(db, path)
        _add_indexes(db)
        on_failure.pop_all()
    return db


def inode_of(path: Path) -> int:
    """Raises Unusable if the file is gone or cut short."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise Unusable(
            f"{path} is missing, though this node has had one. Stop the node, then restore the file from a backup, "
            f"or move {path.name}* to another folder to begin a new history."
        ) from None
    # A checkpoint that met a full disk may leave part of a page, which the write-ahead log still holds.
    if status.st_size < _SMALLEST_PAGE or (status.st_size % _SMALLEST_PAGE and not os.path.exists(f"{path}-wal")):
        raise damaged(path, f"it is cut short, at {status.st_size:,} bytes")
    return status.st_ino


def _create(path: Path) -> None:
    """The file gets its name only when it is complete, so an empty ledger is always a damaged one."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".new-ledger-") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)  # SQLite gives its side files the same mode
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            _upgrade(db, path)
            _add_indexes(db)
            db.execute("PRAGMA journal_mode = WAL")
        with suppress(FileExistsError):
            os.link(draft, path)


def _version(db: sqlite3.Connection, path: Path) -> int:
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise damaged(path, "it is another program's database")
    if version > len(MIGRATIONS):
        raise Unusable(f"{path} was written by a newer EdgeCoder (format {version}). Upgrade.")
    return int(version)


def _upgrade(db: sqlite3.Connection, path: Path) -> None:
    with transaction(db, writes=True):
        for steps in MIGRATIONS[_version(db, path) :]:  # read again: another process may have upgraded it
            for step in steps:
                db.execute(step)
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _add_indexes(db: sqlite3.Connection) -> None:
    """Queries only run slower without them, so a full disk must not keep the ledger from being read."""
    for name in INDEXES.keys() - {name for (name,) in db.execute("SELECT name FROM sqlite_master")}:
        with suppress(sqlite3.OperationalError):
            db.execute(f"CREATE INDEX IF NOT EXISTS {name} {INDEXES[name]}")
