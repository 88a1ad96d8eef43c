"""A job's status.md: what each agent did, in order. Lines are only ever added, and each is shown as it comes."""

from edgecoder.core.events import Emit, Notice
from edgecoder.core.text import printable

_MOST_LINES = 2000
_LONGEST_LINE = 400


class StatusLog:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._lines: list[str] = []

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)

    @property
    def is_full(self) -> bool:
        return len(self._lines) > _MOST_LINES

    def add(self, author: str, *lines: str) -> None:
        """Every line starts with its author's name, so that none can pass for our own words."""
        for line in filter(None, map(str.strip, lines)):
            if self.is_full:
                return
            if len(self._lines) == _MOST_LINES:
                line = f"the log has reached {_MOST_LINES:,} lines, so no more are shown"
            shown = line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE].rpartition(" ")[0] + " ..."
            self._lines.append(f"{author}: {printable(shown)}")
            self._emit(Notice(self._lines[-1]))
