"""Lists a batch's tasks in the order in which a user works through them: failures first, then as in the file."""

from typing import Any

from edgecoder.jobs import views
from edgecoder.jobs.job import Job, Status, statuses_named
from edgecoder.jobs.transaction import LedgerTransaction

PAGE = 50
_ORDER: tuple[Status, ...] = (
    "dead",
    "failed",
    "waiting_human",
    "running",
    "cancelling",
    "queued",
    "cancelled",
    "succeeded",
)
_MATCHES = """(instr(lower(summary), lower(:text)) OR instr(lower(
    (SELECT json_extract(body, '$.task_id') FROM ledger WHERE seq = jobs.first)), lower(:text)))"""


def tasks_of(tx: LedgerTransaction, batch: Job, show: str = "", text: str = "", page: int = 0) -> dict[str, Any]:
    """`show` is a status or "disputed". `text` is a part of a task's own id, or of its summary."""
    conditions = ["parent = :batch AND status = :status"]
    if show == "disputed":
        conditions.append(views.IS_DISPUTED)
    if text:
        conditions.append(_MATCHES)
    where, counts = " AND ".join(conditions), tx.counts(batch.id)
    wanted = statuses_named([show]) if show not in ("", "disputed") else _ORDER
    values = {status: {"batch": batch.id, "status": status, "text": text} for status in wanted if status in counts}
    if len(conditions) > 1:
        count = f"SELECT count(*) FROM jobs WHERE {where}"
        counts = {status: tx.db.execute(count, given).fetchone()[0] for status, given in values.items()}
    total = sum(counts[status] for status in values)
    page = min(page, max(0, total - 1) // PAGE)  # the list shrinks as tasks move on
    tasks: list[Job] = []
    skipped = page * PAGE
    for status, given in values.items():
        if skipped < counts[status]:
            window = {"limit": PAGE - len(tasks), "skipped": skipped}
            tasks += tx.jobs(f"{where} ORDER BY first LIMIT :limit OFFSET :skipped", given | window)
        skipped = max(0, skipped - counts[status])
    return {"tasks": [views.brief(tx, task) for task in tasks], "page": page, "skipped": page * PAGE, "total": total}
