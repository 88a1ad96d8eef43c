"""Resolves the model name in a request to the models that may serve it."""

from dataclasses import dataclass, replace
from typing import Any

from edgecoder.api.errors import ApiError
from edgecoder.api.served_model import ALIASES, VERIFIED, ServedModel, alias_in, plain_name
from edgecoder.core.chat import ChatRequest, EmbedRequest, FillRequest, Request
from edgecoder.core.events import ignore
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.mesh.scheduling.routing import RouteRequest
from edgecoder.mesh.scheduling.scheduler import PlacementSearch
from edgecoder.models.fill import split_at_marks
from edgecoder.models.pool import ModelRequirements

_ANY = ModelRequirements("interactive")


def _chat_needs(base: ModelRequirements) -> list[ModelRequirements]:
    if base.model or base.tier:
        return [base]
    by_tier = [replace(base, tier="coordinator"), replace(base, tier="edge")]
    return by_tier if base.abilities == {"chat"} else [*by_tier, replace(base, spares=True)]


def _fill_needs(base: ModelRequirements, request: FillRequest) -> list[ModelRequirements]:
    """This machine comes first, however quick a peer may be, because editors ask at every keystroke."""
    able = replace(base, abilities=frozenset({"chat", "fill"}))
    here, anywhere = [replace(able, place="here"), replace(able, place="here", spares=True)], [able]
    if request.suffix:
        return [*here, *anywhere, replace(able, spares=True)]
    if len(split_at_marks(request.prompt)) > 1:
        return [*here, *anywhere, replace(base, place="here"), base]
    return [here[0], replace(base, place="here"), *anywhere, base]


@dataclass(frozen=True)
class ModelResolver:
    dispatcher: Dispatcher

    async def requirements(self, name: str, request: Request) -> list[ModelRequirements]:
        """List the kinds of model that may serve the request, best first."""
        base = replace(_ANY, tier=ALIASES[name]) if name in ALIASES else replace(_ANY, model=await self._resolve(name))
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

    def served_models(self) -> list[ServedModel]:
        """List the aliases, as they would be served now, and then every real model."""
        scheduler, served = self.dispatcher.scheduler, []
        for name, tier in ALIASES.items():
            need, *fallbacks = _chat_needs(replace(_ANY, tier=tier))
            search = PlacementSearch(RouteRequest(need, 0), ignore, fallbacks)
            if choice := scheduler.decide(search, even_if_full=True).choice:
                offer = choice.offer
                abilities = ("chat",) if name == VERIFIED else offer.abilities
                served.append(
                    ServedModel(name, offer.name, offer.context, abilities, choice.node.is_local, True, offer.loaded)
                )
            else:
                served.append(ServedModel(name))
        nodes = [node for node in scheduler.snapshot(_ANY) if not node.unavailable]
        for name, known in sorted(self.dispatcher.known_models().items(), key=lambda entry: entry[1].is_spare):
            holders = [(offer, node.is_local) for node in nodes for offer in node.models if offer.name == name]
            widest = max((offer for offer, _ in holders), key=lambda offer: offer.context, default=known)
            is_here = any(is_local for _, is_local in holders)
            state = (is_here, bool(holders), any(offer.loaded for offer, _ in holders))
            served.append(ServedModel(name, widest.name, widest.context, widest.abilities, *state))
        return served

    async def served_model(self, name: str) -> ServedModel:
        name = alias_in(name) or await self._resolve(name)
        return next(model for model in self.served_models() if model.id == name)

    async def _resolve(self, name: str) -> str:
        if not (found := self._find(name)):
            await self.dispatcher.scheduler.look_again()
        if not (found := found or self._find(name)):
            names = ", ".join([*ALIASES, *self.dispatcher.known_models()][:30])
            raise ApiError(f"No node has the model {name!r}. Choose from: {names}.", "model_not_found", 404, "model")
        return found

    def _find(self, name: str) -> str | None:
        known, plain = self.dispatcher.known_models(), plain_name(name)
        return name if name in known else next((k for k in known if plain_name(k) == plain), None)

    async def _only_embedder(self) -> str:
        """Vectors from two models cannot be compared, so we never choose between them."""
        for may_look_again in (True, False):
            names = [name for name, offer in self.dispatcher.known_models().items() if "embedding" in offer.abilities]
            if len(names) == 1:
                return names[0]
            if may_look_again and not names:
                await self.dispatcher.scheduler.look_again()
        pull = "Run: edgecoder models pull nomic-embed-text (with no Ollama, hf:sentence-transformers/all-MiniLM-L6-v2)"
        advice = f"Name one of: {', '.join(names)}." if names else pull
        raise ApiError(f"The mesh has {len(names)} embedding models. {advice}", "unsupported_by_model", 400, "model")


def listing_of(model: ServedModel) -> dict[str, Any]:
    """An entry of /v1/models holds OpenAI's fields, Anthropic's, and our own."""
    return {
        "id": model.id,
        "object": "model",
        "created": 0,
        "owned_by": "edgecoder",
        "type": "model",
        "display_name": model.id,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "max_input_tokens": model.context,
        "context_length": model.context,
        "abilities": model.abilities,
    }


def page_of(models: list[ServedModel]) -> dict[str, Any]:
    listed = list(map(listing_of, models))
    return {"object": "list", "data": listed, "has_more": False, "first_id": models[0].id, "last_id": models[-1].id}
