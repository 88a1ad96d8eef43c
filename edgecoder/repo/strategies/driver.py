"""Drives any strategy: its proposals go through the gates, and then the best one goes to the reviewer."""

from contextlib import aclosing

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.core.task import Gate
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.gates.reviewer import opinion_on
from edgecoder.repo.strategies.base import Strategy
from edgecoder.repo.strategies.candidates import Candidates

_MOST_REVIEWS = 5


async def run_strategy(strategy: Strategy, candidates: Candidates) -> None:
    async with aclosing(strategy.changes()) as changes:
        judged = None
        while True:
            try:
                proposal = await changes.asend(judged)
            except StopAsyncIteration:
                return
            judged = await candidates.judge(proposal)


async def review_the_best(strategy: Strategy, candidates: Candidates, cascade: RepoCascade, may_fail: bool) -> None:
    """When the reviewer objects, the strategy revises its change, which must then pass every gate again.

    `may_fail` is for a goal that none of the user's tests shows to be met.
    """
    current = candidates.best
    for review in range(1, _MOST_REVIEWS + 1):
        if current is None or current.report.failed:
            return
        if cascade.session.steps_left <= 0 and candidates.gates.mode.widens_freely:
            candidates.gates.mode.widen("more steps")
        try:
            opinion = await opinion_on(current.report.change, candidates.gates.goal.text, cascade, may_fail)
        except EdgeCoderError as error:
            current.report.add(Gate("review", "skipped", str(error)))
            return
        current.report.add(opinion.gate)
        cascade.record.emit(Notice(f"Review: {opinion.gate.detail}"))
        if not opinion.advice or review == _MOST_REVIEWS or cascade.session.steps_left < 2:
            return
        current = await candidates.judge(await strategy.revise(current, opinion.advice))
