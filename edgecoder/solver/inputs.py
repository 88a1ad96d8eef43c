"""Makes inputs beyond the checks, by varying the checks' own arguments.

An input that the task rules out would make right answers differ. So what the task's words promise, and what ties the
arguments together in every check, also holds in every new input.
"""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations
from typing import Any

from edgecoder.languages.calls import Call

INPUTS = 150
MOST_SEEDS = 30
_LONGEST = 12  # a list grows to this, or to twice the longest in the checks
_DIGITS = re.compile("[0-9]{1,18}")
_COLLECTIONS = (list, tuple, set)
_HUGE = 1e300  # twice as much may not fit a float


@dataclass(frozen=True)
class Promises:
    """What the task's words say of its inputs."""

    is_sorted: bool
    is_positive: bool
    is_unsigned: bool
    is_filled: bool
    is_lower_case: bool

    @staticmethod
    def of(text: str) -> "Promises":
        def says(pattern: str) -> bool:
            return bool(re.search(pattern, text, re.I))

        return Promises(
            is_sorted=says(r"\b(?:a|given|two|three|in the) (?:\w+ )?sorted\b|binary search"),
            is_positive=says(r"\b(?:positive|natural) (?:\w+ )?(?:int|num)"),
            is_unsigned=says(r"non-? ?negative"),
            is_filled=says(r"non-? ?empty"),
            is_lower_case=says(r"lower-? ?case (?:\w+ )?(?:letters|characters|words|string)"),
        )


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_sorted(value: Any) -> bool:
    with suppress(TypeError):
        return isinstance(value, list | tuple) and list(value) == sorted(value)
    return False


class Variety:
    """Varies one argument, or the items in it. `seen` holds every value that the checks have in that place."""

    def __init__(self, seen: Sequence[Any], promises: Promises, chance: random.Random, is_item: bool = False) -> None:
        self._seen, self._promises, self._chance, self._is_item = seen, promises, chance, is_item
        self._numbers = [value for value in seen if _is_number(value)]
        self._texts = [value for value in seen if isinstance(value, str)]
        self._collections = [value for value in seen if isinstance(value, _COLLECTIONS)]
        forms = {_DIGITS.sub("0", text) for text in self._texts}
        self._is_format = len(set(self._texts)) > len(forms) == 1 and forms != {"0"}
        self._inner: dict[object, Variety] = {}
        # Checks with random data hold thousands of values, so what is true of them all is worked out once.
        self._least = min(self._numbers, default=0)
        self._reach = int(min(1000, max(10, 2 * max(map(abs, self._numbers), default=0))))
        self._lengths = {len(each) for each in self._collections}
        self._longest = max(_LONGEST, 2 * max([*self._lengths, *map(len, self._texts)], default=0))
        self._letters, self._words = "".join(self._texts), " ".join(self._texts).split()
        self._is_letter = set(map(len, self._texts)) == {1}

    @cached_property
    def _items(self) -> list[Any]:
        return [item for each in self._collections for item in sorted(each, key=repr)]

    @cached_property
    def _keeps_sorted(self) -> bool:
        return self._promises.is_sorted and all(map(_is_sorted, self._collections))

    @cached_property
    def _mappings(self) -> list[dict[Any, Any]]:
        return [each for each in self._seen if isinstance(each, dict)]

    @cached_property
    def _entries(self) -> list[tuple[Any, Any]]:
        return [entry for each in self._mappings for entry in each.items()]

    def varied(self, value: Any) -> Any:
        if isinstance(value, bool):
            return not value
        if _is_number(value):
            return self._number(value)
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bytes):
            texts = (each.decode("latin-1") for each in self._seen if isinstance(each, bytes))
            return self._within("bytes", texts).varied(value.decode("latin-1")).encode("latin-1", "ignore")
        if isinstance(value, _COLLECTIONS):
            return self._collection(value)
        return self._mapping(value) if isinstance(value, dict) else self._chance.choice(self._seen)

    def edges(self, value: Any) -> list[Any]:
        """The smallest values of its kind, which make the shortest questions."""
        if _is_number(value):
            return [type(value)(number) for number in (0, 1, 2, 3, -1) if self._allows(number)]
        if isinstance(value, str | bytes | list | tuple) and not (self._is_record(value) or self._is_format):
            shortest = 1 if self._promises.is_filled else 0
            return [value[:size] for size in range(shortest, 3)]
        return []

    def _within(self, key: object, seen: Iterable[Any]) -> "Variety":
        if key not in self._inner:
            self._inner[key] = Variety(list(seen), self._promises, self._chance, is_item=True)
        return self._inner[key]

    def _allows(self, number: float) -> bool:
        promises, least = self._promises, self._least
        if number < 0 <= least:
            return not (promises.is_positive or promises.is_unsigned)
        return not (number == 0 < least and promises.is_positive)

    def _number(self, value: float) -> float:
        chance, reach = self._chance, self._reach
        choices = [value + 1, value - 1, value * 2, value // 2, chance.randint(0, 10), chance.randint(0, reach)]
        choices += [chance.choice(self._numbers or [value])]
        if self._least < 0 or chance.random() < 0.2:
            choices.append(-value)
        if isinstance(value, float):
            choices = [number for number in (*choices, value + 0.5, value / 4) if abs(number) < _HUGE]
        found = chance.choice([number for number in choices if self._allows(number)] or [value])
        return round(float(found), 6) if isinstance(value, float) else int(found)

    def _text(self, text: str) -> str:
        chance = self._chance
        if self._is_letter:
            return chance.choice(self._texts)
        numbers = list(_DIGITS.finditer(text))
        if numbers and not text.isdigit() and (self._is_format or chance.random() < 0.3):  # as in a date or a version
            found = chance.choice(numbers)
            digits = self._within("digits", [int(number[0]) for number in numbers]).varied(int(found[0]))
            return f"{text[: found.start()]}{abs(digits):0{len(found[0])}}{text[found.end() :]}"
        if " " in text and chance.random() < 0.5:
            words = self._words or [text]
            return " ".join(self._rearranged(text.split(" "), lambda _: chance.choice(words)))
        if chance.random() < 0.15 and not self._promises.is_lower_case:
            return chance.choice([text.upper(), text.lower(), text.capitalize()])
        letters = self._letters or "ab"
        return "".join(self._rearranged(list(text), lambda _: chance.choice(letters))) or text

    def _is_record(self, value: Any) -> bool:
        """A row or a pair keeps its length."""
        is_uniform = len(self._lengths) == 1 and len(self._collections) > 1 and not isinstance(value, set | str | bytes)
        return is_uniform and (self._is_item or self._lengths == {2})

    def _collection(self, value: Any) -> Any:
        items = sorted(value, key=repr) if isinstance(value, set) else list(value)
        if self._is_record(value) and items and len(items) == len(self._collections[0]):
            at = self._chance.randrange(len(items))
            items[at] = self._within(at, (list(each)[at] for each in self._collections)).varied(items[at])
        else:
            seen = self._items
            if not seen:
                return value
            inner = self._within(None, seen)
            items = self._rearranged(
                items, lambda item: inner.varied(self._chance.choice(seen) if item is None else item)
            )
        with suppress(TypeError):  # items of several types cannot be sorted, nor lists be put in a set
            if self._keeps_sorted:
                items.sort()
            return type(value)(items)
        return value

    def _mapping(self, value: dict[Any, Any]) -> dict[Any, Any]:
        seen, entries = self._mappings, self._entries
        if not entries:
            return value
        key, item = self._chance.choice(entries)
        is_field = all(key in each for each in seen)
        if not is_field and key in value and self._chance.random() < 0.3:
            return {name: each for name, each in value.items() if name != key}
        alike = (each for name, each in entries if name == key or type(each) is type(item))
        return {**value, key: self._within(("key", key), alike).varied(value.get(key, item))}

    def _rearranged(self, items: list[Any], fresh: Callable[[Any], Any]) -> list[Any]:
        chance = self._chance
        if not items:
            return [fresh(None)]
        at, to = chance.randrange(len(items)), chance.randint(0, len(items))
        changes: list[Callable[[], list[Any]]] = [
            lambda: [*items[:at], fresh(items[at]), *items[at + 1 :]],
            lambda: [*items[:to], fresh(None), *items[to:]],
            lambda: [*items[:to], items[at], *items[to:]],
            lambda: [*items[:at], *items[at + 1 :]],
            lambda: items[: at + 1],
            lambda: items[at:],
            lambda: items[::-1],
            lambda: chance.sample(items, len(items)),
            lambda: [fresh(item) for item in items],
            lambda: [*items, *(fresh(None) for _ in items)],
        ]
        return chance.choice(changes)()[: self._longest] or items


class Ties:
    """What ties one argument to another in every check."""

    def __init__(self, seeds: Sequence[tuple[Any, ...]]) -> None:
        places = range(len(seeds[0]))
        sized = [at for at in places if all(isinstance(seed[at], str | bytes | list | tuple) for seed in seeds)]
        whole = [at for at in places if all(type(seed[at]) is int for seed in seeds)]
        pairs = [(number, held) for number in whole for held in sized]
        self._lengths = [(n, held) for n, held in pairs if all(seed[n] == len(seed[held]) for seed in seeds)]
        # One check shows too little to tell these from chance.
        many = seeds if len(seeds) > 1 else ()
        self._counts = [(n, held) for n, held in pairs if many and all(0 <= s[n] <= len(s[held]) for s in many)]
        self._alike = [
            (a, b) for a, b in combinations(sized, 2) if many and all(len(seed[a]) == len(seed[b]) for seed in many)
        ]
        self._ordered = [(a, b) for a, b in permutations(whole, 2) if len(many) > 2 and all(s[a] <= s[b] for s in many)]

    def kept(self, values: list[Any]) -> list[Any] | None:
        for first, second in self._alike:
            size = min(len(values[first]), len(values[second]))
            values[first], values[second] = values[first][:size], values[second][:size]
        for number, held in self._lengths:
            values[number] = len(values[held])
        is_kept = all(0 <= values[number] <= len(values[held]) for number, held in self._counts)
        return values if is_kept and all(values[a] <= values[b] for a, b in self._ordered) else None


def inputs_like(seeds: Sequence[Call], task: str, write: Callable[[Call], str]) -> list[str]:
    """Return the source of new calls, shortest first. The same seeds always give the same calls."""
    shapes: dict[object, list[Call]] = {}
    for seed in seeds:
        if seed.values:
            shapes.setdefault((seed.name, len(seed.values), seed.keywords), []).append(seed)
    promises, known = Promises.of(task), set(map(write, seeds))
    found: list[str] = []
    for group in shapes.values():
        wanted = len(found) + max(1, INPUTS * len(group) // len(seeds))
        for source in map(write, _variations(group, promises)):
            if source not in known:
                known.add(source)
                found.append(source)
            if len(found) == wanted:
                break
    return sorted(found, key=len)


def _variations(seeds: Sequence[Call], promises: Promises) -> Iterator[Call]:
    chance, rows = random.Random(0), [seed.values for seed in seeds]
    varieties = [Variety(column, promises, chance) for column in zip(*rows, strict=True)]
    ties = Ties(rows)

    def candidates() -> Iterator[list[Any]]:
        for row in sorted(rows, key=lambda row: len(repr(row)))[:2]:
            for at, variety in enumerate(varieties):
                yield from ([*row[:at], edge, *row[at + 1 :]] for edge in variety.edges(row[at]))
        for _ in range(4 * INPUTS):
            values = list(chance.choice(rows))
            for at in chance.choices(range(len(values)), k=chance.randint(1, 3)):
                values[at] = varieties[at].varied(values[at])
            yield values

    return (replace(seeds[0], values=tuple(values)) for values in map(ties.kept, candidates()) if values)
