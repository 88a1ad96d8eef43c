"""A sandbox for a project's own commands: they may start processes, and write in the folders that they are given."""

import os
import platform
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edgecoder.core.errors import MissingError
from edgecoder.core.pacing import first_of
from edgecoder.sandbox import watchdog
from edgecoder.sandbox.base import Limits, Run
from edgecoder.sandbox.bubblewrap import bwrap_command
from edgecoder.sandbox.host import Launch, launcher_command
from edgecoder.sandbox.native import seatbelt_command
from edgecoder.sandbox.port import HostPort, NamespacePort, SandboxPort
from edgecoder.sandbox.process import Breach, require_confined, supervise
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
_NO_AGENTS = (
    "The {} sandbox cannot give an outside agent a way to the models and no other. On Linux, only bubblewrap can. "
    'Install it (package: bubblewrap) and set backend = "auto" under [sandbox], or use --agent builtin.'
)

CallerWatch = Callable[[], Awaitable[Breach]]  # returns when the caller has a reason of its own to stop the run


def system_shell() -> str:
    """Return bash if a sandbox has it, since that is what models and users write."""
    return shutil.which("bash", path=os.pathsep.join(SYSTEM_PATH)) or "sh"


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    area: Path  # all that it may write to
    temporary: Path  # within the area
    readable: Sequence[str] = ()
    stdin: bytes = b""
    port: SandboxPort | None = None


@dataclass(frozen=True)
class ProjectSandbox:
    name: str

    def open_port(self) -> SandboxPort:
        """Raises MissingError if this backend cannot allow one port and deny the rest."""
        if self.name == "bubblewrap":
            return NamespacePort()
        if platform.system() == "Linux":  # Landlock's rules name a port, but not the host that it is on
            raise MissingError(_NO_AGENTS.format(self.name))
        return HostPort()

    async def run(self, command: Command, limits: Limits, also_watch: CallerWatch | None = None) -> Run:
        port = command.port
        readable = outermost([*_SYSTEM, *command.readable, *(port.readable if port else ())])
        # The launcher does not search PATH, and a project's tools are found only inside.
        words = ["/usr/bin/env", "--", *command.words]
        words = port.wrap(words) if port else words
        plan = partial(Launch, env=dict(command.env), scratch=command.area)
        if self.name == "bubblewrap":
            launch = plan([*_bubblewrap(command, readable), *words], confine="bubblewrap")
        elif platform.system() == "Linux":
            launch = plan(words, confine="landlock", readable=(*readable, "/dev/zero", "/sys/devices/system/cpu"))
        else:
            seatbelt = seatbelt_command(readable, str(command.area), forks=True, port=port.number if port else None)
            launch = plan([*seatbelt, *words], confine="seatbelt")
        started = launcher_command(launch, limits, None, project_folder=command.folder)

        async def watch(pid: int) -> Breach:
            return await first_of(
                watchdog.watch_family(pid, command.area, limits), *([also_watch()] if also_watch else [])
            )

        return await supervise(self.name, started, command.stdin, limits, watch, {}, port.descriptors if port else ())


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


async def open_agent_sandbox(backend: str) -> ProjectSandbox:
    """Raises MissingError unless the sandbox for projects can also hold an outside agent."""
    if backend == "docker":
        raise MissingError(_NO_AGENTS.format(backend))
    if backend == "auto" and platform.system() == "Linux":
        try:
            return await _probed(ProjectSandbox("bubblewrap"))
        except MissingError as error:
            raise MissingError(
                "On Linux, only bubblewrap can hold an outside agent, and it does not work here: "
                f"{str(error).rstrip('.')}. Mend that, or use --agent builtin."
            ) from None
    sandbox = await open_project_sandbox(backend)
    sandbox.open_port().close()
    return sandbox


async def _probed(sandbox: ProjectSandbox) -> ProjectSandbox:
    with tempfile.TemporaryDirectory(prefix="edgecoder-") as folder, tempfile.NamedTemporaryFile() as outside:
        area = Path(folder).resolve()
        words = ["/bin/sh", "-c", 'cat "$1" || echo confined', "sh", os.path.realpath(outside.name)]
        run = await sandbox.run(Command(words, area, {"PATH": ":".join(SYSTEM_PATH)}, area, area), Limits(seconds=20))
    require_confined(run)
    return sandbox
