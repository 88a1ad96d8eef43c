"""Keeps the totals of each minute and each hour in step with the ledger, so that a chart never has to read it.

The first release counted by other rules. When it has written to the file, the totals are counted afresh.
"""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.tallies import COUNTED_KINDS, ORIGIN_KINDS, outcome_of, tallies_for

if TYPE_CHECKING:
    from edgecoder.jobs.transaction import LedgerTransaction

ENTRIES_A_STEP = 2000
_MINUTES_KEPT_BY_HOUR = 8 * 1440  # a day more than the longest chart
# These are no part of the file's format, so the first release can still open it.
_TABLES = (
    "hourly_tallies (minute INTEGER, name TEXT, amount INTEGER, PRIMARY KEY (minute, name)) WITHOUT ROWID",
    # Its one row says that the entries after `uncounted`, up to `head`, are in the totals.
    "tallied (uncounted INTEGER, head INTEGER)",
)


def progress(tx: "LedgerTransaction") -> int | None:
    """Return the latest entry that is not counted yet, or 0. None means that the totals are not ours."""
    if not tx.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'tallied'").fetchone():
        return None
    row = tx.db.execute("SELECT uncounted FROM tallied WHERE head = ?", [tx.head()]).fetchone()
    return int(row[0]) if row else None


def recount(tx: "LedgerTransaction") -> None:
    """Do one step of the counting that is left. The newest entries go first, since the charts show those."""
    if (uncounted := progress(tx)) is None:
        uncounted = _start_afresh(tx)
    if not uncounted:
        return
    left = max(0, uncounted - ENTRIES_A_STEP)
    for entry in list(tx.entries(f"seq > ? AND seq <= ? AND +kind IN {COUNTED_KINDS}", [left, uncounted])):
        with suppress(ValueError, LookupError, TypeError):  # a damaged entry is for `jobs check` to report
            _count(tx, entry, tx.get(entry.job) if entry.kind == "finished" else None)
    (left,) = tx.db.execute("SELECT coalesce(max(seq), 0) FROM ledger WHERE seq <= ?", [left]).fetchone()
    tx.db.execute("UPDATE tallied SET uncounted = ?", [left])
    if left:
        tx.next_steps["recount"] = recount


def prepare(tx: "LedgerTransaction") -> None:
    """Call this before an entry is appended."""
    if (uncounted := progress(tx)) is None:
        recount(tx)
    elif uncounted:
        tx.next_steps["recount"] = recount


def record(tx: "LedgerTransaction", entry: Entry, before: Job | None, job: Job | None) -> None:
    """Count an entry that has just been appended. A retry takes back the job's earlier ending."""
    tx.db.execute("UPDATE tallied SET head = ?", [entry.seq])
    _count(tx, entry, job)
    if entry.kind == "revived" and before and before.last and before.last > (progress(tx) or 0):
        ending = tx.entry(before.last)
        for name, amount in _outcome(tx, before, ending).items():
            for table, minute in _places(ending, name):
                less = f"UPDATE {table} SET amount = amount - ? WHERE minute = ? AND name = ?"
                tx.db.execute(less, [amount, minute, name])


def _start_afresh(tx: "LedgerTransaction") -> int:
    for table in _TABLES:
        tx.db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    for table in ("tallies", "hourly_tallies", "tallied"):
        tx.db.execute(f"DELETE FROM {table}")
    tx.db.execute("INSERT INTO tallied VALUES (?1, ?1)", [tx.head()])
    return tx.head()


def _count(tx: "LedgerTransaction", entry: Entry, job: Job | None) -> None:
    tally = tallies_for(entry)
    if job and job.last == entry.seq:
        tally += _outcome(tx, job, entry)
    for name, amount in tally.items():
        for table, minute in _places(entry, name):
            more = f"INSERT INTO {table} VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount"
            tx.db.execute(more, [minute, name, amount])
    if tally:
        tx.db.execute("DELETE FROM hourly_tallies WHERE minute < ?", [entry.at // 60_000 - _MINUTES_KEPT_BY_HOUR])


def _outcome(tx: "LedgerTransaction", job: Job, ending: Entry) -> Counter[str]:
    last_run = "seq > (SELECT max(seq) FROM ledger WHERE job = ?1 AND seq < ?2 AND kind IN ('submitted', 'revived'))"
    where = f"job = ?1 AND {last_run} AND seq < ?2 AND +kind IN {ORIGIN_KINDS} ORDER BY seq"
    origins = tx.entries(where, [job.id, ending.seq])
    return outcome_of(job, ending, list(origins))


def _places(entry: Entry, name: str) -> list[tuple[str, int]]:
    """An error's text is kept only by the minute, where retention deletes it with its job."""
    minute = entry.at // 60_000
    if name.startswith("error:"):
        return [("tallies", minute)]
    return [("tallies", minute), ("hourly_tallies", minute // 60 * 60)]
