"""Sends work to the model that the scheduler chose, here or on a peer, and fails over when that goes wrong."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Output, Request
from edgecoder.core.errors import EdgeCoderError, MissingError
from edgecoder.core.events import Aside, Emit, ignore
from edgecoder.core.text import plural
from edgecoder.languages.names import NAMES
from edgecoder.mesh.membership.peer import Peer, Unreachable
from edgecoder.mesh.scheduling.borrowing import work_with_borrowed_model
from edgecoder.mesh.scheduling.conversations import Conversations
from edgecoder.mesh.scheduling.routing import RouteRequest, matching_offers
from edgecoder.mesh.scheduling.scheduler import BUSY_PATIENCE, HERE, PlacementSearch, Scheduler
from edgecoder.mesh.service import Mesh
from edgecoder.mesh.transport import outbound
from edgecoder.mesh.transport.remote import RemoteCall
from edgecoder.mesh.transport.wire import Refusal
from edgecoder.models.engines.base import EngineError, Rejected
from edgecoder.models.local import LocalModels, public_name
from edgecoder.models.offer import Offer
from edgecoder.models.pool import Assignment, Delivery, Lease, ModelRequirements, Placement, broke_down
from edgecoder.models.slots import Ticket, batch_share
from edgecoder.models.tokens import fewest_tokens, prompt_text
from edgecoder.sandbox.choose import Sandboxes
from edgecoder.solver.prompts import TESTS_SHOWN

_FAULTS = (Unreachable, Refusal, EngineError)


class StreamBroken(EdgeCoderError):
    """Part of the reply has been delivered, so another node cannot take over."""


class Dispatcher:
    """A node's `ModelPool`."""

    def __init__(self, local_models: LocalModels, mesh: Mesh, sandboxes: Sandboxes) -> None:
        self.scheduler = Scheduler(local_models, mesh)
        self._local_models = local_models
        self._mesh = mesh
        self._sandboxes = sandboxes
        self._conversations = Conversations()
        self._ever_offered: dict[str, Offer] = {}

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        if model is None:
            await self._local_models.prepare(emit)
            return self._local_models.problems
        try:
            await self._local_models.add(model, emit)
        except MissingError as error:
            await self.scheduler.look_again()
            if model not in self.known_models():
                offline = ", ".join(peer.name for peer in self.scheduler.peers.values() if peer.address is None)
                hint = f" No peer has it either; these cannot be reached: {offline}." if offline else ""
                known = ", ".join(self.known_models())
                choice = f" Choose from {known}, or mend this:" if known else ""
                raise MissingError(f"Cannot use {model}.{choice} {error}{hint}") from None
        await self._local_models.refresh()
        return []

    async def offers(self, need: ModelRequirements) -> list[Offer]:
        need = replace(need, model=need.model and public_name(need.model))
        if need.place != "here" and self.scheduler.peers:
            await self.scheduler.look_again()
        views = (view for view in self.scheduler.snapshot(need) if view.is_local or need.place != "here")
        return [offer for view in views if not view.unavailable for offer in matching_offers(view, need)]

    def capacity(self) -> int:
        """How many of a batch's tasks the mesh can hold at once."""
        views = self.scheduler.snapshot(ModelRequirements("batch"))
        return sum(batch_share(v.slots) for v in views if not v.unavailable and any(o.takes_tasks for o in v.models))

    def known_models(self) -> dict[str, Offer]:
        """Every model that has been offered since this node started, even if it is away just now."""
        views = self.scheduler.snapshot(ModelRequirements("interactive"))
        self._ever_offered |= {offer.name: offer for view in views for offer in view.models}
        return self._ever_offered

    @asynccontextmanager
    async def assign(
        self, need: ModelRequirements, assignment: Assignment, emit: Emit
    ) -> AsyncIterator[Lease | Delivery]:
        need = replace(need, model=need.model and public_name(need.model))
        size = fewest_tokens(assignment.task.text + assignment.given + "".join(assignment.task.tests)[:TESTS_SHOWN])
        search = PlacementSearch(RouteRequest(need, size + 50), emit)
        redacted: outbound.RedactedRequest | None = None
        while True:
            choice, placement = await self.scheduler.place(search)
            if choice.node.is_local:
                generate = partial(self._local_models.generate, choice.offer.name, Ticket(HERE, need.urgency))
                with self.scheduler.counted(choice, need):
                    yield Lease(placement, generate)
                return
            try:
                with self.scheduler.counted(choice, need) as peer:
                    assert peer
                    redacted = redacted or await asyncio.to_thread(outbound.redact, assignment)
                    removed = redacted.redactor.counts["secrets"]
                    secrets = f", with {plural(removed, 'secret')} removed" if removed else ""
                    emit(Aside(f"Sending the task to {peer.name} ({placement.source.model}){secrets}."))
                    call = self._remote(peer, placement, redacted, need, assignment)
                    if NAMES[assignment.task.language].goes_to_peers:
                        report = await call.work(emit)
                    else:
                        report = await work_with_borrowed_model(self._local_models.config, self._sandboxes, call, emit)
                break
            except _FAULTS as fault:
                await self.scheduler.blame(choice, fault, search)
        if broke_down(report.attempts[-1]):
            peer.breaker.failed()
        else:
            peer.breaker.succeeded()
        yield Delivery(placement, report, redacted=any(redacted.redactor.counts.values()))

    async def stream(
        self, needs: Sequence[ModelRequirements], request: Request, with_call_deltas: bool = False
    ) -> AsyncGenerator[Placement | Output]:
        """Without call deltas, another node can still take over from a model that writes a broken call."""
        need, *fallbacks = needs
        job = RouteRequest(need, fewest_tokens(prompt_text(request)))
        if isinstance(request, ChatRequest):
            reply_tokens = min(request.max_tokens or job.reply_tokens, job.reply_tokens)
            job = replace(job, reply_tokens=reply_tokens, cached_tokens=self._conversations.cached(request))
        search = PlacementSearch(job, ignore, fallbacks)
        while True:
            choice, placement = await self.scheduler.place(search)
            is_blind = "vision" not in choice.offer.abilities
            fitted = request.without_images() if isinstance(request, ChatRequest) and is_blind else request
            begun = False
            try:
                with self.scheduler.counted(choice, need) as peer:
                    if peer is None:
                        stream = self._local_models.generate(choice.offer.name, Ticket(HERE, need.urgency), fitted)
                    else:
                        redacted = await asyncio.to_thread(outbound.redact, fitted)
                        stream = self._remote(peer, placement, redacted, need).stream()
                    async with aclosing(stream):
                        async for event in stream:
                            if isinstance(event, Delta) and not event.text:
                                continue
                            if not with_call_deltas and isinstance(event, CallDelta):
                                continue
                            if not begun:
                                begun = True
                                if isinstance(request, ChatRequest):
                                    self._conversations.remember(request, choice.worker)
                                yield placement
                            yield event
            except Rejected as fault:  # the request's fault, not the node's
                raise Rejected(f"{choice.offer.name} on {choice.node.name} refused the request. {fault}") from None
            except _FAULTS as fault:
                await self.scheduler.blame(choice, fault, search)
                if begun:
                    raise StreamBroken(f"The reply from {choice.node.name} broke off: {fault}") from None
                continue
            if peer:
                peer.breaker.succeeded()
            return

    def _remote(
        self,
        peer: Peer,
        placement: Placement,
        redacted: outbound.RedactedRequest,
        need: ModelRequirements,
        assignment: Assignment | None = None,
    ) -> RemoteCall:
        if self._mesh.gossip is None:
            raise Unreachable("this node has left the mesh")
        seconds = BUSY_PATIENCE + self._local_models.config.solve.generation_timeout * (
            assignment.attempts if assignment else 1
        )
        if assignment and assignment.budget.seconds is not None:
            # We hang up when the budget ends. The peer's own limit matters only if it never hears of that.
            seconds = min(seconds, assignment.budget.seconds + 1)
        return RemoteCall(self._mesh.gossip, peer, placement.source, redacted, need.urgency, seconds)
