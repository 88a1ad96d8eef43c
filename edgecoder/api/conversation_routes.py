"""The routes under /v1/conversation. Whoever calls them speaks as the dashboard, and so only to the added projects."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from aiohttp import web

from edgecoder.api.body import RequestModel, read_json
from edgecoder.api.delivery import send_events, server_event
from edgecoder.conversation import views
from edgecoder.conversation.history import DASHBOARD, Said
from edgecoder.conversation.service import Conversation

_TURNS_SHOWN = 100


class _NewMessage(RequestModel):
    text: str


@dataclass(frozen=True)
class ConversationRoutes:
    conversation: Conversation

    async def say(self, request: web.Request) -> web.Response:
        said = await read_json(request, _NewMessage, lambda given: Said(given.text, DASHBOARD))
        return web.json_response({"seq": await self.conversation.say(said)}, status=202)

    async def read(self, request: web.Request) -> web.Response:
        return web.json_response(
            await self.conversation.jobs.runs.ledger.read(lambda tx: views.turns(tx, 0, _TURNS_SHOWN))
        )

    async def events(self, request: web.Request) -> web.StreamResponse:
        """Each connection begins with the latest turns, so a page that reconnects has missed nothing."""

        async def stream() -> AsyncGenerator[str]:
            async with aclosing(self.conversation.follow(DASHBOARD, 0, _TURNS_SHOWN)) as items:
                async for item in items:
                    name = "turn" if "turn" in item else "activity"
                    yield server_event(name, item[name])

        return await send_events(request, stream())
