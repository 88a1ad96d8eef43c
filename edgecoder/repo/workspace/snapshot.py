"""The user's files as they stood when the job began, uncommitted changes included and ignored files left out."""

import asyncio
import os
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from edgecoder.core.errors import InputError
from edgecoder.core.files import remove
from edgecoder.languages.registry import LANGUAGES
from edgecoder.repo.workspace.git import Git, open_repository

MOST_FILES = 200_000
MOST_BYTES = 2_000_000_000
_OUR_SETTINGS = {
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "core.safecrlf": "false",  # it guards the working tree, which we do not write
    "i18n.commitEncoding": "UTF-8",
}

LeftOut = Literal["submodule", "empty submodule", "repository", "filtered", "marked", "ignored"]


@dataclass(frozen=True)
class Snapshot:
    git: Git
    folder: Path  # never shown to the sandbox
    head: str | None
    sizes: dict[str, int]  # of regular files, by path
    uncommitted: list[str]
    uncommittable: list[str]  # local changes that a commit of ours cannot hold
    frozen: set[str]  # not ours to change or show: in a submodule, stored through a filter, or marked as local
    # Why each path is frozen, or is missing from the copy. A folder's path ends with a slash.
    left_out: dict[str, LeftOut] = field(default_factory=dict)

    @property
    def private(self) -> list[str]:
        """The files in the copy that hold what the user keeps out of git, or encrypts in it."""
        return [path for path, why in self.left_out.items() if why in ("filtered", "marked") and path in self.sizes]

    def read(self, path: str) -> bytes | None:
        return (self.folder / path).read_bytes() if path in self.sizes else None


async def take_snapshot(git: Git, folder: Path) -> Snapshot:
    head = await git.commit_named("HEAD")
    own, with_submodules, unstaged, staged = await asyncio.gather(
        git.words("ls-files", "--cached", "--others", "--exclude-standard"),
        git.words("ls-files", "--cached", "--recurse-submodules"),
        git.words("ls-files", "--modified", "--deleted", "--others", "--exclude-standard"),
        git.words("diff-index", "--cached", "--name-only", head) if head else git.words("ls-files", "--cached"),
    )
    if await git.words("ls-files", "--unmerged"):
        raise InputError("A merge or rebase has unresolved conflicts here. Finish or abort it first.")
    is_ours = _outside_installed(set(own) - set(with_submodules))
    paths = sorted(filter(is_ours, {*own, *with_submodules}))
    if len(paths) > MOST_FILES:
        raise InputError(f"The repository has over {MOST_FILES:,} files. Add what is generated to .gitignore.")
    sizes = await asyncio.to_thread(copy_files, git.root, folder, paths)
    # --assume-unchanged and --skip-worktree are how people keep local settings out of commits.
    tagged = await git.words("ls-files", "-v")
    marked = {entry[2:] for entry in tagged if (entry[0].islower() or entry[0] == "S") and entry[2:] in sizes}
    filtered = await git.filtered(own)
    frozen = set(with_submodules) - set(own) | filtered | marked
    submodules = {path for path in own if path not in sizes and is_ours(path) and _is_submodule(git.root / path)}
    changed = set(filter(is_ours, (*unstaged, *staged)))
    for path in submodules - changed:
        if await (await open_repository(git.root / path)).words("ls-files", "--modified"):
            changed.add(path)
    uncommittable = sorted(changed & (frozen | submodules) | marked)
    ignored = await git.words("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    staged_entries = await git.words("ls-files", "--stage")
    gitlinks = {entry.partition("\t")[2] for entry in staged_entries if entry.startswith("160000")}
    kinds: dict[LeftOut, Iterable[str]] = {
        "ignored": ignored,
        "repository": (path for path in own if path.endswith("/")),
        "filtered": filtered,
        "marked": marked,
        "submodule": (f"{path}/" for path in submodules),
        "empty submodule": (f"{path}/" for path in gitlinks - submodules),
    }
    left_out = {path: kind for kind, found in kinds.items() for path in found}
    return Snapshot(git, folder, head, sizes, sorted(changed - frozen - submodules), uncommittable, frozen, left_out)


async def at_commit(snapshot: Snapshot, commit: str) -> Snapshot:
    """Turn the copy into that of a commit. Files that are not ours to change stay as the user has them."""
    git, folder = snapshot.git, snapshot.folder
    entries = (entry.partition("\t") for entry in await git.words("ls-tree", "-r", commit))
    held = {path for kind, _, path in entries if not kind.startswith("160000")}
    changed = await git.words("diff-tree", "-r", "--name-only", snapshot.head, commit) if snapshot.head else held
    filtered = await git.filtered(changed)
    paths = {*changed, *snapshot.uncommitted} - snapshot.frozen - filtered
    # A folder may be a submodule, and a path through a link leads out of the copy.
    files = (folder / path for path in paths if (folder / path).parent.resolve() == (folder / path).parent)
    remove(*[file for file in files if file.is_symlink() or file.is_file()])
    private = await on_the_copy(snapshot)
    await private.run("read-tree", commit)
    await private.words("checkout-index", "--force", "--stdin", paths=paths & held)
    known = sorted(snapshot.sizes.keys() - paths | paths & held)
    sizes = {path: found.st_size for path in known if (found := _regular(folder / path))}
    return replace(snapshot, head=commit, sizes=sizes, uncommitted=[])


def _regular(path: Path) -> os.stat_result | None:
    return path.stat() if path.resolve() == path and path.is_file() else None


async def on_the_copy(snapshot: Snapshot) -> Git:
    """Return git with the copy as its working tree, and an index of its own."""
    git = snapshot.git.with_env(
        GIT_DIR=await snapshot.git.text("rev-parse", "--absolute-git-dir"),
        GIT_WORK_TREE=str(snapshot.folder),
        GIT_INDEX_FILE=str(snapshot.folder.parent / "index"),
    )
    return Git(snapshot.folder, {**git.settings, **_OUR_SETTINGS}, git.env, git.filters)


def _is_submodule(path: Path) -> bool:
    return (path / ".git").exists() if os.path.isdir(path) else False


def _outside_installed(untracked: set[str]) -> Callable[[str], bool]:
    """People forget to ignore their installed packages and their caches."""
    markers = {name for language in LANGUAGES.values() for name in language.repo.install_markers}
    generated = {name for language in LANGUAGES.values() for name in language.repo.generated_folders}
    installs = tuple(f"{folder}/" for folder, name in map(os.path.split, untracked) if folder and name in markers)
    return lambda path: (
        path not in untracked
        or not (path.startswith(installs) or path.endswith("/") or generated & set(path.split("/")))
    )


def copy_files(source: Path, target: Path, paths: Iterable[str]) -> dict[str, int]:
    """Links are copied, never followed. Returns the sizes of the regular files."""
    sizes: dict[str, int] = {}
    total = 0

    @cache
    def is_real(folder: str) -> bool:
        if os.path.realpath(source / folder) != str(source / folder) or not (source / folder).is_dir():
            return False
        (target / folder).mkdir(parents=True, exist_ok=True)
        return True

    is_real("")
    for path in paths:
        old, new = f"{source}/{path}", f"{target}/{path}"
        with suppress(FileNotFoundError):  # deleted, and not yet committed
            if not is_real(os.path.dirname(path)):
                continue
            found = os.lstat(old)
            if stat.S_ISLNK(found.st_mode):
                os.symlink(os.readlink(old), new)
            elif stat.S_ISREG(found.st_mode):
                if (total := total + found.st_size) > MOST_BYTES:
                    raise InputError("The repository's files are over 2 GB. Add what is generated to .gitignore.")
                try:
                    shutil.copy(old, new)
                except PermissionError:
                    raise InputError(f"{old} cannot be read. Mend its permissions, or ignore it.") from None
                sizes[path] = found.st_size
    return sizes
