"""`jobs wait`. It only reads the ledger, so it follows a job in any process, and leaving it cancels nothing."""

import time
from typing import TYPE_CHECKING, Any

import typer

from edgecoder.cli.common import AsJson, ConfigFile, JobId, print_json, print_result, write_out
from edgecoder.cli.repo_result import print_repo_result
from edgecoder.core.errors import MissingError, error_for
from edgecoder.core.events import Emit

if TYPE_CHECKING:
    from edgecoder.cli.batch_watch import BatchWatch
    from edgecoder.cli.display import Display
    from edgecoder.jobs.job import Job
    from edgecoder.jobs.transaction import LedgerTransaction

POLL_SECONDS = 0.2
RESTART_SECONDS = 3.0  # how long a job may be unattended, as while the daemon restarts


def wait(id: JobId, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Wait for a job to end or to ask a question. Prints its Result, and exits as its command would have."""
    from edgecoder.cli.batch_watch import BatchWatch
    from edgecoder.cli.display import Display
    from edgecoder.core.config import home
    from edgecoder.jobs.audit import checked
    from edgecoder.jobs.ledger import reading

    with Display() as display:
        watch = BatchWatch([], display, detach=False)
        job = _follow(id, display, watch)
        if job.kind == "batch" and job.status in ("succeeded", "failed") and not job.error:
            watch.print_summary(job.id)
            raise typer.Exit(watch.exit_status)
        with reading(home()) as tx:
            last = tx.entries("job = ? AND kind IN ('asked', 'finished') ORDER BY seq DESC LIMIT 1", [job.id])
            ending = checked(tx, next(last)).data
        raise typer.Exit(_report(job, ending, as_json, display))


def why_unattended(jobs: "list[Job]") -> str | None:
    from edgecoder.core.config import home
    from edgecoder.jobs.owners import Owners
    from edgecoder.node import locator

    owners = Owners(home())
    unended = [job for job in jobs if job.status in ("queued", "running", "cancelling") and not job.parent]
    if (idle := [job for job in unended if not owners.is_alive(job.owner)]) and not locator.is_running(home()):
        short = idle[0].id[:12]
        return f"Nothing is working on {short}. Start the daemon, or run: edgecoder jobs retry {short}"
    return None


def _follow(id: str, display: "Display", watch: "BatchWatch") -> "Job":
    """Show the job's progress, and print a batch's Results as they come. Return the job once it has stopped."""
    from edgecoder.core.config import home
    from edgecoder.jobs import views
    from edgecoder.jobs.job import ENDED
    from edgecoder.jobs.ledger import reading

    since, attended_at = 0, time.monotonic()
    while True:
        with reading(home()) as tx:
            job = tx.find(id)
            top = tx.find(job.parent) if job.parent else job
            has_stopped = job.status in (*ENDED, "waiting_human")
            if since or not has_stopped:
                show_progress(tx, job, since, display)
            total = sum(tx.counts(job.id).values())
            for task in tx.jobs("parent = ? AND last > ? ORDER BY last", [job.id, since]):
                watch.report_stored(views.answer_to(tx, task), total)
            id, since = job.id, tx.head()
        if has_stopped:
            return job
        if (problem := why_unattended([top])) is None:
            attended_at = time.monotonic()
        elif time.monotonic() > attended_at + RESTART_SECONDS:
            raise MissingError(problem)
        time.sleep(POLL_SECONDS)


def show_progress(tx: "LedgerTransaction", job: "Job", since: int, emit: Emit) -> None:
    from edgecoder.core import codec
    from edgecoder.core.events import Attempted, Notice

    shown = "job = ? AND seq > ? AND kind IN ('notice', 'escalated', 'attempted', 'reported', 'requeued') ORDER BY seq"
    for entry in tx.entries(shown, [job.id, since]):
        emit(codec.load(Attempted, entry.data) if "attempt" in entry.data else Notice(entry.data["text"]))


def _report(job: "Job", ending: dict[str, Any], as_json: bool, display: "Display") -> int:
    """Print what the job's own command would have, and return its exit status."""
    from edgecoder.core import codec
    from edgecoder.core.task import Result

    short, result = job.id[:12], ending.get("result")
    status = 0 if job.status == "succeeded" else 1
    if result is None and job.status == "waiting_human":  # the release stored only the question
        raise error_for(1, f'{ending["text"]}\nReply with: edgecoder jobs answer {short} "..."')
    if result is None and status:
        raise error_for(ending.get("exit_status", 1), job.error or "The job was cancelled.")
    if result is None or job.kind == "subtask":
        print_result(as_json, result, f"Job {short} was work for a peer. See: edgecoder jobs show {short}")
    elif "intent" in result:
        return print_repo_result(result, as_json, display)
    else:
        display.pause()
        if as_json:
            print_json(result)
        else:
            write_out(result["code"])
        display.verdict(codec.load(Result, result))
    return status
