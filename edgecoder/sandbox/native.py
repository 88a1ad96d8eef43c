"""The backend that needs nothing installed: Landlock and seccomp on Linux, Seatbelt on macOS."""

import os
import platform

from edgecoder.core.errors import MissingError
from edgecoder.sandbox.base import Limits, Program, Run, Runtime, environment
from edgecoder.sandbox.host import SAMPLED, Launch, launch
from edgecoder.sandbox.process import workspace

_MACOS_LIBRARIES = (
    *("/System/Library", "/System/Volumes/Preboot/Cryptexes", "/private/var/db/dyld"),
    *("/private/var/db/timezone", "/Library/Frameworks", "/opt/homebrew/Cellar", "/usr/local/Cellar"),
    "/opt/local/lib",  # MacPorts
)
# /bin/sh and Apple's stubs in /usr/bin, such as git, hand over to programs that these name or hold.
_MACOS_TOOLS = ("/private/var/select", "/Library/Developer/CommandLineTools", "/Applications/Xcode.app/Contents")
# What a test suite needs beyond one process: multiprocessing's locks, its user's name and the machine's limits.
_PROJECT_RULES = """
        (allow process-fork)
        (allow signal process-info* (target same-sandbox))
        (allow process-exec file-map-executable (subpath (param "SCRATCH")))
        (allow ipc-posix-sem)
        (allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
        (allow sysctl-read (sysctl-name "kern.argmax") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.maxproc")
            (sysctl-name "machdep.cpu.brand_string") (sysctl-name "vm.loadavg"))
        (allow file-read* file-write-data (literal "/dev/zero") (subpath "/dev/fd"))
"""


class Native:
    name = "native"

    def __init__(self, runtime: Runtime) -> None:
        self._system = platform.system()
        if self._system not in ("Linux", "Darwin"):
            raise MissingError(f"{self._system} has no native sandbox")
        self.runtime = runtime

    def gaps(self) -> list[str]:
        names = "a program can learn whether a path exists, and its size, though it cannot open it"
        if self._system == "Linux":
            return [names, f"thread count, total disk use and Node's memory {SAMPLED}"]
        return [
            names,
            f"memory, thread count and total disk use {SAMPLED}",
            "deleted files that are still open are not counted as disk use",
            "a sleeping program outlives an EdgeCoder that is killed with SIGKILL",
        ]

    async def run(self, program: Program, limits: Limits) -> Run:
        async with workspace(program) as space:
            command = self.runtime.command(str(space.program / program.entry), limits)
            readable = (*self.runtime.readable, str(space.program))
            env = environment(str(space.scratch), self.runtime.env)
            if self._system == "Linux":
                plan = Launch(command, env, space.scratch, "landlock", readable)
            else:
                confined = [*seatbelt_command(readable, str(space.scratch)), *command]
                plan = Launch(confined, env, space.scratch, "seatbelt")
            return await launch(self.name, plan, self.runtime, program.stdin, limits)


def seatbelt_command(
    readable: tuple[str, ...], scratch: str, forks: bool = False, port: int | None = None
) -> list[str]:
    """The profile denies all else, and every socket but `port`. Paths are parameters, so none can alter it."""
    paths = [os.path.realpath(path) for path in (*readable, *_MACOS_LIBRARIES, *(_MACOS_TOOLS if forks else ()))]
    libraries = " ".join(f'(subpath (param "READ{index}"))' for index in range(len(paths)))
    profile = f"""
        (version 1)
        (deny default)
        (allow file-read* file-map-executable process-exec {libraries})
        (allow file-read* (literal "/") (literal "/dev/urandom") (literal "/dev/random"))
        (allow file-read* file-write-data (literal "/dev/null"))
        (allow file-read* file-write* (subpath (param "SCRATCH")))
        (allow file-read-metadata)
        (allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")
            (sysctl-name "kern.version") (sysctl-name "kern.hostname") (sysctl-name "kern.usrstack64"))
        (allow signal process-info* (target self))
    """
    if forks:
        profile += _PROJECT_RULES
    if port:
        profile += f'(allow network-outbound (remote tcp "localhost:{port:d}"))'
    parameters = [f"SCRATCH={scratch}", *(f"READ{index}={path}" for index, path in enumerate(paths))]
    return ["/usr/bin/sandbox-exec", "-p", profile, *(word for given in parameters for word in ("-D", given))]
