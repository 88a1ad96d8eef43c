"""The exchange with a model about one portion of a change: in the tool loop if it is capable, or else without tools."""

from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.core.roles import acting_as
from edgecoder.models.offer import Offer
from edgecoder.repo.excerpts import system_message
from edgecoder.repo.job import RepoJob
from edgecoder.repo.read_only_loop import ReadOnlyLoop
from edgecoder.repo.review import prompts
from edgecoder.repo.review.limits import ReviewLimits
from edgecoder.repo.review.portions import Portion
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.workspace import Workspace

_ROOMY = 2400  # with less, the cascade has found that a prompt did not fit


@dataclass
class ReviewDialogue:
    job: RepoJob
    portion: Portion
    goal: str
    changed: list[str]
    files: Index
    window: int
    limits: ReviewLimits
    _loop: ReadOnlyLoop | None = None
    _has_begun: bool = False
    _turns: list[Message] = field(default_factory=list)  # since the last fresh question, if there is no loop
    _quoted: list[str] = field(default_factory=list)

    @property
    def has_tools(self) -> bool:
        return self._loop is not None

    def give_tools(self, model: Offer, workspace: Workspace) -> None:
        role, folder = prompts.ROLE + prompts.WITH_TOOLS, workspace.project.folder
        role += f" The tools' paths start from {folder}/." if folder else ""
        task = f"{prompts.task_for(self.portion, self.goal, self.changed, self.window // 4)}\n\n{prompts.FORM}"
        self._loop = ReadOnlyLoop(self.job, model, workspace, self.files, self._system(role, self.window).content, task)
        self._loop.context = self.portion.whole_texts

    def has_quoted(self, path: str) -> None:
        self._quoted.append(path)
        if self._loop:
            self._loop.has_quoted(path)

    async def ask(self, text: str, steps: int, schema: dict[str, Any] | None = None, goes_on: bool = False) -> str:
        """With `goes_on`, the text is about the model's last reply. Raises BudgetEnded or an EdgeCoderError."""
        with acting_as("reviewer"):
            if self._loop:
                if self._has_begun:
                    self._loop.tell(text)
                try:
                    reply = await self._loop.answer(steps, schema)
                except EdgeCoderError as error:  # a server may refuse tools
                    self.job.emit(Notice(f"{error} Going on without tools."))
                    self._loop = None
                else:
                    self._has_begun = True
                    return reply.text
            turns = [*(self._turns if goes_on else ()), Message("user", text)]
            reply = await self.job.cascade.ask(lambda room: self._request(turns, schema, room))
            self._turns = [*turns, Message("assistant", reply.text or "...")]
            return reply.text

    def _system(self, role: str, room: int) -> Message:
        return system_message(role, self.files, self.portion.files[0].path, room)

    def _request(self, turns: list[Message], schema: dict[str, Any] | None, room: int) -> ChatRequest:
        task = prompts.task_for(self.portion, self.goal, self.changed, room, is_narrow=room < _ROOMY)
        messages = (self._system(prompts.ROLE, room), Message("user", f"{task}\n\n{turns[0].content}"), *turns[1:])
        context = (*self.portion.whole_texts, *map(self.files.text, self._quoted))
        tokens, effort = min(self.limits.reply_tokens, self.window // 4), self.job.config.repo.thinking or "none"
        return ChatRequest(messages, tokens, 0.0, schema=schema, effort=effort, context=context)
