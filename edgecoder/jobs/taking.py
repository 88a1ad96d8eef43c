"""Applies a job's change to the user's working tree, and says how that went."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.core.text import list_some
from edgecoder.jobs import views
from edgecoder.jobs.job import ENDED
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.remote.clones import is_clone
from edgecoder.repo.workspace.take import FileToTake, checkout_beside, repository_with, take_commit

_NAMES_TOLD = 5


@dataclass(frozen=True)
class Taking:
    root: Path
    files: list[FileToTake]  # only those in conflict, if any is
    is_taken: bool
    sentences: list[str]


def change_of(tx: LedgerTransaction, id: str, verb: str) -> tuple[dict[str, Any], Path]:
    """Return the job's Result, and the folder that it worked on."""
    job = tx.find(id)
    result, folder = views.full(tx, job)["result"] or {}, views.folder_of(tx, job)
    if not (folder and result.get("commit")):
        state = "made no commit" if job.status in ENDED else "has not ended"
        cause = f"{state}, so there is nothing to {verb}" if job.kind == "fix" else "is not a `fix`"
        raise InputError(f"Job {job.id[:12]} {cause}. See: edgecoder jobs show {job.id[:12]}")
    return result, Path(folder)


async def take_change(result: dict[str, Any], folder: Path, named: Path | None) -> Taking:
    """`named` is another working tree than the job's own."""
    root, files = await _take(result, folder, named)
    if conflicts := [file for file in files if file.status == "conflict"]:
        span = "..".join(each[:12] for each in (result.get("base"), result["commit"]) if each)
        fetch = f"git fetch {shlex.quote(str(folder))} {result['branch']} && " if is_clone(folder) else ""
        advice = (
            f"Nothing was changed, because edits made since the job conflict with it in "
            f"{list_some([file.path for file in conflicts], _NAMES_TOLD)}. Undo those edits, or commit them and "
            f"resolve the conflict with: {fetch}git cherry-pick {span}"
        )
        return Taking(root, conflicts, False, [advice])
    if all(file.status == "unchanged" for file in files):
        return Taking(root, files, True, [f"{root} has the change already."])
    sentences = [f"The change is now in {root}. It is not staged."]
    if any(file.status == "merged" for file in files):
        sentences.append("It was merged with edits that the job's tests did not see, so run the tests again.")
    return Taking(root, files, True, sentences)


async def _take(result: dict[str, Any], folder: Path, named: Path | None) -> tuple[Path, list[FileToTake]]:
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
