"""Finds a worker for one job: routes it, waits for a busy one, and learns from each fault."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from edgecoder.core.events import Emit, Notice
from edgecoder.core.pacing import wait_at_most
from edgecoder.core.tracing import TRACE, Routed
from edgecoder.mesh.membership.peer import Peer, Unreachable
from edgecoder.mesh.scheduling.breaker import jittered
from edgecoder.mesh.scheduling.peer_view import is_away, offered_lately, view_of
from edgecoder.mesh.scheduling.routing import Choice, Decision, NodeView, Obstacle, RouteRequest, route_first
from edgecoder.mesh.service import Mesh
from edgecoder.models.engines.base import EngineError, PromptTooLarge
from edgecoder.models.local import LocalModels
from edgecoder.models.offer import source_of
from edgecoder.models.pool import ModelRequirements, NobodyCan, NothingFits, Placement
from edgecoder.models.slots import Ticket

HERE = "here"
# How long anything waits for a busy node, and a batch for any node to return.
BUSY_PATIENCE = 1800.0
_BATCH_PATIENCE = 30.0
MOST_WAITING_REQUESTS = 512  # as many as Ollama queues
_SHORT_PAUSE = 3.0
_TRIES_PER_WORKER = 3


class AllBusy(NobodyCan):
    """Every suitable node's queue is full."""


class NobodyAble(NobodyCan):
    """There are suitable models, but each lacks an ability that the request needs."""


@dataclass
class PlacementSearch:
    """The state of one search for a worker. `fallbacks` are tried in turn when nothing meets the job's own need."""

    job: RouteRequest
    emit: Emit
    fallbacks: Sequence[ModelRequirements] = ()
    waiting_since: float = field(default_factory=time.monotonic)
    faults: list[tuple[str, str]] = field(default_factory=list)  # worker, and what happened
    ruled_out: set[str] = field(default_factory=set)
    too_large: bool = False
    looked_again: bool = False
    told_busy: bool = False

    @property
    def needs(self) -> list[ModelRequirements]:
        return [self.job.need, *self.fallbacks]


class Scheduler:
    def __init__(self, local_models: LocalModels, mesh: Mesh) -> None:
        self._local_models = local_models
        self._mesh = mesh
        self._freed = asyncio.Event()
        self._surveyed_at = 0.0
        self._lines: defaultdict[ModelRequirements, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting = 0

    @property
    def peers(self) -> dict[str, Peer]:
        return self._mesh.gossip.peers if self._mesh.gossip else {}

    def snapshot(self, need: ModelRequirements) -> list[NodeView]:
        local_models = self._local_models
        slots, offers = local_models.slots, local_models.offers(need.model)
        down = None if offers else " ".join(local_models.problems).rstrip(".") or None
        is_full = slots.is_full(Ticket(HERE, need.urgency))
        own = NodeView(HERE, local_models.config.node.name, True, offers, slots.count, slots.work(), down, is_full)
        return [own, *(view_of(peer, need) for peer in self.peers.values())]

    def decide(self, search: PlacementSearch, even_if_full: bool = False) -> Decision:
        nodes = self.snapshot(search.job.need)
        nodes = [replace(node, is_full=False) for node in nodes] if even_if_full else nodes
        needs = [replace(need, avoid=need.avoid | search.ruled_out) for need in search.needs]
        return route_first(nodes, [replace(search.job, need=need) for need in needs])

    async def place(self, search: PlacementSearch) -> tuple[Choice, Placement]:
        while True:
            decision = self.decide(search)
            if decision.worth_waiting and search.job.need.urgency == "interactive":
                decision = await self._wait_in_line(search, decision)
            if choice := decision.choice:
                source = source_of(choice.node.name, choice.offer)
                moved = "".join(f"{what}. " for _, what in search.faults)
                if trace := TRACE.get():
                    trace.note(Routed(source, choice.node.is_local, moved + decision.reason))
                return choice, Placement(source, choice.worker, choice.node.is_local, moved + decision.reason)
            await self._wait_or_give_up(search, decision)

    @contextmanager
    def counted(self, choice: Choice, need: ModelRequirements) -> Iterator[Peer | None]:
        """Counts the job as in flight. Enter it with no await after routing, so that the next decision sees it."""
        peer = self.peers.get(choice.node.id)
        try:
            if peer is None:
                with self._local_models.slots.admit(Ticket(HERE, need.urgency)):
                    yield None
            else:
                peer.our_work[need.urgency] += 1
                try:
                    yield peer
                finally:
                    peer.our_work[need.urgency] -= 1
        finally:
            self._freed.set()

    async def look_again(self) -> None:
        """What we last heard may be old: a node or an engine may have come back since."""
        await asyncio.gather(
            self._local_models.refresh(), *([self._mesh.gossip.refresh()] if self._mesh.gossip else [])
        )

    async def blame(self, choice: Choice, fault: Exception, search: PlacementSearch) -> None:
        peer, reason = self.peers.get(choice.node.id), getattr(fault, "reason", None)
        urgency = search.job.need.urgency
        if peer and reason == "busy":
            peer.busy_until[urgency] = time.monotonic() + jittered(0.5)
            return
        what = f"{choice.node.name}: {str(fault).rstrip('.')}"
        search.faults.append((choice.worker, what))
        search.waiting_since, search.looked_again = time.monotonic(), False
        is_too_large = isinstance(fault, PromptTooLarge) or reason == "too_large"
        search.too_large |= is_too_large
        # A peer is "unable" while its engine restarts. Its fresh status, fetched below, keeps work away until then.
        is_passing = isinstance(fault, Unreachable) or reason in ("stale", "unable")
        if not is_passing or [worker for worker, _ in search.faults].count(choice.worker) >= _TRIES_PER_WORKER:
            search.ruled_out.add(choice.worker)
        if peer and self._mesh.gossip and reason in ("stale", "unable", "not_member"):
            await self._mesh.gossip.contact(peer)
        # One chat that an engine fails on says little of its node's other models, and a person is waiting.
        elif peer and not is_too_large and not (isinstance(fault, EngineError) and urgency == "interactive"):
            peer.breaker.failed()
            if isinstance(fault, Unreachable):
                peer.lost(str(fault))
                peer.wake.set()
        if reason != "stale":
            search.emit(Notice(f"{what}. Looking for another node."))

    async def _wait_in_line(self, search: PlacementSearch, decision: Decision) -> Decision:
        """Requests are served in the order they came, and only the first in line keeps looking."""
        if self._waiting >= MOST_WAITING_REQUESTS:
            raise AllBusy(f"{decision.reason}, and {self._waiting} requests wait already. Try again later.")
        self._waiting += 1
        try:
            async with self._lines[search.job.need]:
                while (decision := self.decide(search)).worth_waiting:
                    if time.monotonic() > search.waiting_since + BUSY_PATIENCE:
                        break
                    await self._await_change()
                return decision
        finally:
            self._waiting -= 1

    async def _wait_or_give_up(self, search: PlacementSearch, decision: Decision) -> None:
        need, waited = search.job.need, time.monotonic() - search.waiting_since
        others = [decision.reason]
        if search.faults:  # they say already which workers were tried
            untried = (str(each) for each in decision.passed_over if each.obstacle is not Obstacle.ALREADY_TRIED)
            others = list(dict.fromkeys(untried))[:6]
        reason = ". ".join(dict.fromkeys([*(what for _, what in search.faults), *others])).rstrip(".") + "."
        peers = list(self.peers.values()) if any(each.place == "anywhere" for each in search.needs) else []
        if decision.worth_waiting and need.place != "idle_peer":
            if waited > BUSY_PATIENCE:
                raise AllBusy(reason)
            if not search.told_busy:
                search.told_busy = True
                search.emit(Notice(f"Waiting for a turn. {decision.reason}."))
        elif need.place != "idle_peer" and not search.looked_again:
            search.looked_again = True
            await (self.look_again() if peers else self._local_models.refresh())
            return
        elif not self._may_return(need, peers, waited):
            if decision.too_large or search.too_large:
                raise NothingFits(reason)
            if decision.met(Obstacle.LACKS_ABILITY) and not decision.met(Obstacle.AWAY) and not search.faults:
                raise NobodyAble(reason)
            if need.place != "here" and not self._mesh.gossip:
                reason += " This node is not in a mesh."
            raise NobodyCan(reason)
        if not decision.worth_waiting and time.monotonic() > self._surveyed_at + 1:
            self._surveyed_at = time.monotonic()
            await self._local_models.refresh()
        await self._await_change()

    async def _await_change(self) -> None:
        self._freed.clear()
        await wait_at_most(self._freed, jittered(0.25))

    def _may_return(self, need: ModelRequirements, peers: list[Peer], waited: float) -> bool:
        """Whether to wait for a node that is briefly paused or, for a batch with nowhere to go, away."""
        if waited < 2 * _SHORT_PAUSE and any(p.address and 0 < p.breaker.pause_left < _SHORT_PAUSE for p in peers):
            return True
        if need.urgency != "batch" or need.place != "anywhere" or waited > _BATCH_PATIENCE:
            return False
        if need.tier:  # only for a peer that offered the tier lately, or every hard task would wait
            return any(is_away(peer) and offered_lately(peer, need.tier, _BATCH_PATIENCE) for peer in peers)
        return bool(self._local_models.problems) or any(map(is_away, peers))
