"""Runs work on this node or a peer, and moves it when that goes wrong."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from edgecoder.chat import ChatRequest, Delta, Output, Request
from edgecoder.engines.base import EngineError, Rejected
from edgecoder.engines.tokens import fewest_tokens, prompt_text
from edgecoder.errors import EdgeCoderError, MissingError
from edgecoder.events import Aside, Emit, ignore
from edgecoder.mesh import outbound
from edgecoder.mesh.conversations import Conversations
from edgecoder.mesh.messages import Offer
from edgecoder.mesh.peer import Peer, Unreachable
from edgecoder.mesh.placing import BUSY_PATIENCE, HERE, Placer, Search
from edgecoder.mesh.remote import Remote
from edgecoder.mesh.routing import Job
from edgecoder.mesh.service import Mesh
from edgecoder.mesh.slots import Ticket, batch_share
from edgecoder.mesh.station import Station, public_name
from edgecoder.mesh.wire import Refusal
from edgecoder.solver.crew import Assignment, Delivery, LocalLoop, Need, Placement
from edgecoder.solver.policy import broke_down
from edgecoder.solver.prompts import TESTS_SHOWN

_FAULTS = (Unreachable, Refusal, EngineError)


class StreamBroken(EdgeCoderError):
    """Part of the reply has been delivered, so another node cannot take over."""


class Dispatcher:
    """The `Crew` of a node."""

    def __init__(self, station: Station, mesh: Mesh) -> None:
        self.placer = Placer(station, mesh)
        self._station = station
        self._mesh = mesh
        self._conversations = Conversations()
        self._ever_offered: dict[str, Offer] = {}

    async def prepare(self, model: str | None, emit: Emit) -> list[str]:
        if model is None:
            await self._station.prepare(emit)
            return self._station.problems
        try:
            await self._station.add(model, emit)
        except MissingError as error:
            await self.placer.look_again()
            if model not in self.known_models():
                offline = ", ".join(peer.name for peer in self.placer.peers.values() if peer.address is None)
                hint = f" No peer has it either; these cannot be reached: {offline}." if offline else ""
                known = ", ".join(self.known_models())
                choice = f" Choose from {known}, or mend this:" if known else ""
                raise MissingError(f"Cannot use {model}.{choice} {error}{hint}") from None
        await self._station.refresh()
        return []

    def capacity(self) -> int:
        """How many of a batch's tasks the mesh can hold at once."""
        views = self.placer.snapshot(Need("batch"))
        return sum(batch_share(v.slots) for v in views if not v.unavailable and any(o.takes_tasks for o in v.models))

    def known_models(self) -> dict[str, Offer]:
        """Every model that has been offered since this node started, even if it is away just now."""
        views = self.placer.snapshot(Need("interactive"))
        self._ever_offered |= {offer.name: offer for view in views for offer in view.models}
        return self._ever_offered

    async def work(self, need: Need, assignment: Assignment, locally: LocalLoop, emit: Emit) -> Delivery:
        need = replace(need, model=need.model and public_name(need.model))
        size = fewest_tokens(assignment.task.text + assignment.given + "".join(assignment.task.tests)[:TESTS_SHOWN])
        search = Search(Job(need, size + 50), emit)
        letter: outbound.Letter | None = None
        while True:
            choice, placement = await self.placer.place(search)
            try:
                with self.placer.counted(choice, need) as peer:
                    if peer is None:
                        generate = partial(self._station.generate, choice.offer.name, Ticket(HERE, need.urgency))
                        return Delivery(placement, await locally(generate, placement.source))
                    letter = letter or await asyncio.to_thread(outbound.redact, assignment)
                    removed = letter.redactor.counts["secrets"]
                    secrets = f", with {removed} secret{'s' * (removed != 1)} removed" if removed else ""
                    emit(Aside(f"Sending the task to {peer.name} ({placement.source.model}){secrets}."))
                    report = await self._remote(peer, placement, letter, need, assignment).work(emit)
            except _FAULTS as fault:
                await self.placer.blame(choice, fault, search)
                continue
            if broke_down(report.attempts[-1]):
                peer.breaker.failed()
            else:
                peer.breaker.succeeded()
            return Delivery(placement, report, redacted=any(letter.redactor.counts.values()))

    async def stream(self, needs: Sequence[Need], request: Request) -> AsyncGenerator[Placement | Output]:
        need, *fallbacks = needs
        job = Job(need, fewest_tokens(prompt_text(request)))
        if isinstance(request, ChatRequest):
            reply_tokens = min(request.max_tokens or job.reply_tokens, job.reply_tokens)
            job = replace(job, reply_tokens=reply_tokens, cached_tokens=self._conversations.cached(request))
        search = Search(job, ignore, fallbacks)
        while True:
            choice, placement = await self.placer.place(search)
            is_blind = "vision" not in choice.offer.abilities
            fitted = request.without_images() if isinstance(request, ChatRequest) and is_blind else request
            begun = False
            try:
                with self.placer.counted(choice, need) as peer:
                    if peer is None:
                        stream = self._station.generate(choice.offer.name, Ticket(HERE, need.urgency), fitted)
                    else:
                        letter = await asyncio.to_thread(outbound.redact, fitted)
                        stream = self._remote(peer, placement, letter, need).stream()
                    async with aclosing(stream):
                        async for event in stream:
                            if isinstance(event, Delta) and not event.text:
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
                await self.placer.blame(choice, fault, search)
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
        letter: outbound.Letter,
        need: Need,
        assignment: Assignment | None = None,
    ) -> Remote:
        if self._mesh.gossip is None:
            raise Unreachable("this node has left the mesh")
        seconds = BUSY_PATIENCE + self._station.config.solve.generation_timeout * (
            assignment.attempts if assignment else 1
        )
        if assignment and assignment.budget.seconds is not None:
            seconds = min(seconds, assignment.budget.seconds + 1)  # we hang up first, unless we are cut off
        return Remote(self._mesh.gossip, peer, placement.source, letter, need.urgency, seconds)
