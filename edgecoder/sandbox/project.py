"""A sandbox for a project's own commands: they may start processes, and write in the folders that they are given."""

import os
import platform
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.sandbox import watchdog
from edgecoder.sandbox.base import Limits, Run
from edgecoder.sandbox.bubblewrap import bwrap_command
from edgecoder.sandbox.host import Launch, launcher_command
from edgecoder.sandbox.native import seatbelt_command
from edgecoder.sandbox.process import require_confined, supervise
from edgecoder.sandbox.readable import SYSTEM_LIBRARIES, outermost

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
# Not the whole of /etc or /usr/local, which can hold credentials.
_SYSTEM = (
    *SYSTEM_LIBRARIES,
    *SYSTEM_PATH,
    *("/usr/libexec", "/usr/share", "/etc/alternatives", "/etc/localtime", "/etc/hosts", "/etc/nsswitch.conf"),
    *("/etc/passwd", "/etc/group", "/etc/mime.types", "/etc/os-release", "/etc/ssl/certs"),
    *("/usr/include", "/usr/local/include"),
)


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    area: Path  # all that it may write to
    temporary: Path  # within the area
    readable: Sequence[str] = ()
    stdin: bytes = b""


@dataclass(frozen=True)
class ProjectSandbox:
    name: str

    async def run(self, command: Command, limits: Limits) -> Run:
        readable = outermost([*_SYSTEM, *command.readable])
        # The launcher does not search PATH, and a project's tools are found only inside.
        words = ["/usr/bin/env", "--", *command.words]
        plan = partial(Launch, env=dict(command.env), scratch=command.area)
        if self.name == "bubblewrap":
            launch = plan([*_bubblewrap(command, readable), *words], confine="bubblewrap")
        elif platform.system() == "Linux":
            launch = plan(words, confine="landlock", readable=(*readable, "/dev/zero", "/sys/devices/system/cpu"))
        else:
            launch = plan([*seatbelt_command(readable, str(command.area), forks=True), *words], confine="seatbelt")
        started = launcher_command(launch, limits, None, project_folder=command.folder)
        watch = partial(watchdog.watch_family, area=command.area, limits=limits)
        return await supervise(self.name, started, command.stdin, limits, watch, env={})


def _bubblewrap(command: Command, readable: Sequence[str]) -> list[str]:
    return [
        *bwrap_command("localhost"),
        *("--bind", str(command.temporary), "/tmp"),
        *(word for path in readable for word in ("--ro-bind", path, path)),
        *("--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc"),
        *("--bind", str(command.area), str(command.area)),
        *("--remount-ro", "/", "--chdir", str(command.folder), "--"),
    ]


async def open_project_sandbox(backend: str) -> ProjectSandbox:
    """Open the configured backend, or the first that works. Raises MissingError."""
    if backend == "docker":
        raise MissingError(
            'A container cannot use the project\'s own interpreter and packages. Set backend = "auto" under [sandbox].'
        )
    reasons = []
    for name in ("bubblewrap", "native") if backend == "auto" else (backend,):
        try:
            return await _probed(ProjectSandbox(name))
        except MissingError as error:
            reasons.append(f"\n  {name}: {str(error).rstrip('.')}.")
    raise MissingError(f"No sandbox can run a project's tests here.{''.join(reasons)}\nMend one of these.")


async def _probed(sandbox: ProjectSandbox) -> ProjectSandbox:
    with tempfile.TemporaryDirectory(prefix="edgecoder-") as folder, tempfile.NamedTemporaryFile() as outside:
        area = Path(folder).resolve()
        words = ["/bin/sh", "-c", 'cat "$1" || echo confined', "sh", os.path.realpath(outside.name)]
        run = await sandbox.run(Command(words, area, {"PATH": ":".join(SYSTEM_PATH)}, area, area), Limits(seconds=20))
    require_confined(run)
    return sandbox
