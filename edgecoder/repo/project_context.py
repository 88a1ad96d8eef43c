"""A repository's context.md: what agents have learned about it. It lasts from job to job, in the node's home folder."""

import asyncio
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from edgecoder.core.errors import InputError
from edgecoder.core.files import read_text, write_private
from edgecoder.core.text import plural, printable
from edgecoder.repo.remote.clones import first_clone_of

HOW_TO_ADD = (
    "- If you found out something about this project that later jobs would need, such as how to build it, end your "
    'last reply with a line that starts with "Learned:". Most jobs need none.'
)
MOST_CHARACTERS = 20_000  # agents add nothing beyond this
_MOST_BYTES = 1_000_000
_MOST_LINES_A_JOB, _LONGEST_LINE = 20, 500
_LEARNED = re.compile(r"^[-*_ ]{0,6}Learned[*_]{0,2}:[*_]{0,2} *(?!(?:none|nothing|n/a)\b)(\S.*)", re.M | re.I)


@dataclass(frozen=True)
class ContextFile:
    path: Path

    @staticmethod
    def of(repository: Path, home: Path) -> "ContextFile":
        repository = first_clone_of(repository)
        digest = hashlib.sha256(os.fsencode(repository)).hexdigest()[:12]
        name = re.sub(r"[^A-Za-z0-9_.-]", "_", repository.name)[:60]
        return ContextFile(home / "projects" / f"{name}-{digest}" / "context.md")

    def read(self) -> str:
        return read_text(self.path, _MOST_BYTES) if self.path.exists() else ""

    def append(self, lines: Iterable[str]) -> tuple[list[str], bool]:
        """Return the lines that were added, and whether there was room for all. Two jobs may add at once."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock"):
            text = self.read()
            text += "\n" if text and not text.endswith("\n") else ""
            known, added, has_room = {_plain(line) for line in text.splitlines()}, list[str](), True
            for line in (line for line in lines if _plain(line) not in known):
                if has_room := has_room and len(text) + len(line) < MOST_CHARACTERS:
                    text += f"{line}\n"
                    added.append(line)
                    known.add(_plain(line))
            if added:
                write_private(self.path, text)
        return added, has_room


def _plain(line: str) -> str:
    return line.lstrip("-* ").strip().casefold()


class ProjectContext:
    """One job's use of the file. An agent can add lines, and only the user can change or remove one."""

    def __init__(self, file: ContextFile, note: Callable[[str], None]) -> None:
        self._file, self._note = file, note
        self._room = _MOST_LINES_A_JOB
        try:
            self.text = file.read()
        except InputError as error:
            self.text, self._room = "", 0
            note(f"The job goes on without its context. {error}")

    async def add(self, lines: list[str]) -> None:
        short = [printable(line.expandtabs().rstrip()) for line in lines if len(line) <= _LONGEST_LINE]
        if too_long := len(lines) - len(short):
            self._note(f"Not added to context.md: {plural(too_long, 'line')} of over {_LONGEST_LINE} characters.")
        wanted = short[: self._room]
        if not wanted:
            return
        try:
            added, had_room = await asyncio.to_thread(self._file.append, wanted)
        except (InputError, OSError) as error:
            self._note(f"Nothing could be added to context.md. {error}")
            return
        self._room -= len(added)
        for line in added:
            self.text = f"{self.text.rstrip()}\n{line}\n".lstrip()
            self._note(f"Added to context.md: {line}")
        if not had_room:
            self._note("context.md is full. To shorten it: edgecoder agents context --edit")

    async def learn_from(self, summary: str) -> None:
        await self.add([f"- {fact}" for fact in _LEARNED.findall(summary)])
