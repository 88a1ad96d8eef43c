"""Runs a job on a repository and records it, so that a crash at any point leaves one branch or none."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgecoder.core import codec
from edgecoder.core.events import Emit
from edgecoder.core.task import Options
from edgecoder.jobs import transitions
from edgecoder.jobs.job import Entry
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.own_loop import on_own_loop
from edgecoder.jobs.resuming import events_in, since_last_retry
from edgecoder.jobs.scoring import scores_for
from edgecoder.jobs.transaction import Change
from edgecoder.models.pool import ModelStreams
from edgecoder.repo.job import RepoOrder
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.service import RepoService
from edgecoder.repo.workspace.deliver import make_branch
from edgecoder.repo.workspace.git import open_repository


@dataclass(frozen=True)
class RepositoryJobs:
    ledger: Ledger
    service: RepoService

    async def run(self, id: str, emit: Emit) -> tuple[dict[str, Any], Change]:
        started, history = time.monotonic(), await self._history(id)
        order = _order_for(id, history)
        result = next((entry.data["result"] for entry in history if entry.kind == "committed"), None)
        result = result or await self._work(order, emit)
        if result.get("question"):
            return result, lambda tx: transitions.ask_the_user(tx, id, result["question"], result)
        if result.get("commit"):
            await make_branch(await open_repository(Path(order.request.folder)), result["branch"], result["commit"])
        is_good = result["verdict"] in ("verified", "ran") or bool(result.get("citations"))
        return result, transitions.with_result(id, result, is_good, started, self.service.config.node.name)

    async def _work(self, order: RepoOrder, emit: Emit) -> dict[str, Any]:
        async def work(pool: ModelStreams, emit: Emit) -> Any:
            return codec.dump(await replace(self.service, pool=pool).work(order, emit))

        result: dict[str, Any] = await on_own_loop(work, self.service.pool, emit)
        if result.get("gates"):
            result["scores"] = scores_for(since_last_retry(await self._history(order.id)), result)
        if result.get("commit"):
            await self.ledger.write(lambda tx: tx.append(order.id, "committed", {"result": result}))
        return result

    async def _history(self, id: str) -> list[Entry]:
        await self.ledger.flush()
        return await self.ledger.read(lambda tx: tx.history(tx.find(id)))


def _order_for(id: str, history: list[Entry]) -> RepoOrder:
    asked = history[0].data
    answer = next((entry.data["text"] for entry in reversed(history) if entry.kind == "answered"), None)
    request, options = codec.load(RepoRequest, asked["request"]), codec.load(Options, asked["options"])
    return RepoOrder(id, request, options, answer, events_in(history))
