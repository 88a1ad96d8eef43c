"""The routes of Ollama's own API, through which any tool with an Ollama setting reaches the mesh."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api.body import RequestModel, read_json
from edgecoder.api.dialects import ollama_listing
from edgecoder.api.dialects.base import Reply
from edgecoder.api.dialects.ollama import EmptyRequest, NamedModel
from edgecoder.api.dialects.ollama_reply import OllamaEmbedReply
from edgecoder.api.editor import EditorRoutes
from edgecoder.api.errors import ApiError
from edgecoder.api.served_model import ALIASES
from edgecoder.core.chat import ChatRequest, EmbedRequest, Message
from edgecoder.core.errors import InputError
from edgecoder.mesh.transport.messages import RELEASE
from edgecoder.models.pool import NothingFits

S = TypeVar("S", bound=RequestModel)

# Clients refuse an old server, so we give the version of Ollama whose program is tested with these routes.
OLLAMA_VERSION = "0.24.0"
_PING = ChatRequest((Message("user", "Hi"),), max_tokens=1)
_SHORTEST_CUT = 100  # characters


async def version(request: web.Request) -> web.Response:
    return web.json_response({"version": OLLAMA_VERSION, "edgecoder": RELEASE})


@dataclass(frozen=True)
class OllamaRoutes:
    editor: EditorRoutes

    async def tags(self, request: web.Request) -> web.Response:
        served = [model for model in self.editor.models.served_models() if model.model]
        return web.json_response({"models": list(map(ollama_listing.as_installed, served))})

    async def running(self, request: web.Request) -> web.Response:
        served = [model for model in self.editor.models.served_models() if model.loaded and model.id not in ALIASES]
        return web.json_response({"models": list(map(ollama_listing.as_running, served))})

    async def show(self, request: web.Request) -> web.Response:
        if not (name := await read_json(request, NamedModel, lambda asked: asked.model or asked.name)):
            raise InputError("Name a model in `model`.")
        return web.json_response(ollama_listing.as_shown(await self.editor.models.served_model(name)))

    async def refuse_change(self, request: web.Request) -> web.Response:
        raise ApiError(
            "This is EdgeCoder, whose API cannot pull, change or delete models. `ollama list` shows what the mesh has. "
            "To add a model, run `edgecoder models pull NAME` on the machine that is to run it. For any other change, "
            "use that machine's own Ollama.",
            "forbidden",
            403,
        )

    def handler_for(self, name: str, schema: type[S], translate: Callable[[S], Reply | EmptyRequest]) -> Handler:
        async def answer(request: web.Request) -> web.StreamResponse:
            asked = await read_json(request, schema, translate)
            if isinstance(asked, EmptyRequest):
                await self._load(asked)
                return web.json_response(asked.body)
            while True:
                try:
                    return await self.editor.answer(request, name, asked)
                except NothingFits:
                    if not (isinstance(asked, OllamaEmbedReply) and asked.truncates and _shorten(asked)):
                        raise

        return answer

    async def _load(self, asked: EmptyRequest) -> None:
        """Nothing is ever unloaded, since other people share the model."""
        models = self.editor.models
        served = await models.served_model(asked.model)
        if asked.loads and served.can("chat") and not served.loaded:
            async with aclosing(models.dispatcher.stream(await models.requirements(served.id, _PING), _PING)) as events:
                async for _ in events:
                    pass


def _shorten(reply: Reply) -> bool:
    """Cut the longest texts by a quarter, and say whether any was left to cut. Only the engine knows what fits."""
    assert isinstance(reply.request, EmbedRequest)
    limit = max(map(len, reply.request.texts)) * 3 // 4
    reply.request = replace(reply.request, texts=tuple(_cut(text, limit) for text in reply.request.texts))
    return limit >= _SHORTEST_CUT


def _cut(text: str, limit: int) -> str:
    """Cut between lines or words if we can, since redaction might not know the first half of a secret."""
    if len(text) <= limit:
        return text
    ends = (text.rfind(gap, limit // 2, limit) for gap in "\n ,")
    return text[: next((end for end in ends if end > 0), limit)]
