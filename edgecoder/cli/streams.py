"""Sets up standard output, whose failure is an error, and standard error, whose failure stops no work."""

import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from edgecoder.core.errors import EdgeCoderError, MissingError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class OutputError(EdgeCoderError):
    exit_status = MissingError.exit_status


class _Output(io.FileIO):
    _has_failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        if self._has_failed:  # Python flushes again as it exits
            return len(bytes(data))
        try:
            return super().write(data)
        except OSError as error:
            self._has_failed = True
            if isinstance(error, BrokenPipeError):  # as after `| head`: the status says so, and no message
                raise
            raise OutputError(
                f"Cannot write to standard output: {error.strerror}. What it holds is incomplete, so send it "
                "elsewhere. A job's result is kept: `edgecoder jobs list` finds it."
            ) from None


class _Messages(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(bytes(data))


def open_standard_streams() -> None:
    """Both are buffered, since under PYTHONUNBUFFERED Python ignores a write that the disk cuts short."""
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:  # it is closed, so the next file that we open would take its number
            os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    if sys.stdout is sys.__stdout__:  # a program that runs us in its own process may have redirected them
        output = io.BufferedWriter(_Output(1, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, "utf-8")  # the same as the files that we read
    if sys.stderr is sys.__stderr__:
        messages = io.BufferedWriter(_Messages(2, "w", closefd=False))
        encoding = sys.stderr.encoding if sys.stderr else None
        sys.stderr = io.TextIOWrapper(messages, encoding, "backslashreplace", line_buffering=True)
