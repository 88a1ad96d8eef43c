"""Does a peer's subtask with this node's own model, attempt loop and sandbox."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Protocol

from edgecoder.core.chat import CallDelta, Delta, Done, Output, Thought, ToolCall, Vector
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Attempted, Emit, Event, Spent, Writing
from edgecoder.core.pacing import Feed
from edgecoder.core.spans import span
from edgecoder.core.task import MAX_ATTEMPTS, Attempt, Source
from edgecoder.mesh.transport.messages import Frame, Outcome, Status, Subtask
from edgecoder.mesh.transport.traceparent import parent_in
from edgecoder.mesh.transport.wire import Refusal
from edgecoder.models.engines.base import PromptTooLarge, Rejected
from edgecoder.models.local import LocalModels
from edgecoder.models.offer import Offer, source_of
from edgecoder.models.pool import Assignment, Report
from edgecoder.models.slots import Ticket
from edgecoder.privacy.redactor import Redactor
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.attempts import work_for_peer


def _private(text: str) -> str:
    """Our engine's errors can name our own paths and addresses."""
    return Redactor().redact([text])[0]


def _shareable(attempt: Attempt) -> Attempt:
    is_about_us = attempt.outcome in ("engine_error", "unchecked")
    return replace(attempt, detail=_private(attempt.detail)) if is_about_us else attempt


class WorkRecorder(Protocol):
    """Keeps the record of what this node does for others."""

    async def serve(
        self, assignment: Assignment, requester: str, trace: str, work: Callable[[Emit], Awaitable[Report]], emit: Emit
    ) -> Report: ...

    def relay(self, events: AsyncGenerator[Output], requester: str, source: Source) -> AsyncGenerator[Output]: ...


class Worker:
    def __init__(self, local_models: LocalModels, sandboxes: Sandboxes, recorder: WorkRecorder) -> None:
        self._recorder = recorder
        self.local_models = local_models
        self._sandboxes = sandboxes

    def status(self, told: str | None) -> Status:
        """This node's models and load, for the peer whose id is `told`."""
        models, slots = self.local_models, self.local_models.slots
        name, is_down = models.config.node.name, bool(models.problems)
        return Status(name, models.offers(), slots.count, slots.work(told), models.not_sharing, is_down, slots.share)

    def accept(self, subtask: Subtask) -> Offer:
        """Raises Refusal."""
        if self.local_models.not_sharing:
            raise Refusal("unable", self.local_models.not_sharing)
        if sum(map(bool, (subtask.assignment, subtask.chat, subtask.fill, subtask.embed))) != 1:
            raise Refusal("unable", "it does not know this kind of subtask; upgrade it")
        if subtask.assignment and not 1 <= subtask.assignment.attempts <= MAX_ATTEMPTS:
            raise Refusal("malformed", f"the number of attempts must be from 1 to {MAX_ATTEMPTS}")
        if (subtask.chat and not subtask.chat.messages) or (subtask.embed and not subtask.embed.texts):
            raise Refusal("malformed", "the request is empty")
        offer = next((offer for offer in self.local_models.offers() if offer.name == subtask.model), None)
        if offer is None:
            raise Refusal("unable", f"it does not have {subtask.model}")
        return offer

    async def work(
        self, subtask: Subtask, requester: str, request: bytes, offer: Offer, ticket: Ticket, frames: Feed[Frame]
    ) -> Outcome:
        def emit(event: Event) -> None:
            if isinstance(event, Attempted | Writing | Spent):
                frames.add(Frame(Attempted(_shareable(event.attempt)) if isinstance(event, Attempted) else event))

        config = self.local_models.config
        generate = partial(self.local_models.generate, offer.name, ticket)
        source = source_of(config.node.name, offer)
        try:
            with span("serve", {"edgecoder.peer": requester}, "server", parent_in(subtask.traceparent, subtask.trace)):
                async with asyncio.timeout(subtask.seconds):
                    if asked := subtask.chat or subtask.fill or subtask.embed:
                        events = self._recorder.relay(generate(asked), requester, source)
                        return Outcome(request, done=await _relay(events, frames))
                    assert subtask.assignment
                    work = partial(work_for_peer, config, self._sandboxes, subtask.assignment, generate, source)
                    report = await self._recorder.serve(subtask.assignment, requester, subtask.trace, work, emit)
                    return Outcome(request, replace(report, attempts=list(map(_shareable, report.attempts))))
        except TimeoutError:
            return Outcome(request, error=f"it was not done within {subtask.seconds:g} s")
        except EdgeCoderError as error:
            too_large, rejected = isinstance(error, PromptTooLarge), isinstance(error, Rejected)
            return Outcome(request, error=_private(str(error)), too_large=too_large, rejected=rejected)


async def _relay(events: AsyncGenerator[Output], frames: Feed[Frame]) -> Done:
    done = Done()

    async def framed() -> AsyncGenerator[Frame]:
        nonlocal done
        async with aclosing(events):
            async for event in events:
                match event:
                    case Delta(text, parts) if text:
                        yield Frame(text=text, parts=parts or None)
                    case Thought(text):
                        yield Frame(thought=text)
                    case CallDelta():
                        yield Frame(call_delta=event)
                    case ToolCall():
                        yield Frame(call=event)
                    case Vector(values):
                        yield Frame(vector=values)
                    case Done():
                        done = event

    await frames.pour(framed())
    return done
