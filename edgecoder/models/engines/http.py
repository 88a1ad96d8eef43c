"""Sends HTTP requests to an engine, which must be on this machine or its private network."""

import ipaddress
import json
import re
import secrets
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import truststore
from aiohttp.abc import ResolveResult
from pydantic_core import PydanticSerializationError, to_json
from yarl import URL

from edgecoder.core.config import is_loopback
from edgecoder.core.errors import InputError
from edgecoder.models.engines.base import EngineError, ModelAbsent, PromptTooLarge, Rejected

# Ollama, llama-server, vLLM and LM Studio each word an oversized prompt differently.
_TOO_LARGE = re.compile(r"context[ _](length|size|window)|maximum model length|too large to process", re.I)
# These are faults of the request, though engines answer them with status 500.
_BAD_REQUEST = re.compile(
    r"invalid JSON schema|invalid format|(?:process|decode|load) image|jinja|template|while executing \w+ at line", re.I
)
_QUICK = aiohttp.ClientTimeout(total=10, sock_connect=3)
_STREAMING = aiohttp.ClientTimeout(total=None, sock_connect=3)
DOWNLOADING = aiohttp.ClientTimeout(total=None, sock_connect=3, sock_read=600)
_LONGEST_LINE = 1 << 28
# An idle connection holds one of llama-server's threads and hides that its host has gone, so this is short.
_KEEP_SECONDS = 2.0
# Marks our requests, so that a node's API can tell when it has been taken for an engine.
CALLER_HEADER, THIS_CALLER = "X-EdgeCoder-Caller", secrets.token_hex(8)


def _is_public(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_global
    except ValueError:
        return False


def _public_refusal(host: str) -> InputError:
    return InputError(
        f"{host} is on the public internet, and prompts never leave your LAN. "
        "Give the engine's loopback, private or VPN address."
    )


class _PrivateResolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        private = [found for found in await super().resolve(host, port, family) if not _is_public(found["host"])]
        if not private:
            raise _public_refusal(host)
        return private


def engine_failure(body: Any) -> EngineError:
    """Build the error for a failure that the engine reported itself."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    message = str(body)[:500]
    return PromptTooLarge(message) if _TOO_LARGE.search(message) else EngineError(message)


async def arriving_lines(response: aiohttp.ClientResponse) -> AsyncGenerator[list[bytes]]:
    """Yield all the lines that have arrived and are not blank. One may be longer than aiohttp's reader allows."""
    begun: list[bytes] = []
    unfinished = 0
    async for block in response.content.iter_any():
        *lines, rest = block.split(b"\n")
        if lines:
            lines[0], begun = b"".join([*begun, lines[0]]), []
        begun.append(rest)
        unfinished = len(rest) if lines else unfinished + len(rest)
        if unfinished > _LONGEST_LINE:
            raise ValueError("the line never ends")
        yield [line for line in lines if line.strip()]
    if (last := b"".join(begun)).strip():
        yield [last]


def _payload(body: dict[str, Any]) -> aiohttp.BytesPayload:
    try:
        encoded = to_json(body)
    except PydanticSerializationError:  # half of a surrogate pair, which only the slower encoder can write
        encoded = json.dumps(body).encode()
    return aiohttp.BytesPayload(encoded, content_type="application/json")


class EngineHttp:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._headers = {CALLER_HEADER: THIS_CALLER} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
        self._sessions: dict[bool, aiohttp.ClientSession] = {}  # by whether they keep connections

    @property
    def other_host(self) -> str | None:
        host = URL(self.url).host or ""
        return None if is_loopback(host) else host

    async def json(self, path: str, body: dict[str, Any] | None = None) -> Any:
        async with self.reply(path, body, _QUICK) as response:
            return await response.json(content_type=None)

    @asynccontextmanager
    async def reply(
        self, path: str, body: dict[str, Any] | None, timeout: aiohttp.ClientTimeout = _STREAMING
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield a response with status 200. Whatever goes wrong while it is read becomes an EngineError."""
        try:
            async with await self._send(path, body, timeout) as response:
                if response.status != 200:
                    raise await self._refusal(response)
                yield response
        except aiohttp.ClientConnectorError:
            raise EngineError(f"Nothing answers at {self.url}. Start the engine, or correct its url.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise EngineError(f"The engine at {self.url} broke off: {str(error) or 'timed out'}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise EngineError(f"Cannot read the reply from {self.url}. Check `engine` and `url`.") from None

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _send(
        self, path: str, body: dict[str, Any] | None, timeout: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        data = None if body is None else _payload(body)

        async def send(keep_alive: bool) -> aiohttp.ClientResponse:
            method, url = "GET" if body is None else "POST", self.url + path
            return await self._open(keep_alive).request(method, url, data=data, timeout=timeout, allow_redirects=False)

        try:
            return await send(keep_alive=True)
        except aiohttp.ClientConnectorError:
            raise
        except (aiohttp.ClientOSError, aiohttp.ClientConnectionResetError, aiohttp.ServerDisconnectedError):
            return await send(keep_alive=False)  # the engine may have closed a kept connection just as we used it

    def _open(self, keep_alive: bool) -> aiohttp.ClientSession:
        if keep_alive not in self._sessions:
            host = URL(self.url).host or ""
            if _is_public(host):
                raise _public_refusal(host)
            connector = aiohttp.TCPConnector(
                limit=0,
                resolver=_PrivateResolver(),
                force_close=not keep_alive,
                keepalive_timeout=_KEEP_SECONDS if keep_alive else None,
                ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            )
            self._sessions[keep_alive] = aiohttp.ClientSession(connector=connector, headers=self._headers)
        return self._sessions[keep_alive]

    async def _refusal(self, response: aiohttp.ClientResponse) -> EngineError:
        text = await response.text(errors="replace")
        try:
            failure = engine_failure(json.loads(text))
        except ValueError:
            failure = engine_failure(text)
        if isinstance(failure, PromptTooLarge):
            return failure
        if _BAD_REQUEST.search(str(failure)):
            return Rejected(f"{str(failure).strip()}.")
        advice = " Check this model's `api_key`." if response.status in (401, 403) else ""
        kind = {404: ModelAbsent, 400: Rejected, 422: Rejected, 501: Rejected}.get(response.status, EngineError)
        return kind(f"{self.url} answered {response.status}: {str(failure).strip()}.{advice}")
