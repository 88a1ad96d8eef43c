"""The ways of answering that are compared."""

from collections.abc import Collection, Sequence
from typing import Literal

from edgecoder.core.errors import InputError
from edgecoder.core.task import EFFORTS, Effort, Tier, read_effort

Way = Literal[
    "edge-once",
    "coordinator-once",
    "plan-repair",
    "edge-loop",
    "coordinator-loop",
    "mesh",
    "mesh-quick",
    "mesh-balanced",
    "mesh-thorough",
]

BASELINES: tuple[Way, ...] = ("edge-once", "coordinator-once", "plan-repair")
WAYS: tuple[Way, ...] = (*BASELINES, "edge-loop", "coordinator-loop", "mesh")
# These take the place of `mesh` in a run that compares several efforts.
EFFORT_WAYS: dict[Way, Effort] = {"mesh-quick": "quick", "mesh-balanced": "balanced", "mesh-thorough": "thorough"}

TIERS: dict[Way, tuple[Tier, ...]] = {
    "edge-once": ("edge",),
    "coordinator-once": ("coordinator",),
    "plan-repair": ("edge",),
    "edge-loop": ("edge",),
    "coordinator-loop": ("coordinator",),
    "mesh": ("edge", "coordinator"),
    **dict.fromkeys(EFFORT_WAYS, ("edge", "coordinator")),
}


def is_mesh(way: Way) -> bool:
    return way == "mesh" or way in EFFORT_WAYS


def listed_names(typed: Sequence[str]) -> list[str]:
    """Each text may list several names, with commas."""
    return [name.strip().lower() for text in typed for name in text.split(",") if name.strip()]


def read_efforts(typed: Sequence[str]) -> list[Effort]:
    named = set(map(read_effort, listed_names(typed)))
    return [effort for effort in EFFORTS if effort in named]


def read_ways(typed: Sequence[str], efforts: Sequence[Effort]) -> list[Way]:
    """Naming no way and no effort means all the ways. An effort brings the mesh, and the coordinator asked once."""
    names = {name.replace("_", "-") for name in listed_names(typed)}
    if unknown := sorted(names - set(WAYS)):
        raise InputError(f"There is no way called {unknown[0]!r}. Choose from {', '.join(WAYS)}.")
    if efforts:
        names |= {"coordinator-once", "mesh"}
    ways = [way for way in WAYS if way in names or not names]
    if len(efforts) < 2:
        return ways
    return [way for way in ways if way != "mesh"] + [way for way, effort in EFFORT_WAYS.items() if effort in efforts]


def why_skipped(way: Way, available: Collection[Tier], is_recorded: bool) -> str | None:
    missing = [tier for tier in TIERS[way] if tier not in available]
    if is_recorded and way == "plan-repair":
        return "recorded replies hold no plans."
    if not missing:
        return None
    if is_recorded:
        return f"the recording has no other model to be the {missing[0]}. Add one's replies to it."
    return (
        f"no {missing[0]} model can be reached. Start a peer that has one, "
        f'or list one under [[models]] with tier = "{missing[0]}".'
    )
