"""`jobs take`."""

import asyncio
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
    result, folder = _change_of(id)
    folders = [repo.expanduser().absolute()] if repo else [folder, Path()]  # the repository may have been moved
    root, files = asyncio.run(_take(result["commit"], result.get("base"), folders))
    conflicts = [file.path for file in files if file.status == "conflict"]
    listed = [file for file in files if file.status == "conflict" or not conflicts]
    report = {"id": result["id"], "repository": str(root), "commit": result["commit"], "taken": not conflicts}
    report["files"] = [{"path": file.path, "status": file.status} for file in listed]
    print_result(as_json, report, table([["STATUS", "FILE"], *([file.status, file.path] for file in listed)]))
    if conflicts:
        span = "..".join(each[:12] for each in (result.get("base"), result["commit"]) if each)
        print_err(
            f"Nothing was changed, because edits made since the job conflict with it in "
            f"{list_some(conflicts, _NAMES_TOLD)}. Undo those edits, or commit them and resolve the conflict with: "
            f"git cherry-pick {span}"
        )
        raise typer.Exit(1)
    if all(file.status == "unchanged" for file in files):
        print_err(f"{root} has the change already.")
    else:
        print_err(f"The change is now in {root}. It is not staged.")
    if any(file.status == "merged" for file in files):
        print_err("It was merged with edits that the job's tests did not see, so run the tests again.")


def _change_of(id: str) -> tuple[dict[str, Any], Path]:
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
        cause = f"{state}, so there is nothing to take" if job.kind == "fix" else "is not a `fix`"
        raise InputError(f"Job {job.id[:12]} {cause}. See: edgecoder jobs show {job.id[:12]}")
    return result, Path(asked["request"]["folder"])


async def _take(commit: str, base: str | None, folders: list[Path]) -> "tuple[Path, list[FileToTake]]":
    from edgecoder.repo.workspace.take import repository_with, take_commit

    git = await repository_with(commit, folders)
    return git.root, await take_commit(git, commit, base)
