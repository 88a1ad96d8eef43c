"""Exchanges heartbeats, which carry each node's status and spread roster records and addresses."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

from edgecoder.core.events import Emit, Notice
from edgecoder.core.pacing import cancel_all, wait_at_most
from edgecoder.mesh.membership.features import FEATURES
from edgecoder.mesh.membership.peer import NoRoute, Peer, TwinWatch, Unreachable
from edgecoder.mesh.membership.roster import Member, Roster
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.scheduling.breaker import jittered
from edgecoder.mesh.transport import tls, wire
from edgecoder.mesh.transport.addresses import address_of
from edgecoder.mesh.transport.envelope import Inbox
from edgecoder.mesh.transport.messages import RELEASE, Heartbeat, Status
from edgecoder.mesh.transport.wire import Refusal

TWIN_REMEDY = "Two machines run with one identity. On the copy, run `edgecoder node new-identity` and join again."

# The interval grows with the number of peers, so that a node's total rate of heartbeats stays bounded.
_SHORTEST_INTERVAL = 2.0
_INTERVAL_PER_PEER = 0.75


class Gossip:
    def __init__(self, membership: Membership, status: Callable[[str], Status], emit: Emit) -> None:
        self.membership = membership
        self.inbox = Inbox(membership.roster.mesh, membership.id)
        self.peers: dict[str, Peer] = {}
        self.own_twin = TwinWatch()
        # Set by the daemon once it listens.
        self.instance = ""
        self.port = 0
        self.addresses: list[str] = []
        self._status = status
        self._emit = emit
        self._remembered = membership.remembered_addresses()
        self._contacts: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._beating = False
        membership.listeners.append(self._roster_changed)
        self._roster_changed(membership.roster)

    @property
    def is_isolated(self) -> bool:
        return bool(self.peers) and not any(peer.address for peer in self.peers.values())

    def start_beating(self) -> None:
        self._beating = True
        for peer in self.peers.values():
            self._spawn(self._heartbeat_loop(peer))

    def wake_all(self) -> None:
        for peer in self.peers.values():
            peer.wake.set()

    async def refresh(self, peers: list[Peer] | None = None) -> None:
        await asyncio.gather(*map(self.contact, self.peers.values() if peers is None else peers))

    async def contact(self, peer: Peer) -> None:
        """Callers share a heartbeat that is under way."""
        running = self._contacts.get(peer.member.id)
        if running is None or running.done():
            running = self._contacts[peer.member.id] = self._spawn(self._contact(peer))
        await asyncio.wait([running])

    async def spread(self) -> list[Peer]:
        """Push the roster now. Returns the peers that have it."""
        peers = list(self.peers.values())
        await asyncio.gather(*map(self._contact, peers))
        return [peer for peer in peers if peer.address]

    async def say_farewell(self, roster: Roster) -> list[Peer]:
        """`roster` revokes this node, so it is sent without being adopted. Returns the peers that have it."""

        async def tell(peer: Peer) -> bool:
            with suppress(Unreachable):
                beat = replace(self._beat(peer.member.id, with_records=False), records=sorted(roster.records))
                return bool(await peer.send_beat(beat))
            return not self.membership.is_member  # the peer may have heard from another, and refused us

        peers = list(self.peers.values())
        return list(compress(peers, await asyncio.gather(*map(tell, peers))))

    def answer(self, sender: Member, beat: Heartbeat, seen_at: str) -> Heartbeat:
        self.membership.merge(beat.records)
        if sender.id == self.membership.id:
            self._check_for_twin(beat)
        elif peer := self.peers.get(sender.id):
            self._receive(peer, beat)
            if beat.port:
                peer.hint("itself", [address_of(seen_at, beat.port), *beat.addresses])
                if peer.address is None:
                    peer.calls_while_lost += 1
                    peer.wake.set()
        behind = beat.roster != self.membership.roster.digest
        return self._beat(sender.id, with_records=behind, sought=beat.seeking)

    def heard_of(self, node: str, instance: str, addresses: list[str]) -> None:
        """Take addresses from mDNS as hints only, since mDNS proves nothing."""
        if peer := self.peers.get(node):
            peer.hint("mdns", addresses)
            if peer.address is None:
                peer.wake.set()
        elif node == self.membership.id and instance != self.instance and self.membership.is_member:
            self._spawn(self._look_for_twin(addresses))

    def known_addresses(self) -> dict[str, list[str]]:
        return {id: peer.candidates()[:6] for id, peer in self.peers.items()}

    async def close(self) -> None:
        self.membership.listeners.remove(self._roster_changed)
        await cancel_all(self._tasks)
        await asyncio.gather(*(peer.close() for peer in self.peers.values()))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _roster_changed(self, before: Roster) -> None:
        roster, own = self.membership.roster, self.membership.id
        wanted = {id: member for id, member in roster.members.items() if id != own and own in roster.members}
        for id in self.peers.keys() - wanted.keys():
            gone = self.peers.pop(id)
            gone.wake.set()
            if own in roster.members:
                self._emit(Notice(f"{gone.name} is no longer a member."))
            self._spawn(self._close_later(gone))
        for id in wanted.keys() - self.peers.keys():
            self.peers[id] = Peer(wanted[id], self.membership, self._remembered.get(id, []))
            if self._beating:
                self._spawn(self._heartbeat_loop(self.peers[id]))
        if own in before.members and own not in roster.members:
            self._emit(Notice("This node is no longer a member of the mesh."))
        if roster.revoked != before.revoked:
            self.wake_all()  # whoever revoked may not reach everyone

    async def _close_later(self, peer: Peer) -> None:
        try:
            await asyncio.sleep(2 * (tls.BRIEF.total or 0))  # a heartbeat may be under way
        finally:
            await peer.close()

    async def _heartbeat_loop(self, peer: Peer) -> None:
        while self.peers.get(peer.member.id) is peer:
            peer.wake.clear()
            await self.contact(peer)
            usual = max(_SHORTEST_INTERVAL, _INTERVAL_PER_PEER * len(self.peers))
            await asyncio.sleep(0.1)
            await wait_at_most(peer.wake, jittered(_SHORTEST_INTERVAL if self.is_isolated else usual))

    async def _contact(self, peer: Peer) -> None:
        was_reachable, was_isolated = peer.address is not None, self.is_isolated
        try:
            for with_records in (False, True):
                reply = await peer.send_beat(self._beat(peer.member.id, with_records))
                self.membership.merge(reply.records)
                if reply.roster == self.membership.roster.digest:
                    break
            peer.problem = self._receive(peer, reply)
            peer.epoch = reply.epoch
        except (Unreachable, Refusal) as error:
            peer.lost(str(error), no_route=isinstance(error, NoRoute))
        if peer.address and self._remembered.get(peer.member.id) != peer.proven:
            self._remembered[peer.member.id] = peer.proven
            with suppress(OSError):
                self.membership.remember_addresses(self._remembered)
        if was_reachable != (peer.address is not None) and self._beating:
            state = f"online at {peer.address}" if peer.address else f"offline: {peer.problem}"
            self._emit(Notice(f"{peer.name} is {state}."))
            if was_isolated or self.is_isolated:
                self.wake_all()

    def _receive(self, peer: Peer, beat: Heartbeat) -> str | None:
        """Take in a peer's heartbeat. Return the reason why we cannot work with it, if there is one."""
        peer.last_contact = time.monotonic()
        peer.twin.saw(beat.instance)
        if beat.you_have_a_twin:
            self._report_twin()
        for id, addresses in beat.found.items():
            if id in self.peers and self.peers[id].address is None:
                self.peers[id].hint("gossip", addresses)
        if beat.instance or peer.address is None:  # a command may be newer than the daemon that does the work
            peer.note_version(beat)
        if problem := wire.version_problem(beat.protocols, beat.release):
            return problem
        peer.protocol = max(set(beat.protocols) & set(wire.PROTOCOLS))
        if beat.instance:
            peer.status = wire.shaped(Status, beat.status)
        return None

    def _beat(self, to: str, with_records: bool, sought: list[str] | None = None) -> Heartbeat:
        roster, peers = self.membership.roster, self.peers
        return Heartbeat(
            protocols=list(wire.PROTOCOLS),
            release=RELEASE,
            roster=roster.digest,
            records=sorted(roster.records) if with_records else [],
            status=self._status(to),
            instance=self.instance,
            epoch=self.inbox.epoch,
            port=self.port,
            addresses=self.addresses,
            seeking=[id for id, peer in peers.items() if peer.address is None],
            found={id: peers[id].candidates()[:6] for id in sought or () if id in peers and peers[id].address},
            you_have_a_twin=to in peers and peers[to].twin.has_twin,
            features=list(FEATURES),
        )

    async def _look_for_twin(self, addresses: list[str]) -> None:
        own = self.membership.id
        suspect = Peer(self.membership.roster.members[own], self.membership, addresses)
        try:
            with suppress(Unreachable):
                while self._check_for_twin(await suspect.send_beat(self._beat(own, with_records=False))):
                    await asyncio.sleep(30)
        finally:
            await suspect.close()

    def _check_for_twin(self, beat: Heartbeat) -> bool:
        if is_twin := beat.instance not in ("", self.instance):
            self._report_twin()
        return is_twin

    def _report_twin(self) -> None:
        if not self.own_twin.has_twin:
            self._emit(Notice(TWIN_REMEDY))
        self.own_twin.confirm()
