"""Joins a terminal, or a pipe, to the conversation."""

import asyncio
import secrets
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from edgecoder.cli import chat_input
from edgecoder.cli.chat_turns import activity_line, print_turn
from edgecoder.cli.common import print_err, print_json
from edgecoder.cli.display import Display
from edgecoder.conversation.history import Said
from edgecoder.conversation.projects import NamedProject
from edgecoder.core.config import home
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.pacing import first_of
from edgecoder.node import client, locator

_RESTART_SECONDS = 120
_RETRY_SECONDS = 0.3

Call = Callable[[dict[str, Any]], Awaitable[Any]]


class ChatSession:
    def __init__(self, terminal: NamedProject, config: Path | None, as_json: bool, is_typed: bool) -> None:
        self._terminal, self._config, self._as_json, self._is_typed = terminal, config, as_json, is_typed
        self._speaker = f"terminal-{secrets.token_hex(4)}"
        self._display = Display()
        self._activity: dict[str, Any] = {}
        self._changed = asyncio.Event()
        self._since = self._last_said = 0
        self._opened: Call | None = None
        self._call: Call | None = None  # the same, once the node has answered
        self._has_daemon = self._had_bad_input = False

    async def run(self, history: int) -> int:
        self._has_daemon = await client.has_daemon_for("chat", self._config)
        with self._display:
            return await first_of(self._listen(history), self._speak())

    async def _speak(self) -> int:
        await self._until(lambda: self._call is not None)
        if self._is_typed:
            print_err(self._greeting())
        messages = chat_input.typed(self._status_line) if self._is_typed else chat_input.piped(sys.stdin.buffer)
        async for text in messages:
            try:
                if isinstance(text, InputError):
                    raise text
                said = Said(text, self._speaker, self._terminal)
                await self._until(lambda: self._call is not None)
                assert self._call
                self._last_said = await self._call({"said": said})
            except EdgeCoderError as error:
                self._had_bad_input = True
                print_err(f"error: That message was not taken. {error}")
        if self._is_typed and self._activity["is_busy"]:
            later = "They go on without you" if self._has_daemon else "The next daemon resumes them"
            print_err(f"Waiting for your jobs. Ctrl-C leaves. {later}.")
        await self._until(lambda: self._activity["heard"] >= self._last_said and not self._activity["is_busy"])
        return 2 if self._had_bad_input else 1 if self._activity["has_failed"] else 0

    async def _listen(self, history: int) -> int:
        """This ends only with an error. A daemon that restarts is waited for."""
        while True:
            async with AsyncExitStack() as opened:
                try:
                    connection = client.connected("chat", self._config, self._display, self._hear, self._has_daemon)
                    self._opened = await opened.enter_async_context(connection)
                    await self._opened({"text": self._speaker, "since": self._since, "history": history})
                except MissingError:
                    if not (self._has_daemon and self._activity):
                        raise
            self._call = None
            print_err("The daemon has stopped. Waiting for it to start again.")
            await self._await_daemon()

    async def _await_daemon(self) -> None:
        deadline = time.monotonic() + _RESTART_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_RETRY_SECONDS)
            try:
                if await asyncio.to_thread(locator.find_daemon, home()):
                    return
            except MissingError:  # it is still starting, or still stopping
                continue
        raise MissingError("The daemon did not come back. Your jobs resume when you run `edgecoder node start`.")

    def _hear(self, item: dict[str, Any]) -> None:
        if turn := item.get("turn"):
            self._since = turn["seq"]
            if self._as_json:
                print_json(turn)
            elif not (
                self._is_typed and turn["kind"] == "said" and turn["speaker"] == self._speaker
            ):  # it is on screen
                print_turn(turn)
            return
        self._activity, self._since, self._call = item["activity"], item["since"], self._opened
        self._changed.set()

    async def _until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._changed.clear()
            await self._changed.wait()

    def _status_line(self) -> str:
        return activity_line(self._activity, self._terminal.name) if self._call else "waiting for the daemon"

    def _greeting(self) -> str:
        place = f"The project is {self._terminal.name}." if self._terminal.name else "This folder is in no repository."
        return f"{place} Ask for a change or about the code, or say: status, pause, cancel, take it. Ctrl-D ends."
