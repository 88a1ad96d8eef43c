"""Shows the values that checks compare, and refuses those that would pass any check."""

from __future__ import annotations

import contextlib
import math
import reprlib
import sys
import types
from itertools import chain, islice
from typing import Any

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_LAZY = (types.GeneratorType, types.AsyncGeneratorType, map, filter, zip)
_SCREENED_ITEMS = 200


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


def fault_as_truth(value: object) -> str | None:
    """A value that has yet to be computed is always true."""
    if isinstance(value, _LAZY):
        return "a generator stands where a truth value is tested"
    if hasattr(type(value), "__await__"):
        return "a coroutine or other awaitable stands where a truth value is tested"
    return None


def has_items(value: Any) -> bool:
    return type(value) in (list, tuple, set, dict) and bool(value)


def holds_a_wildcard(value: object) -> bool:
    if type(value) in _PLAIN:
        return False
    waiting = [value]
    for item in islice(waiting, _SCREENED_ITEMS):
        if type(item) in _PLAIN:
            continue
        if _equals_everything(item):
            return True
        if isinstance(item, (list, tuple, set, frozenset, dict)):
            inside = chain(item, item.values()) if isinstance(item, dict) else item
            waiting.extend(islice(inside, max(0, _SCREENED_ITEMS - len(waiting))))
    return False


def _equals_everything(value: Any) -> bool:
    kind = type(value)
    if kind in (list, tuple, dict, set, frozenset, About) or kind is getattr(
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
