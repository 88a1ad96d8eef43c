"""Turns the examples that solver/checks/examples.py finds in a task into test source."""

import builtins
import re
from abc import ABC, abstractmethod
from typing import ClassVar

# A task in any language may mention these, as in "sorted(xs)", without asking for them.
COMMON_FUNCTIONS = frozenset(dir(builtins))
CALL = re.compile(r"(?<![\w$])([A-Za-z_$][\w$]*+)\(")
STRING = r"""'(?>(?:[^'\\\n]|\\.){0,2000})'|"(?>(?:[^"\\\n]|\\.){0,2000})\""""
_WORDS = re.compile(rf"{STRING}|\w++")


class ExampleChecks(ABC):
    spellings: ClassVar[dict[str, str]]  # how the language writes "true", "false", "null" and "none"

    def __init__(self, names: set[str]) -> None:
        self.names = names  # the functions that an example may call; any, if empty
        self.lines: dict[str, None] = {}

    @abstractmethod
    def are_literals(self, arguments: str) -> bool:
        """Tell whether a call with these arguments would hold nothing but literal values."""

    @abstractmethod
    def assertion(self, call: str, expected: str) -> str:
        """Write a check that the call returns the expected literal."""

    @abstractmethod
    def add_doctest(self, source: str, want: list[str]) -> bool:
        """Add a `>>>` example and the lines below it. Return False if it cannot be read exactly."""

    def source(self) -> str:
        return "\n".join(self.lines)

    def may_call(self, name: str) -> bool:
        return name in self.names if self.names else name not in COMMON_FUNCTIONS and not name.isupper()

    def respelled(self, source: str) -> str:
        """People write `true` in Python tasks and `True` in JavaScript ones."""
        return _WORDS.sub(lambda word: self.spellings.get(word[0].lower(), word[0]), source)

    def comparison(self, call: str, expected: str) -> str | None:
        expected = self.respelled(expected)
        return self.assertion(call, expected) if expected and self.are_literals(expected) else None

    def expecting(self, source: str, want: list[str]) -> str | None:
        """A doctest's value may span lines, or have prose right below it."""
        readings = [" ".join(want), *(want[:1] if want[1:] and want[1][0].isalpha() else [])]
        return next(filter(None, (self.comparison(source, reading) for reading in readings)), None)
