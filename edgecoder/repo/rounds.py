"""The judge's rounds: it objects, the fixer makes a small change, and that must pass every gate again."""

from edgecoder.errors import EdgeCoderError
from edgecoder.events import Notice
from edgecoder.repo.fixer import Fixer, moved
from edgecoder.repo.judge import opinion_on
from edgecoder.repo.prompts import Move
from edgecoder.task import Gate

MOST_ROUNDS = 5


async def review_the_best(fixer: Fixer) -> None:
    current, writer = fixer.best, fixer.writer
    for round in range(1, MOST_ROUNDS + 1):
        if current is None or current.trial.failed:
            return
        try:
            opinion = await opinion_on(current.trial.change, fixer.goal, writer)
        except EdgeCoderError as error:
            current.trial.add(Gate("review", "skipped", str(error)))
            return
        current.trial.add(opinion.gate)
        writer.emit(Notice(f"Review: {opinion.gate.detail}"))
        if not opinion.advice or round == MOST_ROUNDS or writer.steps < 2:
            return
        move = Move(moved(current.draft.place, current.index), 0.2, advice=opinion.advice)
        current = await fixer.attempt(move, current.index, None, "repair")
