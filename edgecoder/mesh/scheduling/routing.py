"""Chooses the model that should finish a request soonest, as a pure function of a snapshot of the mesh."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from edgecoder.models.offer import Offer
from edgecoder.models.pool import URGENCIES, ModelRequirements

# Guesses, for until something has been measured.
_TOKENS_PER_SECOND = 20.0
_PROMPT_TOKENS_PER_SECOND = 200.0
_LOAD_SECONDS = 5.0
# Breaks ties in favour of keeping code on its own machine.
_NETWORK_SECONDS = 0.01
_ALONE = "no other node is in the mesh"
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


class Obstacle(Enum):
    AWAY = auto()  # the node has a suitable model, but is unavailable
    UNAVAILABLE = auto()
    NO_SUCH_TIER = auto()
    NO_SUCH_MODEL = auto()
    LACKS_ABILITY = auto()
    ALREADY_TRIED = auto()
    WINDOW_TOO_SMALL = auto()
    BUSY = auto()


@dataclass(frozen=True)
class PassedOver:
    node: str
    obstacle: Obstacle
    why: str

    def __str__(self) -> str:
        return f"{self.node}: {self.why}"


@dataclass(frozen=True)
class Decision:
    choice: Choice | None
    reason: str
    passed_over: tuple[PassedOver, ...] = ()  # only when there is no choice

    def met(self, obstacle: Obstacle) -> bool:
        return any(each.obstacle is obstacle for each in self.passed_over)

    @property
    def worth_waiting(self) -> bool:
        return self.met(Obstacle.BUSY)

    @property
    def too_large(self) -> bool:
        return self.met(Obstacle.WINDOW_TOO_SMALL) and not self.worth_waiting


def worker_key(node: str, model: str) -> str:
    return f"{node}/{model}"


def route(nodes: Sequence[NodeView], job: RouteRequest) -> Decision:
    passed_over: list[PassedOver] = []
    usable: list[tuple[NodeView, Offer]] = []
    for node in nodes:
        if (job.need.place == "here" and not node.is_local) or (job.need.place == "idle_peer" and node.is_local):
            continue
        found = _best_offer(node, job)
        if isinstance(found, Offer):
            usable.append((node, found))
        else:
            passed_over.append(PassedOver(node.name, *found))
    if not usable:
        return Decision(None, _listed(list(map(str, passed_over))) or _ALONE, tuple(passed_over))

    # A model that has not been timed is taken to be as quick as the best, so that it gets its turn.
    quickest = max((offer.tokens_per_second or 0 for _, offer in usable), default=0) or _TOKENS_PER_SECOND
    reading = max((offer.prompt_tokens_per_second or 0 for _, offer in usable), default=0) or _PROMPT_TOKENS_PER_SECOND
    choices = [Choice(node, offer, _expected_seconds(node, offer, job, quickest, reading)) for node, offer in usable]
    best, *others = sorted(choices, key=lambda choice: (choice.seconds, choice.node.id))
    rivals = [f"{choice.node.name}: {choice.seconds:.1f} s" for choice in others]
    reason = f"{best.node.name} ({best.offer.name}): expected in {best.seconds:.1f} s, {_grounds(best, job)}"
    rivals += map(str, passed_over)
    return Decision(best, f"{reason}. Not {_listed(rivals)}" if rivals else reason)


def route_first(nodes: Sequence[NodeView], jobs: Sequence[RouteRequest]) -> Decision:
    """Routes the first of these alternatives that can be met, now or after a wait."""
    passed_over: list[PassedOver] = []
    for job in jobs:
        decision = route(nodes, job)
        if decision.choice or decision.worth_waiting:
            return decision
        passed_over += decision.passed_over
    # Leave out that a node lacks one tier, if there is another reason to give for that node.
    explained = {each.node for each in passed_over if each.obstacle is not Obstacle.NO_SUCH_TIER}
    told = [each for each in passed_over if each.obstacle is not Obstacle.NO_SUCH_TIER or each.node not in explained]
    return Decision(None, _listed(list(dict.fromkeys(map(str, told)))) or _ALONE, tuple(told))


def _best_offer(node: NodeView, job: RouteRequest) -> Offer | tuple[Obstacle, str]:
    need, offers = job.need, _offers(node, job.need)
    if node.unavailable:
        return Obstacle.AWAY if offers else Obstacle.UNAVAILABLE, node.unavailable
    if not offers:
        return _why_no_offer(node, need)
    fitting = [offer for offer in offers if offer.context > job.prompt_tokens]
    if not fitting:
        window = max(offer.context for offer in offers)
        return Obstacle.WINDOW_TOO_SMALL, f"about {job.prompt_tokens} tokens do not fit its window of {window}"
    if node.is_full or (need.place == "idle_peer" and any(node.work.values())):
        return Obstacle.BUSY, "busy"
    return fitting[0]  # a node's owner lists the preferred model first


def matching_offers(node: NodeView, need: ModelRequirements) -> list[Offer]:
    """The node's models of the right name and tier, whatever their abilities."""
    if need.model:
        return [offer for offer in node.models if offer.name == need.model and need.tier in (None, offer.tier)]
    return [offer for offer in node.models if (offer.takes_tasks or need.spares) and need.tier in (None, offer.tier)]


def _offers(node: NodeView, need: ModelRequirements) -> list[Offer]:
    offers = [offer for offer in matching_offers(node, need) if need.abilities.issubset(offer.abilities)]
    # Moving up a tier is escalation, which the caller asks for by name.
    if any(offer.tier == "edge" for offer in offers):
        offers = [offer for offer in offers if offer.tier == "edge"]
    return [offer for offer in offers if worker_key(node.id, offer.name) not in need.avoid]


def _why_no_offer(node: NodeView, need: ModelRequirements) -> tuple[Obstacle, str]:
    lacks = {offer.name: need.abilities.difference(offer.abilities) for offer in matching_offers(node, need)}
    if lacks and all(lacks.values()):
        name = min(lacks, key=lambda name: len(lacks[name]))
        return Obstacle.LACKS_ABILITY, f"{name} {' and '.join(_INABILITIES[each] for each in sorted(lacks[name]))}"
    if any(worker_key(node.id, offer.name) in need.avoid and need.tier in (None, offer.tier) for offer in node.models):
        return Obstacle.ALREADY_TRIED, "already tried"
    if need.model:
        return Obstacle.NO_SUCH_MODEL, f"does not have {need.model}"
    return Obstacle.NO_SUCH_TIER, f"has no {need.tier} model" if need.tier else "has no model"


def _expected_seconds(node: NodeView, offer: Offer, job: RouteRequest, writing: float, reading: float) -> float:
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
