"""`jobs wait`. It only reads the ledger, so it follows a job in any process, and leaving it cancels nothing."""

import time
from typing import TYPE_CHECKING, Any

import typer

from edgecoder.cli.common import AsJson, ConfigFile, JobId, print_json, print_result, write_out
from edgecoder.cli.repo_result import print_repo_result
from edgecoder.core.errors import error_for

if TYPE_CHECKING:
    from edgecoder.cli.batch_watch import BatchWatch
    from edgecoder.cli.display import Display
    from edgecoder.jobs.job import Job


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


def _follow(id: str, display: "Display", watch: "BatchWatch") -> "Job":
    """Show the job's progress, and print a batch's Results as they come. Return the job once it has stopped."""
    from edgecoder.cli.job_follower import POLL_SECONDS, JobFollower, has_stopped
    from edgecoder.core.config import home
    from edgecoder.jobs import views
    from edgecoder.jobs.ledger import reading

    follower = JobFollower(id)
    while True:
        with reading(home()) as tx:
            since = follower.since
            job, events = follower.poll(tx)
            for event in events if since or not has_stopped(job) else ():
                display(event)
            total = sum(tx.counts(job.id).values())
            for task in tx.jobs("parent = ? AND last > ? ORDER BY last", [job.id, since]):
                watch.report_stored(views.answer_to(tx, task), total)
        if has_stopped(job):
            return job
        time.sleep(POLL_SECONDS)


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
