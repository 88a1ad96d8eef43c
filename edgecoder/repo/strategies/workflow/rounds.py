"""The judge's rounds: it objects, the fixer makes a small change, and that must pass every gate again."""

from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Notice
from edgecoder.core.task import Gate
from edgecoder.repo.gates.reviewer import opinion_on
from edgecoder.repo.strategies.workflow.drafter import Drafter, moved
from edgecoder.repo.strategies.workflow.prompts import EditRequest

MOST_ROUNDS = 5


async def review_the_best(drafter: Drafter) -> None:
    current, cascade = drafter.best, drafter.cascade
    for round in range(1, MOST_ROUNDS + 1):
        if current is None or current.report.failed:
            return
        try:
            opinion = await opinion_on(current.report.change, drafter.goal, cascade)
        except EdgeCoderError as error:
            current.report.add(Gate("review", "skipped", str(error)))
            return
        current.report.add(opinion.gate)
        cascade.emit(Notice(f"Review: {opinion.gate.detail}"))
        if not opinion.advice or round == MOST_ROUNDS or cascade.steps < 2:
            return
        move = EditRequest(moved(current.draft.place, current.index), 0.2, advice=opinion.advice)
        current = await drafter.attempt(move, current.index, None, "repair")
