"""Tells a program that stopped for want of arguments or input from one that crashed. It is given neither."""

from __future__ import annotations

import io
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgecoder.languages.python.harness.witness import answer_line
else:
    from witness import answer_line  # beside this file, in the sandbox

_ARGUMENT_PARSERS = ("argparse", "optparse", "getopt", "click", "typer", "docopt", "fire")
_FROM_NO_DATA = (ValueError, LookupError, ZeroDivisionError, StopIteration)


def _answer_place() -> tuple[int | None, bool]:
    """Return the answer's line that is running, and whether it is the answer's own code that called our caller."""
    caller = frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename != "solution.py":
        frame = frame.f_back
    return frame.f_lineno if frame.f_back else None, frame is caller


class WatchedArguments(list):  # type: ignore[type-arg]
    """Stands for `sys.argv`, and for any slice of it."""

    lines: set[int | None] = set()  # noqa: RUF012
    was_read = False  # by the answer itself, and not by a parser that then let it go on
    missing: IndexError | None = None

    def _note(self, place: tuple[int | None, bool]) -> None:
        WatchedArguments.lines.add(place[0])
        WatchedArguments.was_read |= place[1]

    def __len__(self) -> int:
        self._note(_answer_place())
        return super().__len__()

    def __iter__(self) -> Any:
        self._note(_answer_place())
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        if index != 0:  # that is the program's own name
            self._note(_answer_place())
        try:
            found = super().__getitem__(index)
        except IndexError as error:
            WatchedArguments.missing = error
            raise
        return WatchedArguments(found) if isinstance(index, slice) else found


class EmptyInput(io.RawIOBase):
    def __init__(self) -> None:
        self.lines: set[int | None] = set()

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        self.lines.add(_answer_place()[0])
        return 0


class ScriptRun:
    def __init__(self) -> None:
        self._input = EmptyInput()
        sys.stdin = io.TextIOWrapper(io.BufferedReader(self._input), encoding="utf-8")
        sys.argv = WatchedArguments(["solution.py"])

    def has_run(self, error: BaseException) -> bool:
        """Tell whether the program ended well, or as a right one does when it is given nothing."""
        if isinstance(error, SystemExit):
            if not error.code or _modules_of(error)[-1] in _ARGUMENT_PARSERS:
                return True
            cause = error.__context__
            if cause is None:
                return WatchedArguments.was_read or bool(self._input.lines)
            return self.has_run(cause)
        if isinstance(error, EOFError):
            return bool(self._input.lines)
        line = answer_line(error)
        is_unpacking = isinstance(error, ValueError) and line in WatchedArguments.lines and WatchedArguments.was_read
        is_parsing = isinstance(error, _FROM_NO_DATA) and line in self._input.lines
        return error is WatchedArguments.missing or is_unpacking or is_parsing

    def may_lack(self, error: BaseException) -> str | None:
        """Name what the program was not given, if that may be why it stopped."""
        if isinstance(error, SystemExit) and error.__context__:
            return self.may_lack(error.__context__)
        if isinstance(error, FileNotFoundError):
            return "the file that it reads"
        if isinstance(error, _FROM_NO_DATA) and self._input.lines:
            return "input"
        if isinstance(error, KeyError) and _modules_of(error)[-1] == "os":
            return "an environment variable"
        return "arguments" if isinstance(error, SystemExit) and WatchedArguments.lines else None


def _modules_of(error: BaseException) -> list[str]:
    modules, trace = [""], error.__traceback__
    while trace:
        modules.append(str(trace.tb_frame.f_globals.get("__name__")).partition(".")[0])
        trace = trace.tb_next
    return modules
