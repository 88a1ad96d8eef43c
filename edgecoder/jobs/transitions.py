"""Changes a job's status. Each change is one transaction, so a crash leaves it whole or undone.

A change to a large batch goes in steps, so that other writes get their turn. The ledger is sound after each step.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.task import Options, Task
from edgecoder.jobs.blame import MOST_CRASHES, is_culprit, presumed_suspects
from edgecoder.jobs.job import ENDED, UNENDED, Entry, Job, Status
from edgecoder.jobs.summaries import summary_of
from edgecoder.jobs.transaction import Change, LedgerTransaction, now
from edgecoder.repo.request import MAX_GOAL_BYTES, Command, RepoRequest

MOST_QUEUED = 100_000
TASKS_A_STEP = 250
_CHARACTERS_A_STEP = 1_000_000
TOLD_TO_STOP = "It was told to stop."
# A condition on a row of `jobs`. A retry ends it, since the job then has a later ending.
IS_DISMISSED = """EXISTS (SELECT 1 FROM ledger
    WHERE job = jobs.id AND seq > jobs.last AND kind = 'notice' AND body LIKE '{"dismissed":true%')"""
# These count in a fingerprint only when they are set, so that the fingerprints of older jobs still match.
_OPTIONS_SINCE_THE_FIRST_RELEASE = ("effort", "follows")

Cause = Literal["crash", "stop", "error"]


class Conflict(InputError):
    """The job, as it stands, does not allow this."""


class QueueFull(MissingError):
    pass


def new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Submission:
    """A batch has `lines`, each a task with its user's id for it. Any other job has a `task` or a `request`."""

    kind: Literal["solve", "batch", "subtask"] | Command
    origin: str
    task: Task | None = None
    lines: Sequence[tuple[str | int, Task]] = ()
    options: Options = field(default_factory=Options)
    key: str | None = None
    trace: str = ""
    settings: str = ""  # the configuration file that it was asked under
    id: str = field(default_factory=new_id)
    request: RepoRequest | None = None

    @cached_property
    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = codec.dump({"task": self.task, "options": self.options})
        return content | {"request": codec.dump(self.request)} if self.request else content

    @cached_property
    def fingerprint(self) -> str:
        """Hash the JSON of [content, lines, settings]. One call for all the lines would hold the GIL throughout."""
        given = self.content["options"].items()
        options = {name: value for name, value in given if value or name not in _OPTIONS_SINCE_THE_FIRST_RELEASE}
        digest = hashlib.sha256(f"[{json.dumps(self.content | {'options': options})}, [".encode())
        for index, line in enumerate(self.lines):
            digest.update(f"{', ' if index else ''}{json.dumps(codec.dump(line))}".encode())
        digest.update(f"], {json.dumps(self.settings)}]".encode())
        return digest.hexdigest()[:32]


def submit(tx: LedgerTransaction, asked: Submission) -> Job:
    """Queue a job. A repeated Idempotency-Key, or a repeat of an unfinished batch, returns the existing job."""
    while (job := submit_step(tx, asked)) is None:
        pass
    return job


def submit_step(tx: LedgerTransaction, asked: Submission) -> Job | None:
    """Return the job, or None if there are more tasks to write.

    A batch's own entry is written in the last step. Until then no job leads to its tasks, so none is listed or run.
    """
    if existing := _existing(tx, asked):
        return existing
    if tx.counts().get("queued", 0) >= MOST_QUEUED:
        raise QueueFull(f"{MOST_QUEUED:,} jobs are queued already. Wait for some to end.")
    if len(asked.lines) > MOST_QUEUED:
        raise InputError(f"A batch may have up to {MOST_QUEUED:,} tasks. Divide the file.")
    step, job = _next_lines(asked, written=sum(tx.counts(asked.id).values())), None
    head = {"kind": asked.kind, "origin": asked.origin, "parent": "", "key": asked.key}
    if step.stop == len(asked.lines):
        subject = asked.task or asked.request
        summary = (
            summary_of(subject.text) if subject else f"{len(asked.lines)} tasks: {summary_of(asked.lines[0][1].text)}"
        )
        facts = {"summary": summary or "the uncommitted changes", "settings": asked.settings}
        data = head | {"fingerprint": asked.fingerprint} | asked.content | facts
        job = tx.append(asked.id, "submitted", data, asked.trace or asked.id)
        assert job
    head |= {"kind": "solve", "parent": asked.id, "key": None, "fingerprint": "", "options": asked.content["options"]}
    for index in step:
        task_id, task = asked.lines[index]
        line = {"summary": summary_of(task.text), "task": codec.dump(task), "task_id": task_id, "index": index}
        tx.append(id := new_id(), "submitted", head | line, id)
    return job


def _existing(tx: LedgerTransaction, asked: Submission) -> Job | None:
    if earlier := next(tx.jobs("key = ?", [asked.key]), None):
        if earlier.fingerprint != asked.fingerprint:
            raise Conflict(f"That Idempotency-Key was used for another request, job {earlier.id}. Use a new one.")
        return earlier
    same = "parent = '' AND status IN ('queued', 'running') AND kind = 'batch' AND fingerprint = ? ORDER BY status"
    return next(tx.jobs(same, [asked.fingerprint]), None) if asked.kind == "batch" else None


def _next_lines(asked: Submission, written: int) -> range:
    end, size = written, 0
    while end < min(len(asked.lines), written + TASKS_A_STEP) and size < _CHARACTERS_A_STEP:
        _, task = asked.lines[end]
        end, size = end + 1, size + len(task.text) + sum(map(len, task.tests))
    return range(written, end)


def start(tx: LedgerTransaction, job_id: str, owner: str) -> Job | None:
    return tx.append(job_id, "started", {"owner": owner})


def start_next(tx: LedgerTransaction, parent: str, kind: str, owner: str) -> Job | None:
    unpaused = "status = 'queued' AND parent = ? AND kind = ? AND not_before >= 0"
    due = f"{unpaused} AND not_before NOT BETWEEN ? AND ? ORDER BY first LIMIT 1"
    # A time that is far ahead means that the clock has been set back.
    job = next(tx.jobs(due, [parent, kind, now() + 1, now() + 600_000]), None)
    return job and start(tx, job.id, owner)


def finish(tx: LedgerTransaction, job_id: str, status: Status, **ending: Any) -> None:
    """End a job. If it is a batch that did not succeed, its unfinished tasks first end in the same way."""
    if status in ("cancelled", "dead", "failed") and tx.counts(job_id):
        for task in tx.having(job_id, *UNENDED, limit=TASKS_A_STEP):
            _end(tx, task.id, "cancelled" if task.status == "cancelling" else status, ending)
        if tx.counts(job_id).keys() - set(ENDED):
            tx.next_steps[job_id] = partial(_finish_the_rest, tx.find(job_id), status, ending)
            return
    _end(tx, job_id, status, ending)


def _end(tx: LedgerTransaction, job_id: str, status: Status, ending: dict[str, Any]) -> None:
    tx.append(job_id, "finished", {"status": status, "result": None, "error": None, **ending})


def _finish_the_rest(batch: Job, status: Status, ending: dict[str, Any], tx: LedgerTransaction) -> None:
    """Since the last step, the batch may have been cancelled, or taken over by another process."""
    current = tx.get(batch.id)
    if current and current.status == "cancelling":
        finish(tx, batch.id, "cancelled")
    elif current == batch:
        finish(tx, batch.id, status, **ending)


def abandon(tx: LedgerTransaction, job_id: str, error: str) -> None:
    finish(tx, job_id, "dead", error=error, exit_status=MissingError.exit_status)


def with_result(job_id: str, result: dict[str, Any], is_good: bool, started: float, node: str) -> Change:
    """Return the change that ends a job with its result. `started` is from the monotonic clock."""
    ending = {"result": result, "seconds": round(time.monotonic() - started, 3), "node": node}
    return lambda tx: finish(tx, job_id, "succeeded" if is_good else "failed", **ending)


def fail(tx: LedgerTransaction, job_id: str, error: EdgeCoderError, tries: int) -> None:
    """Bad input fails for good. A fault of the machine or the mesh gets further tries, and then the job is dead."""
    job, text = tx.get(job_id), str(error).encode(errors="replace").decode()
    may_retry = not isinstance(error, InputError) and job is not None and job.kind != "subtask"
    if job and (job.status == "cancelling" or (may_retry and job.errors + 1 < tries)):
        release(tx, job_id, "error", text)
    else:
        finish(tx, job_id, "dead" if may_retry else "failed", error=text, exit_status=error.exit_status)


def release(tx: LedgerTransaction, job_id: str, cause: Cause, text: str, suspects: list[str] | None = None) -> None:
    """Requeue or end a job whose process gave it up without an answer. `suspects` were executing when it crashed."""
    if (job := tx.get(job_id)) is None or job.status in ENDED:
        return
    if job.status == "cancelling" or (job.kind == "subtask" and cause == "stop"):
        finish(tx, job.id, "cancelled")
    elif job.kind == "subtask":
        finish(tx, job.id, "failed", error=text)  # its requester has moved it elsewhere
    else:
        for task in tx.having(job.id, "running", "cancelling"):
            release(tx, task.id, "crash" if cause == "crash" else "stop", text, suspects)
        not_before = now() + 1000 * min(2 * 4**job.errors, 300) if cause == "error" else 0
        requeued = {"cause": cause, "text": text, "not_before": not_before}
        if cause == "crash" and job.kind != "batch":
            _after_crash(tx, job, requeued, suspects)
        else:
            tx.append(job.id, "requeued", requeued)


def _after_crash(tx: LedgerTransaction, job: Job, requeued: dict[str, Any], suspects: list[str] | None) -> None:
    history = tx.history(job)
    suspects = presumed_suspects(history) if suspects is None else suspects
    if job.crashes + 1 >= MOST_CRASHES and is_culprit(history, suspects):
        abandon(tx, job.id, f"Its process died {job.crashes + 1} times while it ran, so it may be the cause.")
    else:
        tx.append(job.id, "requeued", requeued | {"suspects": suspects})


def ask_the_user(tx: LedgerTransaction, job_id: str, question: str, result: dict[str, Any] | None = None) -> None:
    if not tx.append(job_id, "asked", {"text": question, "result": result}):
        release(tx, job_id, "stop", TOLD_TO_STOP)


def latest_asked(tx: LedgerTransaction, job: Job) -> Entry | None:
    return next(tx.entries("job = ? AND kind = 'asked' ORDER BY seq DESC LIMIT 1", [job.id]), None)


def latest_question(tx: LedgerTransaction, job: Job) -> str | None:
    asked = latest_asked(tx, job)
    return str(asked.data["text"]) if asked else None


def unsettled_question(tx: LedgerTransaction, job: Job) -> str | None:
    """Return the question of a job that failed because it could not use the answer."""
    if job.kind != "fix" or job.status != "failed" or not job.last:
        return None
    return latest_question(tx, job) if tx.entry(job.last).data.get("exit_status") == InputError.exit_status else None


def _ask_again(tx: LedgerTransaction, job: Job) -> bool:
    """Running such a job again would fail in the same way, so it goes back to waiting for an answer."""
    if question := unsettled_question(tx, job):
        tx.append(job.id, "revived", {})
        start(tx, job.id, "")
        ask_the_user(tx, job.id, question)
    return question is not None


def answer(tx: LedgerTransaction, job: Job, text: str) -> None:
    if not text.strip():
        raise InputError("The answer is empty. Say what the code should do.")
    if len(text.encode(errors="replace")) > MAX_GOAL_BYTES or text != text.encode(errors="replace").decode():
        raise InputError("An answer may be up to 100 KB of UTF-8 text. Pass only the part that matters.")
    _ask_again(tx, job)
    if not tx.append(job.id, "answered", {"text": text.strip()}):
        raise Conflict(f"That job is not waiting for an answer: its status is {job.status}.")


def cancel(tx: LedgerTransaction, job_id: str) -> None:
    """A job that runs stays `cancelling` until its process has stopped the work."""
    job = tx.append(job_id, "cancel_requested", {})
    if job and not job.owner:
        finish(tx, job.id, "cancelled")


def dismiss(tx: LedgerTransaction, job: Job) -> None:
    """The job stays dead, and can still be retried. It only stops asking for attention."""
    if job.status != "dead":
        raise Conflict(f"Only a dead job can be dismissed, and that one's status is {job.status}.")
    if not any(tx.jobs(f"id = ? AND {IS_DISMISSED}", [job.id])):
        tx.append(job.id, "notice", {"dismissed": True, "text": "Dismissed."})


def revive(tx: LedgerTransaction, job: Job) -> None:
    if job.kind == "subtask":
        raise Conflict(f"This is work that was done for {job.origin}. Retry the job there.")
    if job.status == "succeeded":
        raise Conflict("That job has succeeded, so there is nothing to retry.")
    if job.status == "waiting_human":
        raise Conflict(f'That job waits for your answer: edgecoder jobs answer {job.id[:12]} "..."')
    if job.status == "cancelling":
        raise Conflict("That job is still being cancelled. Try again in a moment.")
    if _ask_again(tx, job):
        return
    if job.parent and job.status in ENDED:
        tx.append(job.parent, "revived", {})
    # Tasks that got an answer are done again only if there are no others.
    has_no_others = tx.counts(job.id).keys().isdisjoint(("dead", "cancelled")) and job.status in ENDED
    _revive_step(job.id, ("failed",) if has_no_others else ("dead", "cancelled"), tx.head(), tx)


def _revive_step(job_id: str, statuses: tuple[Status, ...], asked_at: int, tx: LedgerTransaction) -> None:
    job = tx.find(job_id)
    if job.status == "cancelling" or (job.status == "cancelled" and (job.last or 0) > asked_at):
        return
    # The + keeps SQLite from choosing the index of endings, which would pass over the tasks that succeeded.
    ended_before = "parent = ? AND status = ? AND +last <= ? LIMIT ?"
    tasks = [task for status in statuses for task in tx.jobs(ended_before, [job_id, status, asked_at, TASKS_A_STEP])]
    for task in tasks:
        tx.append(task.id, "revived", {})
    if tasks or (job.last or 0) <= asked_at:
        tx.append(job_id, "revived", {})
    if len(tasks) >= TASKS_A_STEP:
        tx.next_steps[job_id] = partial(_revive_step, job_id, statuses, asked_at)


def finish_batch(tx: LedgerTransaction, job_id: str) -> None:
    counts = tx.counts(job_id)
    if counts.keys() - set(ENDED):  # the node is stopping, or a task was retried just now
        release(tx, job_id, "stop", "Some of its tasks are still to do.")
    elif dead := counts.get("dead"):
        finish(tx, job_id, "dead", error=f"{dead} of its tasks could not be worked.")
    else:
        finish(tx, job_id, "succeeded" if counts.keys() <= {"succeeded"} else "failed")
