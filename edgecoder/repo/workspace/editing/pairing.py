"""Decides which line of the new code is which line of the old, whether it is unchanged or mended."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from edgecoder.repo.workspace.alignment import Match, gaps, matches
from edgecoder.repo.workspace.editing.lines import Line, statements_of

_ALIKE = 0.5
_MOST_COMPARED = 2500  # pairs of lines, in one gap

_Matcher = Callable[[list[Line], list[Line]], list[Match]]


@dataclass(frozen=True, eq=False)
class Gap:
    """The lines that have no partner, between two lines that have."""

    old: list[Line]
    new: list[Line]
    before: Line | None  # both are new lines
    after: Line | None


def pair(old: list[Line], new: list[Line]) -> list[Gap]:
    """Set the `partner` of each line of code that has one. The surest matches are made first."""
    _tell_twins_apart(old, new)
    comments = {line.key for line in old if line.kind == "comment"}
    # Next to a remark that may stand for missing code, a line that looks like an old one may well be a new one.
    remarked = {line.parent for line in new if line.kind == "comment" and line.key not in comments}
    by_likeness = partial(_by_likeness, remarked=remarked | {line.parent for line in new if line.key == ("...",)})
    passes: list[tuple[bool, _Matcher]] = [
        (False, _by(lambda line: (_identity(line), line.parent and _identity(line.parent)))),
        (False, by_likeness),
        (False, _by(_identity)),
        (False, by_likeness),
        (True, _closers),
    ]
    for of_closers, matcher in passes:
        for gap in [gap for gap in _gaps(old, new) if gap.old and gap.new]:
            ours, theirs = ([x for x in side if x.code and x.is_closer == of_closers] for side in (gap.old, gap.new))
            for a, b in matcher(ours, theirs):
                ours[a].partner, theirs[b].partner = theirs[b], ours[a]
    return list(_gaps(old, new))


def _tell_twins_apart(old: list[Line], new: list[Line]) -> None:
    """Wrapped calls to one function begin with the same line, so each is known by the old one that it is most like."""
    families: dict[tuple[str, ...], tuple[list[list[Line]], list[list[Line]]]] = {}
    for side, lines in enumerate((old, new)):
        for each in (each for each in statements_of(lines) if len(each) > 1):
            families.setdefault(each[0].key, ([], []))[side].append(each)
    for family in (family for family in families.values() if max(map(len, family)) > 1):
        ours, theirs = ([tuple(key for x in each if x.code for key in x.key) for each in side] for side in family)
        gone, fresh = set(ours).difference(theirs), set(theirs).difference(ours)
        pairs = sorted(product(gone, fresh)) if len(gone) * len(fresh) <= _MOST_COMPARED else []
        mends: dict[tuple[str, ...], tuple[str, ...]] = {}
        for was, now in sorted(pairs, key=lambda both: -share(Counter(both[0]), Counter(both[1]))):
            if was in gone and now not in mends:
                gone.remove(was)
                mends[now] = was
        for keys, each in zip([*ours, *theirs], [*family[0], *family[1]], strict=True):
            twin = hash(mends.get(keys, keys))
            for line in each:
                line.twin = twin


def _gaps(old: list[Line], new: list[Line]) -> Iterator[Gap]:
    paired = zip(*([at for at, line in enumerate(side) if line.partner] for side in (old, new)), strict=True)
    for a, b in gaps(paired, range(len(old)), range(len(new))):
        before, after = new[b.start - 1] if b.start else None, new[b.stop] if b.stop < len(new) else None
        yield Gap(old[a.start : a.stop], new[b.start : b.stop], before, after)


def _identity(line: Line) -> Hashable:
    if line.kind == "docstring":
        return "docstring"
    return line.key, line.head and line.head.key, line.twin


def _by(key: Callable[[Line], Hashable]) -> _Matcher:
    return lambda old, new: matches(list(map(key, old)), list(map(key, new)))


def _closers(old: list[Line], new: list[Line]) -> list[Match]:
    return matches([line.head and (line.head.partner or line) for line in old], [line.head for line in new])


def share(old: Counter[str], new: Counter[str]) -> float:
    """Return how much two bags of words have in common, from 0 to 1."""
    return 2 * (old & new).total() / (old.total() + new.total() or 1)


def _is_another_statement(old: Line, new: Line, is_remarked: bool) -> bool:
    """Tell whether a call or an assignment has only punctuation and variables in common with the new line."""
    if old.target[-1] in new.words:
        return False
    was, now = (line.key[line.key.index(line.target[-1]) + 1 :] if line.target else () for line in (old, new))
    if was[0] != "(":
        return is_remarked and "." in old.target and bool(new.target)
    return now[:1] != ("(",) or (is_remarked and (was != now or len(was) <= 2))


def _by_likeness(old: list[Line], new: list[Line], remarked: set[Line | None]) -> list[Match]:
    """Find the pairs, in order, that are most alike in total. Of equal choices, the earlier line wins."""
    if len(old) * len(new) > _MOST_COMPARED:
        return []
    bags = {line: Counter(line.key) for line in (*old, *new)}

    def likeness(a: Line, b: Line) -> float:
        if a.kind != b.kind or a.kind == "docstring":
            return a.kind == b.kind
        if a.twin and b.twin and a.twin != b.twin:
            return 0
        if a.target and _is_another_statement(a, b, b.parent in remarked):
            return 0
        found = share(bags[a], bags[b]) if set(a.words) & set(b.words) or a.key == b.key else 0
        is_beside = (a.parent and a.parent.partner) is b.parent
        if a.key[0] == b.key[0] and a.starts_statement and is_beside and a.key[1:2] != (".",) and a.words:
            found = _ALIKE + found / 2
        return found if found >= _ALIKE else 0

    worth = [[likeness(a, b) for b in new] for a in old]
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for a in reversed(range(len(old))):
        for b in reversed(range(len(new))):
            best[a][b] = max(best[a + 1][b], best[a][b + 1], worth[a][b] + best[a + 1][b + 1])
    found, a, b = [], 0, 0
    while a < len(old) and b < len(new):
        if worth[a][b] and best[a][b] == worth[a][b] + best[a + 1][b + 1]:
            found.append((a, b))
            a, b = a + 1, b + 1
        elif best[a][b] == best[a + 1][b]:
            a += 1
        else:
            b += 1
    return found
