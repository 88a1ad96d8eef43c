"""Notices a model that is going round in a circle. It would go on to its limit of tokens, and write nothing of use."""

import re
from collections import deque

_LONGEST_BLOCK = 8
_ROUNDS = 8  # seven months have 31 days
_BRANCH = re.compile(r"\s*(?:} else )?(?:el)?if\b.*[:{]")
_WORD = re.compile(r"[A-Za-z]{2}")


class Repetition:
    """Looks for a few lines of code that recur. Branches that differ only in their numbers count as the same."""

    def __init__(self) -> None:
        self.is_endless = False
        self._unfinished: list[str] = []
        self._lines: deque[str] = deque(maxlen=_LONGEST_BLOCK)  # the latest first
        self._streaks = [0] * _LONGEST_BLOCK  # at n, how many lines in a row were the same as n + 1 lines earlier

    def read(self, text: str) -> bool:
        """Takes the next piece of the reply, and returns `is_endless`."""
        *ends, rest = text.split("\n")
        for end in ends:
            if line := "".join([*self._unfinished, end]).rstrip():
                self._read_line(line)
            self._unfinished.clear()
        self._unfinished.append(rest)
        return self.is_endless

    def _read_line(self, line: str) -> None:
        line = re.sub(r"\d+", "0", line) if _BRANCH.fullmatch(line) else line
        is_data = line.endswith(",") or line.lstrip()[0] in "'\""  # the rows of a board may well be alike
        for back, earlier in enumerate(self._lines):
            self._streaks[back] = self._streaks[back] + 1 if line == earlier and not is_data else 0
        self._lines.appendleft(line)
        self.is_endless |= bool(_WORD.search(line)) and any(
            streak >= size * (_ROUNDS - 1) for size, streak in enumerate(self._streaks, 1)
        )
