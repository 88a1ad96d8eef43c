"""Runs an outside agent in rounds. The gates judge what each round leaves, and the next one hears what they found."""

import re
import time
from collections.abc import AsyncGenerator
from dataclasses import replace

from edgecoder.core.task import Source, Step
from edgecoder.models.engines.base import DEFAULT_CONTEXT
from edgecoder.models.reply import ModelReply
from edgecoder.repo.cascade import BudgetEnded, RepoCascade
from edgecoder.repo.excerpts import shortened
from edgecoder.repo.strategies.agent import briefing
from edgecoder.repo.strategies.agent.schemas import headline
from edgecoder.repo.strategies.base import Candidate, Proposal, proposal_of
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.outside.models import AgentModels
from edgecoder.repo.strategies.outside.process import AgentProcess, RoundResult
from edgecoder.repo.strategies.outside.task_file import task_text
from edgecoder.sandbox.process import last_line

_MOST_IDLE_ROUNDS = 2  # in a row, that end with no change that is new
_MOST_ROOM = 24_000  # characters
_LONGEST_SUMMARY = 1500
_SECONDS_FOR_GATES = 10
_CODE = re.compile(r"^(`{3,}).*?(?:^\1|\Z)", re.M | re.S)
_IDLE = "No file has changed since the tests last ran, whatever was said. Edit the files now."


class OutsideAgent:
    def __init__(self, process: AgentProcess, cascade: RepoCascade, candidates: Candidates, rounds: int) -> None:
        model = process.task.agent_model
        self._process, self._cascade, self._candidates, self._model = process, cascade, candidates, model
        self._task, self._name, self._status = process.task, process.agent.name, process.task.status
        self._most_rounds, self._rounds = rounds, 0
        self._files = self._task.kept or self._task.base
        self._room = min(_MOST_ROOM, model.context if model else DEFAULT_CONTEXT)
        self._trouble = ""  # how the last round ended, if not by the agent's own choice
        self._dropped = ""
        self._can_go_on = True

    async def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        self._candidates.gates.mode.widens_freely, self._candidates.unjudged_by = True, self._name
        if self._model:
            self._cascade.pin(self._model)
        feedback, idle_rounds = "", 0
        while True:
            judged = yield await self._round("repair" if feedback else "generate", feedback)
            if self._candidates.has_passed:
                return
            idle_rounds = 0 if judged else idle_rounds + 1
            if self._cascade.session.used_up and not self._can_go_on:
                raise BudgetEnded
            if ending := self._why_stop(judged is not None, idle_rounds):
                self._cascade.record.note(f"{self._name} {ending}")
                return
            findings = [self._findings_in(refused) for refused in self._candidates.all[-1:]]
            feedback = "\n\n".join(filter(None, [self._dropped, *findings, "" if judged else _IDLE]))

    def _why_stop(self, is_new: bool, idle_rounds: int) -> str:
        """An agent that crashed gets another round only if it had got somewhere."""
        if self._trouble and not (is_new and self._can_go_on):
            return self._trouble
        if idle_rounds >= _MOST_IDLE_ROUNDS:
            return "stopped making changes."
        return "has had its last round ([agents] rounds)." if self._rounds >= self._most_rounds else ""

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        return await self._round("repair", briefing.objection(advice) if advice else self._findings_in(candidate))

    def _findings_in(self, refused: Candidate) -> str:
        return briefing.findings_in(refused.report, self._candidates.gates.baseline, self._room // 2)

    async def _round(self, step: Step, feedback: str) -> Proposal:
        started, task, gates = time.monotonic(), self._task, self._candidates.gates
        self._rounds += 1
        self._status.add(self._name, f"round {self._rounds}" + (f", with {self._model.name}" if self._model else ""))
        models = AgentModels(self._model, self._cascade, gates.mode, task.thinking, self._tell_of)
        text = task_text(task, self._process.agent.recipe, self._files, feedback, self._room)
        # The agent is stopped in time for the gates to judge what it has done.
        left = self._cascade.session.seconds_left
        seconds = max(1, int(left / 2), int(left - _SECONDS_FOR_GATES - 5 * gates.baseline.seconds))
        done = await self._process.run(self._files, text, models, seconds)
        if done.run.outcome == "timeout" and done.run.seconds >= seconds:
            self._cascade.session.ended = "time"
        self._files, self._trouble = done.files, _trouble_in(done, models)
        self._can_go_on = done.run.exit_code is not None and not models.is_spent
        self._status.add(self._name, self._trouble)
        self._dropped = done.dropped and f"{done.dropped}."
        if self._dropped:
            self._cascade.record.note(f"{self._name}: {self._dropped}")
        self._candidates.unjudged = done.files if done.files.overlay != task.base.overlay else None
        said = _prose_in(models.last_reply.text) if models.last_reply else done.run.stdout[-100_000:].strip()
        author = models.last_reply.source if models.last_reply else Source(task.node, self._name, "edge")
        summary = shortened(said, _LONGEST_SUMMARY, _LONGEST_SUMMARY)
        proposal = proposal_of(task.base, done.files, author, step, started, summary, self._name)
        return replace(proposal, is_cut_short=bool(self._trouble))

    def _tell_of(self, reply: ModelReply) -> None:
        """An agent's own output differs from one to the next, but what its model says and calls does not."""
        lines = [" ".join(_prose_in(reply.text).split()), *map(headline, reply.calls)]
        self._status.add(self._name, *map(self._task.workspace.runner.relative, lines))


def _prose_in(text: str) -> str:
    return _CODE.sub("", text).strip()


def _trouble_in(done: RoundResult, models: AgentModels) -> str:
    """Some agents exit with status 0 after a request has failed."""
    run = done.run
    if run.exit_code is None:
        return f"was stopped: {last_line(run.stderr)}."
    if models.is_spent:
        return "was stopped: used up the job's budget."
    if models.last_error:
        return f"got no answer from a model. {models.last_error}"
    if run.exit_code:
        return f"ended with status {run.exit_code}: {last_line(run.stderr.strip() or run.stdout)[:300] or 'no output'}"
    return ""
