"""Tracks one other member: its possible addresses, its latest status, and whether we can reach it."""

import asyncio
import errno
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from edgecoder.core.pacing import cancel_all
from edgecoder.mesh.membership.features import warnings_about
from edgecoder.mesh.membership.roster import Member
from edgecoder.mesh.membership.state import Membership
from edgecoder.mesh.scheduling.breaker import CircuitBreaker
from edgecoder.mesh.transport import tls
from edgecoder.mesh.transport.addresses import is_address, is_host_name
from edgecoder.mesh.transport.messages import Heartbeat, Status
from edgecoder.mesh.transport.tls import NETWORK_ERRORS, RefusedByPeer
from edgecoder.mesh.transport.wire import Refusal

_MOST_ADDRESSES = 12
_LONGEST_VERSION = 40
_HEAD_START = 0.5
_TWIN_MEMORY_SECONDS = 60
# A connection older than one heartbeat may lead to an address that the peer has left.
_WORK_KEEP_SECONDS = 2.0


class Unreachable(Exception):
    """The message says why, for a person."""


class NoRoute(Unreachable):
    """The operating system would not send. macOS does this to a program without the Local Network permission."""


@dataclass
class TwinWatch:
    """Detects two machines with one identity. Their instances alternate, whereas a restart replaces one for good."""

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
        self.has_no_route = False
        self.status: Status | None = None
        self.protocol = 0
        self.version: str | None = None
        self.warnings: list[str] = []  # what it is too old for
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
        """Hints are kept by origin, so that mDNS, which anyone can send, cannot push out what the peer itself said."""
        addresses = list(filter(is_address, addresses))[:_MOST_ADDRESSES]
        if self._hints.get(origin) != addresses:
            self._hints[origin] = addresses
            self.wake.set()

    def note_version(self, beat: Heartbeat) -> None:
        """Every build from before the list of features has one release number, which therefore says nothing."""
        self.version = None if beat.features is None else beat.release[:_LONGEST_VERSION]
        self.warnings = warnings_about(beat.features or ())

    def candidates(self) -> list[str]:
        return list(dict.fromkeys([*self.proven, *(address for hint in self._hints.values() for address in hint)]))

    def lost(self, problem: str, no_route: bool = False) -> None:
        self.address, self.problem, self.has_no_route = None, problem, no_route

    async def send_beat(self, beat: Heartbeat) -> Heartbeat:
        """Tries every candidate address together, and keeps the first that proves the right key."""
        tries: dict[str, asyncio.Task[Heartbeat | Unreachable]] = {}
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
                    failures = (reply for reply in replies.values() if isinstance(reply, Unreachable))
                    raise next(failures, Unreachable("its address is not known yet"))
                # The wait is short, so that a new address need not wait for a dead one to time out.
                waiting = [task for task in tries.values() if not task.done()]
                await asyncio.wait(waiting, timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all(tries.values())

    async def close(self) -> None:
        self.lost("this node has parted from it")
        await self._session.close()
        await self.work_session.close()

    def _reached(self, address: str) -> None:
        # A host name outlives any address, so it is never forgotten.
        self.proven = [address, *(other for other in self.proven if other != address and is_host_name(other))]
        self.address, self.calls_while_lost, self.has_no_route = address, 0, False

    async def _beat_at(self, address: str, beat: Heartbeat, delay: float) -> Heartbeat | Unreachable:
        await asyncio.sleep(delay)
        try:
            try:
                return await self._exchange(address, beat)
            except aiohttp.ClientConnectorError:
                raise
            except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
                # A peer that was away when we joined hangs up on our certificate, so we introduce ourselves.
                records = sorted(self._membership.roster.records)
                await tls.ask_once(address, tls.INTRODUCE_ROUTE, self.member.certificate, records, bool)
                return await self._exchange(address, beat)
        except RefusedByPeer as refusal:
            with suppress(Refusal):
                self._membership.merge(refusal.records)
            return Unreachable(f"it refuses this node: {refusal}")
        except aiohttp.ClientConnectorCertificateError:
            return Unreachable(await self._who_is_at(address))
        except aiohttp.ClientConnectorError as error:
            if error.errno == errno.EHOSTUNREACH:
                return NoRoute(f"no route to host at {address}")
            cause = "its daemon is not running" if error.errno == errno.ECONNREFUSED else "cannot connect"
            return Unreachable(f"{cause} at {address}")
        except (*NETWORK_ERRORS, Refusal):
            return Unreachable(f"no answer from {address}")

    async def _exchange(self, address: str, beat: Heartbeat) -> Heartbeat:
        return await tls.exchange(self._session, address, tls.BEAT_ROUTE, self.context, beat, Heartbeat)

    async def _who_is_at(self, address: str) -> str:
        with suppress(*NETWORK_ERRORS, Refusal):
            if (await tls.greet(address)).mesh != self._membership.roster.mesh:
                return f"other mesh: a node of another mesh now answers at {address}"
        return f"another machine now answers at {address}"
