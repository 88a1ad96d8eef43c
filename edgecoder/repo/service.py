"""Takes a job on a repository, in a private folder that is gone when the job is."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.core.config import Config
from edgecoder.core.events import Attempted, Emit, Spent
from edgecoder.core.files import remove
from edgecoder.models.pool import ModelPool
from edgecoder.repo.ask.command import ask
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.fix import fix
from edgecoder.repo.goal import intent_of
from edgecoder.repo.job import RepoJob, RepoOrder
from edgecoder.repo.request import ALLOWANCES, Answer, RepoResult
from edgecoder.repo.review.command import review
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.snapshot import take_snapshot
from edgecoder.sandbox.process import finish
from edgecoder.solve.record import TaskRecord


@dataclass(frozen=True)
class RepoService:
    config: Config
    pool: ModelPool
    folder: Path

    async def work(self, order: RepoOrder, emit: Emit) -> RepoResult | Answer:
        request, budget = order.request, self.config.jobs.budget(order.options.budget)
        assert budget.steps and budget.tokens and budget.seconds
        spent = [event for event in order.past if isinstance(event, Spent)]
        steps = min(budget.steps, ALLOWANCES[request.mode].steps) - len(spent)
        tokens = budget.tokens - sum(each.tokens.completion_tokens for each in spent)
        seconds = budget.seconds - sum(event.attempt.seconds for event in order.past if isinstance(event, Attempted))
        deadline = asyncio.get_running_loop().time() + seconds

        intent = {"ask": "question", "review": "review"}.get(request.command) or intent_of(request.text)
        wants_the_best = request.mode == "genius" or intent in ("question", "review")
        cascade = RepoCascade(self.pool, order.options, TaskRecord.after(order.past, emit), emit, steps, tokens)
        cascade.tier = "coordinator" if wants_the_best and not order.options.model else "edge"
        git = await open_repository(Path(request.folder))
        async with self._room() as room:
            job = RepoJob(
                order, self.config, Index(await take_snapshot(git, room / "snapshot")), cascade, emit, deadline
            )
            if intent == "question":
                return await ask(job, request.text)
            if intent == "review":
                return await review(job, request.text if request.command == "review" else "")
            return await fix(job)

    @asynccontextmanager
    async def _room(self) -> AsyncIterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        room = self.folder.resolve() / uuid.uuid4().hex[:12]
        with FileLock(f"{room}.lock"):
            try:
                await asyncio.to_thread(self.sweep)
                room.mkdir()
                yield room
            finally:
                await finish(asyncio.to_thread(remove, room, f"{room}.lock"))

    def sweep(self) -> None:
        """Removes the rooms of processes that were killed."""
        for lock in self.folder.glob("*.lock"):
            with suppress(Timeout), FileLock(lock, timeout=0):
                remove(lock.with_suffix(""), lock)
