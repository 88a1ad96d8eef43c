"""Notices when a running job has used 80% of its steps, its tokens or its time."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from edgecoder.core import codec
from edgecoder.core.config import JobsConfig
from edgecoder.core.events import Attempted, Spent
from edgecoder.core.pacing import cancel_all
from edgecoder.core.task import Options
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.ledger import Ledger
from edgecoder.jobs.resuming import events_in
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.repo.mode import step_limits
from edgecoder.repo.request import RepoRequest

_SHARE = 0.8


class BudgetWatch:
    """A job gets one warning in each run. A batch gets none, since each of its tasks has a budget of its own."""

    def __init__(self, ledger: Ledger, config: JobsConfig, warn: Callable[[Job, str], None]) -> None:
        self._ledger, self._config, self._warn = ledger, config, warn
        self._watching: dict[str, tuple[asyncio.Task[None], asyncio.Queue[int]]] = {}

    def hear(self, entry: Entry, job: Job) -> None:
        if entry.kind == "started" and job.kind != "batch":
            spent = asyncio.Queue[int]()
            self._watching[job.id] = asyncio.create_task(self._watch(job, entry.seq, spent)), spent
        elif entry.kind == "spent" and job.id in self._watching:
            self._watching[job.id][1].put_nowait(entry.data["tokens"]["completion_tokens"])
        elif entry.kind in ("finished", "requeued", "asked") and job.id in self._watching:
            self._watching.pop(job.id)[0].cancel()

    async def aclose(self) -> None:
        await cancel_all([task for task, _ in self._watching.values()])

    async def _watch(self, job: Job, started: int, spent: asyncio.Queue[int]) -> None:
        with suppress(StorageError):
            steps, tokens, seconds = await self._ledger.read(lambda tx: self._left_before_warning(tx, job, started))
            try:
                async with asyncio.timeout(seconds):
                    while steps > 0 and tokens > 0:
                        steps, tokens = steps - 1, tokens - await spent.get()
            except TimeoutError:
                self._warn(job, "time")
            else:
                self._warn(job, "steps" if steps <= 0 else "tokens")

    def _left_before_warning(self, tx: LedgerTransaction, job: Job, started: int) -> tuple[float, float, float]:
        history = list(tx.entries("job = ? AND seq < ? ORDER BY seq", [job.id, started]))
        asked, past = history[0].data, events_in(history)
        given = codec.load(Options, asked["options"]).budget
        budget = self._config.budget(given)
        assert budget.steps and budget.tokens and budget.seconds
        steps = budget.steps
        if asked.get("request"):
            _, steps = step_limits(codec.load(RepoRequest, asked["request"]), given, self._config)
        tokens = [event.tokens.completion_tokens for event in past if isinstance(event, Spent)]
        seconds = sum(event.attempt.seconds for event in past if isinstance(event, Attempted))
        return _SHARE * steps - len(tokens), _SHARE * budget.tokens - sum(tokens), _SHARE * budget.seconds - seconds
