"""Makes a task's attempts on this node with a peer's model, for a language whose tasks do not go to peers."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from edgecoder.core.chat import Output, Request
from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Emit, Event
from edgecoder.core.task import Attempt
from edgecoder.mesh.transport import outbound
from edgecoder.mesh.transport.remote import RemoteCall
from edgecoder.models.pool import Assignment, Report
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.attempts import work_for_peer


async def work_with_borrowed_model(config: Config, sandboxes: Sandboxes, call: RemoteCall, emit: Emit) -> Report:
    """Does what `call.work` would have had the peer do, and raises the same faults. The peer gets only chats.

    The attempts run on the redacted task, as they would there. So no error that a prompt quotes can echo a secret.
    """
    assignment, source = call.redacted.work, call.source
    assert isinstance(assignment, Assignment)
    restore = call.redacted.redactor.restore

    def restored(attempt: Attempt) -> Attempt:
        return outbound.restored(attempt, restore, source.node, source.model)

    def hear(event: Event) -> None:
        emit(Attempted(restored(event.attempt)) if isinstance(event, Attempted) else event)

    async def generate(request: Request) -> AsyncGenerator[Output]:
        chat = replace(call, redacted=await asyncio.to_thread(outbound.redact, request))
        async with aclosing(chat.stream()) as events:
            async for event in events:
                yield event

    report = await work_for_peer(config, sandboxes, assignment, generate, source, hear)
    return replace(report, attempts=list(map(restored, report.attempts)), plan=report.plan and restore(report.plan))
