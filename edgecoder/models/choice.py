"""Chooses one model for each tier from those installed, when the user has named none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from edgecoder.core.config import Family
from edgecoder.core.task import Tier
from edgecoder.models.engines.base import ModelInfo
from edgecoder.models.memory import Memory

_BYTES_A_PARAMETER = 0.6  # at four bits, as models are usually pulled
# Ollama says that these can chat, but each was trained for one other job.
_SPECIALIST = re.compile(r"embed|rerank|guard|shield|translate|functiongemma|sqlcoder|(?<![a-z])ocr", re.I)


def usual_weights(info: ModelInfo) -> float:
    return (info.parameters or 0) * _BYTES_A_PARAMETER


@dataclass(frozen=True)
class InstalledModel:
    info: ModelInfo
    family: Family
    size: int | None  # in bytes

    @property
    def weights(self) -> float:
        return self.size or usual_weights(self.info)

    @property
    def can_chat(self) -> bool:
        info = self.info
        return "chat" in info.abilities and not (info.is_base or _SPECIALIST.search(info.name.rpartition("/")[2]))

    @property
    def merit(self) -> float:
        return self.family.coding * (self.info.parameters or 1)


def choose_models(candidates: Sequence[InstalledModel], memory: Memory | None) -> dict[str, str]:
    """Return each chosen model's name, with the reason. `memory` is None for an engine on another machine."""
    chosen = {}
    for tier in get_args(Tier):
        able = [candidate for candidate in candidates if candidate.info.tier == tier and candidate.can_chat]
        able.sort(key=lambda candidate: -candidate.merit)
        fitting = [candidate for candidate in able if memory is None or memory.holds(candidate.weights)]
        if len(able) == 1:
            too_large = "" if fitting else f", though it does not fit in {memory}"
            chosen[able[0].info.name] = f"the only {tier} model installed that can chat{too_large}"
        elif fitting:
            reason = f"the best at code of {len(able)} {tier} models installed"
            too_large = "" if fitting[0] is able[0] else f", since {able[0].info.name} does not fit in {memory}"
            chosen[fitting[0].info.name] = reason + too_large
        elif able:
            smallest = min(able, key=lambda candidate: candidate.weights)
            chosen[smallest.info.name] = f"the smallest {tier} model installed, though none fits in {memory}"
    return chosen
