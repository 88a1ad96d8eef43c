"""What every kind of job on a repository starts from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgecoder.config import Config
from edgecoder.events import Emit, Event
from edgecoder.repo.index import Index
from edgecoder.repo.project import Project, find_project
from edgecoder.repo.request import RepoRequest, RepoResult
from edgecoder.repo.site import Site, open_site
from edgecoder.repo.writer import Writer
from edgecoder.task import CheckCount, Language, Options, Usage, Verdict


@dataclass(frozen=True)
class RepoOrder:
    id: str
    request: RepoRequest
    options: Options
    answer: str | None = None  # the user's, to the job's question
    past: Sequence[Event] = ()  # of a job that resumes


@dataclass(frozen=True)
class Engagement:
    order: RepoOrder
    config: Config
    index: Index
    writer: Writer
    emit: Emit
    deadline: float  # by the event loop's clock

    def project(self, hints: Iterable[str]) -> Project:
        request = self.order.request
        return find_project(self.index, Path(request.folder), request.test_command, hints)

    async def site(self, project: Project) -> Site:
        order = self.order
        return await open_site(self.index, project, order.request, order.options.python, self.config, self.emit)

    @property
    def usage(self) -> Usage:
        tokens = self.writer.record.tokens
        return Usage(tokens["edge"], tokens["coordinator"])

    def result(self, verdict: Verdict, language: Language, **more: Any) -> RepoResult:
        record = self.writer.record
        head = (self.order.id, verdict, language, "", record.plan, CheckCount(), None)
        escalation = (record.escalated, record.escalation_reason)
        return replace(RepoResult(*head, *escalation, record.attempts, self.usage, record.notes, record.routes), **more)
