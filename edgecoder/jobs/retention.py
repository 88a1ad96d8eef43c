"""Deletes old jobs. Only the ledger's beginning is cut, and an entry in the chain says where."""

from edgecoder.jobs import transitions
from edgecoder.jobs.job import UNENDED
from edgecoder.jobs.transaction import LedgerTransaction, now

_DAY = 86_400_000
# Pruning goes in steps, so that one transaction does not hold up new jobs.
_ENTRIES_AT_ONCE = 1_000
# A task is kept with its batch, whose entry may come after its own. The tasks of a batch that was never accepted go.
_FIRST_WANTED = f"""first < ? AND (updated >= ? OR EXISTS (
    SELECT 1 FROM jobs AS top WHERE top.id = iif(jobs.parent = '', jobs.id, jobs.parent)
    AND (top.updated >= ? OR top.status IN {UNENDED}))) ORDER BY first LIMIT 1"""


def prune(tx: LedgerTransaction, keep_days: float) -> bool:
    """Delete the oldest expired entries, and return whether there may be more to delete."""
    horizon = now() - keep_days * _DAY
    # A killed command's job that no daemon ever resumed would hold back all that came after it.
    for job in list(tx.jobs("parent = '' AND status = 'queued' AND crashes > 0 AND updated < ?", [horizon])):
        transitions.abandon(tx, job.id, "No daemon was started to resume it.")
    (oldest,) = tx.db.execute("SELECT min(seq) FROM ledger").fetchone()
    if oldest is None:
        return False
    bound = min(oldest + _ENTRIES_AT_ONCE, tx.head() + 1)
    recent = tx.db.execute("SELECT seq FROM ledger WHERE seq < ? AND at >= ? ORDER BY seq LIMIT 1", [bound, horizon])
    cut = (recent.fetchone() or [bound])[0]
    cut = next((job.first for job in tx.jobs(_FIRST_WANTED, [cut, horizon, horizon])), cut)
    if cut <= oldest or (cut == oldest + 1 and tx.entry(oldest).kind == "pruned"):
        return False
    tx.append("", "pruned", {"through": cut - 1, "hash": tx.entry(cut - 1).hash})
    gone = tx.db.execute("SELECT count(*), parent, status FROM jobs WHERE first < ? GROUP BY parent, status", [cut])
    tx.db.executemany("UPDATE counts SET jobs = jobs - ? WHERE parent = ? AND status = ?", gone.fetchall())
    tx.db.execute("DELETE FROM counts WHERE jobs <= 0")
    tx.db.execute("DELETE FROM jobs WHERE first < ?", [cut])
    tx.db.execute("DELETE FROM ledger WHERE seq < ?", [cut])
    tx.db.execute("DELETE FROM tallies WHERE minute < ?", [horizon // 60_000])
    return bool(cut == oldest + _ENTRIES_AT_ONCE)
