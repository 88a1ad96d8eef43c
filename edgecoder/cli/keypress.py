"""Asks a person at a terminal for one key."""

import os
import select
import stat
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edgecoder.cli.common import print_err

PATIENCE_SECONDS = 30
_DECLINING = (b"\n", b"\r", b"\x04", b"")  # Enter, Ctrl-D, and the end of input
_ESCAPE = b"\x1b"


def can_ask() -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty() and _is_in_foreground()):
        return False
    # The program at the end of a pipe is waiting, and may read the keyboard itself.
    output = os.fstat(sys.stdout.fileno()).st_mode
    if stat.S_ISFIFO(output) or stat.S_ISSOCK(output):
        return False
    return not _has_input(0)  # a line that was typed ahead is for the shell


def ask_for_key(question: str, choices: str) -> str | None:
    """Return the choice that was pressed, or None if the user declines or does not answer in time."""
    with suppress(OSError, termios.error), _single_keys():  # the terminal may close at any moment
        print_err(question)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while _has_input(max(0, deadline - time.monotonic())) and _is_in_foreground():
            pressed = os.read(sys.stdin.fileno(), 64)
            if pressed == _ESCAPE or pressed[:1] in _DECLINING:  # an arrow key only begins with Esc
                break
            if chr(pressed[0]) in choices:
                return chr(pressed[0])
    return None


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        # After Ctrl-Z and `bg` the terminal is the shell's, and to set it would stop this process.
        if _is_in_foreground():
            with suppress(termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _is_in_foreground() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


def _has_input(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])
