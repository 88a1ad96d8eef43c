"""Reads back what a command has done to the copy. The sandbox wrote there, so nothing in it is trusted."""

import asyncio
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from edgecoder.core.text import list_some
from edgecoder.languages.registry import LANGUAGES
from edgecoder.repo.workspace.git import GitError
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile
from edgecoder.repo.workspace.workspace import Workspace

_MOST_NEW_FILES = 200
_NAMES_TOLD = 3
_GENERATED = {name for language in LANGUAGES.values() for name in language.repo.generated_folders}
# Any other hidden name is nearly always a tool's cache.
_COMMITTED_THOUGH_HIDDEN = re.compile(
    r"\.(?:github|gitlab|gitlab-ci\.yml|circleci|gitkeep|editorconfig|dockerignore|pre-commit-config\.yaml|env\.example)"
)


def lies_under_a_file(path: str, files: Index) -> bool:
    """Tell whether one of the path's folders is a file, even one that the agent is not shown."""
    folders = map(str, PurePosixPath(path).parents)
    return any(
        files.overlay[each] is not None if each in files.overlay else os.path.isfile(files.snapshot.folder / each)
        for each in folders
    )


async def read_back(workspace: Workspace, files: Index, goal: str = "") -> tuple[Index, str]:
    """Return the files as the last run left them, which began with `files`, and a sentence on any that were dropped.

    A new hidden file is kept if the goal names it.
    """
    changes = await asyncio.to_thread(_changed_files, workspace, files)
    search = _NewFiles(workspace, files, [path for path, data in changes.items() if data is None], goal)
    if not await search.run():
        # Some may be the deleted ones under new names, which would then be lost.
        changes = {path: data for path, data in changes.items() if data is not None}
        undone = ", and no file was deleted" if search.deleted else ""
        dropped = f"It made over {_MOST_NEW_FILES} new files, so none of them was kept{undone}"
    else:
        rest = files.with_overlay(changes)
        changes |= {path: data for path, data in search.found.items() if not lies_under_a_file(path, rest)}
        unkept = list_some(search.unkept, _NAMES_TOLD)
        dropped = unkept and f"Only text files of up to 1 MB are kept, and so not {unkept}"
    return files.with_overlay(changes) if changes else files, dropped


def _contents(copy: Path, path: str) -> bytes | None:
    """This may be a link, a pipe or endless. Only a small regular file is read."""
    file = copy / path
    with suppress(OSError, RuntimeError):
        found = file.lstat()
        if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_SOURCE_BYTES and file.resolve() == file:
            return file.read_bytes()
    return None


def _changed_files(workspace: Workspace, files: Index) -> dict[str, bytes | None]:
    tree, toolchain = workspace.runner.tree, workspace.runner.toolchain
    changes: dict[str, bytes | None] = {}
    # A file that was deleted before may be back.
    for path in {*tree.altered(list(files.paths)), *files.overlay}:
        data = _contents(tree.folder, path)
        file = tree.folder / path
        is_gone = not os.path.lexists(file) or (os.path.isdir(file) and not os.path.islink(file))
        if data is None and (not is_gone or toolchain.is_stale(path)):
            continue
        old, new = files.source(path), data and SourceFile.of(path, data)
        if old and new and new.text != old.text:
            with suppress(UnicodeEncodeError):  # a script may have changed the ends of lines that it did not mean to
                data = old.rewritten(new.text)
        elif old and data:  # it is the same text, or no longer text, which the gates could not read
            continue
        if data != files.data(path):
            changes[path] = data
    return changes


@dataclass
class _NewFiles:
    """Finds the new text files that git would keep, and the files that have only moved, whatever they are."""

    workspace: Workspace
    files: Index
    deleted: list[str]
    goal: str
    found: dict[str, bytes] = field(default_factory=dict)
    unkept: list[str] = field(default_factory=list)  # links, and files that are binary or large

    async def run(self) -> bool:
        """Return False if there are too many."""
        tree, snapshot = self.workspace.runner.tree, self.files.snapshot
        moved = await asyncio.to_thread(lambda: set(map(self.files.data, self.deleted)))
        moved_names = {part for path in self.deleted for part in path.split("/")}
        hidden = set(self.workspace.runner.withheld) | (snapshot.sizes.keys() - self.files.overlay.keys())
        not_ours = tuple(path for path, why in snapshot.left_out.items() if path.endswith("/") and why != "ignored")
        waiting, room = await asyncio.to_thread(tree.added), _MOST_NEW_FILES
        while waiting:
            names = [path for path in waiting if path.isprintable() and not path.startswith(not_ours)]
            names = [path for path in names if path not in self.files.paths and path not in hidden]
            usual = await self._not_ignored([path for path in names if self._is_usual(_name_of(path))])
            waiting = []
            for path in sorted(path for path in names if path in usual or _name_of(path) in moved_names):
                if path.endswith("/"):
                    waiting += tree.entries(path)
                elif (data := _contents(tree.folder, path)) is not None and data in moved:
                    self.found[path] = data
                elif data is not None and path in usual and SourceFile.of(path, data):
                    self.found[path], room = data, room - 1
                elif path in usual:
                    self.unkept.append(path)
                if room < 0 or len(self.found) > _MOST_NEW_FILES + len(self.deleted):
                    return False
        return True

    def _is_usual(self, name: str) -> bool:
        if not name.startswith("."):
            return name not in _GENERATED
        is_named = name.lower() != ".git" and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w-])", self.goal)
        return bool(is_named or _COMMITTED_THOUGH_HIDDEN.fullmatch(name))

    async def _not_ignored(self, paths: list[str]) -> set[str]:
        try:
            return set(paths) - await self.files.snapshot.git.ignored(paths)
        except GitError:  # in the user's own tree, one lies behind a link
            root = self.files.snapshot.git.root
            plain = [path for path in paths if os.path.realpath((root / path).parent) == str((root / path).parent)]
            return await self._not_ignored(plain) if len(plain) < len(paths) else set()


def _name_of(path: str) -> str:
    return os.path.basename(path.rstrip("/"))
