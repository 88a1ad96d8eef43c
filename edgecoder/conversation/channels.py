"""Sends a notification to the desktop and to the user's command. Neither can harm or delay a job."""

import asyncio
import html
import json
import logging
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from edgecoder.core.config import NotifyConfig
from edgecoder.core.pacing import cancel_all
from edgecoder.sandbox.process import end_group, finish

NotificationType = Literal["job_completed", "job_failed", "job_cancelled", "question", "budget_warning", "insight"]

_SECONDS = 30.0
_LAST_SECONDS = 5.0  # when the node stops
_AT_ONCE, _MOST_WAITING = 4, 200
# The text is an argument, and never part of the script.
_APPLESCRIPT = ("on run words", 'display notification (item 1 of words) with title "EdgeCoder"', "end run")

_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Notification:
    type: NotificationType
    job: str | None
    title: str  # one printable line, which starts with words of ours


def desktop_command(title: str) -> list[str]:
    if sys.platform == "darwin":
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), "--", title]
    # The desktop reads the body as markup, and notify-send reads backslashes in it as escapes.
    body = html.escape(title, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=EdgeCoder", "--", "EdgeCoder", body]


def problems_with(config: NotifyConfig) -> list[str]:
    programs = [*config.command[:1], *(desktop_command("")[:1] if config.desktop else ())]
    return [
        f"[notify] needs the program {name}, which is not on the PATH." for name in programs if not shutil.which(name)
    ]


class Channels:
    def __init__(self, config: NotifyConfig) -> None:
        self._config = config
        self._sending: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Semaphore(_AT_ONCE)

    def send(self, notification: Notification) -> None:
        commands = [self._config.command, desktop_command(notification.title) if self._config.desktop else ()]
        for command in filter(None, commands):
            if len(self._sending) >= _MOST_WAITING:
                _LOG.warning("A notification was dropped, since %s are still waiting for %s", _MOST_WAITING, command[0])
                continue
            task = asyncio.create_task(self._run(command, f"{json.dumps(asdict(notification))}\n".encode()))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def aclose(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending, timeout=_LAST_SECONDS)
        await cancel_all(list(self._sending))

    async def _run(self, command: Sequence[str], stdin: bytes) -> None:
        async with self._turn:
            try:
                status = await _status_of(command, stdin)
            except TimeoutError:
                _LOG.warning("The notification command %s was stopped after %g s", command[0], _SECONDS)
            except OSError as error:
                _LOG.warning("The notification command %s cannot be run: %s", command[0], error.strerror)
            else:
                if status:
                    _LOG.warning("The notification command %s ended with status %s", command[0], status)


async def _status_of(command: Sequence[str], stdin: bytes) -> int | None:
    """Its output goes nowhere, since ours may be a result that a program reads."""
    nowhere = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    )
    try:
        async with asyncio.timeout(_SECONDS):
            await process.communicate(stdin)
    finally:
        await finish(end_group(process))
    return process.returncode
