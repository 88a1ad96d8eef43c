"""Invites, joins, revokes and leaves, and runs the mesh's server, heartbeats and mDNS."""

import asyncio
import secrets
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

from edgecoder.core.config import Config
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.events import Emit
from edgecoder.mesh.membership.gossip import Gossip
from edgecoder.mesh.membership.invites import read_invitation
from edgecoder.mesh.membership.join import Joined, apply, through_inviter
from edgecoder.mesh.membership.presence import stay_present
from edgecoder.mesh.membership.roster import Member, Roster
from edgecoder.mesh.membership.state import Membership, forget_mesh, own_identity
from edgecoder.mesh.transport.addresses import address_of, cannot_listen, own_hosts
from edgecoder.mesh.transport.messages import Greeting
from edgecoder.mesh.transport.server import PeerServer
from edgecoder.mesh.worker import Worker
from edgecoder.models.offer import best_tier

NO_MESH = "This node is not in a mesh. Start one with `edgecoder mesh invite`, or use `edgecoder mesh join CODE`."
REVOKED = "This node was removed from its mesh. Get a new code from a member, and run `edgecoder mesh join CODE`."


class Mesh:
    """With `serves` off, as for a command with no daemon, it only calls out: no port and no mDNS."""

    def __init__(self, config: Config, home: Path, worker: Worker, emit: Emit, serves: bool) -> None:
        self.gossip: Gossip | None = None
        self._config = config
        self._home = home
        self._worker = worker
        self._emit = emit
        self._serves = serves
        self._server: PeerServer | None = None
        self._running = AsyncExitStack()
        self._changing = asyncio.Lock()

    async def start(self) -> None:
        if membership := Membership.load(self._home):
            await self._run(membership)

    async def close(self) -> None:
        self.gossip = self._server = None
        await self._running.aclose()

    async def invite(self) -> dict[str, Any]:
        async with self._changing:
            if self.gossip is None:
                identity = own_identity(self._home)
                membership = Membership(self._home, identity, Roster.found(identity, self._config.node.name))
                await self._run(membership)
                membership.save()
            gossip = self._as_member()
            assert self._server
            return {"code": self._server.invites.issue(), "addresses": gossip.addresses}

    async def join(self, invitation: str) -> None:
        code, address = read_invitation(invitation)
        async with self._changing:
            if self.gossip and self.gossip.membership.id in self.gossip.membership.roster.revoked:
                await self._forget()
            joined = await through_inviter(self._config.mesh, address, partial(self._apply, code))
            await self.close()
            membership = Membership(self._home, own_identity(self._home), joined.roster)
            membership.save()
            membership.remember_addresses(membership.remembered_addresses() | joined.addresses)
            try:
                gossip = await self._run(membership)
            except MissingError as error:
                raise MissingError(f"This node has joined, and needs no new code. {error} Then restart it.") from None
            await gossip.refresh()

    def find(self, wanted: str) -> tuple[Member, list[Member]]:
        """Find a member by name, id or id prefix. Return it and the members that came in through it."""
        gossip = self._as_member()
        roster, wanted = gossip.membership.roster, wanted.strip().lower()
        names = {id: peer.name for id, peer in gossip.peers.items()} | {gossip.membership.id: self._config.node.name}
        ids = [
            id for id, name in names.items() if wanted == name.lower() or (len(wanted) >= 6 and id.startswith(wanted))
        ]
        if len(ids) > 1:
            raise InputError(f"{len(ids)} members are called {wanted}. Use an id: {', '.join(id[:12] for id in ids)}.")
        if not ids:
            raise InputError(f"No member is called {wanted}. `edgecoder mesh peers` lists them.")
        if ids[0] == gossip.membership.id:
            raise InputError("That is this node. Use `edgecoder mesh leave`.")
        without = roster.revoke(gossip.membership.identity, ids[0], keep=[])
        invited = [member for id, member in roster.members.items() if id != ids[0] and id not in without.members]
        return roster.members[ids[0]], sorted(invited, key=lambda member: member.name)

    async def revoke(self, wanted: str, with_invitees: bool) -> dict[str, Any]:
        member, _ = self.find(wanted)
        gossip = self._as_member()
        membership, before = gossip.membership, gossip.membership.roster
        keep = [] if with_invitees else [invitee.id for invitee in before.invitees(member.id)]
        roster = before.revoke(membership.identity, member.id, keep)
        if membership.id not in roster.members:
            raise InputError(
                f"This node came in through {member.name}, so that would remove it too. Revoke them one by one."
            )
        # Each invitee is revoked too, or it would count again if its inviter were ever let back in.
        for id in before.members.keys() - roster.members.keys() - {member.id}:
            roster = roster.revoke(membership.identity, id, keep=[])
        membership.adopt(roster)
        told = await gossip.spread()
        membership.save()  # `adopt` only retries; whoever revokes must hear of a full disk
        return {
            "revoked": [
                {"id": id, "name": gone.name} for id, gone in before.members.items() if id not in roster.members
            ],
            "told": [peer.name for peer in told],
            "absent": [peer.name for peer in gossip.peers.values() if peer not in told],
        }

    async def leave(self) -> dict[str, Any]:
        async with self._changing:
            if self.gossip is None:
                raise InputError(NO_MESH)
            membership, peers = self.gossip.membership, list(self.gossip.peers.values())
            roster = membership.roster
            farewell = roster.revoke(membership.identity, membership.id, [m.id for m in roster.invitees(membership.id)])
            told = await self.gossip.say_farewell(farewell)
            await self._forget()
        return {"id": membership.id, "told": [p.name for p in told], "absent": [p.name for p in peers if p not in told]}

    async def renew_identity(self) -> str:
        async with self._changing:
            await self._forget()
            return own_identity(self._home).id

    async def _forget(self) -> None:
        await self.close()
        forget_mesh(self._home)

    def _as_member(self) -> Gossip:
        if self.gossip is None or not self.gossip.membership.is_member:
            raise InputError(REVOKED if self.gossip else NO_MESH)
        return self.gossip

    async def _run(self, membership: Membership) -> Gossip:
        local_models, settings = self._worker.local_models, self._config.mesh
        async with AsyncExitStack() as running:
            gossip = Gossip(membership, self._worker.status, self._emit)
            running.push_async_callback(gossip.close)
            if self._serves:
                server = PeerServer(gossip, self._worker, self._emit)
                running.push_async_callback(server.close)
                gossip.instance = secrets.token_hex(4)
                try:
                    gossip.port = await server.start(settings.host, settings.port)
                except OSError as error:
                    raise cannot_listen("mesh", settings.host, settings.port, error) from None
                gossip.addresses = [address_of(host, gossip.port) for host in own_hosts(settings.host)]
                presence = asyncio.create_task(
                    stay_present(settings, gossip, lambda: best_tier(local_models.offers()) or "none")
                )
                running.push_async_callback(asyncio.wait, [presence])
                running.callback(presence.cancel)
                self._server = server
            gossip.start_beating()
            self.gossip, self._running = gossip, running.pop_all()
        return gossip

    async def _apply(self, code: str, address: str, greeting: Greeting) -> Joined:
        if self.gossip and self.gossip.peers and self.gossip.membership.roster.mesh != greeting.mesh:
            raise InputError("This node is in another mesh. Run `edgecoder mesh leave` first.")
        return await apply(own_identity(self._home), self._config.node.name, code, address, greeting)
