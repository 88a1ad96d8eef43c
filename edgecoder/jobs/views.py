"""Turns jobs into the JSON that commands, the API and the dashboard show."""

from typing import Any

from edgecoder.core.task import CheckCount, Result, Usage, Verdict
from edgecoder.jobs.audit import checked
from edgecoder.jobs.job import ENDED, Job
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import IS_DISMISSED, latest_question, unsettled_question

_SHOWN = 30
# A condition on a row of `jobs`. Quotes within a JSON string are escaped, so no task or code can match it.
IS_DISPUTED = """EXISTS (SELECT 1 FROM ledger
    WHERE seq = jobs.last AND instr(body, '"agreement":{"status":"disputed"'))"""


def brief(tx: LedgerTransaction, job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "status": job.status,
        "trace": job.trace,
        "parent": job.parent or None,
        "summary": job.summary,
        "origin": job.origin,
        "created": job.created / 1000,
        "updated": job.updated / 1000,
        "verdict": job.verdict,
        "error": job.error,
        "escalated": _has_escalated(tx, job),
        "question": latest_question(tx, job) if job.status == "waiting_human" else None,
        "paused": job.is_paused,
        "tasks": tx.counts(job.id) if job.kind == "batch" else None,
        "task_id": tx.entry(job.first).data.get("task_id") if job.parent else None,
        "disputed": job.status == "succeeded" and _meets(tx, job, IS_DISPUTED),
        "dismissed": job.status == "dead" and _meets(tx, job, IS_DISMISSED),
        "unsettled_question": unsettled_question(tx, job),
    }


def folder_of(tx: LedgerTransaction, job: Job) -> str | None:
    """Return None for a job that is not on a repository."""
    request = checked(tx, tx.entry(job.first)).data.get("request")
    return str(request["folder"]) if request else None


def _meets(tx: LedgerTransaction, job: Job, condition: str) -> bool:
    return tx.db.execute(f"SELECT 1 FROM jobs WHERE first = ? AND {condition}", [job.first]).fetchone() is not None


def _has_escalated(tx: LedgerTransaction, job: Job) -> bool:
    """A job may look for a coordinator and find none. With no Result to say, it has escalated only if one wrote."""
    if not job.escalated or job.verdict:
        return bool(job.escalated)
    since = "seq > (SELECT max(seq) FROM ledger WHERE job = ?1 AND kind IN ('submitted', 'revived'))"
    spent = tx.entries(f"job = ?1 AND kind = 'spent' AND {since}", [job.id])
    return any(entry.data["source"]["tier"] == "coordinator" for entry in list(spent))


def full(tx: LedgerTransaction, job: Job) -> dict[str, Any]:
    return brief(tx, job) | {"result": checked(tx, tx.entry(job.last)).data["result"] if job.last else None}


def answer_to(tx: LedgerTransaction, job: Job) -> dict[str, Any]:
    """Return an ended task's Result. A task without one gets a failed one, so that every line has an answer."""
    assert job.last
    asked, ending = (checked(tx, tx.entry(seq)).data for seq in (job.first, job.last))
    notes = [job.error or "It was cancelled."]
    empty = Result(
        job.id, Verdict.FAILED, asked["task"]["language"], "", None, CheckCount(), None, False, None, [], Usage(), notes
    )
    result = {"task_id": asked.get("task_id"), **(ending["result"] or empty.to_dict())}
    facts = {"status": ending.get("exit_status", 0), "cancelled": job.status == "cancelled"}
    return {"index": asked.get("index"), "result": result} | facts


def overview(tx: LedgerTransaction) -> dict[str, Any]:
    dead = f"parent = '' AND status = 'dead' AND NOT {IS_DISMISSED} ORDER BY first DESC LIMIT ?"
    attention = [*tx.latest(_SHOWN, ("waiting_human",)), *tx.jobs(dead, [_SHOWN])][:_SHOWN]
    ended = tx.latest(_SHOWN, [status for status in ENDED if status != "dead"])
    ended += [job for job in tx.latest(_SHOWN, ("dead",)) if _meets(tx, job, IS_DISMISSED)]
    groups = {
        "attention": attention,
        "active": (tx.latest(_SHOWN, ("running", "cancelling")) + tx.latest(_SHOWN, ("queued",)))[:_SHOWN],
        "recent": sorted(ended, key=lambda job: -job.first)[:_SHOWN],
    }
    return {name: [brief(tx, job) for job in jobs] for name, jobs in groups.items()} | {"counts": tx.counts()}
