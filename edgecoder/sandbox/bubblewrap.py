"""The bubblewrap backend runs a program in new namespaces that hold only its interpreter, under our seccomp filter."""

import shutil

from edgecoder.core.errors import MissingError
from edgecoder.sandbox.base import Limits, Program, Run, Runtime, environment
from edgecoder.sandbox.host import SAMPLED, Launch, launch
from edgecoder.sandbox.launcher.main import SECCOMP_DESCRIPTOR
from edgecoder.sandbox.process import workspace


def bwrap_command(hostname: str) -> list[str]:
    """Return the start of every bubblewrap command. Raises MissingError."""
    found = shutil.which("bwrap")
    if found is None:
        raise MissingError("bwrap is not installed (Linux package: bubblewrap)")
    isolation = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", hostname]
    return [found, *isolation, "--seccomp", str(SECCOMP_DESCRIPTOR)]


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, runtime: Runtime) -> None:
        self._bwrap = bwrap_command("sandbox")
        self.runtime = runtime

    def gaps(self) -> list[str]:
        return [f"thread count, total disk use and Node's memory {SAMPLED}"]

    async def run(self, program: Program, limits: Limits) -> Run:
        async with workspace(program) as space:
            command = [
                *self._bwrap,
                *(word for path in self.runtime.readable for word in ("--ro-bind", path, path)),
                *("--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom"),
                *("--proc", "/proc", "--remount-ro", "/proc"),  # the loader finds $ORIGIN through it
                *("--ro-bind", str(space.program), "/program", "--bind", str(space.scratch), "/scratch"),
                *("--remount-ro", "/", "--chdir", "/scratch", "--"),
                *self.runtime.command(f"/program/{program.entry}", limits),
            ]
            plan = Launch(command, environment("/scratch", self.runtime.env), space.scratch, "bubblewrap", wrappers=2)
            return await launch(self.name, plan, self.runtime, program.stdin, limits)
