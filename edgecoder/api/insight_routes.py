"""The routes under /v1/insights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from edgecoder.api.body import RequestModel, read_json
from edgecoder.core.config import Config
from edgecoder.insights.decisions import decide
from edgecoder.insights.finder import find_insights
from edgecoder.insights.notes import project_notes
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.transaction import LedgerTransaction


class _InsightDecision(RequestModel):
    accept: bool


def insights_view(tx: LedgerTransaction, config: Config) -> dict[str, Any]:
    insights, projects = find_insights(tx, config), project_notes(tx)
    return {"insights": [each.to_dict() for each in insights], "projects": [each.to_dict() for each in projects]}


@dataclass(frozen=True)
class InsightRoutes:
    ledger: Ledger
    config: Config
    home: Path

    async def list_insights(self, request: web.Request) -> web.Response:
        return web.json_response(await self.ledger.read(lambda tx: insights_view(tx, self.config)))

    async def decide(self, request: web.Request) -> web.Response:
        id, accept = request.match_info["id"], await read_json(request, _InsightDecision, lambda given: given.accept)
        insight = await self.ledger.write(lambda tx: decide(tx, self.config, self.home, id, accept))
        return web.json_response(insight.to_dict())
