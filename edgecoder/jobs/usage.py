"""Records what this node's models did for each member, and sums it by day.

Each request is a `used` entry in the ledger. Its day's totals are updated in the same transaction, so a report never
reads the entries. The totals outlive them, since they are small and hold no text.
"""

from datetime import date
from typing import Any

from edgecoder.jobs.transaction import LedgerTransaction

THIS_NODE = ""  # in place of an id, which changes with the key, and which a node outside a mesh lacks

# This needs no new format, since a release that does not know of the table leaves it alone.
_TABLE = """CREATE TABLE IF NOT EXISTS usage (
    day TEXT, member_id TEXT, model TEXT, member TEXT, last INTEGER, requests INTEGER, prompt_tokens INTEGER,
    completion_tokens INTEGER, seconds REAL, estimated_requests INTEGER, PRIMARY KEY (day, member_id, model)
) WITHOUT ROWID"""
_ADD = """INSERT INTO usage VALUES (
    :day, :member_id, :model, :member, :last, 1, :prompt_tokens, :completion_tokens, :seconds, :is_estimated
) ON CONFLICT DO UPDATE SET
    member = :member, last = :last, requests = requests + 1, prompt_tokens = prompt_tokens + :prompt_tokens,
    completion_tokens = completion_tokens + :completion_tokens, seconds = seconds + :seconds,
    estimated_requests = estimated_requests + :is_estimated"""
_SUMS = ("requests", "prompt_tokens", "completion_tokens", "seconds", "estimated_requests")


def record_use(tx: LedgerTransaction, used: dict[str, Any]) -> None:
    """`used` has the fields that `_ADD` names, apart from `last`."""
    tx.append("", "used", used)
    tx.db.execute(_TABLE)
    tx.db.execute(_ADD, used | {"last": tx.appended[-1][0].seq})


def usage(tx: LedgerTransaction, days: int, by_day: bool = False) -> list[dict[str, Any]]:
    """Return a row for each member and model, over `days` days that end with today. The latest and largest come first.

    Members are told apart by `member_id`, which is None for this node. `member` is the latest name of each.
    """
    if not tx.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'usage'").fetchone():
        return []
    since = date.fromordinal(max(1, date.today().toordinal() - days + 1)).isoformat()
    # With a lone max(), SQLite takes the other columns from the row that has it.
    latest = tx.db.execute("SELECT member_id, member, max(last) FROM usage WHERE day >= ? GROUP BY member_id", [since])
    names = {id: name for id, name, _ in latest}
    totals = tx.db.execute(
        f"SELECT iif(?, day, NULL), member_id, model, {', '.join(f'sum({name})' for name in _SUMS)} FROM usage "
        "WHERE day >= ? GROUP BY 1, 2, 3 ORDER BY 1 DESC, sum(completion_tokens) DESC, 2, 3",
        [by_day, since],
    )
    rows = []
    for day, id, model, *sums in totals:
        row = {"day": day} if by_day else {}
        row |= {"member": names[id], "member_id": None if id == THIS_NODE else id, "model": model}
        row |= zip(_SUMS, sums, strict=True)
        rows.append(row | {"seconds": round(row["seconds"], 3)})
    return rows
