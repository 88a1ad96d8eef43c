"""Jobs, as people and programs are shown them."""

from typing import Any

from edgecoder.jobs.audit import checked
from edgecoder.jobs.book import Book
from edgecoder.jobs.job import Job
from edgecoder.task import CheckCount, Result, Usage, Verdict

_SHOWN = 30


def brief(book: Book, job: Job) -> dict[str, Any]:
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
        "question": _question(book, job) if job.status == "waiting_human" else None,
        "tasks": book.counts(job.id) if job.kind == "batch" else None,
    }


def _question(book: Book, job: Job) -> str:
    return str(next(book.entries("job = ? AND kind = 'asked' ORDER BY seq DESC LIMIT 1", [job.id])).data["text"])


def full(book: Book, job: Job) -> dict[str, Any]:
    return brief(book, job) | {"result": checked(book, book.entry(job.last)).data["result"] if job.last else None}


def ended_tasks(book: Book, batch: Job, since: int, limit: int) -> list[Job]:
    return list(book.jobs("parent = ? AND last > ? ORDER BY last LIMIT ?", [batch.id, since, limit]))


def answer_to(book: Book, job: Job) -> dict[str, Any]:
    """An ended task's Result. One that got none is given a `failed` one, so that every line has an answer."""
    assert job.last
    asked, ending = (checked(book, book.entry(seq)).data for seq in (job.first, job.last))
    notes = [job.error or "It was cancelled."]
    none = Result(
        job.id, Verdict.FAILED, asked["task"]["language"], "", None, CheckCount(), None, False, None, [], Usage(), notes
    )
    result = {"task_id": asked.get("task_id"), **(ending["result"] or none.to_dict())}
    return {"index": asked.get("index"), "result": result, "status": ending.get("exit_status", 0)}


def overview(book: Book) -> dict[str, Any]:
    groups = {
        "attention": book.latest(_SHOWN, ("dead", "waiting_human")),
        "active": (book.latest(_SHOWN, ("running", "cancelling")) + book.latest(_SHOWN, ("queued",)))[:_SHOWN],
        "recent": book.latest(_SHOWN, ("succeeded", "failed", "cancelled")),
    }
    return {name: [brief(book, job) for job in jobs] for name, jobs in groups.items()} | {"counts": book.counts()}


def lately_sent(book: Book, known: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Reads only what is newer than `known`, since each entry holds a whole task."""
    newer = book.entries(
        "kind = 'sent' AND seq > ? ORDER BY seq DESC LIMIT ?", [known[0]["seq"] if known else 0, _SHOWN]
    )
    listed = [
        {"seq": entry.seq, "at": entry.at / 1000, "job": entry.job}
        | {key: entry.data[key] for key in ("node", "model", "secrets", "bytes")}
        for entry in newer
    ]
    return (listed + known)[:_SHOWN]
