"""Finds what two sequences have in common, by patience diff. difflib alone takes quadratic time, or worse."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

Match = tuple[int, int]  # an index into the old sequence, and one into the new

_SMALL = 2500  # pairs of items that difflib may compare
_DEEPEST = 30


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """Pair equal items, in order."""
    found: list[Match] = []
    waiting = [(range(len(old)), range(len(new)), 0)]
    while waiting:
        ours, theirs, depth = waiting.pop()
        for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
            while ours and theirs and old[ours[end]] == new[theirs[end]]:
                found.append((ours[end], theirs[end]))
                ours, theirs = ours[rest], theirs[rest]
        if not ours or not theirs or depth > _DEEPEST:
            continue
        anchors = _anchors(old[ours.start : ours.stop], new[theirs.start : theirs.stop])
        anchors = [(ours[a], theirs[b]) for a, b in anchors]
        found += anchors
        if anchors:
            waiting += [(a, b, depth + 1) for a, b in gaps(anchors, ours, theirs)]
    return sorted(found)


def gaps(found: Iterable[Match], old: range, new: range) -> Iterator[tuple[range, range]]:
    """Yield what lies before each match, and then what follows the last. A gap may be empty."""
    a, b = old.start, new.start
    for next_a, next_b in [*found, (old.stop, new.stop)]:
        yield range(a, next_a), range(b, next_b)
        a, b = next_a + 1, next_b + 1


def differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[range, range]]:
    """Return each run of old items that is replaced, with the new ones that take its place."""
    return [gap for gap in gaps(matches(old, new), range(len(old)), range(len(new))) if any(gap)]


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    if len(old) * len(new) <= _SMALL:
        blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        return [(a + step, b + step) for a, b, size in blocks for step in range(size)]
    counts = Counter(old), Counter(new)
    places = {item: at for at, item in enumerate(_numbered(new))}
    shared = [(at, places[item]) for at, item in enumerate(_numbered(old)) if item in places]
    unique = [(a, b) for a, b in shared if counts[0][old[a]] == counts[1][old[a]] == 1]
    return _longest_in_order(unique or shared)


def _numbered(items: Sequence[Hashable]) -> Iterator[tuple[Hashable, int]]:
    seen: Counter[Hashable] = Counter()
    for item in items:
        seen[item] += 1
        yield item, seen[item]


def _longest_in_order(candidates: list[Match]) -> list[Match]:
    piles: list[Match] = []
    before: dict[Match, Match | None] = {}
    for match in candidates:
        at = bisect_left(piles, match[1], key=lambda top: top[1])
        before[match] = piles[at - 1] if at else None
        piles[at : at + 1] = [match]
    chain = piles[-1:]
    while chain and (earlier := before[chain[-1]]):
        chain.append(earlier)
    return chain[::-1]
