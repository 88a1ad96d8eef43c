"""Counts a node's work, and decides whose turn it is.

A job is admitted or refused at once. Each of its generations then waits for a slot: the most urgent
first, and among equals the requester who was served longest ago. Each model has slots of its own, as in
Ollama, so that autocomplete does not wait for another model's chat.
"""

import asyncio
import itertools
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from edgecoder.models.pool import URGENCIES, Urgency


@dataclass(frozen=True)
class Ticket:
    requester: str
    urgency: Urgency
    name: str = field(default="", compare=False)  # a peer's, for the record of usage


def batch_share(slots: int) -> int:
    """How many of one requester's batch tasks to accept at once. The rest wait there, free to go to another node."""
    return slots + 1


class Slots:
    def __init__(self, count: int, queue: int) -> None:
        self.count = count
        self.share = count + queue // 2
        self._queue = queue
        self._admitted: Counter[Ticket] = Counter()
        self._running: Counter[str] = Counter()
        self._waiting: defaultdict[str, list[tuple[Ticket, asyncio.Future[None]]]] = defaultdict(list)
        self._turn = itertools.count(1)
        self._last_served: dict[str, int] = {}

    def work(self, leaving_out: str | None = None) -> dict[str, int]:
        work: Counter[str] = Counter()
        for ticket, jobs in self._admitted.items():
            if jobs and ticket.requester != leaving_out:
                work[ticket.urgency] += jobs
        return dict(work)

    def is_full(self, ticket: Ticket) -> bool:
        """Each urgency has its own bound, and no requester may take more than half of one."""
        share = batch_share(self.count) if ticket.urgency == "batch" else self.share
        return self._admitted[ticket] >= share or self.work().get(ticket.urgency, 0) >= self.count + self._queue

    @contextmanager
    def admit(self, ticket: Ticket) -> Iterator[None]:
        """Count a job while it runs. The caller must have asked `is_full`, with no await since."""
        self._admitted[ticket] += 1
        try:
            yield
        finally:
            self._admitted[ticket] -= 1

    @asynccontextmanager
    async def hold(self, ticket: Ticket, model: str) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting[model].append((ticket, granted))
        self._grant(model)
        try:
            await asyncio.shield(granted)
            yield
        finally:
            if granted.done():
                self._running[model] -= 1
                self._grant(model)
            else:
                self._waiting[model].remove((ticket, granted))

    def _grant(self, model: str) -> None:
        waiting = self._waiting[model]
        while waiting and self._running[model] < self.count:
            ticket, granted = first = min(waiting, key=lambda entry: self._priority(entry[0]))
            waiting.remove(first)
            self._last_served[ticket.requester] = next(self._turn)
            self._running[model] += 1
            granted.set_result(None)

    def _priority(self, ticket: Ticket) -> tuple[int, int]:
        return URGENCIES.index(ticket.urgency), self._last_served.get(ticket.requester, 0)
