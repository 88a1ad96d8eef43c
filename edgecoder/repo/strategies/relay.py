"""This node's small model tries the workflow first. If it fails, the agent takes over, and is told what was tried."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Escalated
from edgecoder.core.roles import emit_as
from edgecoder.core.task import EscalationReason
from edgecoder.repo.cascade import BudgetEnded, RepoCascade
from edgecoder.repo.strategies.base import Candidate, FixTask, Proposal, Strategy
from edgecoder.repo.strategies.candidates import Candidates
from edgecoder.repo.strategies.workflow.strategy import Workflow


class Relay:
    def __init__(self, task: FixTask, cascade: RepoCascade, candidates: Candidates, agent: Strategy) -> None:
        here = replace(
            cascade,
            options=replace(cascade.options, escalate=False),
            policy=replace(cascade.policy, may_escalate=False),
        )
        # Half of the steps are always left for the agent.
        self._steps = min(cascade.policy.first_attempts, cascade.session.steps_left // 2)
        self._cascade, self._candidates, self._agent = cascade, candidates, agent
        self._current: Strategy = Workflow(task, here, candidates, "mechanic")

    async def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        session, record, judged = self._cascade.session, self._cascade.record, None
        last_step = session.steps_left - self._steps
        reason: EscalationReason = "no_local_model"
        with suppress(StopAsyncIteration, BudgetEnded, EdgeCoderError):
            async with aclosing(self._current.changes()) as changes:
                while session.steps_left > last_step or self._candidates.has_passed:
                    judged = yield await changes.asend(judged)
                    reason = "attempts_exhausted"
        if self._candidates.has_passed:
            return
        record.escalation_reason = reason
        emit_as("coordinator", record.emit)(Escalated(reason, "Escalating: no attempt passed."))
        self._current, judged = self._agent, None
        with suppress(StopAsyncIteration):
            async with aclosing(self._agent.changes()) as changes:
                while True:
                    judged = yield await changes.asend(judged)

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        return await self._current.revise(candidate, advice)
