"""Describes this node and its peers, for commands and the dashboard."""

import platform
import time
from typing import Any

from edgecoder.core import codec
from edgecoder.mesh.membership.gossip import TWIN_REMEDY, Gossip
from edgecoder.mesh.membership.peer import Peer
from edgecoder.mesh.service import NO_MESH, REVOKED
from edgecoder.mesh.transport.messages import RELEASE
from edgecoder.models.local import LocalModels
from edgecoder.models.offer import Offer, best_tier

_NOBODY_REACHABLE = "No member can be reached. Check that their daemons run, and that firewalls allow the mesh port."
_LOCAL_NETWORK_PERMISSION = (
    "Every send on the LAN fails with 'no route to host'. On macOS, allow the program that runs the daemon "
    "under System Settings > Privacy & Security > Local Network, and restart the daemon."
)


def _models(offers: list[Offer]) -> dict[str, Any]:
    return {"tier": best_tier(offers), "models": [offer.name for offer in offers], "model_details": codec.dump(offers)}


def describe_peer(peer: Peer) -> dict[str, Any]:
    status = peer.status
    online = peer.address is not None
    heard = None if peer.last_contact is None else round(time.monotonic() - peer.last_contact, 1)
    problem = peer.problem
    if peer.calls_while_lost > 1 and heard is not None and heard < 60:
        problem = f"outbound only: it uses the mesh, but takes no connections ({problem})"
    return {
        "id": peer.member.id,
        "name": peer.name,
        "online": online,
        **_models(status.models if status else []),
        "address": peer.address,
        "load": sum(status.others_work.values()) + peer.our_work.total() if status and online else None,
        "slots": status.slots if status else None,
        "last_contact_seconds": heard,
        "problem": problem or (TWIN_REMEDY if peer.twin.has_twin else None),
        "not_sharing": status.not_sharing if status else None,
        "version": peer.version,
        "warnings": peer.warnings,
    }


def mesh_advice(gossip: Gossip | None) -> list[str]:
    """Say why there is nobody to work with, and anything else that the user must act on."""
    if gossip is None:
        return [NO_MESH]
    if not gossip.membership.is_member:
        return [REVOKED]
    advice = [TWIN_REMEDY] if gossip.own_twin.has_twin else []
    if not gossip.peers:
        advice.append("There is no other member. Run `edgecoder mesh invite`, and use its code on another machine.")
    elif gossip.is_isolated:
        blocked = all(peer.has_no_route for peer in gossip.peers.values() if peer.candidates())
        advice.append(_LOCAL_NETWORK_PERMISSION if blocked and platform.system() == "Darwin" else _NOBODY_REACHABLE)
    return advice


def describe_node(local_models: LocalModels, gossip: Gossip | None) -> dict[str, Any]:
    peers = sorted(gossip.peers.values(), key=lambda peer: peer.name) if gossip else []
    return {
        "name": local_models.config.node.name,
        "release": RELEASE,
        "id": gossip.membership.id if gossip else None,
        "mesh": gossip.membership.roster.mesh if gossip else None,
        "addresses": gossip.addresses if gossip else [],
        **_models(local_models.offers()),
        "load": sum(local_models.slots.work().values()),
        "slots": local_models.slots.count,
        "not_sharing": local_models.not_sharing,
        "model_problems": local_models.problems,
        "peers": list(map(describe_peer, peers)),
        "advice": mesh_advice(gossip),
    }
