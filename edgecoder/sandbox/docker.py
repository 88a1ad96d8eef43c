"""Runs programs in Docker through its command-line client, which knows the user's contexts and credentials.

The client also builds the images. The `docker` library can choose another engine than the client does.
"""

import asyncio
import hashlib
import shutil
import uuid
from contextlib import suppress

from edgecoder.core.errors import MissingError
from edgecoder.core.events import Emit, Notice
from edgecoder.sandbox.base import Interpreter, Limits, Program, Run, Runtime, environment
from edgecoder.sandbox.process import Breach, finish, stopped, supervise, tool_output, workspace

_START_ALLOWANCE = 10.0
_BUILD_SECONDS = 900
_TIMED_OUT, _KILLED = 124, 137
# The client would copy the host's proxy settings, passwords included, into the container.
_PROXIES = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]


class Docker:
    name = "docker"

    def __init__(self, runtime: Runtime, image: str) -> None:
        self._image = image
        self.runtime = runtime

    def gaps(self) -> list[str]:
        return []

    async def run(self, program: Program, limits: Limits) -> Run:
        container = f"edgecoder-{uuid.uuid4().hex}"
        env = environment("/scratch", self.runtime.env) | dict.fromkeys([*_PROXIES, *map(str.upper, _PROXIES)], "")

        async def backstop(pid: int) -> Breach:
            await asyncio.sleep(limits.seconds + _START_ALLOWANCE)
            return Breach.of_time(limits)

        async with workspace(program) as space:
            command = [
                *("docker", "run", "--rm", "--interactive", "--name", container, "--pull=never"),
                *("--network=none", "--ipc=none", "--read-only", "--user=65534:65534", "--cap-drop=ALL"),
                *("--security-opt=no-new-privileges", "--log-driver=none", "--ulimit=core=0"),
                *(f"--memory={limits.memory_mb}m", f"--memory-swap={limits.memory_mb}m", "--cpus=0.5"),
                f"--pids-limit={limits.tasks}",
                f"--tmpfs=/scratch:size={limits.disk_mb}m,uid=65534,gid=65534",
                f"--volume={space.program}:/program:ro,z",
                *(f"--env={name}={value}" for name, value in env.items()),
                # The clock is inside, so start-up is not charged and the container ends even if we are killed.
                *("--entrypoint=timeout", self._image, "--kill-after=0.5", str(limits.seconds)),
                *self.runtime.command(f"/program/{program.entry}", limits),
            ]
            run = None
            try:
                run = await supervise(self.name, command, program.stdin, limits, backstop)
            finally:
                if run is None or run.exit_code is None:  # killing the client leaves the container running
                    await finish(_remove(container))
        if run.exit_code in (_TIMED_OUT, _KILLED) and run.seconds >= limits.seconds:
            return stopped(run, Breach.of_time(limits))
        return stopped(run, Breach.of_memory(limits)) if run.exit_code == _KILLED else run


async def _remove(container: str) -> None:
    with suppress(MissingError):
        await tool_output("docker", "rm", "--force", container)


async def open_docker(interpreter: Interpreter, base: str | None, emit: Emit) -> Docker:
    """Builds the image if this version of its Dockerfile has not been built yet."""
    if shutil.which("docker") is None:
        raise MissingError("docker is not installed")
    recipe = interpreter.dockerfile.read_bytes()
    image = f"edgecoder-{interpreter.name}:{hashlib.sha256(recipe + (base or '').encode()).hexdigest()[:12]}"
    if not (await tool_output("docker", "images", "--quiet", image)).strip():
        emit(Notice(f"Building the Docker image {image}, once."))
        arguments = ["--build-arg", f"BASE={base}"] if base else []
        await tool_output("docker", "build", "--tag", image, *arguments, "-", stdin=recipe, seconds=_BUILD_SECONDS)
    return Docker(interpreter.in_image, image)
