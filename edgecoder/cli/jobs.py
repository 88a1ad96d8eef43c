"""The `jobs` commands. Those that change nothing read the ledger directly, with or without a daemon."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from edgecoder.cli.common import (
    AsJson,
    ConfigFile,
    JobId,
    call_node,
    group,
    print_err,
    print_json,
    print_result,
    write_out,
)
from edgecoder.cli.push import push
from edgecoder.cli.repo_result import print_repo_result
from edgecoder.cli.take import take
from edgecoder.cli.timeline import jobs_table, timeline
from edgecoder.cli.wait import wait
from edgecoder.core.errors import InputError, error_for
from edgecoder.core.text import plural

if TYPE_CHECKING:
    from edgecoder.jobs.job import Job

app = group("This node's work, past and present.")


@app.command("list")
def list_jobs(
    status: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these. Repeatable.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="The tasks of this batch.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1_000_000, help="How many.")] = 20,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """List jobs, newest first."""
    from edgecoder.core.config import home
    from edgecoder.jobs import views
    from edgecoder.jobs.job import statuses_named
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        jobs = tx.latest(limit, statuses_named(status or []), tx.find(batch).id if batch else "")
        listed = [(views.full if as_json else views.brief)(tx, job) for job in jobs]
        dead = tx.counts().get("dead", 0)
    nothing = "No such jobs." if status or batch else "No jobs yet."
    print_result(as_json, listed, jobs_table(listed) if listed else nothing)
    _warn_if_unattended(jobs)
    if dead and not (as_json or status or batch):
        print_err(f"{plural(dead, 'job')} could not be worked. List them with --status dead.")


@app.command()
def show(id: JobId, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show a job's timeline. It has the exact text that was sent to each peer."""
    from edgecoder.core.config import home
    from edgecoder.jobs import views
    from edgecoder.jobs.audit import checked_history
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        history = checked_history(tx, job := tx.find(id))
        shown = views.full(tx, job) | {"timeline": [entry.to_dict() for entry in history]}
    print_result(as_json, shown, timeline(shown))
    _warn_if_unattended([job])


def _warn_if_unattended(jobs: "list[Job]") -> None:
    from edgecoder.cli.job_follower import why_unattended

    if problem := why_unattended(jobs):
        print_err(problem)


@app.command()
def cancel(id: JobId, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Stop a job, here and on every peer. Waits until it has stopped."""
    job = call_node("cancel", config, text=id)
    print_result(as_json, job, f"Job {job['id'][:12]} is {job['status']}.")


@app.command()
def retry(id: JobId, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Queue a dead, failed or cancelled job again. A batch keeps its answers. With no daemon, it runs here and now."""
    from edgecoder.cli.display import Display

    with Display() as display:
        job = call_node("retry", config, display, text=id)
        if "intent" in (job["result"] or {}) and not as_json:
            raise typer.Exit(print_repo_result(job["result"], as_json, display))
    print_result(as_json, job, f"Job {job['id'][:12]}: {job['status']}. See: edgecoder jobs show {job['id'][:12]}")
    raise typer.Exit({"failed": 1, "cancelled": 1, "dead": 3}.get(job["status"], 0))


@app.command()
def answer(
    id: JobId,
    text: Annotated[str, typer.Argument(help="Your answer.")],
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Answer a job's question, and wait for it to end."""
    from edgecoder.cli.display import Display

    with Display() as display:
        job = call_node("answer", config, display, text=id, answer=text)
        if job["result"] is None:
            raise error_for(3 if job["status"] == "dead" else 1, job["error"] or "The job was cancelled.")
        raise typer.Exit(print_repo_result(job["result"], as_json, display))


app.command()(wait)
app.command()(take)
app.command()(push)


@app.command()
def receipt(id: JobId, as_json: AsJson = True, config: ConfigFile = None) -> None:
    """Print a signed record, for `edgecoder verify`. It holds the task, its checks, its code and its verdict."""
    from edgecoder.core.config import home
    from edgecoder.jobs.ledger import reading
    from edgecoder.jobs.receipt_warning import warning_about
    from edgecoder.jobs.receipts import issue
    from edgecoder.mesh.membership.state import own_identity

    with reading(home()) as tx:
        signed = issue(tx, tx.find(id), own_identity(home()))
    write_out(json.dumps(signed, indent=1) + "\n")
    if warning := warning_about(signed):
        print_err(f"warning: {warning}")


@app.command()
def export(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One job, with its tasks. Default: all.")] = None,
    results: Annotated[bool, typer.Option("--results", help="Print its Results, as `batch` does.")] = False,
    as_json: AsJson = True,
    config: ConfigFile = None,
) -> None:
    """Print the ledger's entries as JSON Lines. Their hashes are checked on the way."""
    from edgecoder.core.config import home
    from edgecoder.jobs import audit, views
    from edgecoder.jobs.ledger import reading

    if results and id is None:
        raise InputError("Say which job's Results to print: edgecoder jobs export ID --results")
    with reading(home()) as tx:
        if id is None:
            for entry in audit.checked_entries(tx):
                print_json(entry.to_dict())
            return
        job, unended = tx.find(id), 0
        for each in [job, *tx.jobs("parent = ? ORDER BY first", [job.id])]:
            history = audit.checked_history(tx, each)
            if not results:
                for entry in history:
                    print_json(entry.to_dict())
            elif each.kind == "solve" and each.last:
                print_json(views.answer_to(tx, each)["result"])
            elif each.kind == "solve":
                unended += 1
            elif each.kind != "batch":
                print_err(f"--results is for `solve` and `batch`. For this job, run: edgecoder jobs wait {id} --json")
    if unended:
        print_err(f"{plural(unended, 'task')} still to end.")


@app.command()
def check(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Check the whole ledger's hash chain. Every job's status must follow from it."""
    from edgecoder.core.config import home
    from edgecoder.jobs.audit import check_all
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        found = check_all(tx)
    text = f"The ledger is whole. Entries: {found['entries']}. Jobs: {found['jobs']}. Last hash: {found['head']}"
    print_result(as_json, found, text)
