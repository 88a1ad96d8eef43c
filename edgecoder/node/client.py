"""Makes control calls to the daemon if one runs, or else to a temporary node in this process."""

import asyncio
import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import aiohttp
from pydantic import Field

from edgecoder.core import codec
from edgecoder.core.config import Config, config_path, home, load_config
from edgecoder.core.errors import InputError, MissingError, error_for
from edgecoder.core.events import Emit, Event, Notice, ignore
from edgecoder.node import locator

if TYPE_CHECKING:
    from edgecoder.api.control import Controls

NO_DAEMON = "The daemon is not running. Start it with `edgecoder node start`."
_LONGEST_LINE = 1 << 27
_WORK_CALLS = ("solve", "batch", "repository", "detach", "eval", "chat")
# These calls may rightly take long. If any other call is slow, the daemon has hung.
_UNTIMED_CALLS = (*_WORK_CALLS, "cancel", "retry", "answer")
_SHORT_CALL_SECONDS = 60

OnItem = Callable[[dict[str, Any]], None]


@dataclass
class _SharedNode:
    parts: AsyncExitStack = field(default_factory=AsyncExitStack)
    opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    controls: "Controls | None" = None
    callers: int = 0


class TemporaryNodes:
    """Calls that overlap share a node, and so its models and their slots. It closes when the last of them ends."""

    def __init__(self) -> None:
        self._by_file: dict[Path, _SharedNode] = {}

    @asynccontextmanager
    async def borrow(self, config: Config, config_file: Path) -> AsyncIterator["Controls"]:
        from edgecoder.node.build import open_node  # slow to import, and the daemon's callers need none of it

        shared = self._by_file.setdefault(config_file, _SharedNode())
        shared.callers += 1
        try:
            async with shared.opening:
                if shared.controls is None:
                    node = open_node(config, config_file, home(), ignore, serves=False)
                    shared.controls = await shared.parts.enter_async_context(node)
            yield shared.controls
        finally:
            shared.callers -= 1
            if not shared.callers:
                del self._by_file[config_file]
                await shared.parts.aclose()


async def call(
    name: str,
    config_file: Path | None,
    arguments: dict[str, Any] | None = None,
    emit: Emit = ignore,
    on_item: OnItem | None = None,
    needs_daemon: bool = False,
) -> Any:
    async with connected(name, config_file, emit, on_item, needs_daemon) as make_call:
        return await make_call(arguments or {})


@asynccontextmanager
async def connected(
    name: str,
    config_file: Path | None,
    emit: Emit,
    on_item: OnItem | None = None,
    needs_daemon: bool = False,
    nodes: TemporaryNodes | None = None,
) -> AsyncIterator[Callable[[dict[str, Any]], Awaitable[Any]]]:
    """Yield a function that makes the call, so that it can be repeated without loading a model each time."""

    def receive(message: dict[str, Any]) -> None:
        if "event" in message:
            emit(codec.load(_EventMessage, message).event)
        elif on_item:
            on_item(message["item"])

    def do_without_daemon(error: locator.CannotCallDaemon) -> None:
        # The untimed calls need only the ledger, which a command can share with the daemon.
        if needs_daemon or name not in _UNTIMED_CALLS:
            raise error
        emit(Notice(f"This command is working without the daemon. {error}"))

    daemon, controls, opened = None, None, AsyncExitStack()
    try:
        daemon = await _daemon_for(name, config_file, needs_daemon)
    except locator.CannotCallDaemon as error:
        do_without_daemon(error)

    async def make_call(arguments: dict[str, Any]) -> Any:
        nonlocal controls
        if daemon and not controls:
            try:
                return await _call_daemon(daemon, name, codec.dump(arguments), receive)
            except locator.CannotCallDaemon as error:
                do_without_daemon(error)
        if not controls:
            config = load_config(config_file)
            if needs_daemon:
                raise MissingError(NO_DAEMON)
            node = (nodes or TemporaryNodes()).borrow(config, config_path(config_file))
            controls = await opened.enter_async_context(node)
        return await controls.call(name, codec.dump(arguments), receive)

    async with opened:
        yield make_call


async def has_daemon_for(name: str, config_file: Path | None) -> bool:
    return await _daemon_for(name, config_file, needs_daemon=False) is not None


async def _daemon_for(name: str, config_file: Path | None, needs_daemon: bool) -> locator.DaemonInfo | None:
    daemon = await asyncio.to_thread(locator.find_daemon, home())
    # Work must be done under the settings that were asked for.
    if daemon and config_file and name in _WORK_CALLS and not _is_same_file(config_file, daemon.config):
        if needs_daemon:
            raise InputError(
                f"The daemon runs under {daemon.config}. Leave out --config, or restart it with that file."
            )
        return None
    return daemon


@dataclass(frozen=True)
class _EventMessage:
    event: Annotated[Event, Field(discriminator="kind")]


def _is_same_file(chosen: Path, running: str) -> bool:
    return config_path(chosen).resolve() == Path(running).resolve()


async def _call_daemon(daemon: locator.DaemonInfo, name: str, plain: object, receive: OnItem) -> Any:
    headers = {"Authorization": f"Bearer {locator.token(home())}"}
    timeout = aiohttp.ClientTimeout(total=None if name in _UNTIMED_CALLS else _SHORT_CALL_SECONDS, connect=5)
    body = io.BytesIO(json.dumps(plain).encode())
    try:
        async with (
            aiohttp.ClientSession(headers=headers, timeout=timeout, read_bufsize=_LONGEST_LINE) as session,
            session.post(f"{daemon.url}/control/{name}", data=body) as response,
        ):
            if response.status == 401:
                raise locator.CannotCallDaemon(
                    f"{home() / 'token'} has changed since the daemon started. {locator.RESTART}."
                )
            if response.status != 200:
                raise MissingError(f"The daemon at {daemon.url} answered {response.status}. Restart it.")
            async for line in response.content:
                message = json.loads(line)
                if "result" in message:
                    return message["result"]
                if "error" in message:
                    raise error_for(message["status"], message["error"])
                receive(message)
    except (aiohttp.ClientError, TimeoutError):
        pass
    raise MissingError(
        f"The daemon (process {daemon.pid}) stopped answering. Start it again with `edgecoder node start`."
    )
