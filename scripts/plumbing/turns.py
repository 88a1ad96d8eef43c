"""Measures rivals in turns, so that a change in the machine's load falls on all alike."""

import statistics
import time
from collections.abc import Callable, Sequence


def medians(measures: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """Return each measure's median. The first round is not counted, and every other round runs backwards."""
    samples: list[list[float]] = [[] for _ in measures]
    for number in range(rounds + 1):
        for measure, taken in list(zip(measures, samples, strict=True))[:: -1 if number % 2 else 1]:
            taken.append(measure())
    return [statistics.median(taken[1:]) for taken in samples]


def timed(action: Callable[[], object], pause: float = 0.0) -> Callable[[], float]:
    def measure() -> float:
        time.sleep(pause)
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return measure
