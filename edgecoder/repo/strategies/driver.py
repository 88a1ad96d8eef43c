"""Drives any strategy: its proposals go through the gates, and then the best one goes to the reviewer."""

from contextlib import aclosing

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.core.roles import acting_as, emit_as
from edgecoder.core.task import Gate
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.gates.reviewer import opinion_on
from edgecoder.repo.strategies.base import Candidate, Strategy
from edgecoder.repo.strategies.candidates import Candidates

_MOST_REVIEWS = 5
_MOST_REPAIRS = 3
_CUT_SHORT = Gate(
    "review", "failed", "the agent failed or was stopped before it was done, and no review found the goal met"
)


async def run_strategy(strategy: Strategy, candidates: Candidates) -> None:
    async with aclosing(strategy.changes()) as changes:
        judged = None
        while True:
            try:
                with acting_as("builder"):
                    proposal = await changes.asend(judged)
            except StopAsyncIteration:
                return
            judged = await candidates.judge(proposal)


async def review_the_best(strategy: Strategy, candidates: Candidates, cascade: RepoCascade, may_fail: bool) -> None:
    """When the reviewer objects, the strategy revises its change, which must then pass every gate again.

    `may_fail` is for a goal that none of the user's tests shows to be met. A change that was cut short, or that was
    found not to meet such a goal, fails until a review says otherwise.
    """
    current, mode = candidates.best, candidates.gates.mode
    doubt = _CUT_SHORT if may_fail and current and current.proposal.is_cut_short else None
    tested = "" if may_fail else "The tests that the goal is about failed before this change, and pass with it.\n\n"
    for review in range(1, _MOST_REVIEWS + 1):
        if current is None or current.report.failed:
            return
        if doubt:
            current.report.add(doubt)
        if cascade.session.steps_left <= 0 and mode.widens_freely:
            mode.widen("more steps")
        try:
            opinion = await opinion_on(current.report.change, candidates.gates.goal.text, cascade, may_fail, tested)
        except EdgeCoderError as error:
            current.report.add(doubt or Gate("review", "skipped", str(error)))
            return
        current.report.add(doubt if doubt and opinion.gate.status == "skipped" else opinion.gate)
        doubt = current.report.failed
        emit_as("reviewer", cascade.record.emit)(Notice(f"Review: {opinion.gate.detail}"))
        if opinion.advice and cascade.session.steps_left < 2 and mode.widens_freely:
            mode.widen("more steps")
        if not opinion.advice or review == _MOST_REVIEWS or cascade.session.steps_left < 2:
            return
        current = await _revised(current, opinion.advice, strategy, candidates)


async def _revised(candidate: Candidate, advice: str, strategy: Strategy, candidates: Candidates) -> Candidate | None:
    """The agent hears what the gates find in its revision, as it did for its first change."""

    async def revise(candidate: Candidate, advice: str) -> Candidate | None:
        with acting_as("builder"):
            proposal = await strategy.revise(candidate, advice)
        return await candidates.judge(proposal)

    revised = await revise(candidate, advice)
    for _ in range(_MOST_REPAIRS):
        if not (revised and revised.report.failed and revised.proposal.agent != "workflow"):
            break
        revised = await revise(revised, "")
    return revised
