"""What every kind of job on a repository starts from."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgecoder.core.config import Config
from edgecoder.core.events import Emit, Event
from edgecoder.core.task import CheckCount, Options, Verdict
from edgecoder.languages.names import ResultLanguageName
from edgecoder.models.session import ModelSession
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.earlier import Earlier
from edgecoder.repo.mode import JobMode
from edgecoder.repo.project_context import ContextFile
from edgecoder.repo.request import RepoRequest, RepoResult
from edgecoder.repo.search.nearness import Nearness
from edgecoder.repo.search.ranking import ranked_places
from edgecoder.repo.strategies.outside.models import ServeModels
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.project import Project, find_project
from edgecoder.repo.workspace.workspace import Workspace, open_workspace
from edgecoder.solver.record import TaskRecord

if TYPE_CHECKING:
    from edgecoder.repo.search.meaning import MeaningSearch


@dataclass(frozen=True)
class RepoOrder:
    id: str
    request: RepoRequest
    options: Options
    answer: str | None = None  # the user's answer to the job's question
    past: Sequence[Event] = ()  # the events of a job that resumes


@dataclass(frozen=True)
class AgentSupport:
    search_path: str  # the user's PATH, where an outside agent is looked for
    serve_models: ServeModels | None
    context_file: ContextFile


@dataclass(frozen=True)
class RepoJob:
    order: RepoOrder
    config: Config
    index: Index
    session: ModelSession
    record: TaskRecord
    cascade: RepoCascade
    emit: Emit
    mode: JobMode
    earlier: Earlier
    agents: AgentSupport
    cache: Path  # a folder for what may be kept between jobs

    @cached_property
    def meaning(self) -> "MeaningSearch":
        from edgecoder.repo.search.meaning import MeaningSearch  # numpy is slow to import

        where = (self.cascade.pool, self.index, self.cache, self.order.options.escalate)
        return MeaningSearch(self.config.search, *where, self.emit, self.record.note, self.cascade.secret_holders)

    async def nearness_to(self, text: str) -> Nearness:
        if self.config.search.meaning:
            await self.cascade.prepare()
        return await self.meaning.near(text, self.session.seconds_left)

    def suggest_by_meaning(self) -> None:
        """From now on, a model's search that finds no line is answered with the nearest places."""

        async def suggest(text: str) -> list[Place]:
            nearness = await self.nearness_to(text)
            return await asyncio.to_thread(ranked_places, text, self.index, nearness) if nearness.files else []

        self.index.suggest = suggest

    def project(self, hints: Iterable[str]) -> Project:
        request = self.order.request
        return find_project(self.index, Path(request.folder), request.test_command, hints)

    async def workspace(self, project: Project) -> Workspace:
        order = self.order
        return await open_workspace(self.index, project, order.request, order.options.python, self.config, self.emit)

    def result(self, verdict: Verdict, language: ResultLanguageName, **more: Any) -> RepoResult:
        record, chain = self.record, self.order.request.chain
        more = {"follows": chain.follows if chain else None} | more
        head = (self.order.id, verdict, language, "", record.plan, CheckCount(), None)
        escalation = (record.escalated, record.escalation_reason)
        return replace(
            RepoResult(*head, *escalation, record.attempts, self.session.usage, record.notes, record.routes), **more
        )
