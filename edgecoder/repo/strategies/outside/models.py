"""The job's models, as an outside agent reaches them."""

import asyncio
import socket
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from typing import Any

from edgecoder.core.chat import ChatRequest, Done, Output
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.models.offer import Offer
from edgecoder.models.pool import Placement
from edgecoder.models.reply import ModelReply
from edgecoder.repo.cascade import BudgetEnded, RepoCascade
from edgecoder.repo.mode import JobMode


@dataclass
class AgentModels:
    """Each request is one step of the job, and takes the same way to a model as the built-in agent's."""

    offer: Offer | None
    cascade: RepoCascade
    mode: JobMode
    thinking: str | None
    on_reply: Callable[[ModelReply], None]
    is_spent: bool = False  # a request was refused because the budget has ended
    last_reply: ModelReply | None = None
    last_error: EdgeCoderError | None = None  # None once a later request has been answered
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _asked_at: float = field(default_factory=time.monotonic)

    @property
    def idle_seconds(self) -> float:
        return 0 if self._turn.locked() else time.monotonic() - self._asked_at

    async def ask(self, request: ChatRequest, on_event: Callable[[Placement | Output], None]) -> None:
        if self.offer is None:
            raise InputError("This job has no model. Run `edgecoder doctor`.")
        request = replace(request, effort=self.thinking or request.effort)

        def pass_on(event: Placement | Output) -> None:
            if not isinstance(event, Done):
                on_event(event)

        async with self._turn:  # requests side by side could each spend all that is left
            if self.cascade.session.steps_left <= 0:
                self.mode.widen("more steps")
            try:
                self.last_reply = await self.cascade.ask_once(request, pass_on)
            except BudgetEnded:
                self.is_spent = True
                raise InputError("The job's budget has ended.") from None
            except EdgeCoderError as error:
                self.last_error = error
                raise
            finally:
                self._asked_at = time.monotonic()
        self.last_error = None
        self.on_reply(self.last_reply)
        # The end comes last, since the agent may hang up or exit as soon as it has it.
        on_event(self.last_reply.done or Done())


# Answers callers that have the key on a listening socket, until it is cancelled. `api/` has the dialects.
ServeModels = Callable[[socket.socket, str, AgentModels], Coroutine[Any, Any, None]]
