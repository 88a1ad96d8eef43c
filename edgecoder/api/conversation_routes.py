"""The routes under /v1/conversation. Whoever calls them speaks as the dashboard, and so only to the added projects."""

from dataclasses import dataclass

from aiohttp import web

from edgecoder.api.body import RequestModel, read_json
from edgecoder.conversation import views
from edgecoder.conversation.history import DASHBOARD, Said
from edgecoder.conversation.service import ConversationService

TURNS_SHOWN = 100


class _NewMessage(RequestModel):
    text: str


@dataclass(frozen=True)
class ConversationRoutes:
    conversation: ConversationService

    async def say(self, request: web.Request) -> web.Response:
        said = await read_json(request, _NewMessage, lambda given: Said(given.text, DASHBOARD))
        return web.json_response({"seq": await self.conversation.say(said)}, status=202)

    async def read(self, request: web.Request) -> web.Response:
        return web.json_response(
            await self.conversation.jobs.runs.ledger.read(lambda tx: views.turns(tx, 0, TURNS_SHOWN))
        )
