"""Replies that models gave earlier, and the order in which a trial is served them."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from edgecoder.core.errors import InputError
from edgecoder.core.task import Tier
from edgecoder.core.text import list_some
from edgecoder.models.engines.base import parameters_in, tier_of

_MOST_NAMES = 8


@dataclass(frozen=True)
class RecordedRow:
    task_id: str
    model: str
    temperature: float
    replies: list[str]


@dataclass(frozen=True)
class RecordedReply:
    text: str
    is_greedy: bool


@dataclass
class ReplyQueue:
    """One tier's replies in one trial. A reply that was served twice would pass for a second, agreeing answer."""

    left: list[RecordedReply] = field(default_factory=list)

    def take(self, temperature: float | None) -> RecordedReply | None:
        """The first reply is the tier's greedy one, if it has one. A sample takes it only when no other is left."""
        if not self.left:
            return None
        spares_greedy = temperature != 0 and self.left[0].is_greedy and len(self.left) > 1
        return self.left.pop(1 if spares_greedy else 0)

    def put_back(self, reply: RecordedReply) -> None:
        """A model that was stopped can still give the same reply later."""
        is_behind_greedy = not reply.is_greedy and self.left and self.left[0].is_greedy
        self.left.insert(1 if is_behind_greedy else 0, reply)


class Recording:
    def __init__(self, rows: Sequence[RecordedRow]) -> None:
        self._rows: dict[tuple[str, str], list[RecordedRow]] = {}
        for row in sorted(rows, key=lambda row: row.temperature):
            if row.replies:
                self._rows.setdefault((row.task_id.casefold(), row.model), []).append(row)

    def models_for(self, task_ids: Collection[str]) -> list[str]:
        """Lists the models that answered any of these tasks, the smallest first."""
        wanted = {id.casefold() for id in task_ids}
        names = {model for id, model in self._rows if id in wanted}
        return sorted(names, key=lambda name: (parameters_in(name) or 0, name))

    def has(self, task_id: str, models: Sequence[str]) -> bool:
        return any((task_id.casefold(), model) in self._rows for model in models)

    def queue(self, task_id: str, models: Sequence[str], seed: int | None) -> ReplyQueue:
        """Model by model, the reply at temperature 0 comes before the samples. Only the first such reply is greedy."""
        replies: list[RecordedReply] = []
        for model in models:
            rows = self._rows.get((task_id.casefold(), model), [])
            samples = [text for row in rows for text in row.replies]
            if rows and rows[0].temperature == 0:
                replies.append(RecordedReply(samples.pop(0), is_greedy=not replies))
            if seed is not None:
                random.Random(f"{seed} {task_id.casefold()} {model}").shuffle(samples)
            replies += [RecordedReply(text, is_greedy=False) for text in samples]
        return ReplyQueue(replies)


def choose_tiers(recorded: Sequence[str], named: dict[Tier, list[str]]) -> dict[Tier, list[str]]:
    """`recorded` has the smallest model first. By default the largest coordinates, and the small ones are the edge."""
    listed = list_some(recorded, _MOST_NAMES)
    edge, coordinator = named["edge"], named["coordinator"]
    for name in (*edge, *coordinator):
        if name not in recorded:
            raise InputError(f"The recording has no replies from {name} to these tasks. Choose from {listed}.")
        if [*edge, *coordinator].count(name) > 1:
            raise InputError(f"{name} is named twice, so it would agree with itself. Name each model once.")
    rest = [name for name in recorded if name not in (*edge, *coordinator)]
    if not (edge and coordinator) and len(rest) > 1 and not all(map(parameters_in, rest)):
        raise InputError(f"Not every name in {listed} gives a size. Choose the models with --edge and --coordinator.")
    is_small_and_alone = len(recorded) == 1 and tier_of(parameters_in(recorded[0])) == "edge"
    if not coordinator and rest and not is_small_and_alone:
        coordinator = [rest.pop()]
    edge = edge or [name for name in rest if tier_of(parameters_in(name)) == "edge"] or rest[:1]
    tiers: dict[Tier, list[str]] = {"edge": edge, "coordinator": coordinator}
    return {tier: models for tier, models in tiers.items() if models}
