"""`jobs take`."""

import asyncio
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgecoder.cli.common import AsJson, ConfigFile, JobId, print_err, print_result, table
from edgecoder.core.errors import InputError
from edgecoder.core.text import list_some

if TYPE_CHECKING:
    from edgecoder.repo.workspace.take import FileToTake

_NAMES_TOLD = 5


def take(
    id: JobId,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another working tree of the job's repository.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Apply a fix to the working tree, and stage nothing. On a conflict, no file is changed."""
    from edgecoder.repo.remote.clones import is_clone

    result, folder = change_of(id, "take")
    root, files = asyncio.run(_take(result, folder, repo.expanduser().absolute() if repo else None))
    conflicts = [file.path for file in files if file.status == "conflict"]
    listed = [file for file in files if file.status == "conflict" or not conflicts]
    report = {"id": result["id"], "repository": str(root), "commit": result["commit"], "taken": not conflicts}
    report["files"] = [{"path": file.path, "status": file.status} for file in listed]
    print_result(as_json, report, table([["STATUS", "FILE"], *([file.status, file.path] for file in listed)]))
    if conflicts:
        span = "..".join(each[:12] for each in (result.get("base"), result["commit"]) if each)
        fetch = f"git fetch {shlex.quote(str(folder))} {result['branch']} && " if is_clone(folder) else ""
        print_err(
            f"Nothing was changed, because edits made since the job conflict with it in "
            f"{list_some(conflicts, _NAMES_TOLD)}. Undo those edits, or commit them and resolve the conflict with: "
            f"{fetch}git cherry-pick {span}"
        )
        raise typer.Exit(1)
    if all(file.status == "unchanged" for file in files):
        print_err(f"{root} has the change already.")
    else:
        print_err(f"The change is now in {root}. It is not staged.")
    if any(file.status == "merged" for file in files):
        print_err("It was merged with edits that the job's tests did not see, so run the tests again.")


def change_of(id: str, verb: str) -> tuple[dict[str, Any], Path]:
    """Return the job's Result, and the folder that it worked on."""
    from edgecoder.core.config import home
    from edgecoder.jobs import views
    from edgecoder.jobs.audit import checked
    from edgecoder.jobs.job import ENDED
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        job = tx.find(id)
        result, asked = views.full(tx, job)["result"] or {}, checked(tx, tx.entry(job.first)).data
    if not result.get("commit"):
        state = "made no commit" if job.status in ENDED else "has not ended"
        cause = f"{state}, so there is nothing to {verb}" if job.kind == "fix" else "is not a `fix`"
        raise InputError(f"Job {job.id[:12]} {cause}. See: edgecoder jobs show {job.id[:12]}")
    return result, Path(asked["request"]["folder"])


async def _take(result: dict[str, Any], folder: Path, named: Path | None) -> "tuple[Path, list[FileToTake]]":
    from edgecoder.repo.remote.clones import is_clone
    from edgecoder.repo.workspace.take import checkout_beside, repository_with, take_commit

    commit = result["commit"]
    if not is_clone(folder):
        git = await repository_with(commit, [named] if named else [folder, Path()])  # it may have been moved
    elif own := await checkout_beside(await repository_with(commit, [folder]), commit, named or Path.cwd()):
        git = own
    else:
        raise InputError(
            f"That job ran on a clone, and {named or Path.cwd()} is no checkout of the same repository. Run this in "
            f"one, or name one with --repo. Or push the branch: edgecoder jobs push {result['id'][:12]}"
        )
    return git.root, await take_commit(git, commit, result.get("base"))
