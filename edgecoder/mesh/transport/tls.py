"""Connects nodes over TLS 1.3, with members' own certificates as the only trust anchors."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from typing import TypeVar

import aiohttp

from edgecoder.mesh.membership.identity import Identity
from edgecoder.mesh.transport.messages import Frame, Greeting, Refused
from edgecoder.mesh.transport.wire import MAX_MESSAGE_BYTES, Refusal, pack, too_large, unpack

T = TypeVar("T")

JOIN_ROUTE = "/join"
INTRODUCE_ROUTE = "/join/introduce"
BEAT_ROUTE = "/beat"
WORK_ROUTE = "/work"

BRIEF = aiohttp.ClientTimeout(total=3)
NETWORK_ERRORS = (aiohttp.ClientError, OSError, asyncio.IncompleteReadError, ValueError)


class RefusedByPeer(Refusal):
    def __init__(self, refused: Refused) -> None:
        super().__init__(refused.reason, refused.message)
        self.records = refused.records


def server_context(identity: Identity) -> ssl.SSLContext:
    """A client may come with no certificate, to join. One with an unknown certificate fails the handshake."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_OPTIONAL
    context.num_tickets = 0
    context.load_cert_chain(identity.path)
    return context


def client_context(expected: bytes | None, identity: Identity | None = None) -> ssl.SSLContext:
    """Talks only to the holder of the `expected` certificate. With None, to anyone: send it nothing private."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    if expected is None:
        context.verify_mode = ssl.CERT_NONE
    else:
        context.load_verify_locations(cadata=expected)
    if identity:
        context.load_cert_chain(identity.path)
    return context


async def read_body(content: aiohttp.StreamReader, declared: int | None, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    body = bytearray()
    while max(len(body), declared or 0) <= limit:
        if not (block := await content.readany()):
            return bytes(body)
        body += block
    raise too_large(limit)


async def raise_for_refusal(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        raise RefusedByPeer(unpack(Refused, await read_body(response.content, response.content_length)))


async def exchange(
    session: aiohttp.ClientSession, address: str, route: str, context: ssl.SSLContext, message: object, reply: type[T]
) -> T:
    method, body = ("GET", None) if message is None else ("POST", pack(message))
    url = f"https://{address}{route}"
    async with session.request(method, url, data=body, ssl=context, timeout=BRIEF, allow_redirects=False) as response:
        await raise_for_refusal(response)
        return unpack(reply, await read_body(response.content, response.content_length))


async def ask_once(address: str, route: str, expected: bytes | None, message: object, reply: type[T]) -> T:
    """Make one request without presenting a certificate of our own."""
    async with aiohttp.ClientSession() as session:
        return await exchange(session, address, route, client_context(expected), message, reply)


async def greet(address: str) -> Greeting:
    return await ask_once(address, JOIN_ROUTE, None, None, Greeting)


def framed(frame: Frame) -> bytes:
    body = pack({name: value for name, value in vars(frame).items() if value is not None})
    return len(body).to_bytes(4) + body


def _first_frame_end(unread: bytearray) -> int | None:
    """Return where the first frame ends, or None if it has not all arrived."""
    if (size := int.from_bytes(unread[:4])) > MAX_MESSAGE_BYTES:
        raise too_large()
    return 4 + size if len(unread) >= 4 + size else None


async def read_frames(content: aiohttp.StreamReader, silence: float) -> AsyncGenerator[Frame]:
    unread = bytearray()
    while True:
        async with asyncio.timeout(silence):
            while not _first_frame_end(unread):
                if not (block := await content.readany()):
                    raise asyncio.IncompleteReadError(bytes(unread), None)
                unread += block
        while end := _first_frame_end(unread):
            yield unpack(Frame, bytes(unread[4:end]))
            del unread[:end]
