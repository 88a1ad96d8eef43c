"""Runs a confined command: feeds it, caps its time and output, and leaves nothing behind."""

import asyncio
import os
import re
import shutil
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.core.errors import MissingError
from edgecoder.core.files import remove
from edgecoder.core.spans import current_span, span
from edgecoder.sandbox.base import Input, Limits, Program, Run, RunOutcome

_OUT_OF_MEMORY = re.compile(
    r"^MemoryError|heap out of memory|process out of memory|std::bad_alloc|Array buffer allocation failed", re.M
)


@dataclass(frozen=True)
class Breach:
    outcome: RunOutcome
    message: str

    @staticmethod
    def of_time(limits: Limits) -> "Breach":
        return Breach("timeout", f"still running after {limits.seconds:g} s")

    @staticmethod
    def of_memory(limits: Limits) -> "Breach":
        return Breach("memory", f"used more than {limits.memory_mb} MB of memory")


Watch = Callable[[int], Awaitable[Breach]]


@dataclass(frozen=True)
class RunFolders:
    program: Path
    scratch: Path


async def finish(cleanup: Coroutine[Any, Any, object]) -> None:
    """Run to the end even if the caller is cancelled meanwhile."""
    task = asyncio.ensure_future(cleanup)
    try:
        await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


async def tool_output(*command: str, stdin: bytes = b"", seconds: float = 20) -> str:
    """Run a trusted tool outside the sandbox. Raises MissingError with the last line of its errors."""
    try:
        process = await _start(command)
    except OSError as error:
        raise MissingError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        async with asyncio.timeout(seconds):
            stdout, stderr = await process.communicate(stdin)
    except TimeoutError:
        raise MissingError(f"{command[0]} did not answer within {seconds:g} s") from None
    finally:
        await finish(end_group(process))
    if process.returncode:
        raise MissingError(last_line(stderr.decode(errors="replace")) or f"{command[0]} failed")
    return stdout.decode(errors="replace")


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def require_confined(run: Run) -> None:
    """Raises MissingError unless a probe ran, and failed to read a file outside the sandbox."""
    if run.outcome != "ok":
        raise MissingError(last_line(run.stderr) or f"the probe ended with status {run.exit_code}")
    if run.stdout.strip() != "confined":
        raise MissingError("the probe could read a file outside the sandbox")


@asynccontextmanager
async def workspace(program: Program) -> AsyncIterator[RunFolders]:
    root = Path(tempfile.mkdtemp(prefix="edgecoder-")).resolve()
    space = RunFolders(root / "program", root / "scratch")
    try:
        space.scratch.mkdir()
        space.program.mkdir()
        space.program.chmod(0o755)  # a container's user is not ours
        for name, text in program.files.items():
            (space.program / name).write_bytes(text.encode())
            (space.program / name).chmod(0o644)
        yield space
    finally:
        try:
            space.scratch.rmdir()  # most programs leave it empty, and the rest is our own
            shutil.rmtree(root)
        except OSError:
            await finish(asyncio.to_thread(remove, root))


async def traced_run(backend: str, running: Awaitable[Run]) -> Run:
    """Give the run a span, unless it is part of one. So a spare process, which another run starts, has none."""
    if current_span().name == "sandbox":
        return await running
    with span("sandbox", {"edgecoder.sandbox.backend": backend}) as traced:
        run = await running
        traced.add({"edgecoder.sandbox.outcome": run.outcome})
        return run


async def supervise(
    backend: str,
    command: Sequence[str],
    stdin: Input,
    limits: Limits,
    watch: Watch,
    env: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> Run:
    """`watch` is given the process id, and returns if the process goes past a limit."""
    return await traced_run(backend, _supervise(backend, command, stdin, limits, watch, env, descriptors))


async def _supervise(
    backend: str,
    command: Sequence[str],
    stdin: Input,
    limits: Limits,
    watch: Watch,
    env: Mapping[str, str] | None,
    descriptors: Sequence[int],
) -> Run:
    started = time.monotonic()
    process = await _start(command, env, descriptors)
    stdout, stderr = bytearray(), bytearray()
    flooded = asyncio.Event()

    async def collect(stream: asyncio.StreamReader, kept: bytearray) -> None:
        while block := await stream.read(65536):
            room = limits.output_bytes - len(stdout) - len(stderr)
            kept += block[:room]
            if len(block) > room:
                flooded.set()

    async def feed_and_watch() -> Breach:
        nonlocal started
        assert process.stdin
        if isinstance(stdin, bytes):
            process.stdin.write(stdin)
        else:
            process.stdin.write(await stdin)
            started = time.monotonic()
        process.stdin.close()
        return await watch(process.pid)

    async def drain() -> None:
        assert process.stdout and process.stderr
        await asyncio.gather(collect(process.stdout, stdout), collect(process.stderr, stderr), process.wait())

    ended = asyncio.ensure_future(drain())  # a bare gather logs a traceback if the loop shuts down under it
    watching = asyncio.ensure_future(feed_and_watch())
    flooding = asyncio.ensure_future(flooded.wait())
    try:
        waits: list[asyncio.Future[Any]] = [ended, watching, flooding]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        breach = watching.result() if watching.done() and not ended.done() else None
    finally:
        watching.cancel()
        flooding.cancel()
        await finish(end_group(process))
        await ended

    if flooded.is_set():
        breach = Breach("output_limit", f"printed more than {limits.output_bytes / 1e6:g} MB")
    errors = stderr.decode(errors="replace")
    if breach is None and process.returncode and _OUT_OF_MEMORY.search(errors):
        breach = Breach.of_memory(limits)
    outcome: RunOutcome = "error" if process.returncode else "ok"
    seconds = round(time.monotonic() - started, 3)
    run = Run(outcome, backend, process.returncode, stdout.decode(errors="replace"), errors, seconds)
    return stopped(run, breach) if breach else run


def stopped(run: Run, breach: Breach) -> Run:
    """Mark the run as stopped by a limit, with the reason as the last line of standard error."""
    stderr = f"{run.stderr.rstrip()}\n{breach.message}\n".lstrip("\n")
    return Run(breach.outcome, run.backend, None, run.stdout, stderr, run.seconds)


async def _start(
    command: Sequence[str], env: Mapping[str, str] | None = None, descriptors: Sequence[int] = ()
) -> asyncio.subprocess.Process:
    """If asyncio is cancelled while it starts a process, it kills that one alone and then waits for its children."""
    pipe = asyncio.subprocess.PIPE
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True, pass_fds=descriptors
        )
    )

    async def abandon() -> None:
        with suppress(OSError):
            await end_group(await starting)

    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        await finish(abandon())
        raise


async def end_group(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        # macOS answers EPERM for a group that holds only a zombie.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    await process.wait()
