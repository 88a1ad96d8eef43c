"""Where work should go: a pure function of a snapshot, for the earliest expected finish."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgecoder.models.offer import Offer
from edgecoder.models.pool import URGENCIES, ModelRequirements

# Guesses, for until something has been measured.
_TOKENS_PER_SECOND = 20.0
_PROMPT_TOKENS_PER_SECOND = 200.0
_LOAD_SECONDS = 5.0
# Breaks ties in favour of keeping code on its own machine.
_NETWORK_SECONDS = 0.01
_ALONE = "no other node is in the mesh"
_TRIED = "already tried"
_INABILITIES = {
    "chat": "writes no text",
    "tools": "does not support tools",
    "vision": "cannot see images",
    "fill": "cannot fill in the middle",
    "embedding": "makes no embeddings",
}


@dataclass(frozen=True)
class RouteRequest:
    need: ModelRequirements
    prompt_tokens: int
    reply_tokens: int = 150
    # For each worker that has seen this conversation's beginning, how many tokens of it.
    cached_tokens: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class NodeView:
    id: str
    name: str
    is_local: bool
    models: Sequence[Offer] = ()
    slots: int = 1
    work: dict[str, int] = field(default_factory=dict)  # jobs in flight, by urgency
    unavailable: str | None = None
    is_full: bool = False


@dataclass(frozen=True)
class Choice:
    node: NodeView
    offer: Offer
    seconds: float

    @property
    def worker(self) -> str:
        return worker_key(self.node.id, self.offer.name)


@dataclass(frozen=True)
class Decision:
    choice: Choice | None
    reason: str
    # With no choice, what stood in the way of a suitable model.
    worth_waiting: bool = False
    too_large: bool = False
    is_unable: bool = False
    is_away: bool = False
    passed_over: tuple[str, ...] = ()


def worker_key(node: str, model: str) -> str:
    return f"{node}/{model}"


def route(nodes: Sequence[NodeView], job: RouteRequest) -> Decision:
    passed_over: list[str] = []
    usable: list[tuple[NodeView, Offer]] = []
    full = too_small = unable = away = False
    for node in nodes:
        if (job.need.place == "here" and not node.is_local) or (job.need.place == "idle_peer" and node.is_local):
            continue
        offers = _offers(node, job.need)
        fitting = [offer for offer in offers if offer.context > job.prompt_tokens]
        if node.unavailable:
            away |= bool(offers)
            passed_over.append(f"{node.name}: {node.unavailable}")
        elif not offers and (missing := _missing_abilities(node, job.need)):
            unable = True
            passed_over.append(f"{node.name}: {missing}")
        elif not offers:
            passed_over.append(f"{node.name}: {_lacks(node, job.need)}")
        elif not fitting:
            too_small = True
            window = max(offer.context for offer in offers)
            passed_over.append(f"{node.name}: about {job.prompt_tokens} tokens do not fit its window of {window}")
        elif node.is_full or (job.need.place == "idle_peer" and any(node.work.values())):
            full = True
            passed_over.append(f"{node.name}: busy")
        else:
            usable.append((node, fitting[0]))  # a node's owner lists the preferred model first
    if not usable:
        reason = _listed(passed_over) or _ALONE
        return Decision(None, reason, full, too_small and not full, unable, away, tuple(passed_over))

    # A model that has not been timed is taken to be as quick as the best, so that it gets its turn.
    quickest = max((offer.tokens_per_second or 0 for _, offer in usable), default=0) or _TOKENS_PER_SECOND
    reading = max((offer.prompt_tokens_per_second or 0 for _, offer in usable), default=0) or _PROMPT_TOKENS_PER_SECOND
    choices = [Choice(node, offer, _finish(node, offer, job, quickest, reading)) for node, offer in usable]
    best, *others = sorted(choices, key=lambda choice: (choice.seconds, choice.node.id))
    rivals = [f"{choice.node.name}: {choice.seconds:.1f} s" for choice in others]
    reason = f"{best.node.name} ({best.offer.name}): expected in {best.seconds:.1f} s, {_grounds(best, job)}"
    return Decision(best, f"{reason}. Not {_listed(rivals + passed_over)}" if rivals or passed_over else reason)


def route_first(nodes: Sequence[NodeView], jobs: Sequence[RouteRequest]) -> Decision:
    """For the first of these alternatives that can be met, now or after a wait."""
    refused = []
    for job in jobs:
        decision = route(nodes, job)
        if decision.choice or decision.worth_waiting:
            return decision
        refused.append(decision)
    reasons = dict.fromkeys(reason for each in refused for reason in each.passed_over)
    # That a node lacks one tier is no news when there is more to say about it.
    explained = {reason.partition(": ")[0] for reason in reasons if ": has no " not in reason}
    telling = [r for r in reasons if ": has no " not in r or r.partition(": ")[0] not in explained]
    return Decision(
        None,
        _listed(telling) or _ALONE,
        too_large=any(each.too_large for each in refused),
        is_unable=any(each.is_unable for each in refused),
        is_away=any(each.is_away for each in refused),
        passed_over=tuple(reason for reason in telling if not reason.endswith(_TRIED)),
    )


def _meant(node: NodeView, need: ModelRequirements) -> list[Offer]:
    if need.model:
        return [offer for offer in node.models if offer.name == need.model and need.tier in (None, offer.tier)]
    return [offer for offer in node.models if (offer.takes_tasks or need.spares) and need.tier in (None, offer.tier)]


def _missing_abilities(node: NodeView, need: ModelRequirements) -> str | None:
    lacks = {offer.name: need.abilities.difference(offer.abilities) for offer in _meant(node, need)}
    if not lacks or not all(lacks.values()):
        return None
    name = min(lacks, key=lambda name: len(lacks[name]))
    return f"{name} {' and '.join(_INABILITIES[ability] for ability in sorted(lacks[name]))}"


def _offers(node: NodeView, need: ModelRequirements) -> list[Offer]:
    offers = [offer for offer in _meant(node, need) if need.abilities.issubset(offer.abilities)]
    # Moving up a tier is escalation, which the caller asks for by name.
    if any(offer.tier == "edge" for offer in offers):
        offers = [offer for offer in offers if offer.tier == "edge"]
    return [offer for offer in offers if worker_key(node.id, offer.name) not in need.avoid]


def _lacks(node: NodeView, need: ModelRequirements) -> str:
    if any(worker_key(node.id, offer.name) in need.avoid and need.tier in (None, offer.tier) for offer in node.models):
        return _TRIED
    return f"does not have {need.model}" if need.model else f"has no {f'{need.tier} ' if need.tier else ''}model"


def _finish(node: NodeView, offer: Offer, job: RouteRequest, writing: float, reading: float) -> float:
    writing, reading = offer.tokens_per_second or writing, offer.prompt_tokens_per_second or reading
    typical = job.prompt_tokens / reading + job.reply_tokens / writing
    rank = URGENCIES.index(job.need.urgency)
    ahead = sum(node.work.get(urgency, 0) for urgency in URGENCIES[: rank + 1])
    # Less urgent work holds us up only for what is left of its running generations.
    behind = min(node.slots, sum(node.work.get(urgency, 0) for urgency in URGENCIES[rank + 1 :]))
    turns = max(0, ahead + behind - node.slots + 1) / node.slots
    waiting = typical * (turns - (0.5 / node.slots if turns and behind else 0))
    saved = min(job.prompt_tokens, job.cached_tokens.get(worker_key(node.id, offer.name), 0)) / reading
    loading = -saved if offer.loaded else _LOAD_SECONDS
    return waiting + loading + typical + (0 if node.is_local else _NETWORK_SECONDS)


def _grounds(choice: Choice, job: RouteRequest) -> str:
    offer = choice.offer
    grounds = [
        f"{offer.tokens_per_second:.0f} tokens/s" if offer.tokens_per_second else "speed not measured yet",
        "loaded" if offer.loaded else "not loaded",
        f"{sum(choice.node.work.values())} in flight",
    ]
    return ", ".join(grounds + (["prompt cached"] if offer.loaded and job.cached_tokens.get(choice.worker) else []))


def _listed(reasons: list[str], most: int = 6) -> str:
    return "; ".join(reasons[:most] + ([f"{len(reasons) - most} more"] if len(reasons) > most else []))
