"""The ways of answering that are compared."""

from collections.abc import Collection, Sequence
from typing import Literal

from edgecoder.core.errors import InputError
from edgecoder.core.task import Tier

Way = Literal["edge-once", "coordinator-once", "plan-repair", "edge-loop", "coordinator-loop", "mesh"]

TIERS: dict[Way, tuple[Tier, ...]] = {
    "edge-once": ("edge",),
    "coordinator-once": ("coordinator",),
    "plan-repair": ("edge",),
    "edge-loop": ("edge",),
    "coordinator-loop": ("coordinator",),
    "mesh": ("edge", "coordinator"),
}
WAYS = tuple(TIERS)


def read_ways(typed: Sequence[str]) -> list[Way]:
    """Each text may list several ways, with commas. Naming none means all."""
    names = {name.strip().lower().replace("_", "-") for text in typed for name in text.split(",")} - {""}
    if unknown := sorted(names - set(WAYS)):
        raise InputError(f"There is no way called {unknown[0]!r}. Choose from {', '.join(WAYS)}.")
    return [way for way in WAYS if way in names or not names]


def why_skipped(way: Way, available: Collection[Tier]) -> str | None:
    missing = [tier for tier in TIERS[way] if tier not in available]
    if not missing:
        return None
    return (
        f"no {missing[0]} model can be reached. Start a peer that has one, "
        f'or list one under [[models]] with tier = "{missing[0]}".'
    )
