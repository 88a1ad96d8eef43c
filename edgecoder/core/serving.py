"""Protects both of a node's HTTP servers from callers that hang up, stop reading or speak no HTTP."""

import asyncio
import logging
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

# A caller that stops reading holds a model's slot, which others may be waiting for.
STALL_SECONDS = 60.0

_CALLERS_FAULTS = (ConnectionError, HttpProcessingError, web.RequestPayloadError)


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_FAULTS))


_LOG = logging.getLogger(__name__)
_LOG.addFilter(_is_our_fault)


def runner_for(app: web.Application, **options: Any) -> web.AppRunner:
    """A caller that hangs up, at any moment, cancels its work and is no error of ours."""
    return web.AppRunner(app, logger=_LOG, access_log=None, handler_cancellation=True, shutdown_timeout=0.2, **options)


async def write(request: web.Request, response: web.StreamResponse, data: bytes, is_last: bool = False) -> None:
    """Raises ConnectionError if the caller has gone, or reads nothing."""
    try:
        async with asyncio.timeout(STALL_SECONDS):
            await (response.write_eof(data) if is_last else response.write(data))
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionResetError("the caller stopped reading") from None
