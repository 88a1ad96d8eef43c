"""Finds nodes by mDNS. It only suggests addresses: routing believes nothing but the authenticated channel."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from edgecoder.core.pacing import cancel_all
from edgecoder.mesh.transport.addresses import address_of, own_hosts

SERVICE = "_edgecoder._tcp.local."


@dataclass(frozen=True)
class Advert:
    id: str
    mesh: str
    instance: str
    tier: str
    hosts: tuple[str, ...]
    port: int

    @property
    def addresses(self) -> list[str]:
        return [address_of(host, self.port) for host in self.hosts]


class Discovery:
    """An instance is bound to its IPv4 hosts. zeroconf does not notice when they change, so make a new one then."""

    def __init__(self, hosts: list[str], found: Callable[[Advert], None]) -> None:
        self._found = found
        self._lookups: set[asyncio.Task[None]] = set()
        self._advertised: AsyncServiceInfo | None = None
        self._zeroconf = AsyncZeroconf(interfaces=hosts, ip_version=zeroconf.IPVersion.V4Only)
        self._browser = AsyncServiceBrowser(self._zeroconf.zeroconf, SERVICE, handlers=[self._changed])

    async def announce(self, advert: Advert) -> None:
        # The instance makes the name unique, even for two copies of one identity, so no probing is needed.
        name = f"{advert.id[:12]}-{advert.instance}"
        info = AsyncServiceInfo(
            SERVICE,
            f"{name}.{SERVICE}",
            port=advert.port,
            properties={"id": advert.id, "mesh": advert.mesh, "tier": advert.tier, "instance": advert.instance},
            server=f"edgecoder-{name}.local.",
            addresses=[socket.inet_aton(host) for host in advert.hosts],
        )
        first, self._advertised = self._advertised is None, info
        if first:
            await (await self._zeroconf.async_register_service(info, cooperating_responders=True))
        else:
            await (await self._zeroconf.async_update_service(info))

    async def close(self) -> None:
        await self._browser.async_cancel()
        await cancel_all(self._lookups)
        await self._zeroconf.async_close()

    def _changed(self, name: str, state_change: zeroconf.ServiceStateChange, **_: object) -> None:
        if state_change is not zeroconf.ServiceStateChange.Removed and len(self._lookups) < 500:
            lookup = asyncio.create_task(self._look_up(name))
            self._lookups.add(lookup)
            lookup.add_done_callback(self._lookups.discard)

    async def _look_up(self, name: str) -> None:
        with suppress(zeroconf.Error):
            info = AsyncServiceInfo(SERVICE, name)
            if await info.async_request(self._zeroconf.zeroconf, 3000) and info.port:
                fields = {key: info.decoded_properties.get(key) or "" for key in ("id", "mesh", "instance", "tier")}
                hosts = tuple(info.parsed_addresses(zeroconf.IPVersion.V4Only))
                self._found(Advert(**fields, hosts=hosts, port=info.port))


async def multicast_hosts(bound: str) -> list[str]:
    with suppress(OSError):
        return [await asyncio.to_thread(socket.gethostbyname, host) for host in own_hosts(bound)]
    return []
