"""Chooses which of a model's events the caller sees, and puts them in an order that every dialect can write."""

from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from edgecoder.api.dialects.base import Reply
from edgecoder.core.chat import CallDelta, Done, Output, Thought, ToolCall
from edgecoder.models.pool import Placement

ModelEvent = Placement | Output


class _CallOrder:
    """Lets nothing come between a call's first delta and the whole call. A server may interleave two calls."""

    def __init__(self) -> None:
        self.waiting: OrderedDict[object, list[ModelEvent]] = OrderedDict()  # the first is an unfinished call

    def add(self, event: ModelEvent) -> Iterator[ModelEvent]:
        self.waiting.setdefault(event.id if isinstance(event, CallDelta | ToolCall) else object(), []).append(event)
        while self.waiting:
            key, events = next(iter(self.waiting.items()))
            self.waiting[key] = []
            yield from events
            if not isinstance(event, Done) and (not events or isinstance(events[-1], CallDelta)):
                return
            del self.waiting[key]


async def shown_events(events: AsyncGenerator[ModelEvent], reply: Reply) -> AsyncGenerator[ModelEvent]:
    order, first_call = _CallOrder(), ""
    async with aclosing(events):
        async for event in events:
            if isinstance(event, (CallDelta, ToolCall)):
                first_call = first_call or event.id
                if reply.one_call_only and event.id != first_call:
                    continue
                if isinstance(event, CallDelta) and not reply.streams_arguments_of(event.name):
                    continue
            elif isinstance(event, Thought) and not reply.shows_thoughts:
                continue
            for each in order.add(event) if first_call else (event,):
                yield each
