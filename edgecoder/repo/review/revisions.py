"""Which change the user means by a revision, as two overlays on the snapshot."""

from collections.abc import Collection
from dataclasses import dataclass

from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Notice
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.git import Git, GitError
from edgecoder.repo.workspace.index import Index

MOST_FILES = 5000


@dataclass(frozen=True)
class NamedChange:
    change: Change
    silent: list[str]  # paths that changed with no change to their text: in line ends, mode or a link's target
    purpose: str  # as its commits' subjects state it, if it has any


async def change_named(revision: str, index: Index, emit: Emit) -> NamedChange:
    git, head = index.snapshot.git, index.snapshot.head
    if head is None:
        raise InputError("This repository has no commit to compare with. Make a first commit.")
    first, dots, last = revision.strip().replace("...", "..").partition("..")
    end = await _commit(git, last or "HEAD")
    try:
        start = await git.text("merge-base", await _commit(git, first or "HEAD"), end)
    except GitError:
        raise InputError(f"{revision} shares no history with this branch. Name another revision.") from None
    change = Change(await _as_of(start, index), await _as_of(end, index) if dots else index)
    what = revision if dots else f"the changes since {first}" if first else "the uncommitted changes"
    silent = await _silent(change, start, end, () if dots else index.snapshot.uncommitted)
    if not (change.files or silent) and first and not dots:  # a commit or a branch with nothing after it here
        tip = await _commit(git, first)
        start, end = (start, tip) if tip != start else (await git.commit_named(f"{tip}^") or tip, tip)
        change, what = Change(await _as_of(start, index), await _as_of(end, index)), f"what {first} changed"
        silent = await _silent(change, start, end, ())
    if not (change.files or silent):
        raise InputError("There is no change to review. Name a revision, as in: edgecoder review HEAD~1")
    emit(Notice(f"Reviewing {what}."))
    subjects = await git.run("rev-list", "--format=%s", "--max-count=5", f"{start}..{end}")
    return NamedChange(change, silent, "; ".join(subjects.decode(errors="replace").split("\n")[1::2]))


async def _silent(change: Change, start: str, end: str, edited_since: Collection[str]) -> list[str]:
    before, after = change.before, change.after
    committed = await before.snapshot.git.words("diff-tree", "-r", "--name-only", "--no-renames", start, end)
    resaved = {path for path in edited_since if path in before.overlay and before.data(path) != after.data(path)}
    return sorted({*committed}.difference(edited_since).union(resaved).difference(file.path for file in change.files))


async def _commit(git: Git, name: str) -> str:
    if found := await git.commit_named(name):
        return found
    raise InputError(f"There is no revision {name!r} here. Name a branch, a tag or a commit, such as HEAD~1.")


async def _as_of(commit: str, index: Index) -> Index:
    snapshot, git = index.snapshot, index.snapshot.git
    committed = await git.words("diff-tree", "-r", "--name-only", "--no-renames", commit, snapshot.head or commit)
    paths = {*committed, *snapshot.uncommitted} - snapshot.frozen - await git.filtered(committed)
    if len(paths) > MOST_FILES:
        raise InputError(f"That differs from the working tree in over {MOST_FILES:,} files. Review a smaller part.")
    listed = (entry.partition("\t") for entry in await git.words("ls-tree", "-r", commit))
    entries = {path: head.split() for head, _, path in listed if path in paths}
    # Links and submodules stay as the working tree has them.
    blobs = {path: name for path, (mode, _, name) in entries.items() if mode.startswith("100")}
    overlay: dict[str, bytes | None] = dict.fromkeys(sorted(paths.intersection(snapshot.sizes) - set(entries)))
    output, at = await git.run("cat-file", "--batch", stdin="".join(f"{n}\n" for n in blobs.values()).encode()), 0
    for path in blobs:
        begins = output.index(b"\n", at) + 1
        if not (size := output[at:begins].split()[-1]).isdigit():
            raise InputError(f"This clone lacks {path} as of {commit[:12]}. Fetch that revision first.")
        at = begins + int(size) + 1
        if (snapshot.folder / path).resolve() == snapshot.folder / path:
            overlay[path] = output[begins : at - 1]
    return index.with_overlay(overlay)
