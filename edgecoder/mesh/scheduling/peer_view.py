"""A peer, as routing sees it."""

import time

from edgecoder.core.task import Tier
from edgecoder.mesh.membership.peer import Peer
from edgecoder.mesh.scheduling.routing import NodeView
from edgecoder.models.pool import ModelRequirements
from edgecoder.models.slots import batch_share


def is_away(peer: Peer) -> bool:
    return peer.address is None or peer.breaker.pause_left > 0 or bool(peer.status and peer.status.engine_is_down)


def offered_lately(peer: Peer, tier: Tier, seconds: float) -> bool:
    offers = peer.status.models if peer.status else ()
    is_recent = peer.last_contact is not None and time.monotonic() < peer.last_contact + seconds
    return is_recent and any(offer.tier == tier and offer.takes_tasks for offer in offers)


def view_of(peer: Peer, need: ModelRequirements) -> NodeView:
    status = peer.status
    if peer.problem or status is None:
        problem = peer.problem or "not contacted yet"
        return NodeView(peer.member.id, peer.name, False, status.models if status else (), unavailable=problem)
    work = {
        urgency: status.others_work.get(urgency, 0) + peer.our_work[urgency]
        for urgency in {*status.others_work, *peer.our_work}
    }
    paused = "paused after a failure" if peer.breaker.pause_left else None
    paused = "its engine is down" if status.engine_is_down and not status.models else paused
    is_full = (
        time.monotonic() < peer.busy_until.get(need.urgency, 0)
        or (peer.breaker.on_trial and peer.our_work.total() > 0)
        or peer.our_work[need.urgency] >= (batch_share(status.slots) if need.urgency == "batch" else status.share)
    )
    return NodeView(
        peer.member.id, peer.name, False, status.models, status.slots, work, status.not_sharing or paused, is_full
    )
