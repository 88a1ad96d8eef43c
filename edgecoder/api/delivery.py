"""Sends a model's output or a job's events to the caller, in one response or as a stream."""

import json
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from urllib.parse import quote

from aiohttp import web

from edgecoder.api.dialects.base import HEARTBEAT, FullOutput, Reply, StreamedReply
from edgecoder.api.errors import as_api_error
from edgecoder.core import serving
from edgecoder.core.chat import Delta, Done, Output, Thought, ToolCall, Vector
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.pacing import Feed
from edgecoder.models.pool import Placement

HEARTBEAT_SECONDS = 5.0
_EVENT_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}

Batches = AsyncGenerator[list[Placement | Output]]


def _source_headers(placement: Placement) -> dict[str, str]:
    named = {"node": placement.source.node, "model": placement.source.model, "route": placement.reason[:1000]}
    return {f"x-edgecoder-{name}": quote(value, safe=" :/@,;()") for name, value in named.items()}


async def send(
    request: web.Request, reply: Reply, feed: Feed[Placement | Output], produce: Callable[[], Awaitable[None]]
) -> web.StreamResponse:
    """Send what `produce` adds to the feed."""
    async with aclosing(feed.batches(produce, HEARTBEAT_SECONDS)) as batches:
        if isinstance(reply, StreamedReply) and reply.is_streamed:
            return await send_stream(request, reply, batches)
        return await send_whole(reply, batches)


async def send_whole(reply: Reply, batches: Batches) -> web.Response:
    events: list[Placement | Output] = []
    async for batch in batches:
        if not events:
            first_piece_at = time.monotonic()
        events += batch
    placement, done = next((event for event in events if isinstance(event, Placement)), None), events[-1]
    assert isinstance(done, Done)
    reply.model = placement.source.model if placement else reply.model
    output = FullOutput(
        "".join(event.text for event in events if isinstance(event, Thought)),
        "".join(event.text for event in events if isinstance(event, Delta)),
        [event for event in events if isinstance(event, ToolCall)],
        [event.values for event in events if isinstance(event, Vector)],
        done,
        first_piece_at,
    )
    return web.json_response(reply.body(output), headers=_source_headers(placement) if placement else {})


async def send_stream(request: web.Request, reply: StreamedReply, batches: Batches) -> web.StreamResponse:
    """Nothing is sent until there is something to say, so that an early error still gets its own status."""
    response = web.StreamResponse(headers=_EVENT_STREAM | {"Content-Type": reply.CONTENT_TYPE})

    def render(event: Placement | Output) -> str:
        if isinstance(event, Delta) and event.parts:
            return reply.texts(event.parts)
        if not isinstance(event, Placement):
            return reply.ending(event) if isinstance(event, Done) else reply.piece(event)
        reply.model = event.source.model
        if not response.prepared:
            response.headers.update(_source_headers(event))
        return ""

    async def send(text: str, is_last: bool = False) -> None:
        if text:
            await response.prepare(request)
            await serving.write(request, response, text.encode(), is_last)

    with suppress(ConnectionError):
        try:
            async for batch in batches:
                if batch:
                    await send("".join(map(render, batch)), is_last=isinstance(batch[-1], Done))
                else:
                    await send(reply.heartbeat())
        except EdgeCoderError as error:
            if not response.prepared:
                raise
            await send(reply.failure(as_api_error(error)))
    return response


def server_event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


async def send_events(request: web.Request, events: AsyncGenerator[str]) -> web.StreamResponse:
    response, feed = web.StreamResponse(headers=_EVENT_STREAM), Feed[str]()
    with suppress(ConnectionError):
        await response.prepare(request)
        try:
            async with aclosing(feed.batches(partial(feed.pour, events), HEARTBEAT_SECONDS)) as batches:
                async for batch in batches:
                    await serving.write(request, response, ("".join(batch) or HEARTBEAT).encode())
        except EdgeCoderError as error:
            await serving.write(request, response, server_event("error", as_api_error(error).for_openai()).encode())
    return response
