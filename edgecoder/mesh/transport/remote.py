"""Sends work to a peer, and reads its replies."""

import asyncio
import io
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from dataclasses import dataclass, replace

import aiohttp

from edgecoder.core.chat import Done, Output
from edgecoder.core.events import Attempted, Emit, Reported, Spent, Writing
from edgecoder.core.roles import emit_as
from edgecoder.core.spans import leaf_span
from edgecoder.core.task import Source
from edgecoder.mesh.membership.gossip import Gossip
from edgecoder.mesh.membership.peer import Peer, Unreachable
from edgecoder.mesh.transport import tls
from edgecoder.mesh.transport.envelope import open_outcome
from edgecoder.mesh.transport.frame_reader import FrameReader
from edgecoder.mesh.transport.messages import Frame, Outcome
from edgecoder.mesh.transport.outbound import RedactedRequest, restored
from edgecoder.mesh.transport.traceparent import traceparent_of
from edgecoder.mesh.transport.wire import Refusal, shaped
from edgecoder.models.engines.base import EngineError, PromptTooLarge, Rejected
from edgecoder.models.pool import Assignment, Report, Urgency

# A worker sends something every second.
SILENCE_SECONDS = 6.0
_CONNECT_SECONDS = 4.0
_SENT_AT_ONCE = 1 << 18
_SLOWEST_BYTES_PER_SECOND = 1_000_000


@dataclass(frozen=True)
class RemoteCall:
    """Its methods raise Unreachable, Refusal or EngineError. Closing the connection cancels the work."""

    gossip: Gossip
    peer: Peer
    source: Source
    redacted: RedactedRequest
    urgency: Urgency
    seconds: float

    async def work(self, emit: Emit) -> Report:
        assignment = self.redacted.work
        assert isinstance(assignment, Assignment)
        emit = emit_as("builder", emit)  # whatever a peer says of its work, only this node judges it
        node, model, restore = self.source.node, self.source.model, self.redacted.redactor.restore
        async with aclosing(self._replies()) as replies:
            async for reply in replies:
                match reply:
                    case Outcome():
                        report = reply.report
                    case Frame(event={"kind": "attempted"}):
                        emit(Reported(restored(shaped(Attempted, reply.event).attempt, restore, node, model)))
                    case Frame(event={"kind": "writing"}):
                        emit(Writing(node, model, shaped(Writing, reply.event).tokens))
                    case Frame(event={"kind": "spent"}):
                        emit(Spent(self.source, shaped(Spent, reply.event).tokens))
        if report is None or not 0 < len(report.attempts) <= assignment.attempts:
            raise Refusal("malformed", "its report does not match the assignment")
        attempts = [restored(attempt, restore, node, model) for attempt in report.attempts]
        return replace(report, source=self.source, attempts=attempts, plan=report.plan and restore(report.plan))

    async def stream(self) -> AsyncGenerator[Output]:
        reader = FrameReader(self.redacted)
        async with aclosing(self._replies()) as replies:
            async for reply in replies:
                for event in reader.finish(reply.done or Done()) if isinstance(reply, Outcome) else reader.read(reply):
                    yield event

    async def _replies(self) -> AsyncGenerator[Frame | Outcome]:
        """Yield the peer's frames, and then its Outcome."""
        attributes = {"edgecoder.peer": self.peer.member.name, "gen_ai.request.model": self.source.model}
        with leaf_span("peer", attributes, "client") as span:
            async with aclosing(self._exchange(traceparent_of(span.ids))) as replies:
                async for reply in replies:
                    if isinstance(reply, Outcome):
                        break
                    yield reply
        yield reply  # outside the span, since a caller that stops at the last reply has cancelled nothing

    async def _exchange(self, traceparent: str) -> AsyncGenerator[Frame | Outcome]:
        peer, membership, model = self.peer, self.gossip.membership, self.source.model
        sealed = await self.redacted.sealed(membership, peer, model, self.urgency, self.seconds, traceparent)
        url = f"https://{peer.address}{tls.WORK_ROUTE}"
        timeout = aiohttp.ClientTimeout(total=self.seconds + SILENCE_SECONDS, connect=_CONNECT_SECONDS)
        if peer.address is None or self.gossip.peers.get(peer.member.id) is not peer:
            raise Unreachable(peer.problem or "it is no longer a member")
        try:
            async with asyncio.timeout(SILENCE_SECONDS + len(sealed) / _SLOWEST_BYTES_PER_SECOND):
                # A large body goes in parts, so as not to hold up the event loop.
                body = sealed if len(sealed) <= _SENT_AT_ONCE else io.BytesIO(sealed)
                response = await peer.work_session.post(
                    url, data=body, ssl=peer.context, timeout=timeout, allow_redirects=False
                )
            with closing(response):
                async with asyncio.timeout(SILENCE_SECONDS):
                    await tls.raise_for_refusal(response)
                async with aclosing(tls.read_frames(response.content, SILENCE_SECONDS)) as frames:
                    async for frame in frames:
                        if self.gossip.peers.get(peer.member.id) is not peer:
                            raise Unreachable("it is no longer a member")
                        peer.status = frame.status or peer.status
                        if frame.outcome:
                            outcome = open_outcome(frame.outcome, peer.member, sealed)
                            break
                        yield frame
        except TimeoutError:
            raise Unreachable("it went silent") from None
        except tls.NETWORK_ERRORS:
            raise Unreachable("the connection was lost") from None
        if outcome.error:
            kind = PromptTooLarge if outcome.too_large else Rejected if outcome.rejected else EngineError
            raise kind(self.redacted.redactor.restore(outcome.error))
        yield outcome
