"""Choosing a backend by running a real program in it, with the real flags."""

import asyncio
import json
import os
import tempfile
from dataclasses import replace

from edgecoder.core.config import SandboxConfig
from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit
from edgecoder.core.task import Language
from edgecoder.sandbox.ahead import StartedAhead
from edgecoder.sandbox.base import Limits, Program, Sandbox
from edgecoder.sandbox.bubblewrap import Bubblewrap
from edgecoder.sandbox.docker import open_docker
from edgecoder.sandbox.native import Native
from edgecoder.sandbox.process import last_line
from edgecoder.sandbox.runtimes import host_runtime

# Docker is last: it is the slowest to start, and its first use downloads an image.
BACKENDS = ("bubblewrap", "native", "docker")

_PROBES: dict[Language, tuple[str, str]] = {
    "python": ("probe.py", "try:\n    open(%s)\nexcept OSError:\n    print('confined')\n"),
    "javascript": ("probe.js", "try { require('fs').readFileSync(%s) } catch { console.log('confined') }"),
}


class Sandboxes:
    def __init__(self, config: SandboxConfig, starts_ahead: bool = False) -> None:
        """With `starts_ahead`, it has to be closed."""
        self.config = config
        self._starts_ahead = starts_ahead
        self.limits = Limits(seconds=config.timeout, memory_mb=config.memory_mb)
        self._working: dict[Language, Sandbox] = {}
        self._choosing = asyncio.Lock()
        # Runs that fought over cores would time out through no fault of their own.
        self.turn = asyncio.Semaphore(os.cpu_count() or 1)

    async def choose(self, language: Language, python: str | None, emit: Emit) -> Sandbox:
        """Raises MissingError, with each backend's reason and the remedy."""
        if python and language == "python":
            return await self._first_working(language, python, emit)  # not kept: its packages may change
        async with self._choosing:
            if language not in self._working:
                sandbox = await self._first_working(language, None, emit)
                # Not a container, which would outlive us if we were killed.
                is_ahead = self._starts_ahead and sandbox.name != "docker"
                self._working[language] = StartedAhead(sandbox) if is_ahead else sandbox
            return self._working[language]

    async def aclose(self) -> None:
        for sandbox in self._working.values():
            if isinstance(sandbox, StartedAhead):
                await sandbox.aclose()

    async def _first_working(self, language: Language, python: str | None, emit: Emit) -> Sandbox:
        automatic = self.config.backend == "auto"
        reasons: dict[str, list[str]] = {}
        for backend in BACKENDS if automatic else (self.config.backend,):
            try:
                return await self._probed(await self._open(backend, language, python, emit))
            except MissingError as error:
                reasons.setdefault(str(error).rstrip("."), []).append(backend)
        listed = "".join(f"\n  {' and '.join(backends)}: {reason}." for reason, backends in reasons.items())
        remedy = "Mend one of these" if automatic else 'Mend that, or set backend = "auto" under [sandbox]'
        raise MissingError(f"No sandbox can run {language} here.{listed}\n{remedy}; `edgecoder doctor` checks it.")

    async def _open(self, backend: str, language: Language, python: str | None, emit: Emit) -> Sandbox:
        if backend != "docker":
            runtime = await host_runtime(language, python)
            return Bubblewrap(runtime) if backend == "bubblewrap" else Native(runtime)
        if python:
            raise MissingError("a container cannot use the interpreter given by --python")
        base = self.config.python_image if language == "python" else self.config.javascript_image
        return await open_docker(language, base, emit)

    async def _probed(self, sandbox: Sandbox) -> Sandbox:
        entry, source = _PROBES[sandbox.runtime.language]
        with tempfile.NamedTemporaryFile() as outside:
            program = Program({entry: source % json.dumps(outside.name)}, entry)
            run = await sandbox.run(program, replace(self.limits, seconds=20))
        if run.outcome != "ok":
            raise MissingError(last_line(run.stderr) or f"the probe ended with status {run.exit_code}")
        if run.stdout.strip() != "confined":
            raise MissingError("the probe could read a file outside the sandbox")
        return sandbox
