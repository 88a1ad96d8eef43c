"""Checks the ledger's hash chain, and that the other tables agree with it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.roles import is_foreign
from edgecoder.jobs import witness
from edgecoder.jobs.database import FILE
from edgecoder.jobs.job import NO_HASH, Entry, Job, after, submitted_by
from edgecoder.jobs.transaction import LedgerTransaction


class Tampered(EdgeCoderError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"The ledger has been changed: {finding}. Do not trust it; restore it from a backup.")


def _chain_start(tx: LedgerTransaction) -> tuple[int, str]:
    """Return the number and hash of the last entry that retention removed."""
    for entry in tx.entries("kind = 'pruned' ORDER BY seq DESC LIMIT 1"):
        with suppress(ValueError, LookupError, TypeError):
            return int(entry.data["through"]), str(entry.data["hash"])
    return 0, NO_HASH


def holds_witnessed(tx: LedgerTransaction) -> bool:
    """Tell whether the ledger still has the entry that was last noted beside it, unless retention removed that."""
    if tx.witnessed is None or tx.witnessed[0] <= _chain_start(tx)[0]:
        return True
    return any(tx.entries("seq = ? AND hash = ?", tx.witnessed))


def _check_link(entry: Entry, seq: int, hash: str) -> None:
    if entry.seq != seq + 1:
        raise Tampered(f"entry {seq + 1} is missing")
    if entry.hash != entry.hash_after(hash):
        raise Tampered(f"entry {entry.seq} does not match its hash")
    if is_foreign(entry.kind, entry.role):
        raise Tampered(f"entry {entry.seq} is of the kind {entry.kind!r}, which the role {entry.role!r} may not write")


def _check_status(job: Job, history: list[Entry]) -> None:
    derived = submitted_by(history[0]) if history and history[0].kind == "submitted" else None
    for entry in history[1:]:
        derived = after(derived, entry) if derived and derived.allows(entry.kind) else None
    if derived != job:
        raise Tampered(f"job {job.id} is not what its entries add up to")


def checked(tx: LedgerTransaction, entry: Entry) -> Entry:
    before = tx.db.execute("SELECT seq, hash FROM ledger WHERE seq < ? ORDER BY seq DESC LIMIT 1", [entry.seq])
    _check_link(entry, *(before.fetchone() or _chain_start(tx)))
    return entry


def checked_history(tx: LedgerTransaction, job: Job) -> list[Entry]:
    """Return one job's entries, each checked against its neighbours. Raises Tampered."""
    history = tx.history(job)
    for entry in history:
        checked(tx, entry)
        for following in tx.entries("seq > ? ORDER BY seq LIMIT 1", [entry.seq]):
            _check_link(following, entry.seq, entry.hash)
    _check_status(job, history)
    return history


def checked_entries(tx: LedgerTransaction) -> Iterator[Entry]:
    """Yield every entry. Raises Tampered on reaching one that does not follow from the last."""
    seq, hash = _chain_start(tx)
    for entry in tx.entries("true ORDER BY seq"):
        _check_link(entry, seq, hash)
        if entry.kind == "submitted" and tx.get(entry.job) is None:
            raise Tampered(f"job {entry.job} is missing")
        seq, hash = entry.seq, entry.hash
        yield entry
    if seq != tx.head():
        raise Tampered(f"the entries after {seq} are missing")
    if not holds_witnessed(tx):
        raise EdgeCoderError(
            f"The ledger has lost its latest entries: it was cut short, or replaced by an older copy. Restore {FILE} "
            f"and {FILE}-wal from a later backup, or delete {FILE}{witness.SUFFIX} to accept the ledger as it is."
        )


def check_all(tx: LedgerTransaction) -> dict[str, int | str]:
    (finding,) = tx.db.execute("PRAGMA integrity_check(1)").fetchone()
    if finding != "ok":
        raise Tampered(f"its file is damaged ({' '.join(finding.split())})")
    entries, head = 0, NO_HASH
    for entry in checked_entries(tx):
        entries, head = entries + 1, entry.hash
    counts: Counter[tuple[str, str]] = Counter()
    for job in tx.jobs("true"):
        _check_status(job, tx.history(job))
        counts[job.parent, job.status] += 1
    if counts != Counter({(parent, status): jobs for parent, status, jobs in tx.db.execute("SELECT * FROM counts")}):
        raise Tampered("its counts of jobs are wrong")
    # A batch whose submission was interrupted has left tasks, but no job.
    accepted = sum(jobs for (parent, _), jobs in counts.items() if not parent or tx.get(parent))
    return {"entries": entries, "jobs": accepted, "head": head}
