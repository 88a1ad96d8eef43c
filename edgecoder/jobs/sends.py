"""Lists the text that jobs have sent off this machine, newest first."""

from typing import Any

from edgecoder.jobs.database import RECEIVER
from edgecoder.jobs.job import Entry
from edgecoder.jobs.transaction import LedgerTransaction

PAGE = 30
_OF_A_TASK = (
    "EXISTS (SELECT 1 FROM jobs WHERE id = ledger.job AND (instr(lower(summary), lower(?)) OR instr(id, ?) = 1))"
)


def latest_send(tx: LedgerTransaction) -> tuple[int, int]:
    """Return a value that changes when the list does. Retention changes it too."""
    ends = "SELECT (SELECT min(seq) FROM ledger), (SELECT max(seq) FROM ledger WHERE kind = 'sent')"
    oldest, newest = tx.db.execute(ends).fetchone()
    return oldest or 0, newest or 0


def sends(tx: LedgerTransaction, before: int = 0, node: str = "", task: str = "") -> dict[str, Any]:
    """Return one page. `task` is a part of a job's summary, or the beginning of its id."""
    where, values = ["kind = 'sent' AND seq < ?"], list[object]([before or 2**62])
    if node:
        where.append(f"{RECEIVER} = ?")
        values.append(node)
    if task:
        where.append(_OF_A_TASK)
        values += [task, task]
    found = list(tx.entries(f"{' AND '.join(where)} ORDER BY seq DESC LIMIT ?", [*values, PAGE + 1]))
    return {"sent": [_row(tx, entry) for entry in found[:PAGE]], "has_more": len(found) > PAGE}


def receivers(tx: LedgerTransaction) -> list[str]:
    """Each name costs one look in the index, however much was sent to it."""
    following = f"SELECT {RECEIVER} FROM ledger WHERE kind = 'sent' AND {RECEIVER} > ? ORDER BY 1 LIMIT 1"
    names = [""]
    while row := tx.db.execute(following, [names[-1]]).fetchone():
        names.append(row[0])
    return names[1:]


def _row(tx: LedgerTransaction, entry: Entry) -> dict[str, Any]:
    job = tx.get(entry.job)
    head = {"seq": entry.seq, "at": entry.at / 1000, "job": entry.job, "summary": job.summary if job else None}
    return head | {key: entry.data[key] for key in ("node", "model", "secrets", "bytes")}
