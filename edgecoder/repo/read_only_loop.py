"""A tool loop in which a model reads and searches a repository until it can answer. Nothing in it changes a file."""

from dataclasses import replace
from typing import Any

from edgecoder.core.errors import MissingError
from edgecoder.core.roles import acting_as
from edgecoder.models.offer import Offer
from edgecoder.models.reply import ModelReply
from edgecoder.repo.job import RepoJob
from edgecoder.repo.strategies.agent.conversation import Conversation
from edgecoder.repo.strategies.agent.schemas import READING_TOOLS, invented_tool
from edgecoder.repo.strategies.agent.steps import MOST_REPEATS, Stepper, only_repeat, room_for_a_result
from edgecoder.repo.strategies.agent.tools import Toolbox
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.workspace import Workspace

_LAST_STEP = "You can make no more calls. Give your answer now, from what you have read."
_CUT = "Your reply reached its limit of tokens. Give a shorter one."


async def workspace_for_reading(job: RepoJob) -> Workspace | None:
    """Open one that needs no toolchain, with paths from the repository's root. There is none without a sandbox.

    A job can open only one workspace, so a job that has one uses that.
    """
    try:
        return await job.workspace(Project("", None, []))
    except MissingError:
        return None


class ReadOnlyLoop:
    """`model` must call tools. From the first `answer` on, the job asks no other while that one is there."""

    def __init__(self, job: RepoJob, model: Offer, workspace: Workspace, files: Index, system: str, task: str) -> None:
        self._job, self._model = job, model
        self.tools = Toolbox(workspace, files, room_for_a_result(model), seconds=0)
        self._conversation = Conversation(system, task, model.context, job.config.repo.thinking, tools=READING_TOOLS)
        self._stepper = Stepper(job.cascade, self._conversation, self.tools, job.index)
        self.context: tuple[str, ...] = ()  # other texts that the task quotes, such as a file's old version

    def has_quoted(self, *paths: str) -> None:
        """Name the files that the task quotes, so that redaction can read all of each."""
        self.tools.seen.update(dict.fromkeys(paths))

    def tell(self, text: str) -> None:
        """Respond to the model's answer. The next `answer` goes on from there."""
        self._conversation.tell(text)

    async def answer(self, steps: int, schema: dict[str, Any] | None = None) -> ModelReply:
        """Return the first reply that makes no call, within that many steps and the job's budget.

        The last step offers no tools, and holds the reply to `schema`. Raises BudgetEnded or an EdgeCoderError.
        """
        job, stepper = self._job, self._stepper
        job.cascade.pin(self._model)
        stepper.quoted = self.context
        repeats = 0
        while min(steps, job.session.steps_left) > 1 and repeats < MOST_REPEATS:
            steps -= 1
            reply = await stepper.ask()
            with acting_as("evaluator"):  # a search is a run in the sandbox, which is logged
                message, results = await stepper.act_on(reply)
            if message.calls:
                repeats = repeats + 1 if only_repeat(results) else 0
            elif slip := _CUT if reply.was_cut else invented_tool(reply.text, READING_TOOLS):
                self.tell(slip)
                repeats += 1
            else:
                return reply
        return await self._last_step(schema)

    async def _last_step(self, schema: dict[str, Any] | None) -> ModelReply:
        conversation = self._conversation
        if conversation.turns:
            conversation.tell(_LAST_STEP)
        else:
            conversation.task += f"\n\n{_LAST_STEP}"
        reply = await self._stepper.ask(lambda request: replace(request, tools=(), schema=schema))
        with acting_as("evaluator"):
            await self._stepper.act_on(reply)
        return reply
