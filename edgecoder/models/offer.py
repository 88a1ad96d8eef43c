"""Describes a model as its node advertises it. This is part of the peer protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from edgecoder.core.task import Source, Tier

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Offer:
    name: str
    tier: Tier
    context: int
    loaded: bool = True
    tokens_per_second: Positive | None = None
    prompt_tokens_per_second: Positive | None = None
    abilities: tuple[str, ...] = ("chat",)  # text, so that a later release can add some
    is_spare: bool = False
    parameters: int | None = None

    @property
    def takes_tasks(self) -> bool:
        return "chat" in self.abilities and not self.is_spare


def source_of(node: str, offer: Offer) -> Source:
    return Source(node, offer.name, offer.tier)


def best_tier(offers: Sequence[Offer]) -> Tier | None:
    tiers = {offer.tier for offer in offers if offer.takes_tasks}
    return "coordinator" if "coordinator" in tiers else next(iter(tiers), None)
