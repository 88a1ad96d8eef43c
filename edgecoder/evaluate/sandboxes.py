"""Sandboxes that keep one interpreter for a whole evaluation."""

from edgecoder.core.config import SandboxConfig
from edgecoder.core.events import Emit
from edgecoder.sandbox.base import Interpreter, Sandbox
from edgecoder.sandbox.choose import Sandboxes


class PinnedSandboxes(Sandboxes):
    """A node probes the user's interpreter again for each task. Here it is the default, so it is probed once."""

    def __init__(self, config: SandboxConfig, python: str | None, starts_ahead: bool = False) -> None:
        super().__init__(config, starts_ahead)
        self._python = python

    async def choose(self, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        return await super().choose(interpreter, None, emit)

    async def _first_working(self, interpreter: Interpreter, path: str | None, emit: Emit) -> Sandbox:
        return await super()._first_working(interpreter, self._python if interpreter.takes_path else None, emit)
