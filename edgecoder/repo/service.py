"""Runs `fix`, `review` or `ask` on a repository, in a private folder that is gone when the job is."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from filelock import FileLock, Timeout

from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.core.files import remove
from edgecoder.models.pool import ModelStreams
from edgecoder.models.session import ModelSession
from edgecoder.repo.ask.command import ask
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.earlier import starting_point
from edgecoder.repo.fix import fix
from edgecoder.repo.goal import intent_of_request
from edgecoder.repo.job import AgentSupport, RepoJob, RepoOrder
from edgecoder.repo.mode import JobMode, step_limits
from edgecoder.repo.project_context import ContextFile
from edgecoder.repo.project_file import with_project_file
from edgecoder.repo.request import Answer, RepoResult
from edgecoder.repo.review.command import review
from edgecoder.repo.strategies.outside.models import ServeModels
from edgecoder.repo.workspace.git import open_repository
from edgecoder.repo.workspace.secret_holders import secret_holders
from edgecoder.sandbox.process import finish
from edgecoder.solver.escalation import options_for_repository
from edgecoder.solver.record import TaskRecord


@dataclass(frozen=True)
class RepoService:
    config: Config
    pool: ModelStreams
    folder: Path  # in the node's home folder
    serve_models: ServeModels | None = None  # outside agents need it

    async def work(self, order: RepoOrder, emit: Emit) -> RepoResult | Answer:
        request, options = order.request, order.options
        intent = intent_of_request(request)
        steps, most_steps = step_limits(request, options.budget, self.config.jobs)
        budget = replace(self.config.jobs.budget(options.budget), steps=steps)
        session, record = ModelSession(budget, emit, order.past), TaskRecord.after(order.past, emit)
        if intent != "question" and (options.budget.steps or 0) > most_steps:
            record.note(f"Mechanic mode allows only {most_steps} steps. For more, leave out --mode.")
        wants_best_model = request.mode == "genius" or intent in ("question", "review")
        policy = options_for_repository(self.config, options, wants_best_model)
        git = await open_repository(Path(request.folder))
        if intent != "question":
            order = replace(order, request=with_project_file(request, record.note))
        async with self._private_folder() as private:
            earlier = await starting_point(git, private / "snapshot", request.chain, record.note)
            index = earlier.done.after
            holders = cache(partial(secret_holders, index))
            cascade = RepoCascade(self.pool, options, policy, session, record, earlier.context, holders)
            mode = JobMode(request.mode, request.may_widen, most_steps - steps, session, record)
            agents = AgentSupport(request.search_path, self.serve_models, ContextFile.of(git.root, self.folder.parent))
            kept = self.folder.parent / "cache"
            job = RepoJob(order, self.config, index, session, record, cascade, emit, mode, earlier, agents, kept)
            if intent == "question":
                return await ask(job, request.text)
            if intent == "review":
                return await review(job, request.text if request.command == "review" else "")
            return await fix(job)

    @asynccontextmanager
    async def _private_folder(self) -> AsyncIterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        private = self.folder.resolve() / uuid.uuid4().hex[:12]
        with FileLock(f"{private}.lock"):
            try:
                await asyncio.to_thread(self.sweep)
                private.mkdir()
                yield private
            finally:
                await finish(asyncio.to_thread(remove, private, f"{private}.lock"))

    def sweep(self) -> None:
        """Removes the folders of processes that were killed."""
        for lock in self.folder.glob("*.lock"):
            with suppress(Timeout), FileLock(lock, timeout=0):
                remove(lock.with_suffix(""), lock)
