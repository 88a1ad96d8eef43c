"""The agent's loop: ask the model, run its calls, and hand the copy to the gates when it makes none."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Event, Notice, Stepped
from edgecoder.core.task import Source, Step
from edgecoder.models.offer import Offer
from edgecoder.models.reply import ModelReply
from edgecoder.repo.cascade import BudgetEnded, RepoCascade
from edgecoder.repo.strategies.agent import briefing, journal
from edgecoder.repo.strategies.agent.conversation import Conversation
from edgecoder.repo.strategies.agent.schemas import invented_tool
from edgecoder.repo.strategies.agent.steps import MOST_REPEATS, Stepper, only_repeat, room_for_a_result
from edgecoder.repo.strategies.agent.tools import Toolbox
from edgecoder.repo.strategies.base import Candidate, FixTask, Proposal, proposal_of
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.workspace.index import Index

_MOST_IDLE_TURNS = 3  # in a row, that end with no change that is new
_MOST_BRIEFING = 24_000  # characters
_LEAST_SECONDS = 120
_CUT = "Your reply reached its limit of tokens, and no call in it was run. Go on in smaller steps."
_ONLY_WROTE = "Code or calls that you quote in a reply are not run, so no file has changed. Call the tools now."
_IDLE = (
    "No file has changed since the last time. Look at the code with read_file, and change it with edit_file. "
    "If the change cannot be made, say why."
)


class Agent:
    """The `Strategy` for capable models."""

    def __init__(
        self, task: FixTask, cascade: RepoCascade, candidates: Candidates, model: Offer, past: Sequence[Event]
    ) -> None:
        self._task, self._cascade, self._candidates, self._model = task, cascade, candidates, model
        self._past = past
        self._steps = 0
        self.has_called = any(isinstance(event, Stepped) and event.reply.calls for event in past)
        self._emit, self._mode = cascade.record.emit, candidates.gates.mode
        seconds = max(_LEAST_SECONDS, 3 * candidates.gates.baseline.seconds)
        self._tools = Toolbox(task.workspace, task.kept or task.base, room_for_a_result(model), seconds)
        self._conversation = Conversation("", "", model.context, task.thinking)
        self._author: Source | None = None
        self._told = ""  # what we have said since the last step
        self._must_call = False  # for the next request, so that the engine holds the model to the form of a call
        self._stepper = Stepper(cascade, self._conversation, self._tools, task.base, self._leave_unjudged)

    async def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        await self._begin()
        has_ended_turn = self._resume()
        idle_turns = 0
        step: Step = "generate"
        while idle_turns < _MOST_IDLE_TURNS:
            started, stopped = time.monotonic(), None
            try:
                if not has_ended_turn:
                    await self._take_turn()
            except (BudgetEnded, EdgeCoderError) as error:
                if self._candidates.unjudged is None:
                    raise
                stopped = error  # what it has done so far may be enough
            judged = yield replace(self._proposal(step, started), is_cut_short=stopped is not None)
            if self._candidates.has_passed:
                return
            if stopped:
                raise stopped
            has_ended_turn, step, idle_turns = False, "repair", 0 if judged else idle_turns + 1
            slip = None if judged else self._slip_in(self._conversation.last_reply)
            self._must_call = slip is not None
            self._tell(self._findings_in(judged) if judged else slip or _IDLE)
        self._cascade.record.note("The agent stopped making changes.")

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        started = time.monotonic()
        self._tell(briefing.objection(advice) if advice else self._findings_in(candidate))
        await self._take_turn()
        return self._proposal("repair", started)

    def _slip_in(self, reply: str) -> str | None:
        """Say why a reply that was meant to change something did not."""
        return invented_tool(reply) or (_ONLY_WROTE if "```" in reply else None)

    def _findings_in(self, refused: Candidate) -> str:
        return briefing.findings_in(refused.report, self._candidates.gates.baseline, self._tools.room)

    async def _begin(self) -> None:
        self._cascade.pin(self._model)
        self._mode.widens_freely = True
        self._emit(Notice(f"The agent is working, with {self._model.name}."))
        room, task, conversation = min(_MOST_BRIEFING, self._model.context), self._task, self._conversation
        conversation.system = briefing.system_for(task, room)
        conversation.task = await asyncio.to_thread(briefing.opening_for, task, self._tools, self._candidates.all, room)

    def _resume(self) -> bool:
        """Replay the steps from before a crash. Return whether the last one ended a turn."""
        steps, files = journal.replay(self._past, self._tools.files)
        for step in steps:
            if step.told and self._conversation.turns:
                self._conversation.tell(step.told)
            self._conversation.add(step.reply, step.results)
            self._tools.seen.update(dict.fromkeys(step.quoted))
            self._stepper.call_ids.update(call.id for call in step.reply.calls)
        if steps:
            self._author, self._tools.files, self._steps = steps[-1].source, files, len(steps)
            self._candidates.unjudged = files if files.overlay else None
            self._emit(Notice(f"Going on after step {len(steps)}."))
        return bool(steps) and not steps[-1].reply.calls

    async def _take_turn(self) -> None:
        repeats = 0
        while repeats < MOST_REPEATS:
            reply = await self._ask()
            before, seen = self._tools.files, len(self._tools.seen)
            if said := " ".join(reply.text.split()):
                self._emit(Notice(f"{reply.source.model}: {said if len(said) < 400 else said[:400] + ' ...'}"))
            self.has_called |= bool(reply.calls)
            message, results = await self._stepper.act_on(reply)
            edits, quoted = journal.edits_between(before, self._tools.files), list(self._tools.seen)[seen:]
            self._steps += 1
            self._emit(Stepped(self._steps, reply.source, self._told, message, results, edits, quoted))
            self._author, self._told = reply.source, ""
            if not message.calls and not reply.was_cut:
                return
            if not message.calls:
                self._tell(_CUT)
            repeats = repeats + 1 if only_repeat(results) else 0
        self._emit(Notice("The agent is going round in circles, so its turn was ended."))

    async def _ask(self) -> ModelReply:
        if self._cascade.session.steps_left <= 0:
            self._mode.widen("more steps")
        must_call, self._must_call = self._must_call, False
        return await self._stepper.ask(lambda request: replace(request, must_call=must_call))

    def _leave_unjudged(self, files: Index) -> None:
        self._candidates.unjudged = files

    def _tell(self, text: str) -> None:
        self._conversation.tell(text)
        self._told = text

    def _proposal(self, step: Step, started: float) -> Proposal:
        assert self._author
        summary = self._conversation.last_reply
        return proposal_of(self._task.base, self._tools.files, self._author, step, started, summary, "builtin")
