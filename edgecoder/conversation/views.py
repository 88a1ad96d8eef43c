"""The conversation as the terminal and the dashboard both show it."""

from typing import Any

from edgecoder.conversation.history import ORIGIN, RecentTalk, latest
from edgecoder.conversation.projects import ProjectList
from edgecoder.conversation.speaker import Speaker
from edgecoder.core.errors import InputError
from edgecoder.jobs import views
from edgecoder.jobs.audit import checked
from edgecoder.jobs.job import UNENDED, Entry, Job
from edgecoder.jobs.transaction import LedgerTransaction

_KINDS = ("said", "told", "notified")
_MOST_ACTIVE = 20


def turns(tx: LedgerTransaction, since: int, limit: int) -> list[dict[str, Any]]:
    """Return the last `limit` turns after the entry `since`, in order."""
    entries = sorted((entry for kind in _KINDS for entry in latest(tx, kind, since, limit)), key=lambda each: each.seq)
    return [_turn(tx, entry) for entry in entries[max(0, len(entries) - limit) :]]


def _turn(tx: LedgerTransaction, entry: Entry) -> dict[str, Any]:
    data, head = entry.data, {"seq": entry.seq, "at": entry.at / 1000, "kind": entry.kind}
    if entry.kind == "said":
        return head | {"text": data["text"], "speaker": data["speaker"]}
    if entry.kind == "told":
        shown = {name: data[name] for name in ("text", "to", "reading", "jobs", "by")}
        return head | shown | {"asks": data["proposed"] is not None, "speaker": data["speaker"]}
    # Any other job's Result has been shown where it was asked for.
    job = tx.get(data["job"]) if data["job"] else None
    is_own = job is not None and job.origin == ORIGIN and data["once"].isdecimal()
    result = checked(tx, tx.entry(int(data["once"]))).data.get("result") if is_own else None
    return head | {"text": data["title"], "type": data["type"], "job": data["job"], "result": result}


def active_jobs(tx: LedgerTransaction) -> list[Job]:
    """This includes the jobs that were started elsewhere, but not work that is done for peers."""
    return [job for job in reversed(tx.latest(_MOST_ACTIVE, UNENDED)) if job.kind != "subtask"]


def doing(tx: LedgerTransaction, job: Job) -> str:
    last = tx.entries("job = ? AND kind = 'notice' ORDER BY seq DESC LIMIT 1", [job.id])
    return next((" ".join(entry.data["text"].split())[:200] for entry in last), "") if job.status == "running" else ""


def activity(tx: LedgerTransaction, speaker: str, projects: ProjectList) -> dict[str, Any]:
    """`is_busy` says that more is on its way to this speaker, with no need of another word from them."""
    talk = RecentTalk(tx)
    own = {id for told in talk.replies if told.speaker == speaker for id in told.jobs}
    halted = {job.id for job in talk.jobs if job.is_paused or job.status == "waiting_human"}
    going = {job.id for job in talk.jobs if job.status in UNENDED} - halted
    unreported = {job.id for job, _ in talk.unreported()}
    waits = [told and told.waits_for for said, told in talk.unsettled() if said.data["speaker"] == speaker]
    is_held = any(talk.last_sequel_of(id) in halted for id in waits if id)
    try:
        project = Speaker.of(speaker, None, talk, projects).project
    except InputError:  # the next message is told that the list is damaged
        project = None
    return {
        "heard": next((entry.seq for entry in latest(tx, "said", limit=1)), 0),
        "is_busy": bool(own & (going | unreported)) or None in waits or (bool(waits) and not is_held),
        "has_failed": any(job.status in ("failed", "dead") for job in talk.jobs if job.id in own),
        "project": project.name if project else None,
        "jobs": [views.brief(tx, job) | {"doing": doing(tx, job)} for job in active_jobs(tx)],
    }
