"""The routes for the dashboard's files, its live feed, and Prometheus metrics."""

import asyncio
import mimetypes
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from edgecoder.api.body import RequestModel, read_json
from edgecoder.api.control import Controls
from edgecoder.api.conversation_routes import TURNS_SHOWN
from edgecoder.api.delivery import send_events, server_event
from edgecoder.api.errors import ApiError
from edgecoder.api.guard import Guard
from edgecoder.api.insight_routes import insights_view
from edgecoder.conversation.history import DASHBOARD
from edgecoder.core.errors import InputError
from edgecoder.jobs import sends, tally_tables, views
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.figures import RANGES, figures
from edgecoder.jobs.following import await_change
from edgecoder.jobs.metrics import Metrics
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.usage import usage

_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_FEED_SECONDS = 0.2
_FIGURES_SECONDS = 2.0
_USAGE_DAYS = 30


class _SignIn(RequestModel):
    code: str


@dataclass(frozen=True)
class MonitoringRoutes:
    controls: Controls
    guard: Guard
    metrics: Metrics

    async def redirect(self, request: web.Request) -> web.Response:
        return web.Response(status=302, headers={"Location": "/dashboard/"})

    async def page(self, request: web.Request) -> web.Response:
        """The files hold none of this node's data, so they need no key."""
        name = request.match_info["name"] or "index.html"
        file = next((file for file in files("edgecoder").joinpath("dashboard").iterdir() if file.name == name), None)
        if file is None:
            raise ApiError("The dashboard has no such file.", "unknown_url", 404)
        kind = mimetypes.types_map.get(f".{name.rpartition('.')[2]}")
        return web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8", headers=_PAGE_HEADERS)

    async def sign_in(self, request: web.Request) -> web.Response:
        if not self.controls.sign_ins.redeem(await read_json(request, _SignIn, lambda given: given.code)):
            raise ApiError("This link is used or old. Run `edgecoder dashboard` again.", "invalid_api_key", 401)
        return web.json_response({"key": self.guard.dashboard_key})

    async def feed(self, request: web.Request) -> web.StreamResponse:
        period = request.query.get("range", "day")
        if period not in RANGES:
            raise InputError(f"`range` must be one of {', '.join(RANGES)}.")
        return await send_events(request, self._snapshots(period))

    async def prometheus(self, request: web.Request) -> web.Response:
        local_models, ledger = self.controls.local_models, self.controls.jobs.runs.ledger
        counts: dict[str, int] = {}
        with suppress(StorageError):
            counts = await ledger.read(LedgerTransaction.counts)
        online = [peer.address is not None for peer in self.controls.dispatcher.scheduler.peers.values()]
        text = self.metrics.exposition(counts, sum(local_models.slots.work().values()), online, ledger.problem is None)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _figures(self, period: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        ledger = self.controls.jobs.runs.ledger
        charts, editor = await ledger.read(lambda tx: figures(tx, period))
        if not charts["is_counting"]:
            return charts, editor
        with suppress(StorageError):  # the page shows the ledger's problem
            await ledger.write(tally_tables.recount)
        return await ledger.read(lambda tx: figures(tx, period))

    def _usage_and_insights(self, tx: LedgerTransaction) -> dict[str, Any]:
        totals, by_day = (usage(tx, _USAGE_DAYS, by_day) for by_day in (False, True))
        insights = insights_view(tx, self.controls.jobs.solver.config)
        return {"usage": {"days": _USAGE_DAYS, "rows": totals, "by_day": by_day}, "insights": insights}

    async def _snapshots(self, period: str) -> AsyncGenerator[str]:
        """Each snapshot is complete, so a page that reconnects has missed nothing. `turns` holds only new ones.

        They share one stream, since a browser allows a host only six connections for all its tabs.
        """
        seen = 0
        ledger, previous = self.controls.jobs.runs.ledger, dict[str, Any]()
        figures_at, last_send, outbound = -_FIGURES_SECONDS, None, dict[str, Any]()
        while True:
            change = ledger.next_change()
            if time.monotonic() >= figures_at + _FIGURES_SECONDS:
                figures_at, (charts, editor) = time.monotonic(), await self._figures(period)
                slow = await ledger.read(self._usage_and_insights)
            jobs, send = await ledger.read(lambda tx: (views.overview(tx), sends.latest_send(tx)))
            if send != last_send:  # each of those entries holds a whole task, so they are not read for nothing
                last_send = send
                outbound = await ledger.read(lambda tx: sends.sends(tx) | {"receivers": sends.receivers(tx)})
            storage = [{"kind": "storage", "text": str(ledger.problem)}] if ledger.problem else []
            talk = await self.controls.conversation.look(DASHBOARD, seen, TURNS_SHOWN)
            seen = talk.head
            if talk.turns:
                yield server_event("turns", talk.turns)
            snapshots = {
                "node": self.controls.describe(),
                "jobs": jobs,
                "outbound": outbound | {"editor": editor, "range": period},
                "stats": charts | {"alerts": storage + charts["alerts"]},
                "activity": talk.activity,
                **slow,
            }
            for name, snapshot in snapshots.items():
                if snapshot != previous.get(name):
                    yield server_event(name, snapshot)
            previous = snapshots
            await asyncio.sleep(_FEED_SECONDS)
            await await_change(change)
