"""Reads the messages for `edgecoder chat`, from a keyboard or from a pipe."""

import asyncio
import io
import os
import threading
from collections.abc import AsyncIterator, Callable
from typing import BinaryIO

from edgecoder.core.errors import InputError
from edgecoder.core.files import read_stream
from edgecoder.repo.request import MAX_GOAL_BYTES

_REFRESH_SECONDS = 0.5


async def typed(status: Callable[[], str]) -> AsyncIterator[str | InputError]:
    """Replies appear above the line that is being typed. Pasted lines stay one message."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.patch_stdout import patch_stdout

    prompt = PromptSession[str]("> ", bottom_toolbar=status, refresh_interval=_REFRESH_SECONDS)
    with patch_stdout(raw=True):
        while True:
            try:
                text = await prompt.prompt_async(handle_sigint=False, set_exception_handler=False)
            except EOFError:
                return
            if text.strip().lower() in ("exit", "quit", "/exit", "/quit"):
                return
            if text.strip():
                yield text.strip()


async def piped(stream: BinaryIO) -> AsyncIterator[str | InputError]:
    """Each line that is not blank is a message. One that cannot be read is an error, and the rest go on."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()
    has_room = threading.Semaphore(1)

    def read() -> None:
        # Python aborts at exit if a thread holds the lock of `sys.stdin`.
        with open(os.dup(stream.fileno()), "rb") as own:
            while has_room.acquire():
                line = rest = own.readline(MAX_GOAL_BYTES + 1)
                while len(rest) > MAX_GOAL_BYTES and not rest.endswith(b"\n"):
                    rest = own.readline(MAX_GOAL_BYTES + 1)
                loop.call_soon_threadsafe(lines.put_nowait, line)
                if not line:
                    return

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        try:
            if text := read_stream(io.BytesIO(line), "A line of the input", MAX_GOAL_BYTES).strip():
                yield text
        except InputError as error:
            yield error
        has_room.release()
