"""The routes that editors call."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from edgecoder.api import delivery
from edgecoder.api.body import RequestModel, read_json
from edgecoder.api.checked_answer import answer_with_loop
from edgecoder.api.dialects.base import Reply
from edgecoder.api.dialects.messages import Messages
from edgecoder.api.models import ModelResolver, listing_of, page_of
from edgecoder.api.served_model import AUTOMATIC, VERIFIED, alias_in
from edgecoder.api.shown_events import shown_events
from edgecoder.core.chat import ChatRequest, EmbedRequest, Output, Request
from edgecoder.core.errors import InputError
from edgecoder.core.pacing import Feed
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.traffic import TrafficRecorder
from edgecoder.models.pool import Placement
from edgecoder.models.tokens import likely_tokens
from edgecoder.solver import task_in_chat
from edgecoder.solver.message_parts import MessageParts

S = TypeVar("S", bound=RequestModel)


@dataclass(frozen=True)
class EditorRoutes:
    models: ModelResolver
    jobs: Jobs

    async def list_models(self, request: web.Request) -> web.Response:
        return web.json_response(page_of(self.models.served_models()))

    async def show_model(self, request: web.Request) -> web.Response:
        return web.json_response(listing_of(await self.models.served_model(request.match_info["name"])))

    def handler_for(self, name: str, schema: type[S], translate: Callable[[S], Reply]) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            return await self.answer(request, name, await read_json(request, schema, translate))

        return handle

    async def answer(self, request: web.Request, name: str, reply: Reply) -> web.StreamResponse:
        """`name` is the route's, in the record of traffic."""
        reply.model = alias_in(reply.model) or reply.model
        refuse_unreadable_parts(reply.request)
        feed: Feed[Placement | Output] = Feed()
        if parts := await _task_to_verify(reply):
            produce = partial(answer_with_loop, self.jobs, parts, reply, feed.add)
        else:
            needs = await self.models.requirements(reply.model, reply.request)
            asked = (
                reply.request if isinstance(reply.request, EmbedRequest) else replace(reply.request, joins_text=True)
            )
            events = shown_events(self.models.dispatcher.stream(needs, asked, reply.streams_calls), reply)
            produce = partial(feed.pour, TrafficRecorder(self.jobs.runs).count(events, name))
        return await delivery.send(request, reply, feed, produce)


async def count_tokens(request: web.Request) -> web.Response:
    count = await read_json(request, Messages, lambda asked: likely_tokens(asked.as_ours()))
    return web.json_response({"input_tokens": count})


def refuse_unreadable_parts(chat: Request) -> None:
    """Refuse a part that no model can read, if the user has just sent it. Elsewhere, a note replaces it."""
    newest = chat.newest if isinstance(chat, ChatRequest) else []
    if kind := next((message.left_out for message in newest if message.role == "user"), None):
        raise InputError(f"Only text and images can be sent, and the message has a part of type {kind!r}.")


async def _task_to_verify(reply: Reply) -> MessageParts | None:
    chat = reply.request
    if not isinstance(chat, ChatRequest):
        return None
    if reply.model == VERIFIED:
        return await asyncio.to_thread(task_in_chat.task_of, chat)
    if reply.model == AUTOMATIC and not reply.offers_tools and task_in_chat.may_be_a_task(chat):
        return await asyncio.to_thread(task_in_chat.clear_task_of, chat)
    return None
