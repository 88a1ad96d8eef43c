"""Gives a run in a prestarted sandbox to the job that uses it, and not to the job that left the sandbox waiting."""

from edgecoder.core.events import Emit
from edgecoder.sandbox.base import Interpreter, Limits, Program, Run, Sandbox
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.sandbox.prestarted import PrestartedSandbox
from edgecoder.sandbox.process import traced_run


class _TracedSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self.name = sandbox.name
        self.runtime = sandbox.runtime
        self._sandbox = sandbox

    def gaps(self) -> list[str]:
        return self._sandbox.gaps()

    async def run(self, program: Program, limits: Limits) -> Run:
        return await traced_run(self.name, self._sandbox.run(program, limits))


class TracedSandboxes(Sandboxes):
    async def choose(self, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        sandbox = await super().choose(interpreter, path, emit)
        return _TracedSandbox(sandbox) if isinstance(sandbox, PrestartedSandbox) else sandbox
