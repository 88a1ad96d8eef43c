"""`jobs push`. It runs here and not in the daemon, so that git has the user's environment and terminal."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import typer

from edgecoder.cli.cloning import show_git
from edgecoder.cli.common import AsJson, ConfigFile, JobId, print_err, print_result
from edgecoder.cli.take import change_of
from edgecoder.core.text import plural


def push(
    id: JobId,
    remote: Annotated[
        str | None, typer.Option(metavar="NAME|URL", help="Where to push. Default: where `git push` would.")
    ] = None,
    allow_moved: Annotated[
        bool, typer.Option("--allow-moved", help="Push the branch although it has changed since the job.")
    ] = False,
    allow_uncommitted: Annotated[
        bool, typer.Option("--allow-uncommitted", help="Push your uncommitted work, which is below the fix.")
    ] = False,
    repo: Annotated[Path | None, typer.Option(metavar="DIR", help="The job's repository, if it has moved.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Push a fix's branch, and no other, with your own git set-up. It never pushes by force."""
    from edgecoder.repo.remote import push as pushing
    from edgecoder.repo.remote.user_git import UserGit
    from edgecoder.repo.workspace.take import repository_with

    result, folder = change_of(id, "push")
    branch, commit = result["branch"], result["commit"]
    folders = [repo.expanduser().absolute()] if repo else [folder, Path()]
    git = UserGit(asyncio.run(repository_with(commit, folders)).root)
    tip = pushing.tip_to_push(git, branch, commit, allow_moved)
    to = pushing.destination_for(git, branch, remote)
    if not allow_uncommitted:
        pushing.refuse_uncommitted_work(to, branch, tip)
    start = git.commit_named(result.get("base") or f"{commit}^")
    earlier = pushing.count_unpushed(to, start) if start else 0
    status = pushing.push_branch(to, branch, tip, show_git)
    pushed = {"remote": to.target, "url": to.url, "branch": branch, "commit": tip}
    if status != "unchanged":
        asyncio.run(_record(result["id"], pushed))
    text = f"{to.url} has {branch} already." if status == "unchanged" else f"Pushed {branch} to {to.url}."
    print_result(as_json, {"id": result["id"], "repository": str(git.folder), **pushed, "status": status}, text)
    if earlier and status != "unchanged":
        print_err(f"Below the fix, the branch has {plural(earlier, 'commit')} of yours that the remote did not have.")


async def _record(job_id: str, pushed: dict[str, Any]) -> None:
    """The ledger says what has left this machine."""
    from edgecoder.core.config import home
    from edgecoder.jobs.database import StorageError
    from edgecoder.jobs.ledger import Ledger

    ledger = Ledger(home())
    try:
        await ledger.write(lambda tx: tx.append(job_id, "pushed", pushed))
    except StorageError as error:
        print_err(f"warning: the branch was pushed, but the ledger does not say so. {error}")
    finally:
        await ledger.aclose()
