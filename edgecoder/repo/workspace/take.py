"""Takes a job's commit into the user's working tree: all of it, or none. The index and the branch are not touched."""

import os
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.files import replace_file
from edgecoder.repo.workspace.git import Git, GitError, open_repository
from edgecoder.repo.workspace.source import SourceFile

_ABSENT, _PLAIN, _EXECUTABLE = "000000", "100644", "100755"

TakeStatus = Literal["added", "modified", "deleted", "merged", "unchanged", "conflict"]


@dataclass(frozen=True)
class Version:
    mode: str
    blob: str


@dataclass(frozen=True)
class FileToTake:
    path: str
    status: TakeStatus  # `merged` keeps edits made since the job, and `unchanged` has the change already
    old: bytes | None = None  # in the working tree; None if there is no file
    new: bytes | None = None
    is_executable: bool | None = None  # None keeps the mode


async def repository_with(commit: str, folders: list[Path]) -> Git:
    """Open the first of these that still has the commit."""
    for folder in folders:
        with suppress(InputError):
            git = await open_repository(folder)
            if await git.commit_named(commit):
                return git
    raise InputError(f"No repository at {folders[0]} has the job's commit, {commit[:12]}. Name one with --repo.")


async def checkout_beside(clone: Git, commit: str, folder: Path) -> Git | None:
    """Open the folder if it shares history with the clone. It reads the clone's objects, and is given none."""
    objects = await clone.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
    quoted = objects.replace("\\", "\\\\").replace('"', '\\"')  # or a colon would end the path
    try:
        git = (await open_repository(folder)).with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')
        await git.run("merge-base", "HEAD", commit)
    except (InputError, GitError):
        return None
    return git


async def commits_from(git: Git, base: str, commit: str) -> list[str]:
    """List the commits from `base` to `commit`, with both."""
    return [base, *(await git.text("rev-list", "--first-parent", "--reverse", f"{base}..{commit}")).split()]


async def take_commit(git: Git, commit: str, base: str | None = None) -> list[FileToTake]:
    """Take all since `base`, or else the commit alone. If any file is a `conflict`, nothing has been written."""
    spans: list[tuple[str, ...]] = [*pairwise(await commits_from(git, base, commit))] if base else [(commit,)]
    versions: dict[str, list[Version]] = {}
    for span in spans:
        words = await git.words("diff-tree", "-r", "--root", "--no-renames", "--no-commit-id", *span)
        for entry, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = entry.removeprefix(":").split()
            versions.setdefault(path, [Version(old_mode, old_blob)]).append(Version(new_mode, new_blob))
    files = [await _plan(git, versions[path], path) for path in sorted(versions)]
    if all(file.status != "conflict" for file in files):
        _write_all(git.root, [file for file in files if file.status != "unchanged"])
    return files


async def _plan(git: Git, versions: list[Version], path: str) -> FileToTake:
    target = git.root / path
    if not {each.mode for each in versions} <= {_ABSENT, _PLAIN, _EXECUTABLE} or _is_blocked(target):
        return FileToTake(path, "conflict")
    # Each version as a checkout would write it: with the user's line ends and encoding.
    *earlier, after = [
        None if each.mode == _ABSENT else await git.run("cat-file", "--filters", f"--path={path}", each.blob)
        for each in versions
    ]
    now = target.read_bytes() if target.exists() else None
    taken = await _latest_taken(git, earlier, now)
    before, old_mode, new_mode = earlier[taken], versions[taken].mode, versions[-1].mode
    is_executable = new_mode == _EXECUTABLE if old_mode != new_mode else None
    status: TakeStatus
    if is_same(now, after) and (now is None or is_executable in (None, os.access(target, os.X_OK))):
        status, new = "unchanged", now
    elif now == before or (after is None and is_same(now, before)):
        status, new = "added" if before is None else "deleted" if after is None else "modified", after
    elif before is None or after is None or now is None or (new := await merged(git, before, after, now)) is None:
        status, new = "conflict", now
    elif new == now and is_executable is None:
        status = "unchanged"
    else:
        status = "modified" if is_same(now, before) else "merged"
    return FileToTake(path, status, now, new, is_executable)


async def _latest_taken(git: Git, versions: list[bytes | None], now: bytes | None) -> int:
    """Find the last of a chain's versions that the user's file has, perhaps with edits of their own."""

    async def has(before: bytes | None, after: bytes | None) -> bool:
        if before is None or after is None or now is None:
            return (after is None) == (now is None)
        return await merged(git, before, after, now) == now

    latest_first = range(len(versions) - 1, -1, -1)
    for at in latest_first:
        if is_same(versions[at], now):
            return at
    for at in latest_first:
        if all([await has(before, versions[at]) for before in versions[:at]]):
            return at
    return 0


def _is_blocked(target: Path) -> bool:
    """Tell whether a link leads elsewhere, or a folder stands where a file should, or a file where a folder should."""
    nearest = next(path for path in (target, *target.parents) if os.path.lexists(path))
    return os.path.realpath(target) != str(target) or not (nearest.is_file() if nearest == target else nearest.is_dir())


def _as_text(data: bytes) -> SourceFile:
    """Latin-1 gives every byte back, so the file's real encoding does not matter."""
    return SourceFile("", data.decode("latin-1"), "latin-1", data)


def is_same(one: bytes | None, other: bytes | None) -> bool:
    """Line ends do not count in text."""
    if one is None or other is None or b"\0" in one:
        return one == other
    return _as_text(one).text == _as_text(other).text


async def merged(git: Git, before: bytes, after: bytes, now: bytes) -> bytes | None:
    """Make the change in the user's version, with its line ends. Return None on a conflict, or for binary files."""
    sides = [_as_text(data) for data in (now, before, after)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("now", "before", "after")]
        for path, side in zip(paths, sides, strict=True):
            path.write_bytes(side.text.encode("latin-1"))
        try:
            both = await git.run("merge-file", "--stdout", *map(str, paths))
        except GitError:
            return None
    return sides[0].rewritten(both.decode("latin-1"))


def _write_all(root: Path, files: list[FileToTake]) -> None:
    """Deletions come last, so that a file is seldom made again in order to undo them."""
    with ExitStack() as undo:
        for file in sorted(files, key=lambda file: file.new is None):
            try:
                _write(root / file.path, file, undo)
            except OSError as error:
                cause = f"Cannot write {file.path}: {error.strerror}."
                raise EdgeCoderError(f"{cause} Nothing was changed. Mend that, and try again.") from None
        undo.pop_all()
    for file in (file for file in files if file.new is None):
        with suppress(OSError):  # as in git, a folder goes with its last file
            os.removedirs((root / file.path).parent)


def _write(target: Path, file: FileToTake, undo: ExitStack) -> None:
    for folder in reversed([folder for folder in target.parents if not folder.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    mode = None if file.old is None else target.stat().st_mode
    if file.new is None:
        target.unlink()
    else:
        replace_file(target, file.new)
    undo.callback(_restore, target, file.old, mode)
    if file.new is not None and file.is_executable is not None:
        plain = target.stat().st_mode & ~0o111
        target.chmod(plain | (plain & 0o444) >> 2 if file.is_executable else plain)


def _restore(target: Path, data: bytes | None, mode: int | None) -> None:
    if data is None or mode is None:
        target.unlink()
    else:
        replace_file(target, data)
        target.chmod(mode)
