"""The three files that an outside agent is given beside the copy: task.md, status.md and context.md."""

import os
import stat
from collections import Counter
from pathlib import Path

_MOST_READ = 1_000_000
_FILES = {name: f"{name}.md" for name in ("task", "status", "context")}


class NotesFolder:
    """The agent may replace the folder or a file with a link or a pipe, so nothing is opened by its path."""

    def __init__(self, folder: Path, task: str, status: str, context: str) -> None:
        folder.mkdir()
        self.folder, self.task_file = folder, folder / _FILES["task"]
        self.env = {f"EDGECODER_{name.upper()}_FILE": str(folder / file) for name, file in _FILES.items()}
        self._seen: dict[str, Counter[str]] = {}
        for name, text in {"task": task, "status": status, "context": context}.items():
            (folder / _FILES[name]).write_text(text, encoding="utf-8", errors="replace")
            self._seen[name] = Counter(text.splitlines())
        self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self._descriptor)

    def new_lines(self, name: str, has_ended: bool = True) -> list[str]:
        """Return the lines that were added since the last call. What the agent removes or rewrites is not undone."""
        text = self._read(_FILES[name])
        lines = (text if has_ended else text.rpartition("\n")[0]).splitlines()
        counts, new = Counter[str](), []
        for line in lines:
            counts[line] += 1
            if counts[line] > self._seen[name][line] and line.strip():
                new.append(line)
        self._seen[name] |= counts
        return new

    def _read(self, file: str) -> str:
        try:
            descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._descriptor)
        except OSError:
            return ""
        try:
            data = os.read(descriptor, _MOST_READ) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
        finally:
            os.close(descriptor)
        return data.decode("utf-8-sig", errors="replace")
