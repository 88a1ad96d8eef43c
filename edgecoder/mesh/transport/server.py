"""Serves the routes that other nodes call. Only those under /join answer a node outside the mesh."""

import asyncio
import time
from collections import deque
from contextlib import aclosing, suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.core import serving
from edgecoder.core.events import Emit, Notice
from edgecoder.core.pacing import Feed
from edgecoder.mesh.membership.gossip import Gossip
from edgecoder.mesh.membership.identity import key_in, node_id
from edgecoder.mesh.membership.invites import Invites, proof
from edgecoder.mesh.membership.join import BAD_CODE
from edgecoder.mesh.membership.roster import Member, Roster
from edgecoder.mesh.transport import tls, wire
from edgecoder.mesh.transport.envelope import request_hash, seal
from edgecoder.mesh.transport.messages import (
    RELEASE,
    Application,
    Frame,
    Greeting,
    Heartbeat,
    Outcome,
    Refused,
    Welcome,
)
from edgecoder.mesh.transport.wire import MAX_MESSAGE_BYTES, MAX_SUBTASK_BYTES, Refusal, pack, unpack
from edgecoder.mesh.worker import Worker
from edgecoder.models.slots import Ticket

_KEEP_ALIVE_SECONDS = 1.0
_STRANGERS_PER_SECOND = 20
_APPLICATION_BYTES = 4000
_READ_SECONDS = 60


class PeerServer:
    def __init__(self, gossip: Gossip, worker: Worker, emit: Emit) -> None:
        self.invites = Invites()
        self._gossip = gossip
        self._membership = gossip.membership
        self._worker = worker
        self._emit = emit
        self._context = tls.server_context(self._membership.identity)
        self._by_certificate: dict[bytes, Member] = {}
        self._strangers: deque[float] = deque(maxlen=_STRANGERS_PER_SECOND)
        app = web.Application(middlewares=[self._refusals])
        app.router.add_get(tls.JOIN_ROUTE, self._greet)
        app.router.add_post(tls.JOIN_ROUTE, self._join)
        app.router.add_post(tls.INTRODUCE_ROUTE, self._introduce)
        app.router.add_post(tls.BEAT_ROUTE, self._beat)
        app.router.add_post(tls.WORK_ROUTE, self._work)
        self._runner = serving.runner_for(app, keepalive_timeout=180, auto_decompress=False)
        self._membership.listeners.append(self._trust_members)
        self._trust_members(self._membership.roster)

    async def start(self, host: str, port: int) -> int:
        await self._runner.setup()
        await web.TCPSite(self._runner, host, port, ssl_context=self._context).start()
        return int(self._runner.addresses[0][1])

    async def close(self) -> None:
        self._membership.listeners.remove(self._trust_members)
        await self._runner.cleanup()

    def _trust_members(self, before: Roster) -> None:
        """Revoked nodes pass the handshake too, so that they can be told. Each request checks the roster."""
        for member in self._membership.roster.ever_admitted.values():
            if member.certificate not in self._by_certificate:
                self._context.load_verify_locations(cadata=member.certificate)
                self._by_certificate[member.certificate] = member

    def _known(self, request: web.Request) -> Member | None:
        connection = request.transport.get_extra_info("ssl_object") if request.transport else None
        return self._by_certificate.get(connection.getpeercert(binary_form=True)) if connection else None

    def _member(self, request: web.Request) -> Member:
        known = self._known(request)
        if known is None or known.id not in self._membership.roster.members:
            raise Refusal("not_member", "it was revoked" if known else "only members may ask this")
        if not self._membership.is_member:
            raise Refusal("unable", "the node that was asked is no longer a member")
        return known

    @web.middleware
    async def _refusals(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except Refusal as refusal:
            roster, known = self._membership.roster, self._known(request)
            records = roster.proof_of_revocations() if known and known.id not in roster.members else []
            body = pack(Refused(refusal.reason, str(refusal), records))
            return web.Response(status=wire.HTTP_STATUS[refusal.reason], body=body)

    async def _body(self, request: web.Request, limit: int = MAX_MESSAGE_BYTES) -> bytes:
        try:
            async with asyncio.timeout(_READ_SECONDS):
                return await tls.read_body(request.content, request.content_length, limit)
        except TimeoutError:
            raise Refusal("malformed", "the message took too long to arrive") from None

    def _limit_strangers(self) -> None:
        if len(self._strangers) == _STRANGERS_PER_SECOND and time.monotonic() < self._strangers[0] + 1:
            raise Refusal("busy", f"over {_STRANGERS_PER_SECOND} requests to join in a second; try again")
        self._strangers.append(time.monotonic())

    async def _greet(self, request: web.Request) -> web.Response:
        mesh, certificate = self._membership.roster.mesh, self._membership.identity.certificate
        greeting = Greeting(list(wire.PROTOCOLS), RELEASE, mesh, certificate, bool(self.invites.open_codes()))
        return web.Response(body=pack(greeting))

    async def _join(self, request: web.Request) -> web.Response:
        self._limit_strangers()
        application = unpack(Application, await self._body(request, _APPLICATION_BYTES))
        membership, theirs = self._membership, application.certificate
        ours = membership.identity.certificate
        try:
            joiner = node_id(key_in(theirs))
        except ValueError as error:
            raise Refusal("malformed", str(error)) from None
        if joiner in membership.roster.revoked:
            raise Refusal("not_member", "This key was revoked. Run `edgecoder node new-identity`, and join again.")
        code = self.invites.redeem(application.proof, theirs, ours)
        if code is None or not membership.is_member:
            raise Refusal("not_member", BAD_CODE)
        membership.adopt(membership.roster.admit(membership.identity, theirs, application.name))
        self._gossip.wake_all()
        self._emit(Notice(f"{application.name} joined the mesh."))
        roster = membership.roster
        welcome = Welcome(
            sorted(roster.records), self._gossip.known_addresses(), proof(code, "inviter", theirs, ours, roster.mesh)
        )
        return web.Response(body=pack(welcome))

    async def _introduce(self, request: web.Request) -> web.Response:
        """A member that joined while we were away shows the signed records that admit it."""
        self._limit_strangers()
        offered = unpack(list[bytes], await self._body(request))
        self._membership.merge(self._membership.roster.admissions_of_members(offered))
        return web.Response(body=pack(True))

    async def _beat(self, request: web.Request) -> web.Response:
        self._member(request)
        beat = unpack(Heartbeat, await self._body(request))
        # The sender is checked again, since a revocation may have arrived while we read.
        return web.Response(body=pack(self._gossip.answer(self._member(request), beat, request.remote or "")))

    async def _work(self, request: web.Request) -> web.StreamResponse:
        sender = self._member(request)
        sealed = await self._body(request, MAX_SUBTASK_BYTES)
        subtask = self._gossip.inbox.open(sealed, self._member(request))
        peer = self._gossip.peers.get(sender.id)  # the roster has only the name that it joined under
        offer, ticket = self._worker.accept(subtask), Ticket(sender.id, subtask.urgency, (peer or sender).name)
        frames: Feed[Frame] = Feed()

        async def work() -> None:
            outcome = await self._worker.work(subtask, sender.name, request_hash(sealed), offer, ticket, frames)
            frames.add(self._last_frame(outcome, sender))

        response = web.StreamResponse()
        # A requester that hangs up or is revoked just stops getting frames.
        slots = self._worker.local_models.slots
        if slots.is_full(ticket):
            raise Refusal("busy", "busy")
        with slots.admit(ticket), suppress(ConnectionError, Refusal):
            await response.prepare(request)
            if subtask.assignment and subtask.urgency != "batch":
                self._emit(Notice(f"Working on a task for {sender.name} with {offer.name}."))
            async with aclosing(frames.batches(work, _KEEP_ALIVE_SECONDS)) as batches:
                async for batch in batches:
                    self._member(request)
                    data = b"".join(map(tls.framed, batch or [Frame()]))
                    # The requester stops reading at the outcome, and keeps the connection only if that is the end.
                    await serving.write(request, response, data, is_last=bool(batch and batch[-1].outcome))
        return response

    def _last_frame(self, outcome: Outcome, sender: Member) -> Frame:
        try:
            sealed = seal(self._membership.identity, outcome)
        except Refusal as refusal:
            sealed = seal(self._membership.identity, Outcome(outcome.request, error=str(refusal)))
        return Frame(outcome=sealed, status=self._worker.status(sender.id))
