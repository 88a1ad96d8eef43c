"""Takes a job on a repository, in a private folder that is gone when the job is."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.config import Config
from edgecoder.events import Attempted, Emit, Spent
from edgecoder.files import remove
from edgecoder.repo.ask import ask
from edgecoder.repo.engagement import Engagement, RepoOrder
from edgecoder.repo.fix import fix
from edgecoder.repo.git import open_repository
from edgecoder.repo.index import Index
from edgecoder.repo.intake import intent_of
from edgecoder.repo.request import ALLOWANCES, Answer, RepoResult
from edgecoder.repo.review import review
from edgecoder.repo.snapshot import take_snapshot
from edgecoder.repo.writer import Writer
from edgecoder.sandbox.process import finish
from edgecoder.solver.crew import Crew
from edgecoder.solver.record import Record


@dataclass(frozen=True)
class Workshop:
    config: Config
    crew: Crew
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
        writer = Writer(self.crew, order.options, Record.after(order.past, emit), emit, steps, tokens)
        writer.tier = "coordinator" if wants_the_best and not order.options.model else "edge"
        git = await open_repository(Path(request.folder))
        async with self._room() as room:
            job = Engagement(
                order, self.config, Index(await take_snapshot(git, room / "snapshot")), writer, emit, deadline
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
