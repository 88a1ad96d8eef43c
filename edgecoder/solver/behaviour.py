"""What an answer did on each input, and when two answers did the same.

A value is described by a tree: None, a number, a string, or a kind with a list of trees. A difference that shows on the
checks' own arguments is one that the user accepts, so answers are compared by the strictest `Equality` that hides it.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_RAISED = ["raised", []]
_UNORDERED = ("set", "map")
_SEQUENCES = ("list", "tuple")


@dataclass(frozen=True)
class Facet:
    """One side of a call's outcome: what it `returned`, how it `changed` its first argument, or what it `printed`."""

    value: Any
    shown: str
    check: str  # a test that asks for it
    is_telling: bool = False  # something was returned, changed or printed

    @property
    def is_raised(self) -> bool:
        return bool(self.value == _RAISED)


# By the call's source. A call that ran out of time is absent.
Behaviour = Mapping[str, Mapping[str, Facet]]


def _as_it_is(tree: Any) -> Any:
    return _normal(tree, {})


def _any_sequence(tree: Any) -> Any:
    return _normal(tree, dict.fromkeys(_SEQUENCES, "list"))


def _any_order(tree: Any) -> Any:
    return _normal(tree, dict.fromkeys(_SEQUENCES, "set"))


def _truth(tree: Any) -> Any:
    if not isinstance(tree, list):
        return bool(tree)
    return tree if tree == _RAISED else tree[0] == "opaque" or tree[1] not in ([], ["false"], ["undefined"])


def _is_yes_or_no(tree: Any) -> bool:
    return tree is None or isinstance(tree, bool) or tree in (["text", ["true"]], ["text", ["false"]])


def _normal(tree: Any, kinds: Mapping[str, str]) -> Any:
    if not isinstance(tree, list):
        return tree
    if tree[0] == "decimal":  # JSON would make it a whole number, which has to match in every digit
        return float(tree[1][0])
    kind, items = kinds.get(tree[0], tree[0]), [_normal(item, kinds) for item in tree[1]]
    return [kind, sorted(items, key=_sort_key) if kind in _UNORDERED else items]


def _sort_key(tree: Any) -> tuple[int, Any]:
    if isinstance(tree, list):
        return 2, [_sort_key(item) for item in tree]
    return (0, tree) if isinstance(tree, int | float) else (1, str(tree))


def is_same(first: Any, second: Any) -> bool:
    """Decimals need only be close. Any two exceptions are the same, since a task seldom says which to raise."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    if float in (type(first), type(second)) and all(isinstance(each, int | float) for each in (first, second)):
        with suppress(OverflowError):  # a whole number may be too large for a float
            return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9)
    return bool(first == second)


@dataclass(frozen=True)
class Equality:
    facet: str
    normalise: Callable[[Any], Any]

    def facets(self, behaviour: Behaviour) -> dict[str, Facet]:
        """An exception is the outcome, whichever side is compared."""
        found = {
            call: facets["returned"] if facets["returned"].is_raised else facets.get(self.facet)
            for call, facets in behaviour.items()
            if "returned" in facets
        }
        return {call: facet for call, facet in found.items() if facet}

    def outcomes(self, behaviour: Behaviour) -> dict[str, Any]:
        normal = {call: self.normalise(facet.value) for call, facet in self.facets(behaviour).items()}
        return {call: tree for call, tree in normal.items() if not _holds_opaque(tree)}


def _holds_opaque(tree: Any) -> bool:
    return isinstance(tree, list) and (tree[0] == "opaque" or any(map(_holds_opaque, tree[1])))


_EQUALITIES = (
    Equality("returned", _as_it_is),
    Equality("returned", _any_sequence),
    Equality("returned", _any_order),
    Equality("changed", _as_it_is),
    Equality("printed", _as_it_is),
    Equality("returned", _truth),
)


def equality_for(behaviours: Sequence[Behaviour], checked: Collection[str]) -> Equality | None:
    """`checked` are the checks' own calls of one function. None means that its outcomes cannot be compared."""
    on_checks = [{call: behaviour[call] for call in checked if call in behaviour} for behaviour in behaviours]
    for equality in _EQUALITIES:
        outcomes = [equality.outcomes(behaviour) for behaviour in on_checks]
        known = {call: tree for each in outcomes for call, tree in each.items()}
        facets = [equality.facets(behaviour) for behaviour in on_checks]
        if equality.normalise is _truth:
            # Numbers or lists that differ do not agree merely by being other than zero or empty.
            is_a_question = any(_is_yes_or_no(facet.value) for each in facets for facet in each.values())
            is_telling = is_a_question and True in known.values() and False in known.values()
        else:
            is_telling = any(each[call].is_telling for each in facets for call in each.keys() & known.keys())
        if is_telling and all(is_same(tree, known[call]) for each in outcomes for call, tree in each.items()):
            return equality
    return None
