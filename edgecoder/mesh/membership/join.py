"""Joins a mesh: finds the inviter, and proves that this node holds its code."""

import asyncio
import hmac
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass

from edgecoder.core.config import MeshConfig
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError
from edgecoder.core.pacing import cancel_all
from edgecoder.mesh.membership.discovery import Advert, Discovery, multicast_hosts
from edgecoder.mesh.membership.identity import Identity, key_in, node_id
from edgecoder.mesh.membership.invites import proof
from edgecoder.mesh.membership.roster import Roster
from edgecoder.mesh.transport.messages import Application, Greeting, Welcome
from edgecoder.mesh.transport.tls import JOIN_ROUTE, NETWORK_ERRORS, ask_once, greet
from edgecoder.mesh.transport.wire import Refusal, version_problem

BAD_CODE = "The code is wrong, used or expired. Get a new one with `edgecoder mesh invite`."
_BY_ADDRESS = "Where multicast is blocked, add the inviter's address: edgecoder mesh join CODE@HOST:PORT"
_SEARCH_SECONDS = 8


@dataclass(frozen=True)
class Joined:
    roster: Roster
    addresses: dict[str, list[str]]


Apply = Callable[[str, Greeting], Awaitable[Joined]]


async def _greeting(address: str) -> Greeting | None:
    try:
        return await greet(address)
    except (*NETWORK_ERRORS, Refusal):
        return None


async def apply(identity: Identity, name: str, code: str, address: str, greeting: Greeting) -> Joined:
    """The greeting is unproven until the welcome's proof matches."""
    if problem := version_problem(greeting.protocols, greeting.release):
        raise EdgeCoderError(f"Cannot join through {address}: {problem}.")
    ours, theirs = identity.certificate, greeting.certificate
    if ours == theirs:
        raise InputError(
            "The inviter has this node's own identity. Use the code on the other machine; if its home folder "
            "is a copy of this one, first run `edgecoder node new-identity`."
        )
    try:
        inviter = node_id(key_in(theirs))
        application = Application(ours, name, proof(code, "joiner", ours, theirs))
        welcome = await ask_once(address, JOIN_ROUTE, theirs, application, Welcome)
        if not hmac.compare_digest(welcome.proof, proof(code, "inviter", ours, theirs, greeting.mesh)):
            raise Refusal("forged", f"{address} does not know the code, so it is not the inviter.")
        roster = Roster(greeting.mesh).merge(welcome.records)
        if not {identity.id, inviter} <= roster.members.keys():
            raise Refusal("forged", f"The roster from {address} does not admit this node.")
    except Refusal as refusal:
        raise EdgeCoderError(str(refusal)) from None
    except NETWORK_ERRORS:
        raise EdgeCoderError(f"The connection to {address} broke. Get a new code and try again.") from None
    return Joined(roster, welcome.addresses | {inviter: [address]})


async def through_inviter(config: MeshConfig, address: str | None, apply_at: Apply) -> Joined:
    """Apply at the given address, or else at each inviting node that mDNS finds, until one knows the code."""
    if address:
        if greeting := await _greeting(address):
            return await apply_at(address, greeting)
        raise EdgeCoderError(f"No EdgeCoder node answers at {address}. Check the address, and the firewall there.")
    if not config.discovery:
        raise InputError(f"Discovery is off on this node. {_BY_ADDRESS}")
    failure = EdgeCoderError(f"No node on this network has an open invitation; a code lasts ten minutes. {_BY_ADDRESS}")
    async with aclosing(_inviting_nodes(config.host)) as inviters:
        async for address, greeting in inviters:
            try:
                return await apply_at(address, greeting)
            except EdgeCoderError as error:
                failure = error
    raise failure


async def _inviting_nodes(host: str) -> AsyncGenerator[tuple[str, Greeting]]:
    inviting: asyncio.Queue[tuple[str, Greeting]] = asyncio.Queue()
    asking: list[asyncio.Task[None]] = []

    async def ask(address: str) -> None:
        if (greeting := await _greeting(address)) and greeting.inviting:
            inviting.put_nowait((address, greeting))

    def found(advert: Advert) -> None:
        asking.extend(asyncio.create_task(ask(address)) for address in advert.addresses[: max(0, 500 - len(asking))])

    try:
        discovery = Discovery(await multicast_hosts(host), found)
    except (OSError, RuntimeError) as error:
        raise MissingError(f"mDNS cannot start: {error}. {_BY_ADDRESS}") from None
    deadline = asyncio.get_running_loop().time() + _SEARCH_SECONDS
    try:
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    inviter = await inviting.get()
            except TimeoutError:
                return
            yield inviter
    finally:
        await discovery.close()
        await cancel_all(asking)
