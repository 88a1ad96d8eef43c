"""Delivers a change as a commit on a new branch. The user's working tree, index and branch are not touched."""

import asyncio
import shlex
import textwrap

from edgecoder.core.task import Gate
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.git import Git, GitError
from edgecoder.repo.workspace.snapshot import on_the_copy
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile
from edgecoder.repo.workspace.take import commits_from
from edgecoder.repo.workspace.tree import lay

_DEFAULT_IDENTITY = {"NAME": "EdgeCoder", "EMAIL": "edgecoder@localhost"}
_MOST_STEPS = 20
# `jobs push` knows that commit by its subject, so this must not change.
UNCOMMITTED_SUBJECT = "Keep the uncommitted changes"
_UNCOMMITTED = f"{UNCOMMITTED_SUBJECT}\n\nThe working tree as it stood when the next commit was made and tested.\n"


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
    git = await _with_identity(await on_the_copy(snapshot))
    parent, paths = snapshot.head, [file.path for file in change.files]
    await git.run("read-tree", parent or "--empty")
    if filtered := await git.filtered(paths):  # git-crypt's files would be committed in the clear
        raise GitError(
            f"{min(filtered)} is stored through a git filter, which EdgeCoder does not run. Add it yourself."
        )
    if snapshot.uncommitted:
        await _stage(git, snapshot.uncommitted)
        if not parent or await git.words("diff-index", "--cached", "--name-only", parent):
            parent = await _commit(git, parent, _UNCOMMITTED)
    edited = {file.path: await _as_stored(git, file) for file in change.files}
    await asyncio.to_thread(lay, snapshot.folder, {path: change.after.data(path) for path in paths})
    await _stage(git, [path for path in paths if not edited[path]])
    await git.words("update-index", "--index-info", paths=filter(None, edited.values()))
    return await _commit(git, parent, message)


async def _stage(git: Git, paths: list[str]) -> None:
    await git.words("update-index", "--add", "--remove", "--replace", "--stdin", paths=paths)


async def _as_stored(git: Git, file: FileChange) -> str | None:
    """Return an index entry for a file that git would store with other line ends than it has so far.

    That happens once settings have changed. The edit is then made in the stored file, so that its other lines stay.
    """
    entries = await git.words("ls-files", "--stage", "--", file.path)
    if not (entries and file.old.text and file.new.text):
        return None
    mode, blob = entries[0].split()[:2]
    if await git.text("hash-object", "--", file.path) == blob:
        return None
    stored = SourceFile.of(file.path, await git.run("cat-file", "blob", blob))
    if stored is None or stored.text != file.old.text:
        return None
    blob = await git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=stored.rewritten(file.new.text))
    return f"{mode} {blob}\t{file.path}"


async def _commit(git: Git, parent: str | None, message: str) -> str:
    tree = await git.text("write-tree")
    parents = ["-p", parent] if parent else []
    return await git.text("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message.encode())


async def _with_identity(git: Git) -> Git:
    for role in ("AUTHOR", "COMMITTER"):
        try:
            await git.run("var", f"GIT_{role}_IDENT")
        except GitError:
            git = git.with_env(**{f"GIT_{role}_{key}": value for key, value in _DEFAULT_IDENTITY.items()})
    return git


async def take_command(change: Change, commit: str, base: str | None = None) -> str:
    """Return a shell command that applies the commit to the working tree. On a conflict it changes nothing.

    It is for programs that read the Result's `take`, and needs only git. It works from any folder, whatever is staged.
    diff-tree, unlike `git diff`, ignores the settings for showing diffs.
    With a `base`, it applies all since that commit, from the latest step that the working tree has already.
    """
    git, conversions, context = change.after.snapshot.git, set(), ""
    for file in (file for file in change.files if file.old.text):
        stored = await git.run("cat-file", "blob", f"{commit}^:{file.path}")
        conversions.add("true" if "\r\n" in file.old.saved and b"\r\n" not in stored else "false")
        is_mixed = 0 < stored.count(b"\r\n") < stored.count(b"\n")
        if is_mixed and {"set", "auto", "lf", "crlf"} & set(
            await git.words("check-attr", "text", "eol", "--", file.path)
        ):
            context = f" -U{MAX_SOURCE_BYTES}"  # git apply would normalise the file, unless the patch shows a CR
    # git apply writes a file as a checkout would. Where the user's is not saved so, it is told how it is saved.
    usual = await git.text("config", "--type=bool-or-str", "--default=false", "core.autocrlf")
    setting = f" -c core.autocrlf={conversions.pop()}" if len(conversions) == 1 and usual not in conversions else ""
    start = f"git -C {shlex.quote(str(git.root))}"

    def apply(*commits: str) -> str:
        span = " ".join(each[:12] for each in commits)
        return f"{start} diff-tree -p --text{context} {span} | {start}{setting} apply --whitespace=nowarn"

    steps = (await commits_from(git, base, commit))[1:-1][::-1][:_MOST_STEPS] if base else []
    if not (base and steps):
        return apply(commit)
    cases = [f"{apply(base, step)} --reverse --check 2>/dev/null; then {apply(step, commit)}" for step in steps]
    return f"if {'; elif '.join(cases)}; else {apply(base, commit)}; fi"


async def make_branch(git: Git, branch: str, commit: str) -> None:
    """A branch that is there already was made before a crash, and may have the user's commits on it by now."""
    if await git.commit_named(f"refs/heads/{branch}") is None:
        try:
            await git.run("update-ref", "-m", "edgecoder fix", f"refs/heads/{branch}", commit, "")
        except GitError as error:
            raise GitError(f"{error}. The work is not lost: git branch NAME {commit}") from None
