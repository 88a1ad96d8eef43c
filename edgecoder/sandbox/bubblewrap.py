"""bubblewrap: new namespaces that hold only the interpreter, under our system-call filter."""

import shutil

from edgecoder.core.errors import MissingError
from edgecoder.sandbox.base import Limits, Program, Run, Runtime, environment
from edgecoder.sandbox.host import SAMPLED, Launch, launch
from edgecoder.sandbox.launcher.main import SECCOMP_DESCRIPTOR
from edgecoder.sandbox.process import workspace


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, runtime: Runtime) -> None:
        found = shutil.which("bwrap")
        if found is None:
            raise MissingError("bwrap is not installed (Linux package: bubblewrap)")
        self._bwrap = found
        self.runtime = runtime

    def gaps(self) -> list[str]:
        return [f"thread count, total disk use and Node's memory {SAMPLED}"]

    async def run(self, program: Program, limits: Limits) -> Run:
        async with workspace(program) as space:
            command = [
                *(self._bwrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
                *("--hostname", "sandbox", "--seccomp", str(SECCOMP_DESCRIPTOR)),
                *(word for path in self.runtime.readable for word in ("--ro-bind", path, path)),
                *("--dev-bind", "/dev/null", "/dev/null", "--dev-bind", "/dev/urandom", "/dev/urandom"),
                *("--proc", "/proc", "--remount-ro", "/proc"),  # the loader finds $ORIGIN through it
                *("--ro-bind", str(space.program), "/program", "--bind", str(space.scratch), "/scratch"),
                *("--remount-ro", "/", "--chdir", "/scratch", "--"),
                *self.runtime.command(f"/program/{program.entry}", limits),
            ]
            plan = Launch(command, environment("/scratch"), space.scratch, "bubblewrap", wrappers=2)
            return await launch(self.name, plan, self.runtime, program.stdin, limits)
