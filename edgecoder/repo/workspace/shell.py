"""Runs a model's shell command on the copy, in the sandbox, and reads back the files that it changed."""

import asyncio
import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edgecoder.languages.registry import LANGUAGES
from edgecoder.repo.workspace.git import GitError
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.project import SYSTEM_PATH

_MOST_NEW_FILES = 200
_GENERATED = {name for language in LANGUAGES.values() for name in language.repo.generated_folders}


@dataclass(frozen=True)
class ShellRun:
    output: str
    ending: str
    files: Index


def lies_under_a_file(path: str, files: Index) -> bool:
    """Tell whether one of the path's folders is a file, even one that the agent is not shown."""
    folders = map(str, PurePosixPath(path).parents)
    return any(
        files.overlay[each] is not None if each in files.overlay else os.path.isfile(files.snapshot.folder / each)
        for each in folders
    )


async def run_shell(workspace: Workspace, files: Index, command: str, seconds: float) -> ShellRun:
    runner = workspace.runner
    shell = shutil.which("bash", path=os.pathsep.join(SYSTEM_PATH)) or "sh"  # models write bash
    overlay = {**files.overlay, **dict.fromkeys(workspace.runner.withheld)}
    seconds = min(seconds, runner.config.suite_timeout)
    words = [shell, "-c", f"exec 2>&1; {command}"]
    env = {"CI": "true", "NO_COLOR": "1"}
    run = await runner.run("the agent's command", words, overlay, env, seconds=seconds, user="agent")
    after, dropped = await read_back(workspace, files)
    ending = ". ".join(filter(None, [_ending(run, seconds), dropped]))
    return ShellRun(runner.relative(run.stdout) + run.stderr, ending, after)


async def read_back(workspace: Workspace, files: Index) -> tuple[Index, str]:
    """Return the files as the last run left them, which began with `files`, and a sentence on any that were dropped."""
    changes = await asyncio.to_thread(_changed_files, workspace, files)
    new, rest = await _new_files(workspace, files), files.with_overlay(changes)
    new = {path: data for path, data in new.items() if not lies_under_a_file(path, rest)}
    dropped = (
        f"It made over {_MOST_NEW_FILES} new files, so none of them was kept" if len(new) > _MOST_NEW_FILES else ""
    )
    changes |= {} if dropped else new
    return files.with_overlay(changes) if changes else files, dropped


def _ending(run: Run, seconds: float) -> str:
    if run.outcome == "timeout":
        return f"It was stopped after {seconds:.0f} seconds"
    if run.exit_code is None or run.outcome not in ("ok", "error"):
        return f"It was stopped by the sandbox: {run.outcome.replace('_', ' ')}"
    return f"Exit status {run.exit_code}"


def _contents(copy: Path, path: str) -> bytes | None:
    """The sandbox wrote here, so this may be a link, a pipe or endless. Only a small regular file is read."""
    file = copy / path
    with suppress(OSError, RuntimeError):
        found = file.lstat()
        if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_SOURCE_BYTES and file.resolve() == file:
            return file.read_bytes()
    return None


def _changed_files(workspace: Workspace, files: Index) -> dict[str, bytes | None]:
    tree, toolchain = workspace.runner.tree, workspace.runner.toolchain
    changes: dict[str, bytes | None] = {}
    for path in {*tree.altered(list(files.paths)), *(path for path in files.overlay if path in files.paths)}:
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


async def _new_files(workspace: Workspace, files: Index) -> dict[str, bytes | None]:
    """Return the new text files that git would keep. Hidden ones are nearly always a tool's cache, and are dropped."""
    tree, found = workspace.runner.tree, dict[str, bytes | None]()
    waiting = await asyncio.to_thread(tree.added)
    while waiting and len(found) <= _MOST_NEW_FILES:
        names = [path for path in waiting if path not in files.paths and _may_be_kept(path)]
        try:
            kept = sorted(set(names) - await files.snapshot.git.ignored(names))
        except GitError:  # one lies in a submodule, or behind a link
            return {}
        waiting = []
        for path in kept[: _MOST_NEW_FILES + 1]:
            if path.endswith("/"):
                waiting += tree.entries(path)
            elif (data := _contents(tree.folder, path)) is not None and SourceFile.of(path, data):
                found[path] = data
    hidden = set(workspace.runner.withheld) | (files.snapshot.sizes.keys() - files.overlay.keys())
    return {path: data for path, data in found.items() if path not in hidden}


def _may_be_kept(path: str) -> bool:
    name = os.path.basename(path.rstrip("/"))
    return path.isprintable() and not name.startswith(".") and name not in _GENERATED
