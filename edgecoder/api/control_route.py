"""Serves a control call over HTTP. The reply is JSON Lines, and its last line holds `result` or `error`."""

import asyncio
import json
from contextlib import aclosing, suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api.body import QUICK_BYTES
from edgecoder.api.control import Controls
from edgecoder.api.errors import log_internal_error
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.pacing import Feed

# A whole batch arrives as one request, with JSON's escapes on top.
MAX_CONTROL_BYTES = 200_000_000


def _read_in_turns(body: bytes) -> Any:
    """The parser gives up the GIL only when it calls Python code, so it is given some to call."""
    return json.loads(body, object_hook=lambda found: found)


def control_route(controls: Controls) -> Handler:
    async def control(request: web.Request) -> web.StreamResponse:
        try:
            body = await request.read() or b"{}"
            arguments = json.loads(body) if len(body) < QUICK_BYTES else await asyncio.to_thread(_read_in_turns, body)
        except (ValueError, RecursionError, web.HTTPRequestEntityTooLarge):
            raise InputError("The request is not JSON, or is too large.") from None
        messages: Feed[dict[str, Any]] = Feed()

        async def call() -> None:
            try:
                messages.add({"result": await controls.call(request.match_info["name"], arguments, messages.add)})
            except EdgeCoderError as error:
                messages.add({"error": str(error), "status": error.exit_status})
            except Exception as error:
                messages.add({"error": str(log_internal_error(request, error)), "status": 1})

        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(messages.batches(call, silence=60)) as batches:
                async for batch in batches:
                    await response.write("".join(f"{json.dumps(message)}\n" for message in batch).encode())
        return response

    return control
