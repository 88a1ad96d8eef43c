"""A model can be said to call tools, while its server refuses them or garbles its calls. It then gets the workflow."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from edgecoder.models.engines.base import Rejected
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.strategies.agent.strategy import Agent
from edgecoder.repo.strategies.base import Candidate, Proposal, Strategy


class Fallback:
    def __init__(self, agent: Agent, workflow: Strategy, cascade: RepoCascade) -> None:
        self._agent, self._workflow, self._cascade = agent, workflow, cascade
        self._current: Strategy = agent

    async def changes(self) -> AsyncGenerator[Proposal, Candidate | None]:
        why, judged = "The model called no tool.", None
        try:
            with suppress(StopAsyncIteration):
                async with aclosing(self._agent.changes()) as changes:
                    while True:
                        judged = yield await changes.asend(judged)
        except Rejected as refusal:
            if self._agent.has_called:
                raise
            why = str(refusal)
        if self._agent.has_called:
            return
        self._cascade.record.note(f"{why} The workflow took over from the agent. See `edgecoder models check`.")
        self._current, judged = self._workflow, None
        with suppress(StopAsyncIteration):
            async with aclosing(self._workflow.changes()) as changes:
                while True:
                    judged = yield await changes.asend(judged)

    async def revise(self, candidate: Candidate, advice: str) -> Proposal:
        return await self._current.revise(candidate, advice)
