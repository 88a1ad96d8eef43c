"""Carries out the agent's calls. Its files are an `Index`, so no tool can name a file that the copy lacks."""

import asyncio
import os
import posixpath
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import assert_never

from edgecoder.core.chat import ToolCall
from edgecoder.core.errors import InputError
from edgecoder.core.spans import span
from edgecoder.core.text import list_some, plural
from edgecoder.languages.registry import language_of
from edgecoder.languages.syntax import line_of, walk
from edgecoder.repo.excerpts import shortened
from edgecoder.repo.strategies.agent import schemas
from edgecoder.repo.strategies.agent.matching import numbered, replaced
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.conventions import file_to_edit, indent_step_for
from edgecoder.repo.workspace.editing.revision import rewrite
from edgecoder.repo.workspace.git import GitError
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.read_back import lies_under_a_file
from edgecoder.repo.workspace.shell import run_shell
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile
from edgecoder.repo.workspace.workspace import Workspace

LONGEST_LINE = 2000
_MOST_LISTED = 100
_MOST_NEAR = 8
_LONGEST_PATH = 1000
_AROUND_AN_EDIT = 2
_SEARCH_SECONDS = 30
_GREP_DIALECT = "-P" if sys.platform == "linux" else "-E"  # only GNU's has Perl's, which is what models write


@dataclass
class Toolbox:
    workspace: Workspace
    files: Index
    room: int  # characters, for one result
    seconds: float  # for one command
    seen: dict[str, None] = field(default_factory=dict)  # the files that a result has quoted
    _doubted: set[int] = field(default_factory=set)  # hashes of edits that were refused once

    async def call(self, call: ToolCall) -> str:
        try:
            with span("tool", {"gen_ai.operation.name": "execute_tool"}) as traced:
                action = schemas.action_of(call)
                traced.add({"gen_ai.tool.name": call.name})  # only now is it known to be ours, and not a model's text
                match action:
                    case schemas.ReadFile():
                        return self._read(self._readable(action.path), action.start, action.end)
                    case schemas.Search():
                        return await self._search(action.pattern, action.path)
                    case schemas.FindFiles():
                        return self._listed(self._matching(action.pattern))
                    case schemas.EditFile():
                        return await self._edit(action)
                    case schemas.WriteFile():
                        return await self._write(self._path(action.path), action.content)
                    case schemas.RunCommand():
                        return await self._run(action.command)
                    case _:
                        assert_never(action)
        except InputError as error:
            return f"Error: {shortened(str(error), self.room, LONGEST_LINE)}"

    def shown(self, path: str) -> str:
        return posixpath.relpath(path, self.workspace.project.folder or ".")

    def _path(self, given: str) -> str:
        """Return the path within the repository. Test names and gates give paths from its root, so that works too."""
        given = given.strip() or "."
        path = posixpath.normpath(self.workspace.project.path(given))
        parts = path.lower().split("/")
        if not given.isprintable() or parts[0] in ("", "..", "~") or ".git" in parts:
            raise InputError(f"{given!r} is outside the project. Give a path from the project's folder.")
        if len(path.encode()) > _LONGEST_PATH or any(len(part.encode()) > 255 for part in parts):
            raise InputError("That path is too long.")
        from_root, folder = posixpath.normpath(given), self.workspace.project.folder
        if not (folder and f"{from_root}/".startswith(f"{folder}/")) or path in self.files.paths:
            return path
        return from_root if from_root in self.files.paths or not self._under(f"{folder}/{folder}") else path

    def _readable(self, given: str) -> SourceFile:
        path = self._path(given)
        if source := self.files.source(path):
            self.seen[path] = None
            return source
        if inside := self._under(path):
            raise InputError(f"{given} is a folder. It holds:\n{self._listed(inside)}")
        if path in self.files.paths or (path in self.files.snapshot.sizes and path not in self.files.overlay):
            raise InputError(f"{given} is binary, over 1 MB or private, so it cannot be read or changed.")
        alike = [self.shown(each) for each in self.files.paths if each.endswith(f"/{posixpath.basename(path)}")]
        hint = f"Did you mean {list_some(alike, 3)}?" if alike else "find_files lists the files."
        raise InputError(f"There is no file {given}. {hint}")

    def _under(self, folder: str) -> list[str]:
        return [path for path in self.files.paths if folder == "." or path.startswith(f"{folder}/")]

    def _matching(self, glob: str) -> list[str]:
        glob = glob.strip().removeprefix("./") or "."
        if len(glob) > _LONGEST_PATH:
            raise InputError("That path is too long.")
        literal = posixpath.normpath(self.workspace.project.path(glob))  # as app/[id]/page.js is
        if not set(glob) & set("*?[{") or literal in self.files.paths or self._under(literal):
            path = self._path(glob)
            exact = [path] if path in self.files.paths else self._under(path)
            return exact or [each for each in self.files.paths if glob.lower() in each.lower()]
        head, _, rest = glob.partition("{")
        choices, has_choices, tail = rest.partition("}")
        globs = [head + each + tail for each in choices.split(",")[:20]] if has_choices else [glob]
        globs = [each.replace("**/", "*") for each in globs]
        return [
            path
            for path in self._under(self.workspace.project.folder or ".")
            if any(fnmatchcase(name, each) for name in (self.shown(path), posixpath.basename(path)) for each in globs)
        ]

    def _listed(self, paths: list[str]) -> str:
        more = [f"[and {len(paths) - _MOST_LISTED} more]"] if len(paths) > _MOST_LISTED else []
        return "\n".join([*map(self.shown, paths[:_MOST_LISTED]), *more]) or "No file matches."

    def _read(self, source: SourceFile, start: int, end: int) -> str:
        lines, start = source.lines, max(1, start)
        if not lines or start > len(lines):
            return f"The file has {plural(len(lines), 'line')}."
        last, room, shown = min(end, len(lines)) if end >= start else len(lines), self.room, list[str]()
        for at in range(start, last + 1):
            line = shortened(numbered(lines, at, at), self.room, LONGEST_LINE)
            if (room := room - len(line)) < 0 and shown:
                return "".join(shown) + f"[The file has {len(lines)} lines. Read on with start={at}.]"
            shown.append(line)
        return "".join(shown) + (f"[The file has {len(lines)} lines.]" if last < len(lines) else "")

    async def _search(self, pattern: str, where: str) -> str:
        """grep runs in the sandbox, whose limits stop a pattern that would take for ever."""
        if not (paths := self._matching(where)):
            raise InputError(f"No file matches the path {where}.")
        if not pattern.replace("\t", "").isprintable():
            raise InputError("A pattern must fit on one line.")
        runner, names = self.workspace.runner, {self.shown(path): path for path in paths}
        listed = b"\0".join(os.fsencode(runner.from_project(path)) for path in paths)
        for dialect in (_GREP_DIALECT, "-F"):  # "parse(" is no regular expression, but its meaning is clear
            words = ["xargs", "-0", "grep", "-nHIs", dialect, "-e", pattern[:5000], "--"]
            run = await runner.run("search", words, self.files.overlay, stdin=listed, seconds=_SEARCH_SECONDS)
            if run.stdout or not run.stderr:
                break
        if run.outcome == "timeout":
            raise InputError("That search took too long. Try a simpler pattern.")
        found = [line.removeprefix("./").rstrip("\r") + "\n" for line in run.stdout.split("\n") if line]
        kept, room = list[str](), self.room
        for line in found[:_MOST_LISTED]:
            name = line.partition(":")[0]
            line = line if len(line) < 400 else ":".join(line.split(":")[:2]) + ": [a long line]\n"
            if (room := room - len(line)) < 0:
                break
            kept.append(line)
            if name in names:
                self.seen[names[name]] = None
        more = f"[and {len(found) - len(kept)} more. Narrow the pattern or the path.]" if found[len(kept) :] else ""
        hint = " That is a file's path. To see the file, call read_file." if pattern in names else ""
        return "".join(kept) + more or f"No line matches.{hint or await self._nearest(pattern, set(paths))}"

    async def _nearest(self, pattern: str, among: set[str]) -> str:
        suggest = self.workspace.index.suggest
        places = [place for place in await suggest(pattern) if place.path in among][:_MOST_NEAR] if suggest else []
        self.seen.update(dict.fromkeys(place.path for place in places))
        lines = "".join(f"\n{self.shown(place.path)}:{place.start} {place.name}".rstrip() for place in places)
        return lines and f" These are nearest in meaning:{lines}"

    async def _edit(self, edit: schemas.EditFile) -> str:
        path = self._path(edit.path)
        if not edit.old and not self.files.text(path):
            return await self._write(path, edit.new)
        source = self._readable(edit.path)
        if not edit.old:
            raise InputError("`old` is empty. To add lines, put a line that is there in both `old` and `new`.")
        text = await asyncio.to_thread(replaced, source.text, edit.old, edit.new, indent_step_for(self.files, path))
        before = self.files
        warning = await asyncio.to_thread(self._save, path, text)
        changed = [line for file in Change(before, self.files).files for line in file.added or file.removed[:1]]
        if not changed:
            raise InputError("`new` differs from the file only in whitespace that was set right, so nothing changed.")
        lines = self._readable(edit.path).lines
        shown = numbered(lines, changed[0] - _AROUND_AN_EDIT, changed[-1] + _AROUND_AN_EDIT)
        return f"Edited {self.shown(path)}. {warning}It now reads:\n{shortened(shown, 1200, LONGEST_LINE)}"

    async def _write(self, path: str, text: str) -> str:
        if self.files.source(path) is None:
            await self._check_new(path)
        warning = await asyncio.to_thread(self._save, path, text.removeprefix("\ufeff").replace("\r\n", "\n"))
        return f"Wrote {self.shown(path)}. {warning}".strip()

    async def _check_new(self, path: str) -> None:
        snapshot, name = self.files.snapshot, self.shown(path)
        target = snapshot.folder / path
        is_deleted = path in self.files.overlay and path not in self.files.paths
        if self._under(path) or lies_under_a_file(path, self.files):
            raise InputError(f"{name} is a folder, or lies under a file.")
        if target.resolve() != target or (os.path.lexists(target) and not is_deleted) or path in self.files.paths:
            raise InputError(f"{name} is a link, binary, over 1 MB or private, so it cannot be changed.")
        try:
            is_ignored = bool(await snapshot.git.ignored([path]))
        except GitError:  # it lies in a submodule, or behind a link
            is_ignored = True
        if is_ignored:
            raise InputError(f"Git would not keep {name}, so it cannot be part of the change.")

    def _save(self, path: str, text: str) -> str:
        """Return a warning, if the file no longer parses."""
        source = file_to_edit(self.files, path)
        if len(text) > MAX_SOURCE_BYTES or "\0" in text:
            raise InputError("A file must be text, of at most 1 MB.")
        if source.text and language_of(path) and hash((path, text)) not in self._doubted:
            omitted = (each for each in rewrite(self.files, path, text).omissions if each.is_marked)
            if lost := [line.text.strip() for each in omitted for line in each.lines if line.code]:
                self._doubted.add(hash((path, text)))
                raise InputError(
                    f"Nothing changed, since a comment or a placeholder stands where this code was: {lost[0]}\n"
                    "Write the code out in full. If you mean to delete it, make the same call again."
                )
        try:
            data = source.rewritten(text)
        except UnicodeEncodeError as error:
            raise InputError(f"The file is in {source.encoding}, which lacks {error.object[error.start]!r}.") from None
        if len(data) > MAX_SOURCE_BYTES or not SourceFile.of(path, data):
            raise InputError("A file must be text, of at most 1 MB, in an encoding that exists.")
        self.files = self.files.with_overlay({path: data})
        self.seen[path] = None
        if not language_of(path) or (source.text and source.tree.has_error):
            return ""
        broken = (node for node in walk(SourceFile(path, text).tree, every=True) if node.is_error or node.is_missing)
        return next((f"Warning: it does not parse, near line {line_of(node)}. " for node in broken), "")

    async def _run(self, command: str) -> str:
        if "\0" in command or len(command.encode()) > 100_000:
            raise InputError("A command must be text, of at most 100 KB.")
        ran = await run_shell(self.workspace, self.files, command, self.seconds)
        changed = [file.path for file in Change(self.files, ran.files).files]
        self.files = ran.files
        output = await asyncio.to_thread(shortened, ran.output, self.room, LONGEST_LINE)
        said = [output.rstrip(), f"[{ran.ending}]"]
        if changed:
            said.append(f"[It changed {list_some(list(map(self.shown, changed)), 10)}]")
        return "\n".join(filter(None, said))
