"""The two ways to get an answer: from excerpts alone, or from a model that goes on to search and read."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.task import Source
from edgecoder.core.text import list_some
from edgecoder.models.offer import Offer
from edgecoder.models.reply import ModelReply
from edgecoder.models.structured import ReplySchema, constrained
from edgecoder.repo.ask.citations import read_answer
from edgecoder.repo.ask.excerpts import Leads, excerpts_of
from edgecoder.repo.excerpts import shortened, system_message
from edgecoder.repo.job import RepoJob
from edgecoder.repo.read_only_loop import ReadOnlyLoop
from edgecoder.repo.request import Citation
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code, is_test
from edgecoder.repo.workspace.workspace import Workspace

_TRIES = 2
_LEAST_ROOM = 600
_MOST_OPENING = 16_000  # characters
_FILES_NAMED = 60
_STEPS_TO_MEND = 3
_KEPT_FOR_MENDING = 1
_ROLE = "You answer questions about a code base."
_WITH_TOOLS = (
    f"{_ROLE} Search and read until you are sure, and do not guess: the excerpts that you start with were chosen by a "
    "program, and may miss the point. Then reply with no call. Answer briefly, and cite the lines that show it as "
    "path:line, with the whole path. If the code does not hold the answer, say so."
)
_UNCITED = "Your answer cites no line that exists. Give it again, and cite the lines that show it as path:line."
_MISCITED = "These lines do not exist: {}. Check them, and give your whole answer again."


@dataclass
class Answering:
    """It keeps the best answer so far, so that a budget which ends loses nothing."""

    job: RepoJob
    question: str
    leads: Leads
    text: str = ""
    citations: list[Citation] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)  # citations of lines that do not exist
    source: Source | None = None

    async def from_excerpts(self) -> None:
        for turn in range(_TRIES):
            self._take(await self.job.cascade.ask(partial(self._request, 0.7 if turn else 0.0)))
            if self.text and self.citations:
                return

    async def with_tools(self, model: Offer, workspace: Workspace) -> None:
        index, room = self.job.index, min(_MOST_OPENING, model.context // 2)
        excerpts = await asyncio.to_thread(excerpts_of, self.leads, index, room)
        opening = excerpts.text or f"No excerpt matches the question's words. The files are: {_files_of(index)}"
        task = self._prompt(opening, "", room)
        system = system_message(_WITH_TOOLS, index, next(iter(excerpts.paths), ""), room).content
        # The loop pins its cascade to one model, and the job's own must stay free to fall back on another.
        job = replace(self.job, cascade=replace(self.job.cascade))
        loop = ReadOnlyLoop(job, model, workspace, index, system, task)
        loop.has_quoted(*excerpts.paths)
        self._take(await loop.answer(job.session.steps_left - _KEPT_FOR_MENDING))
        if (self.wrong or not (self.text and self.citations)) and not job.session.used_up:
            loop.tell(_MISCITED.format(", ".join(self.wrong[:5])) if self.wrong else _UNCITED)
            self._take(await loop.answer(_STEPS_TO_MEND))

    def _take(self, reply: ModelReply) -> None:
        text, citations, wrong = read_answer(reply.text, self.job.index)
        if (bool(text), bool(citations)) >= (bool(self.text), bool(self.citations)):
            self.text, self.citations, self.wrong, self.source = text, citations, wrong, reply.source

    def _prompt(self, excerpts: str, form: str, room: int) -> str:
        story = shortened(self.job.earlier.story, room // 2, room)
        return "\n\n".join(filter(None, [excerpts, story, form, f"Question: {self.question}"]))

    def _request(self, temperature: float, room: int) -> ChatRequest:
        index = self.job.index
        excerpts = excerpts_of(self.leads, index, room + _LEAST_ROOM)
        # A small model copies an example of the form, so there is none.
        form = "Use these excerpts alone. Reply in JSON, with your `answer`, and as `sources` a list of file:line."
        system = system_message(_ROLE, index, next(iter(excerpts.paths), ""), room)
        messages = (system, Message("user", self._prompt(excerpts.text, form, room)))
        whole = tuple(map(index.text, excerpts.paths))
        return ChatRequest(messages, 700, temperature, schema=_schema_citing(excerpts.labels), context=whole)


def _files_of(index: Index) -> str:
    return list_some(sorted(index.paths, key=lambda path: (not is_code(path), is_test(path))), _FILES_NAMED)


def _schema_citing(labels: list[str]) -> dict[str, Any]:
    class CitedAnswer(ReplySchema):
        answer: Annotated[str, constrained(maxLength=1200)]
        sources: Annotated[list[Annotated[str, constrained(enum=labels or [""])]], constrained(minItems=1, maxItems=3)]

    return CitedAnswer.model_json_schema()
