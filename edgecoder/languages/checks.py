"""Checks in the form that a harness runs, and the rules that all languages share."""

import difflib
from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.errors import InputError
from edgecoder.languages.wording import Wording

_FOREIGN_WORDS = {"true": "True", "false": "False", "null": "None", "True": "true", "False": "false", "None": "null"}


@dataclass(frozen=True)
class TestSource:
    name: str
    text: str


@dataclass(frozen=True)
class CheckSuite:
    targets: tuple[str, ...] = ()  # the names that the answer must define
    labels: tuple[str, ...] = ()  # one for each check that is a top-level statement
    functions: int = 0  # test functions; the harness learns the exact number
    orders: dict[str, Any] = field(default_factory=dict)  # the harness's input
    mocked: frozenset[str] = frozenset()  # the gate's reasons that the tests' mocks make needless

    @property
    def total(self) -> int:
        return len(self.labels) + self.functions


def broken_test(problem: str) -> InputError:
    return InputError(f"A check is broken, so no answer could pass it: {problem}")


def nothing_asserted(where: str, example: str) -> InputError:
    return InputError(f"No assertion is ever reached in {where}, so it checks nothing. Write one such as: {example}")


def short(source: str) -> str:
    """Return the first line as a label. A long one is replaced, not cut, so that no value is shown in part."""
    text = " ".join(source.split("\n")[0].split())
    return text if len(text) <= 200 else "a long check"


def choose_targets(undefined: set[str], called: set[str], imported: set[str], wording: Wording) -> tuple[str, ...]:
    """Sort the names that tests use but never define into the answer's names and the user's slips."""
    for name in sorted(undefined & _FOREIGN_WORDS.keys()):
        raise broken_test(f"{name} is not defined in this language. Write {_FOREIGN_WORDS[name]}, or change language.")
    mentioned = wording.words - wording.parameters | set(wording.signatures)
    targets = imported | {name for name in undefined if name in called or name in mentioned or name[0].isupper()}
    slips = sorted(undefined - targets)
    if not targets and len(slips) == 1:
        targets, slips = set(slips), []
    if slips:
        raise broken_test(f"it uses {slips[0]}, which nothing defines. Define it in the test, or mend the name.")
    unused = [name for name in wording.signatures if name not in targets][:50]
    for name in sorted(targets - wording.words)[:50]:
        if near := difflib.get_close_matches(name, unused, n=1, cutoff=0.8):
            raise broken_test(f"it calls {name}, but the task asks for {near[0]}. Use one name in both.")
    if not targets:
        raise InputError("The tests never use the code that is to be written. Call it from an assertion.")
    return tuple(sorted(targets))


def reaching(seeds: set[str], uses: dict[str, set[str]]) -> set[str]:
    """Return the seeds, and every helper that uses one of them, however indirectly."""
    users: dict[str, list[str]] = {}
    for helper, used in uses.items():
        for name in used:
            users.setdefault(name, []).append(helper)
    found, waiting = set(seeds), list(seeds)
    while waiting:
        for helper in users.pop(waiting.pop(), ()):
            found.add(helper)
            waiting.append(helper)
    return found
