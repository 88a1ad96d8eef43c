"""Chooses a backend by running a real program in it, with the real flags."""

import asyncio
import json
import os
import tempfile
from dataclasses import replace

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.sandbox.base import Interpreter, Limits, Program, Runtime, Sandbox
from edgecoder.sandbox.bubblewrap import Bubblewrap
from edgecoder.sandbox.docker import open_docker
from edgecoder.sandbox.native import Native
from edgecoder.sandbox.prestarted import PrestartedSandbox
from edgecoder.sandbox.process import require_confined

# Docker is last: it is the slowest to start, and its first use downloads an image.
BACKENDS = ("bubblewrap", "native", "docker")


def for_tool(sandbox: Sandbox, tool: Runtime) -> Sandbox:
    """Return a sandbox of the same backend, for a tool that is installed on the host. Raises MissingError."""
    if sandbox.name == "docker":
        raise MissingError("a container cannot use this machine's tools")
    return Bubblewrap(tool) if sandbox.name == "bubblewrap" else Native(tool)


class Sandboxes:
    def __init__(self, config: SandboxConfig, starts_ahead: bool = False) -> None:
        """With `starts_ahead` it keeps spare processes running, so the caller must close it."""
        self.config = config
        self._starts_ahead = starts_ahead
        self.limits = Limits(seconds=config.timeout, memory_mb=config.memory_mb)
        self._working: dict[Interpreter, Sandbox] = {}
        self._choosing = asyncio.Lock()
        # Runs that fought over cores would time out through no fault of their own.
        self.turn = asyncio.Semaphore(os.cpu_count() or 1)

    async def choose(self, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        """`path` is the user's own interpreter. Raises MissingError, with each backend's reason and the remedy."""
        if path and interpreter.takes_path:
            return await self._first_working(interpreter, path, emit)  # not kept: its packages may change
        async with self._choosing:
            if interpreter not in self._working:
                sandbox = await self._first_working(interpreter, None, emit)
                # Not a container, which would outlive us if we were killed.
                is_ahead = self._starts_ahead and sandbox.name != "docker"
                self._working[interpreter] = PrestartedSandbox(sandbox) if is_ahead else sandbox
            return self._working[interpreter]

    async def aclose(self) -> None:
        for sandbox in self._working.values():
            if isinstance(sandbox, PrestartedSandbox):
                await sandbox.aclose()

    async def _first_working(self, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        automatic = self.config.backend == "auto"
        reasons: dict[str, list[str]] = {}
        for backend in BACKENDS if automatic else (self.config.backend,):
            try:
                return await self._probed(await self._open(backend, interpreter, path, emit), interpreter)
            except MissingError as error:
                reasons.setdefault(str(error).rstrip("."), []).append(backend)
        listed = "".join(f"\n  {' and '.join(backends)}: {reason}." for reason, backends in reasons.items())
        remedy = "Mend one of these" if automatic else 'Mend that, or set backend = "auto" under [sandbox]'
        raise MissingError(
            f"No sandbox can run {interpreter.name} here.{listed}\n{remedy}; `edgecoder doctor` checks it."
        )

    async def _open(self, backend: str, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        if backend != "docker":
            runtime = await interpreter.find(path)
            return Bubblewrap(runtime) if backend == "bubblewrap" else Native(runtime)
        if path:
            raise MissingError("a container cannot use the interpreter given by --python")
        return await open_docker(interpreter, interpreter.base_image(self.config), emit)

    async def _probed(self, sandbox: Sandbox, interpreter: Interpreter) -> Sandbox:
        entry, source = interpreter.probe
        with tempfile.NamedTemporaryFile() as outside:
            program = Program({entry: source % json.dumps(outside.name)}, entry)
            run = await sandbox.run(program, replace(self.limits, seconds=20))
        require_confined(run)
        return sandbox
