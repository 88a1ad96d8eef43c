"""Finds the old code that an edit leaves out, with nothing that does its work.

A comment's wording is never read. Code counts as replaced if it was moved, if new lines stand in its place, or if it
only fed a variable that the mended lines no longer use. New lines that only compute do not replace one that acts.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from edgecoder.repo.workspace.editing.lines import Line
from edgecoder.repo.workspace.editing.pairing import Gap

_FILLER = re.compile(r"pass|[. …;]+|(?:raise|throw) .*not\W*(?:yet )?implemented.*", re.I)
_ELLIPSIS = re.compile(r"\.\.\.|…")
_LEAVES = ("return", "raise", "throw", "continue", "break")


@dataclass(eq=False)
class Omission:
    lines: list[Line]
    is_marked: bool  # a comment, `...` or `pass` stands where it was
    can_be_kept: bool = True


@dataclass
class Omissions:
    found: list[Omission] = field(default_factory=list)
    markers: dict[Gap, list[Line]] = field(default_factory=dict)


def find_omissions(old: list[Line], new: list[Line], gaps: list[Gap]) -> Omissions:
    written = [line for line in new if line.code and not (line.partner and line.partner.key == line.key)]
    moved = {line.key for line in written}
    gained = {w for line in written for w in set(line.words).difference(line.partner.words if line.partner else ())}
    comments = {line.key for line in old if line.kind == "comment"}
    is_open = {line.parent for line in new if line.partner}  # blocks that still hold some of their old lines
    variables = _assigned(old) | _assigned(new)
    result, dropped = Omissions(), dict[Gap, list[list[Line]]]()
    for gap in gaps:
        statements = [each for each in _statements(gap) if each[0].kind != "docstring"]
        if statements := [each for each in statements if any(x.key not in moved for x in _telling(each))]:
            result.markers[gap] = _markers(gap, comments)
            fresh = _telling(gap.new)
            if not (result.markers[gap] or _is_hollow(gap.before)):
                statements = [each for each in statements if not _is_displaced(each[0], gap, is_open)]
                effects = _lost_effects(statements, fresh, variables, gained)
                statements = [
                    each for each in statements if each[0] in effects or not _is_reworded(each, fresh, gained)
                ]
                is_rewritten = len(fresh) >= sum(len(_telling(each)) for each in statements)
                statements = [each for each in statements if each[0] in effects or not is_rewritten]
            dropped[gap] = statements
    left_out = {line for statements in dropped.values() for each in statements for line in each}
    gone = _assigned(old) - {word for line in new for word in line.words}
    retired = gone & {word for line in old if line not in left_out for word in line.words}
    for gap, statements in dropped.items():
        is_hollow = _is_hollow(gap.before)
        groups = [lines for lines in _connected(statements, gone) if not any(retired & set(x.words) for x in lines)]
        if result.markers[gap] or is_hollow:
            result.found += [Omission(lines, True, not is_hollow) for lines in groups]
        elif groups:
            result.found.append(Omission([line for lines in groups for line in lines], False))
    result.found += [Omission(lines, True, False) for lines in _abridged(gaps)]
    return result


def _lost_effects(statements: list[list[Line]], fresh: list[Line], variables: set[str], gained: set[str]) -> set[Line]:
    """Find the statements that act on something which the new lines do not use, if none of those lines acts."""
    if any(_acts([line], variables) for line in fresh):
        return set()
    used = (variables | gained) - {"self", "this", "cls"}
    return {each[0] for each in statements if _acts(each, used) and gained.isdisjoint(each[0].target[-1:])}


def _acts(lines: list[Line], variables: set[str]) -> bool:
    """Tell whether the statement is there only for what it does outside the function: it calls, stores or raises."""
    steps = [line for line in lines if line.starts_statement and line.key[-1] not in (":", "{")]
    return bool(steps) and all(
        line.key[0] in ("raise", "throw", "assert") or (line.target and line.target[0] not in variables)
        for line in steps
    )


def _abridges(line: Line) -> bool:
    """Tell whether `...` or a comment stands as an entry between brackets. In a subscript, `...` is real code."""
    opened: list[bool] = []
    texts = ["", *(token.text for token in line.tokens), ""]
    for before, token, after in zip(texts, line.tokens, texts[2:], strict=False):
        is_entry = before in (",", "(", "[", "{") and after in (",", ")", "]", "}")
        if token.text in ("(", "[", "{"):
            opened.append(token.text == "[" and bool(re.fullmatch(r"[\w$]+|[)\]]", before)) and before != "return")
        elif token.text in (")", "]", "}"):
            del opened[-1:]
        elif (token.kind == "comment" or _ELLIPSIS.fullmatch(token.text)) and opened and not opened[-1] and is_entry:
            return True
    return False


def _abridged(gaps: list[Gap]) -> Iterator[list[Line]]:
    """Yield the old lines of each statement that has lost entries to a marker inside one line."""
    for gap in gaps:
        if not ((line := gap.before) and (was := line.partner) and _abridges(line)) or _abridges(was):
            continue
        lines = [was, *takewhile(lambda each: not each.starts_statement, gap.old)]
        lost = {word for each in lines for word in each.words}.difference(line.words)
        if len(lost) > (0 if "," in line.key and line.key[-2] in (",", "...", "…") else 2):  # not `Field(...)`
            yield lines


def _telling(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.code and not line.is_closer]


def _statements(gap: Gap) -> Iterator[list[Line]]:
    """Yield each old statement, clause or entry that is wholly inside the gap, with its comments."""
    lines, at = gap.old, 0
    following = gap.after and gap.after.partner
    while at < len(lines):
        first, start, end = lines[at], at, at + 1
        if not first.code or first.is_closer:
            at += 1
            continue
        for later in range(at + 1, len(lines)):
            line = lines[later]
            if line.code and not (line.width > first.width or line.head is first or _decorates(lines[end - 1], line)):
                break
            end = later + 1 if line.code else end
        goes_on = not any(line.code for line in lines[end:]) and following
        is_partial = goes_on and following and (following.width > first.width or following.head is first)
        # Part of a statement can be kept only if the rest of that statement is still there.
        owner = first.head or (None if first.starts_statement else first.parent)
        if is_partial or (owner and not (owner.partner and _opens_alike(owner, owner.partner))):
            at += 1
            continue
        yield lines[start:end]
        at = end


def _decorates(above: Line, line: Line) -> bool:
    return above.key[0] == "@" and line.key[0] != "@" and above.width == line.width


def _opens_alike(old: Line, new: Line) -> bool:
    return old.key[-1] == new.key[-1] or _is_hollow(new)


def _is_hollow(line: Line | None) -> bool:
    """Tell whether a block was closed on its own first line, around a comment or `...`."""
    if not (line and line.partner and line.partner.key[-1] in (":", "{", "[", "(")):
        return False
    rest = [key for key in line.key[len(line.partner.key) :] if key not in ")]}"]
    if line.key == line.partner.key or line.key[: len(line.partner.key)] != line.partner.key:
        return False
    return bool(_FILLER.fullmatch("".join(rest))) if rest else len(line.tokens) > len(line.code)


def _markers(gap: Gap, old_comments: set[tuple[str, ...]]) -> list[Line]:
    """A new comment above new code explains that code, unless it has an ellipsis. Others may stand for what is gone."""
    found: list[Line] = []
    below: Line | None = None
    for line in reversed(gap.new):
        is_filler = line.kind == "docstring" or (line.code and _FILLER.fullmatch(" ".join(line.key)))
        explains = below and below.width >= line.width and not _ELLIPSIS.search(line.text)
        if is_filler or (line.kind == "comment" and line.key not in old_comments and not explains):
            found.append(line)
        elif line.code and not line.is_closer:
            below = line
    return found[::-1]


def _is_displaced(first: Line, gap: Gap, is_open: set[Line | None]) -> bool:
    """Tell whether the statement that begins here has no place left to stand."""
    above = gap.before
    if above and above.partner and above.key[0] in _LEAVES and above.partner.parent is first.parent and not first.head:
        return above.partner.key[0] not in _LEAVES  # it could no longer be reached
    parent = first.parent
    return bool(parent and not (parent.partner and (parent.partner.key == parent.key or parent.partner in is_open)))


def _is_reworded(lines: list[Line], fresh: list[Line], gained: set[str]) -> bool:
    words = {word for line in lines for word in line.words}
    return 2 * len(words & gained) + bool(fresh) > len(words)


def _assigned(lines: list[Line]) -> set[str]:
    """Return the names to the left of an `=`, on lines that assign plain variables."""
    names: set[str] = set()
    for line in lines:
        if line.starts_statement and "=" in line.key and not {".", "("} & set(left := line.key[: line.key.index("=")]):
            names.update(word for word in left[1:] or left if word.isidentifier())
            names.update(left[:1] if left[1:2] in ((",",), (":",)) else ())
    return names


def _connected(statements: list[list[Line]], names: set[str]) -> list[list[Line]]:
    """Join the runs of statements that share one of these variables, since none of them works alone."""
    used = [names.intersection(word for line in each for word in line.words) for each in statements]
    remaining = Counter(name for each in used for name in each)
    groups: list[list[Line]] = []
    live: set[str] = set()
    for lines, own in zip(statements, used, strict=True):
        if not live:
            groups.append([])
        groups[-1] += lines
        remaining.subtract(own)
        live |= own
        live -= {name for name in own if not remaining[name]}
    return groups
