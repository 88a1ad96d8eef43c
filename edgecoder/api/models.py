"""What a model's name means: where a request under that name may go."""

from dataclasses import dataclass, replace
from typing import Any

from edgecoder.api.errors import ApiError
from edgecoder.core.chat import ChatRequest, EmbedRequest, FillRequest, Request
from edgecoder.core.events import ignore
from edgecoder.core.task import Tier
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.mesh.scheduling.routing import RouteRequest
from edgecoder.mesh.scheduling.scheduler import PlacementSearch
from edgecoder.models.fill import split_at_marks
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements

AUTOMATIC, VERIFIED = "edgecoder", "edgecoder-verified"
_TIERS: dict[str, Tier | None] = {
    AUTOMATIC: None,
    VERIFIED: None,
    "edgecoder-edge": "edge",
    "edgecoder-coordinator": "coordinator",
}
_ANY = ModelRequirements("interactive")


def _chat_needs(base: ModelRequirements) -> list[ModelRequirements]:
    if base.model or base.tier:
        return [base]
    by_tier = [replace(base, tier="coordinator"), replace(base, tier="edge")]
    return by_tier + [replace(base, spares=True)] * (base.abilities != {"chat"})


def _fill_needs(base: ModelRequirements, request: FillRequest) -> list[ModelRequirements]:
    """This machine first, however quick a peer may be: it is asked at every keystroke."""
    able = replace(base, abilities=frozenset({"chat", "fill"}))
    here, anywhere = [replace(able, place="here"), replace(able, place="here", spares=True)], [able]
    if request.suffix:
        return [*here, *anywhere, replace(able, spares=True)]
    if len(split_at_marks(request.prompt)) > 1:
        return [*here, *anywhere, replace(base, place="here"), base]
    return [here[0], replace(base, place="here"), *anywhere, base]


@dataclass(frozen=True)
class Models:
    dispatcher: Dispatcher

    async def needs(self, name: str, request: Request) -> list[ModelRequirements]:
        """Best first."""
        base = replace(_ANY, tier=_TIERS[name]) if name in _TIERS else replace(_ANY, model=await self._real(name))
        match request:
            case ChatRequest():
                needs = _chat_needs(replace(base, abilities=request.needs))
                if "vision" in request.needs or not any(message.images for message in request.newest):
                    return needs
                return _chat_needs(replace(base, abilities=frozenset([*request.needs, "vision"]))) + needs
            case FillRequest():
                return _fill_needs(base, request)
            case EmbedRequest():
                # A server may embed with a model that it does not list as able to.
                return [replace(_ANY, model=base.model or await self._only_embedder(), abilities=frozenset())]

    def cards(self) -> list[dict[str, Any]]:
        """The four names that stand for a choice, as they would be served now, and then every real model."""
        scheduler, cards = self.dispatcher.scheduler, []
        for name, tier in _TIERS.items():
            need, *fallbacks = _chat_needs(replace(_ANY, tier=tier))
            choice = scheduler.decide(
                PlacementSearch(RouteRequest(need, 0), ignore, fallbacks), even_if_full=True
            ).choice
            card = _card(name, choice.offer if choice else None, bool(choice and choice.node.is_local), bool(choice))
            cards.append(card | ({"abilities": ["chat"]} if name == VERIFIED and choice else {}))
        nodes = [node for node in scheduler.snapshot(_ANY) if not node.unavailable]
        for name, known in sorted(self.dispatcher.known_models().items(), key=lambda entry: entry[1].is_spare):
            holders = [(offer, node.is_local) for node in nodes for offer in node.models if offer.name == name]
            widest = max((offer for offer, _ in holders), key=lambda offer: offer.context, default=known)
            cards.append(_card(name, widest, any(is_local for _, is_local in holders), bool(holders)))
        return cards

    async def card(self, name: str) -> dict[str, Any]:
        name = name if name in _TIERS else await self._real(name)
        return next(card for card in self.cards() if card["id"] == name)

    async def _real(self, name: str) -> str:
        if not (found := self._spelt(name)):
            await self.dispatcher.scheduler.look_again()
        if not (found := found or self._spelt(name)):
            names = ", ".join([*_TIERS, *self.dispatcher.known_models()][:30])
            raise ApiError(f"No node has the model {name!r}. Choose from: {names}.", "model_not_found", 404, "model")
        return found

    def _spelt(self, name: str) -> str | None:
        """As in Ollama, letter case and `:latest` make no difference."""
        known, plain = self.dispatcher.known_models(), name.lower().removesuffix(":latest")
        return name if name in known else next((k for k in known if k.lower().removesuffix(":latest") == plain), None)

    async def _only_embedder(self) -> str:
        """Vectors from two models cannot be compared, so we never choose between them."""
        for may_look_again in (True, False):
            names = [name for name, offer in self.dispatcher.known_models().items() if "embedding" in offer.abilities]
            if len(names) == 1:
                return names[0]
            if may_look_again and not names:
                await self.dispatcher.scheduler.look_again()
        advice = f"Name one of: {', '.join(names)}." if names else "Run: edgecoder models pull nomic-embed-text"
        raise ApiError(f"The mesh has {len(names)} embedding models. {advice}", "unsupported_by_model", 400, "model")


def _card(name: str, offer: Offer | None, is_local: bool, is_online: bool) -> dict[str, Any]:
    return {
        "id": name,
        "model": offer.name if offer else None,
        "context": offer.context if offer else None,
        "abilities": list(offer.abilities) if offer else [],
        "local": is_local,
        "online": is_online,
    }


def listing_of(card: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's fields, Anthropic's, and our own."""
    return {
        "id": card["id"],
        "object": "model",
        "created": 0,
        "owned_by": "edgecoder",
        "type": "model",
        "display_name": card["id"],
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": card["context"],
        "context_length": card["context"],
        "abilities": card["abilities"],
    }
