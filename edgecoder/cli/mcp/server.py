"""Speaks MCP: lists the tools, runs each call in a task of its own, and stops them all before it exits."""

import asyncio
import itertools
import logging
import os
import re
import signal
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from edgecoder.cli.mcp.catalog import INSTRUCTIONS, TOOLS, McpTool
from edgecoder.cli.mcp.progress import ProgressLines
from edgecoder.cli.mcp.tools import McpHandlers
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit
from edgecoder.solver.verifier import encodable

_PROGRESS_SECONDS = 0.2
_INTERRUPTED = 130
# Errors are worded for the command line. These are the arguments that stand for its flags.
_ARGUMENT_FOR = {
    "--repo": "repo",
    "--test-cmd": "test_command",
    "--file": "files",
    "--lang": "language",
    "--test": "tests",
    "--agent": "agent",
    "--mode": "mode",
    "--continue": "continue",
    "--max-seconds": "max_seconds",
}


class ToolCalls:
    def __init__(self, handlers: McpHandlers) -> None:
        self._handlers = handlers
        self._running: set[asyncio.Task[types.CallToolResult]] = set()

    async def call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """The library cancels a handler at every await, which would cut a job's clean-up short. So that has a task."""
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {params.name[:50]!r}. Use {', '.join(TOOLS)}.")
        lines, steps = ProgressLines(), itertools.count(1)
        task = asyncio.create_task(self._run(TOOLS[params.name], params.arguments or {}, lines))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            while True:
                ended, _ = await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
                for line in lines.take():
                    await context.session.report_progress(next(steps), message=line)
                if ended:
                    return _refusal("EdgeCoder was told to stop.") if task.cancelled() else task.result()
        finally:
            _cancel_once(task)

    async def stop(self) -> None:
        """Return once every call has released its sandbox, its model and its job."""
        while self._running:
            for task in self._running:
                _cancel_once(task)
            await asyncio.wait(self._running)

    async def _run(self, tool: McpTool, given: dict[str, Any], emit: Emit) -> types.CallToolResult:
        try:
            report = await tool.run(self._handlers, tool.arguments.read(given), emit)
        except EdgeCoderError as error:
            return _refusal(_with_arguments_named(str(error), tool))
        except OSError as error:
            return _refusal(f"{error}. Check free space and permissions; EDGECODER_HOME moves this node's files.")
        except Exception as error:
            logging.getLogger(__name__).exception("The tool %r failed", tool.title)
            return _refusal(f"EdgeCoder failed: {error!r}. The editor's log of this server has the details.")
        text = types.TextContent(type="text", text=encodable(report.text))
        return types.CallToolResult(content=[text], structured_content=_sendable(report.fields), is_error=False)


def _cancel_once(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():
        task.cancel()


def _refusal(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=encodable(message))], is_error=True)


def _with_arguments_named(message: str, tool: McpTool) -> str:
    taken = tool.arguments.input_schema()["properties"]
    flags = dict.fromkeys(re.findall(r"--[a-z-]+", message))
    named = [f"{flag} is `{_ARGUMENT_FOR[flag]}`" for flag in flags if _ARGUMENT_FOR.get(flag) in taken]
    return f"{message}\nIn this tool, {' and '.join(named)}." if named else message


def _sendable(value: Any) -> Any:
    """Text from a file that is not UTF-8 holds surrogates, and one of those would end the connection."""
    match value:
        case str():
            return encodable(value)
        case dict():
            return {key: _sendable(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_sendable(inner) for inner in value]
    return value


async def _list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[tool.listed(name) for name, tool in TOOLS.items()])


async def _exit_when_told(told: asyncio.Event, calls: ToolCalls) -> None:
    await told.wait()
    await calls.stop()
    os._exit(_INTERRUPTED)  # the library's thread is blocked on standard input, and a normal exit would wait for it


async def serve(handlers: McpHandlers) -> None:
    calls, told_to_stop = ToolCalls(handlers), asyncio.Event()
    server: Server[Any] = Server(
        "edgecoder",
        title="EdgeCoder",
        version=version("edgecoder"),
        instructions=INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=calls.call,
    )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    exiting = asyncio.create_task(_exit_when_told(told_to_stop, calls))
    try:
        # Meanwhile descriptor 0 is the null device and 1 is standard error, for us and for every child.
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
            await calls.stop()
    except* ConnectionError:  # the editor has gone
        await calls.stop()
    finally:
        exiting.cancel()
