"""One other member: where it may be, what it last said, and how we stand with it."""

import asyncio
import errno
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from edgecoder.mesh.membership.roster import Member
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.scheduling.breaker import CircuitBreaker
from edgecoder.mesh.transport import tls
from edgecoder.mesh.transport.addresses import is_address, is_host_name
from edgecoder.mesh.transport.messages import Heartbeat, Status
from edgecoder.mesh.transport.tls import NETWORK_ERRORS, RefusedByPeer
from edgecoder.mesh.transport.wire import Refusal

NO_ROUTE = "no route to host"
_MOST_ADDRESSES = 12
_HEAD_START = 0.5
_TWIN_MEMORY_SECONDS = 60
# No longer than from one heartbeat to the next: an older connection may lead to an address that the peer has left.
_WORK_KEEP_SECONDS = 2.0


class Unreachable(Exception):
    """The message says why, for a person."""


@dataclass
class TwinWatch:
    """A restart replaces one instance with another for good. Only two machines take turns."""

    _seen: list[str] = field(default_factory=list)
    _returns: int = 0
    _noticed_at: float | None = None

    def saw(self, instance: str) -> None:
        if instance and self._seen[-1:] != [instance]:
            self._returns = self._returns + 1 if instance in self._seen else 0
            self._seen = [*self._seen[-3:], instance]
            if self._returns >= 2:
                self.confirm()

    def confirm(self) -> None:
        self._noticed_at = time.monotonic()

    @property
    def has_twin(self) -> bool:
        return self._noticed_at is not None and time.monotonic() < self._noticed_at + _TWIN_MEMORY_SECONDS


class Peer:
    def __init__(self, member: Member, membership: Membership, remembered: list[str]) -> None:
        self.member = member
        self.context = tls.client_context(member.certificate, membership.identity)
        self.proven = list(filter(is_address, remembered))  # the latest first
        self.address: str | None = None  # set while we can reach it
        self.problem: str | None = "not contacted yet"
        self.status: Status | None = None
        self.protocol = 0
        self.epoch = b""
        self.last_contact: float | None = None
        self.calls_while_lost = 0  # its heartbeats that came in while ours could not get out
        self.our_work: Counter[str] = Counter()
        self.busy_until: dict[str, float] = {}  # by urgency, since each has its own queue
        self.breaker = CircuitBreaker()
        self.twin = TwinWatch()
        self.wake = asyncio.Event()
        self._membership = membership
        self._hints: dict[str, list[str]] = {}
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(keepalive_timeout=120))
        self.work_session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_WORK_KEEP_SECONDS)
        )

    @property
    def name(self) -> str:
        return self.status.name if self.status else self.member.name

    def hint(self, origin: str, addresses: list[str]) -> None:
        """Kept by origin, so that mDNS, which anyone can send, cannot push out what the peer itself said."""
        addresses = list(filter(is_address, addresses))[:_MOST_ADDRESSES]
        if self._hints.get(origin) != addresses:
            self._hints[origin] = addresses
            self.wake.set()

    def candidates(self) -> list[str]:
        return list(dict.fromkeys([*self.proven, *(address for hint in self._hints.values() for address in hint)]))

    def lost(self, problem: str) -> None:
        self.address, self.problem = None, problem

    async def send_beat(self, beat: Heartbeat) -> Heartbeat:
        """Tries every candidate address together, and keeps the first that proves the right key."""
        tries: dict[str, asyncio.Task[Heartbeat | str]] = {}
        try:
            while True:
                for address in self.candidates():
                    if address not in tries:
                        # The address that worked has a head start, so a healthy peer costs one request.
                        delay = 0.0 if self.address in (None, address) else _HEAD_START
                        tries[address] = asyncio.create_task(self._beat_at(address, beat, delay))
                replies = {address: task.result() for address, task in tries.items() if task.done()}
                for address, reply in replies.items():
                    if isinstance(reply, Heartbeat):
                        self._reached(address)
                        return reply
                if len(replies) == len(tries):
                    raise Unreachable(next(iter(replies.values()), "its address is not known yet"))
                # Not for long: a new address must not wait for a dead one to time out.
                waiting = [task for task in tries.values() if not task.done()]
                await asyncio.wait(waiting, timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tries.values():
                task.cancel()
            await asyncio.gather(*tries.values(), return_exceptions=True)

    async def close(self) -> None:
        self.lost("this node has parted from it")
        await self._session.close()
        await self.work_session.close()

    def _reached(self, address: str) -> None:
        # A host name outlives any address, so it is never forgotten.
        self.proven = [address, *(other for other in self.proven if other != address and is_host_name(other))]
        self.address, self.calls_while_lost = address, 0

    async def _beat_at(self, address: str, beat: Heartbeat, delay: float) -> Heartbeat | str:
        await asyncio.sleep(delay)
        try:
            try:
                return await self._exchange(address, beat)
            except aiohttp.ClientConnectorError:
                raise
            except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
                # It hangs up on a certificate that it does not know, as after being away when we joined.
                records = sorted(self._membership.roster.records)
                await tls.ask_once(address, tls.INTRODUCE_ROUTE, self.member.certificate, records, bool)
                return await self._exchange(address, beat)
        except RefusedByPeer as refusal:
            with suppress(Refusal):
                self._membership.merge(refusal.records)
            return f"it refuses this node: {refusal}"
        except aiohttp.ClientConnectorCertificateError:
            return await self._who_is_at(address)
        except aiohttp.ClientConnectorError as error:
            causes = {errno.EHOSTUNREACH: NO_ROUTE, errno.ECONNREFUSED: "its daemon is not running"}
            return f"{causes.get(error.errno or 0, 'cannot connect')} at {address}"
        except (*NETWORK_ERRORS, Refusal):
            return f"no answer from {address}"

    async def _exchange(self, address: str, beat: Heartbeat) -> Heartbeat:
        return await tls.exchange(self._session, address, tls.BEAT_ROUTE, self.context, beat, Heartbeat)

    async def _who_is_at(self, address: str) -> str:
        with suppress(*NETWORK_ERRORS, Refusal):
            if (await tls.greet(address)).mesh != self._membership.roster.mesh:
                return f"other mesh: a node of another mesh now answers at {address}"
        return f"another machine now answers at {address}"
