"""Turns a job's events into the lines that an editor shows while it waits."""

import time

from edgecoder.cli.common import one_line
from edgecoder.core.events import Attempted, Escalated, Event, Notice, Progress, Writing
from edgecoder.core.text import plural

_LONGEST_LINE = 300
_COUNT_SECONDS = 1.0
_SILENCE_SECONDS = 10.0  # some editors give up on a call that has been silent for long


class ProgressLines:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = ""  # of tokens or bytes; only the latest is worth sending
        self._started = self._taken_at = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(text) | Escalated(text=text):
                self._add(text)
            case Attempted(attempt):
                self._add(f"{attempt.model} on {attempt.node}: {attempt.outcome.replace('_', ' ')}. {attempt.detail}")
            case Writing(node, model, tokens):
                self._count = f"{model} on {node} " + (
                    f"has written {plural(tokens, 'token')}." if tokens else "reads."
                )
            case Progress(label, done, total):
                self._count = f"{label}: {done / 1e6:.0f} of {total / 1e6:.0f} MB."

    def _add(self, line: str) -> None:
        self._lines.append(line)
        self._count = ""

    def take(self) -> list[str]:
        """Return the lines that are due."""
        now = time.monotonic()
        due, self._lines = self._lines, []
        if self._count and (due or now > self._taken_at + _COUNT_SECONDS):
            due, self._count = [*due, self._count], ""
        if not due and now > self._taken_at + _SILENCE_SECONDS:
            due = [f"Still working, after {now - self._started:.0f} s."]
        if due:
            self._taken_at = now
        return [one_line(line)[:_LONGEST_LINE] for line in due]
