"""Refuses checks that would have the answer define a name that the task does not ask for.

An answer that supplied the checks' own helper, such as `close` in `assert close(area(1), 3.14)`, would mark its own
work. A task need not spell its names out, so each name is judged by what the task says and by how the checks use it.
"""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass

from edgecoder.core.task import Task
from edgecoder.languages.checks import broken_test
from edgecoder.languages.spelling import is_one_key_away, shared_start
from edgecoder.solver.checks.name_usage import NameUsage, read_usage

_MOST_NAMES_COMPARED = 100
_NAME = r"[A-Za-z_$][\w$]*+"
_AS_CODE = re.compile(rf"(?<![\w$])(?:({_NAME})[(`]|(?=[\w$]*?(?:_|[a-z][A-Z]))({_NAME}))")
_INTRODUCED = re.compile(
    rf"\b(?i:write|implement|define|functions?|class|constant|called|named|and|raises?|throws?):? (?=({_NAME}))"
    rf"|[,:] (?=({_NAME})(?:[,.]| and\b|$))|(?<![\w$])(?=({_NAME})(?: function| class|,| ?=))",
    re.M,
)
_ASKS_FOR_MORE = re.compile(
    r"\b(?:functions|classes|helpers?|inverse|opposite|counterpart|vice versa|back|both (?:ways|directions)|other way"
    r"|(?:and|also|plus|then) (?:\w++ )?(?:another|one|its|an? (?:\w++ )?(?:function|class)))\b",
    re.I,
)
_PART = re.compile(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++")
_FILLERS = frozenset({"the", "and", "for", "from", "with", "are", "has", "get", "all", "not", "that"})
_ABOUT_ERRORS = frozenset({"raise", "raises", "throw", "throws", "error", "exception"})


def refuse_unasked_names(task: Task, targets: Collection[str]) -> None:
    """Raises InputError. A lone name can only be the answer's."""
    if len(targets) < 2:
        return
    as_code = set(targets) & {name for found in _AS_CODE.findall(task.text) for name in found}
    named = as_code | {name for found in _INTRODUCED.findall(task.text) for name in found}
    doubtful = [name for name in targets if name not in named][:_MOST_NAMES_COMPARED]
    if not doubtful:
        return
    usage = read_usage(task, targets)
    prose = {word for word in map(str.lower, re.findall(r"\b[A-Za-z]{3,}+\b(?!\()", task.text)) if word not in _FILLERS}
    asked = _Request(prose, as_code, bool(_ASKS_FOR_MORE.search(task.text)), list(targets)[:_MOST_NAMES_COMPARED])
    for name in sorted(doubtful, key=lambda name: (asked.has_words_of(name), usage[name].count)):
        if meant := next((other for other in asked.names if asked.is_slip(name, other)), None):
            raise broken_test(
                f"it uses both {name} and {meant}. Did you mean {meant}? If the answer is to define both, "
                "name both in the task."
            )
    for name in doubtful:
        if not usage[name].is_imported and not asked.covers(name, usage[name]):
            near = difflib.get_close_matches(name, [other for other in asked.names if other != name], n=1)
            raise broken_test(
                f"it uses {name}, which it does not define and the task does not ask for. "
                + (f"Did you mean {near[0]}? If not, define" if near else "Define")
                + f" or import {name} in the tests, or write `{name}` in the task if the answer is to define it."
            )


@dataclass(frozen=True)
class _Request:
    prose: set[str]
    as_code: set[str]  # the names that the task writes as code
    asks_for_more: bool  # as in "and its inverse"
    names: list[str]

    def covers(self, name: str, usage: NameUsage) -> bool:
        is_described = self._describes(name)
        if name[0].isupper() and not name.isupper():  # a class
            return is_described or self.asks_for_more or not self.as_code
        if not usage.is_called:  # a value, such as the expected one
            return is_described and usage.stands_alone
        if self.as_code and not self.asks_for_more:
            return is_described and usage.stands_alone
        if is_described or usage.only_judges:
            return is_described
        others = [other for other in self.names if other != name]
        is_twin = any(len(name) >= 4 and other.endswith(name[-4:]) for other in others)  # encode and decode
        return usage.stands_alone or self.asks_for_more or is_twin or not any(map(self._describes, others))

    def _describes(self, name: str) -> bool:
        """Only a name's own words count: "sort" describes `my_sort`, and so says nothing for `is_sorted`."""
        own = _parts(name)
        if own[-1:] in (["error"], ["exception"]) and self.prose & _ABOUT_ERRORS:
            return True
        taken = {part for other in self.names if other != name for part in _parts(other)}
        own = [part for part in own if part not in _FILLERS and not any(_are_alike(part, each) for each in taken)]
        return any(_are_alike(part, word) for part in own for word in self.prose)

    def has_words_of(self, name: str) -> bool:
        return all(part in self.prose for part in _parts(name) if len(part) > 2)

    def is_slip(self, name: str, other: str) -> bool:
        """Tell whether two names differ by a typing error, and not as `get_x`, `get_y` and `set_x` do."""
        if name == other or re.findall(r"\d", name) != re.findall(r"\d", other):
            return False
        if name[0].isupper() != other[0].isupper():  # parse and Parser
            return False
        ours, theirs = _parts(name), _parts(other)
        if "".join(ours) == "".join(theirs):
            return bool(ours)
        differing = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
        if len(ours) != len(theirs) or len(differing) != 1:
            return False
        written, meant = differing[0]
        is_word = written in self.prose and meant in self.prose
        return max(len(written), len(meant)) > 3 and not is_word and is_one_key_away(written, meant)


def _parts(name: str) -> list[str]:
    return [part.lower() for part in _PART.findall(name)]


def _are_alike(first: str, second: str) -> bool:
    """Tell whether two words have one stem, as "rev", "reverse" and "reversing" do."""
    shared, shorter = shared_start(first, second), min(len(first), len(second))
    return shared >= 3 and (shared == shorter or shared >= max(4, shorter - 2))
