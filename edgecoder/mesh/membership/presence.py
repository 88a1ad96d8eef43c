"""Keeps this node findable through sleep, new addresses and lost announcements."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import zeroconf

from edgecoder.core.config import MeshConfig
from edgecoder.mesh.membership.discovery import Advert, Discovery, multicast_hosts
from edgecoder.mesh.membership.gossip import Gossip
from edgecoder.mesh.transport.addresses import address_of, own_hosts

_TICK = 2.0
_SLEPT_AFTER = 5.0
_REANNOUNCE_WHILE_SOME_ARE_MISSING = 60.0


async def stay_present(config: MeshConfig, gossip: Gossip, tier: Callable[[], str]) -> None:
    mesh = gossip.membership.roster.mesh
    discovery: Discovery | None = None
    hosts: list[str] = []
    announced: Advert | None = None
    announced_at = ticked_at = time.time()

    def found(advert: Advert) -> None:
        if advert.mesh == mesh:
            gossip.heard_of(advert.id, advert.instance, advert.addresses)

    try:
        while True:
            # The wall clock runs on during sleep.
            if (now_hosts := own_hosts(config.host)) != hosts or abs(time.time() - ticked_at) > _SLEPT_AFTER:
                hosts = now_hosts
                gossip.addresses = [address_of(host, gossip.port) for host in hosts]
                gossip.wake_all()
                if discovery:
                    stale, discovery = discovery, None
                    await stale.close()
            # The network may not be up yet. The next tick tries again.
            with suppress(OSError, RuntimeError, zeroconf.Error):
                if config.discovery and discovery is None and (bound := await multicast_hosts(config.host)):
                    discovery, announced = Discovery(bound, found), None
                if discovery:
                    advert = Advert(gossip.membership.id, mesh, gossip.instance, tier(), tuple(bound), gossip.port)
                    some_missing = any(peer.address is None for peer in gossip.peers.values())
                    overdue = some_missing and time.time() > announced_at + _REANNOUNCE_WHILE_SOME_ARE_MISSING
                    if advert != announced or gossip.is_isolated or overdue:
                        await discovery.announce(advert)
                        announced, announced_at = advert, time.time()
            ticked_at = time.time()
            await asyncio.sleep(_TICK)
    finally:
        if discovery:
            await discovery.close()
