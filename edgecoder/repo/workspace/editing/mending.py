"""Writes a line that an edit repeats or mends, with as many of the old line's characters as possible."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from edgecoder.repo.workspace.alignment import gaps, matches
from edgecoder.repo.workspace.editing.lines import Line, Token
from edgecoder.repo.workspace.editing.pairing import share
from edgecoder.repo.workspace.source import indent_of

# A comment that a linter, a type checker or a coverage tool obeys.
_DIRECTIVE = re.compile(r"\b(?:noqa|nosec|eslint-disable)\b|\w(?:: ?|-)(?:ignore|disable=|no cover|skip)|@ts-")
_ESCAPE = re.compile(r"""\\(?:(["'])|u([\da-fA-F]{4})|x([\da-fA-F]{2}))""")
_PLAIN = str.maketrans(dict.fromkeys("'\u2018\u2019“”", '"') | dict.fromkeys("\u2013—", "-") | {"…": "..."})


def mended(old: Line, new: Line, indent: str, trusts_copy: bool = False) -> str:
    """Unless `trusts_copy`, what the edit did not copy faithfully is kept: parts of a string, or a header's types."""
    if old.kind == "docstring":
        return _docstring(old, new, indent)
    if not trusts_copy and old.key != new.key == _unannotated(old.key):
        return old.moved_to(indent)
    name: Callable[[Token], str] = (lambda token: token.value) if trusts_copy else (lambda token: token.key)
    ours, theirs = old.body, new.body
    is_comma_needed = not new.ends_list and (old.code[-1].text == ",") != (new.code[-1].text == ",")
    if is_comma_needed:
        ours, theirs = old.code, new.code
    elif old.key == new.key and not _adds_directive(old, new) and not (trusts_copy and _strings(old) != _strings(new)):
        return old.moved_to(indent)
    was, now = list(map(name, ours)), list(map(name, theirs))
    head = _common(was, now)
    tail = _common(was[head:][::-1], now[head:][::-1])

    def changed(tokens: list[Token]) -> slice:
        start = tokens[head - 1].end if head else tokens[0].start
        return slice(start, max(start, tokens[-tail].start if tail else tokens[-1].end))

    cut, middle = changed(ours), new.text[changed(theirs)]
    if not trusts_copy:
        middle = _with_old_strings(middle, ours[head : len(ours) - tail], theirs[head : len(theirs) - tail])
    ending = old.text[ours[-1].end :]
    if new.key[-1] != old.key[-1] and new.body is new.code and not is_comma_needed and new.key[-1] in "([{:":
        ending = old.text[old.code[-1].end :]  # the statement now goes on
    elif new.key[-1] != old.key[-1] and old.body is old.code and old.key[-1] in "([{:":
        ending = new.text[theirs[-1].end : new.code[-1].end] + ending
    if new.tokens[-1].kind == "comment" and new.tokens[-1].text.split() != old.tokens[-1].text.split():
        ending = ending[: len(ending) - len(old.text[old.code[-1].end :])] + new.text[new.code[-1].end :]
    text = old.text[: cut.start] + middle + old.text[cut.stop : ours[-1].end] + ending
    return indent + text.removeprefix(old.indent)


def _adds_directive(old: Line, new: Line) -> bool:
    """Any other remark on a line that does not change is only the model's narration."""
    was, now = old.tokens[-1], new.tokens[-1]
    return now.kind == "comment" and now.text.split() != was.text.split() and bool(_DIRECTIVE.search(now.text))


def _unannotated(key: tuple[str, ...]) -> tuple[str, ...]:
    """Return a function's header without its types, or () for another line."""
    if "def" not in key[:2]:
        return ()
    kept: list[str] = []
    depth, is_type = 0, False
    for at, each in enumerate(key):
        depth -= each in (")", "]", "}")
        is_type &= not ((depth == 1 and each in (",", "=") and ")" not in kept) or (depth, each) == (0, ")"))
        is_type = (is_type and at < len(key) - 1) or each == "->" or (depth, each) == (1, ":")
        kept += [] if is_type else [each]
        depth += each in ("(", "[", "{")
    return tuple(kept)


def _strings(line: Line) -> list[str]:
    return [token.value for token in line.code if token.kind == "string"]


def _common(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda both: both[0] == both[1], zip(old, new, strict=False))))


def _with_old_strings(text: str, old: list[Token], new: list[Token]) -> str:
    ours, theirs = ([token for token in side if token.kind == "string"] for side in (old, new))
    for was, now in zip(ours, theirs, strict=True) if len(ours) == len(theirs) <= 20 else ():
        if was.key == now.key or _is_miscopied(was, now):
            text = text.replace(now.text, was.text, 1)
        elif "\n" in was.text and "\n" in now.text:
            text = text.replace(now.text, _rows_kept(was.text, now.text, restores=True), 1)
    return text


def _is_miscopied(old: Token, new: Token) -> bool:
    """Tell whether the new string is the old one cut short, with plainer punctuation, or without its escapes."""
    was, now = (_ESCAPE.sub(_unescaped, token.text).translate(_PLAIN) for token in (old, new))
    start = re.fullmatch(r"""(.{8,}?) ?\.\.\.["`]""", now)
    is_retyped = was == now and not (old.text.isascii() and new.text.isascii())
    return is_retyped or bool(start and was.startswith(start[1]) and len(was) > len(now) + 3)


def _unescaped(found: re.Match[str]) -> str:
    return found[1] or chr(int(found[2] or found[3], 16))


def _rows_kept(old: str, new: str, restores: bool) -> str:
    """Rows that differ only in white space stay as they were, and the others are shifted as those would have been."""
    ours, theirs = old.split("\n"), new.split("\n")
    same = matches([tuple(row.split()) for row in ours], [tuple(row.split()) for row in theirs])
    shifts = {indent_of(theirs[b]): indent_of(ours[a]) for a, b in same if a and b and ours[a].strip()}
    rows: list[str] = []
    for a, b in gaps(same, range(len(ours)), range(len(theirs))):
        is_inside = a.start and a.stop < len(ours)
        if restores and is_inside and len(a) > len(b) and all(re.search(r"\.\.\.|…", theirs[at]) for at in b):
            rows += ours[a.start : a.stop]
        else:
            rows += (shifts.get(own := indent_of(theirs[at]), own) + theirs[at].removeprefix(own) for at in b)
        rows += ours[a.stop : a.stop + 1]
    return "\n".join(rows)


def _docstring(old: Line, new: Line, indent: str) -> str:
    """A docstring changes only if it was revised: not if it was cut short, or written afresh."""
    was, now = Counter(old.words), Counter(new.words)
    is_revised = now - was and share(was, now) >= 0.6 and 4 * now.total() >= 3 * was.total()
    return _rows_kept(old.moved_to(indent), new.moved_to(indent), False) if is_revised else old.moved_to(indent)
