"""A sandbox started before it is needed, while a model is still writing. Each serves one run, like any other."""

import asyncio
from dataclasses import dataclass, replace

from edgecoder.sandbox.base import Limits, Program, Run, Sandbox

# After a longer wait, the time that a head start saves is too small a share to matter.
_KEEP_SECONDS = 10.0


@dataclass(frozen=True)
class _Spare:
    program: Program
    limits: Limits
    stdin: asyncio.Future[bytes]
    running: asyncio.Task[Run]
    expiry: asyncio.TimerHandle

    def suits(self, program: Program, limits: Limits) -> bool:
        return self.is_waiting and limits == self.limits and replace(program, stdin=self.stdin) == self.program

    @property
    def is_waiting(self) -> bool:
        return not (self.stdin.done() or self.running.done() or self.running.cancelling())


class PrestartedSandbox:
    """A sandbox that expects the next program to be the same as the last, with other input."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.name = sandbox.name
        self.runtime = sandbox.runtime
        self._sandbox = sandbox
        self._spare: _Spare | None = None
        self._tasks: set[asyncio.Task[Run]] = set()

    def gaps(self) -> list[str]:
        return self._sandbox.gaps()

    async def run(self, program: Program, limits: Limits) -> Run:
        if not program.waits_for_input:
            return await self._sandbox.run(program, limits)
        if (spare := self._spare) and spare.suits(program, limits) and isinstance(program.stdin, bytes):
            spare.expiry.cancel()
            spare.stdin.set_result(program.stdin)
            run = await spare.running
        else:
            run = await self._sandbox.run(program, limits)
        self._start_spare(program, limits)
        return run

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start_spare(self, program: Program, limits: Limits) -> None:
        if self._spare and self._spare.is_waiting:
            if self._spare.suits(program, limits):
                return
            self._spare.running.cancel()
        loop = asyncio.get_running_loop()
        stdin: asyncio.Future[bytes] = loop.create_future()
        program = replace(program, stdin=stdin)
        running = loop.create_task(self._sandbox.run(program, limits))
        self._tasks.add(running)
        running.add_done_callback(self._forget)
        self._spare = _Spare(program, limits, stdin, running, loop.call_later(_KEEP_SECONDS, running.cancel))

    def _forget(self, task: asyncio.Task[Run]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # what stopped a spare will stop the next real run too, whose caller reports it
