"""Turns jobs into the JSON that commands, the API and the dashboard show."""

from typing import Any

from edgecoder.core.task import CheckCount, Result, Usage, Verdict
from edgecoder.jobs.audit import checked
from edgecoder.jobs.job import Job
from edgecoder.jobs.transaction import LedgerTransaction

_SHOWN = 30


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
        "escalated": bool(job.escalated),
        "paused": job.is_paused,
        "question": _question(tx, job) if job.status == "waiting_human" else None,
        "tasks": tx.counts(job.id) if job.kind == "batch" else None,
    }


def _question(tx: LedgerTransaction, job: Job) -> str:
    return str(next(tx.entries("job = ? AND kind = 'asked' ORDER BY seq DESC LIMIT 1", [job.id])).data["text"])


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
    return {"index": asked.get("index"), "result": result, "status": ending.get("exit_status", 0)}


def overview(tx: LedgerTransaction) -> dict[str, Any]:
    groups = {
        "attention": tx.latest(_SHOWN, ("dead", "waiting_human")),
        "active": (tx.latest(_SHOWN, ("running", "cancelling")) + tx.latest(_SHOWN, ("queued",)))[:_SHOWN],
        "recent": tx.latest(_SHOWN, ("succeeded", "failed", "cancelled")),
    }
    return {name: [brief(tx, job) for job in jobs] for name, jobs in groups.items()} | {"counts": tx.counts()}


def lately_sent(tx: LedgerTransaction, known: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """List what was last sent to peers. Only entries newer than `known` are read, since each holds a whole task."""
    newer = tx.entries("kind = 'sent' AND seq > ? ORDER BY seq DESC LIMIT ?", [known[0]["seq"] if known else 0, _SHOWN])
    listed = [
        {"seq": entry.seq, "at": entry.at / 1000, "job": entry.job}
        | {key: entry.data[key] for key in ("node", "model", "secrets", "bytes")}
        for entry in newer
    ]
    return (listed + known)[:_SHOWN]
