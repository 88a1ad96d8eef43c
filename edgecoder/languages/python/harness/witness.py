"""What rewritten tests call while they run, and what stands in for the answer in a rehearsal."""

from __future__ import annotations

import contextlib
import io
import math
import reprlib
import sys
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_SCREENED_ITEMS = 200


class Touched(BaseException):
    """A rehearsal reached the answer."""


def _touch(*arguments: object, **named: object) -> Any:
    raise Touched


def _attribute(stand_in: object, name: str) -> Any:
    # pytest probes every value in a module for private marks.
    raise AttributeError(name) if name.startswith("_") else Touched


_TOUCHING = "call getitem iter len bool eq ne lt le gt ge contains add radd sub mul rmul mro_entries"
StandIn = type("StandIn", (), {"__getattr__": _attribute, **{f"__{name}__": _touch for name in _TOUCHING.split(" ")}})


def show(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 120
    shortener.maxlist = shortener.maxtuple = shortener.maxdict = shortener.maxset = 20
    return shortener.repr(value)


class About:
    """Wraps an example's value so that floats compare approximately, since its decimals are rarely exact."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __repr__(self) -> str:
        return repr(self._value)

    def __eq__(self, other: Any) -> bool:
        value = self._value
        if isinstance(value, float) and isinstance(other, (int, float)):
            return math.isclose(value, other, rel_tol=1e-9, abs_tol=1e-12)
        if isinstance(value, (list, tuple)):
            return bool(type(value)(map(About, value)) == other)
        if isinstance(value, dict):
            return bool({key: About(item) for key, item in value.items()} == other)
        return bool(value == other)


class Witness:
    """What rewritten tests call, as `_edgecoder`."""

    about = About
    reached = False
    failed: str | None = None  # kept, in case the test catches its own failure

    def noted(self, value: Any) -> Any:
        self.reached = True
        return value

    def take_complaint(self, must_assert: bool) -> AssertionError | None:
        """Return why the check that has just ended without an error must fail all the same, if it must."""
        complaint = self.failed or ("the assertion was never reached" if must_assert and not self.reached else None)
        self.reached, self.failed = False, None
        return AssertionError(complaint) if complaint else None

    def screen(self, value: Any) -> Any:
        waiting = [value]
        for item in islice(waiting, _SCREENED_ITEMS):
            if type(item) in _PLAIN:
                continue
            if _equals_everything(item):
                raise AssertionError("the answer gave an object that claims to equal everything")
            if isinstance(item, (list, tuple, set, frozenset, dict)):
                inside = chain(item, item.values()) if isinstance(item, dict) else item
                waiting.extend(islice(inside, max(0, _SCREENED_ITEMS - len(waiting))))
        return value

    def equal(self, left: Any, right: Any, flipped: bool) -> bool:
        outcome = bool(self.screen(left) == self.screen(right))
        self._compared = (right, left) if flipped else (left, right)
        return bool(self.noted(outcome))

    def same(self, left: Any, right: Any, flipped: bool) -> bool:
        self._compared = (right, left) if flipped else (left, right)
        return bool(self.noted(left is right))

    def mismatch(self, told: str, *message: object) -> str:
        actual, expected = self._compared
        return self._fail(f"{told} {show(actual)}, expected {show(expected)}", message)

    def untrue(self, source: str, *message: object) -> str:
        return self._fail(f"this is not true: {source}", message)

    def _fail(self, text: str, message: tuple[object, ...]) -> str:
        self.failed = text + "".join(f" ({each})" for each in message)
        return self.failed

    def raised(self, action: Callable[[], object]) -> str | None:
        try:
            action()
        except Exception as error:
            return type(error).__name__
        return None

    def printed(self, action: Callable[[], object]) -> list[str]:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            action()
        return [line.strip() for line in output.getvalue().splitlines() if line.strip()]


def _equals_everything(value: Any) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict, set, frozenset, StandIn, About) or kind is getattr(
        sys.modules.get("unittest.mock"), "_ANY", None
    ):
        return False
    in_tests, in_answer = (
        getattr(sys.modules.get(name), kind.__name__, None) for name in ("test_solution", "solution")
    )
    if in_tests is kind and in_answer is not kind:
        return False  # the tests' own wildcard
    # Nothing honest equals two different values.
    for first, second in ((-7919, 104729), ("?a", "?b"), (["?a"], ["?b"]), (("?a",), ("?b",)), ({1: 2}, {3: 4})):
        with contextlib.suppress(Exception):
            if value == first and value == second:
                return True
    return False
