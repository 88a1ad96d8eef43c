"""The model endpoint in an outside agent's sandbox. It has the routes for chats, and none for anything else."""

import asyncio
import socket
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api import delivery
from edgecoder.api.body import read_json
from edgecoder.api.dialects import ollama_listing
from edgecoder.api.dialects.base import Reply
from edgecoder.api.dialects.chat import ChatCompletion
from edgecoder.api.dialects.gemini import GenerateContent
from edgecoder.api.dialects.messages import Messages
from edgecoder.api.dialects.ollama import EmptyRequest, OllamaChat, OllamaGenerate
from edgecoder.api.dialects.responses import Responses
from edgecoder.api.editor import count_tokens, refuse_unreadable_parts
from edgecoder.api.errors import ApiError
from edgecoder.api.guard import has_secret, with_errors_answered
from edgecoder.api.models import listing_of, page_of
from edgecoder.api.ollama_routes import version
from edgecoder.api.paths import lenient_pattern
from edgecoder.api.served_model import ServedModel
from edgecoder.api.shown_events import ModelEvent, shown_events
from edgecoder.core import serving
from edgecoder.core.chat import ChatRequest
from edgecoder.core.pacing import Feed
from edgecoder.models.tokens import likely_tokens
from edgecoder.repo.strategies.outside.catalog import MODEL
from edgecoder.repo.strategies.outside.models import AgentModels

_MOST_CONNECTIONS = 32  # each takes one of the node's descriptors, and may hold a request of 32 MB


async def serve_job(listener: socket.socket, key: str, models: AgentModels) -> None:
    """Runs until it is cancelled. The key dies with it, since nothing else knows it."""
    app = web.Application()
    for method, path, handler in _JobEndpoint(models).routes():
        app.router.add_route(method, lenient_pattern(path), with_errors_answered(partial(_with_key, key, handler)))
    app.router.add_route("*", r"/{rest:[\s\S]*}", with_errors_answered(_not_offered))
    runner, loop = serving.runner_for(app), asyncio.get_running_loop()
    await runner.setup()
    assert runner.server
    listener.setblocking(False)
    try:
        while True:
            with suppress(ConnectionError):
                connection, _ = await loop.sock_accept(listener)
                if len(runner.server.connections) < _MOST_CONNECTIONS:
                    await loop.connect_accepted_socket(runner.server, connection)
                else:
                    connection.close()
                    await asyncio.sleep(0.01)  # or a flood of connections would keep the watchdog from running
    finally:
        await runner.cleanup()


async def _with_key(key: str, handler: Handler, request: web.Request) -> web.StreamResponse:
    if not has_secret(request, key):
        raise ApiError("Send this job's key, which is in OPENAI_API_KEY.", "invalid_api_key", 401)
    return await handler(request)


async def _not_offered(request: web.Request) -> web.Response:
    raise ApiError(f"There is no route {request.path[:200]}. A job's endpoint serves only chats.", "unknown_url", 404)


@dataclass(frozen=True)
class _JobEndpoint:
    models: AgentModels

    def routes(self) -> list[tuple[str, str, Handler]]:
        offer = self.models.offer
        served = ServedModel(MODEL, offer.name, offer.context, offer.abilities) if offer else ServedModel(MODEL)
        chats: dict[str, Any] = {"chat/completions": ChatCompletion, "responses": Responses, "messages": Messages}
        chats |= {"api/chat": OllamaChat, "api/generate": OllamaGenerate}
        return [
            *(("POST", path, partial(self._chat, schema, schema.reply)) for path, schema in chats.items()),
            ("POST", "messages/count_tokens", count_tokens),
            ("POST", "v1beta/models/{model:[^/]+}:{method:generateContent|streamGenerateContent}", self._gemini),
            ("POST", "v1beta/models/{model:[^/]+}:countTokens", _count_for_gemini),
            ("GET", "models", _always(page_of([served]))),
            ("GET", "models/{name:.*[^/]}", _always(listing_of(served))),
            ("GET", "api/tags", _always({"models": [ollama_listing.as_installed(served)]})),
            ("POST", "api/show", _always(ollama_listing.as_shown(served))),
            ("GET", "api/version", version),
        ]

    async def _gemini(self, request: web.Request) -> web.StreamResponse:
        is_streamed = request.match_info["method"] == "streamGenerateContent"
        return await self._chat(GenerateContent, lambda asked: asked.reply(MODEL, is_streamed), request)

    async def _chat(
        self, schema: Any, translate: Callable[[Any], Reply | EmptyRequest], request: web.Request
    ) -> web.StreamResponse:
        reply = await read_json(request, schema, translate)
        if isinstance(reply, EmptyRequest):
            return web.json_response(reply.body)
        if not isinstance(chat := reply.request, ChatRequest):
            raise ApiError("A job's endpoint serves only chats. Leave out `raw` and `suffix`.", "invalid_request", 400)
        refuse_unreadable_parts(chat)
        feed: Feed[ModelEvent] = Feed()
        events = shown_events(self._events(chat), reply)
        return await delivery.send(request, reply, feed, partial(feed.pour, events))

    async def _events(self, chat: ChatRequest) -> AsyncGenerator[ModelEvent]:
        feed: Feed[ModelEvent] = Feed()
        async with aclosing(feed.batches(partial(self.models.ask, chat, feed.add), serving.STALL_SECONDS)) as batches:
            async for batch in batches:
                for event in batch:
                    yield event


async def _count_for_gemini(request: web.Request) -> web.Response:
    count = await read_json(request, GenerateContent, lambda asked: likely_tokens(asked.as_ours()))
    return web.json_response({"totalTokens": count})


def _always(body: dict[str, Any]) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        return web.json_response(body)

    return answer
