"""Delivers a change as a commit on a new branch. The user's working tree, index and branch are not touched."""

import asyncio
import textwrap

from edgecoder.core.task import Gate
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.git import Git, GitError
from edgecoder.repo.workspace.tree import lay

_DEFAULT_IDENTITY = {"NAME": "EdgeCoder", "EMAIL": "edgecoder@localhost"}
_UNCOMMITTED = (
    "Keep the uncommitted changes\n\nThe working tree as it stood when the next commit was made and tested.\n"
)


def branch_for(job: str) -> str:
    return f"edgecoder/{job[:12]}"


def message_for(goal: str, verdict: str, models: list[str], gates: list[Gate]) -> str:
    goal = goal.strip().replace("\0", "")
    subject = textwrap.shorten(goal.partition("\n")[0], 72, placeholder=" ...")
    rest = "" if subject == goal else f"{goal}\n\n"
    listed = "".join(f"{gate.name}: {gate.status}\n" for gate in gates if gate.status != "skipped")
    return f"{subject}\n\n{rest}Written by {', '.join(models)}. EdgeCoder's verdict: {verdict}.\n\n{listed}"


async def commit(change: Change, message: str) -> str:
    """Commit the user's uncommitted changes, if there are any, and then the change. This alters the snapshot."""
    snapshot = change.after.snapshot
    git = snapshot.git.with_env(
        GIT_DIR=await snapshot.git.text("rev-parse", "--absolute-git-dir"),
        GIT_WORK_TREE=str(snapshot.folder),
        GIT_INDEX_FILE=str(snapshot.folder.parent / "index"),
    )
    git = await _with_identity(Git(snapshot.folder, {**git.settings, "core.sparseCheckout": "false"}, git.env))
    parent, paths = snapshot.head, [file.path for file in change.files]
    await git.run("read-tree", parent or "--empty")
    if snapshot.uncommitted:
        parent = await _commit(git, parent, snapshot.uncommitted, _UNCOMMITTED)
    await asyncio.to_thread(lay, snapshot.folder, {path: change.after.data(path) for path in paths})
    return await _commit(git, parent, paths, message)


async def _commit(git: Git, parent: str | None, paths: list[str], message: str) -> str:
    await git.words("update-index", "--add", "--remove", "--replace", "--stdin", paths=paths)
    tree = await git.text("write-tree")
    if parent and tree == await git.text("rev-parse", f"{parent}^{{tree}}"):
        return parent
    parents = ["-p", parent] if parent else []
    return await git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message.encode())


async def _with_identity(git: Git) -> Git:
    for role in ("AUTHOR", "COMMITTER"):
        try:
            await git.run("var", f"GIT_{role}_IDENT")
        except GitError:
            git = git.with_env(**{f"GIT_{role}_{key}": value for key, value in _DEFAULT_IDENTITY.items()})
    return git


async def make_branch(git: Git, branch: str, commit: str) -> None:
    """A branch that is there already was made before a crash, and may have the user's commits on it by now."""
    if await git.commit_named(f"refs/heads/{branch}") is None:
        try:
            await git.run("update-ref", "-m", "edgecoder fix", f"refs/heads/{branch}", commit, "")
        except GitError as error:
            raise GitError(f"{error}. The work is not lost: git branch NAME {commit}") from None
