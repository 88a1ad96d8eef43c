"""Keeps work away from a peer that keeps failing, for longer each time."""

import random
import time
from collections.abc import Callable

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60.0


def jittered(seconds: float) -> float:
    """Nodes that failed together should not all return at the same moment."""
    return seconds * random.uniform(0.75, 1.25)


class CircuitBreaker:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures = 0
        self._open_until = 0.0

    @property
    def pause_left(self) -> float:
        return max(0.0, self._open_until - self._clock())

    @property
    def on_trial(self) -> bool:
        """After a pause, the peer gets one job at a time until one succeeds."""
        return self._failures > 0

    def failed(self) -> None:
        if not self.pause_left:  # jobs that were in flight together are one failure
            self._open_until = self._clock() + jittered(min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**self._failures))
            self._failures = min(self._failures + 1, 10)

    def succeeded(self) -> None:
        self._failures, self._open_until = 0, 0.0
