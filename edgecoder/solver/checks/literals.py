"""Finds literal values in running text."""

import re

from edgecoder.languages.examples import STRING

MAX_LITERAL = 10_000

_BRACKET_TOKENS = re.compile(rf"{STRING}|[][(){{}}]|\n[ \t]*+(?=\n)")
_ATOM = re.compile(rf"[bru]?(?:{STRING})|[-+]?(?:\w*+\.\d++(?:e[-+]?\d++)?|\d++e-\d++|\w++(?:\(\))?)")


def closing(text: str, start: int) -> tuple[int, bool]:
    """Return where the bracket at `start` closes and True, or where the search gave up and False."""
    depth = 0
    for token in _BRACKET_TOKENS.finditer(text, start, start + MAX_LITERAL):
        first = token[0][0]
        if first == "\n":
            return token.end(), False
        depth += (first in "([{") - (first in ")]}")
        if depth == 0:
            return token.end(), True
    return min(len(text), start + MAX_LITERAL), False


def value_end(text: str, start: int) -> int:
    """Return the end of what looks like one value."""
    if text[start : start + 1] in ("(", "[", "{"):
        return closing(text, start)[0]
    atom = _ATOM.match(text, start)
    return atom.end() if atom else start


def with_plain_spaces(text: str) -> str:
    """Text copied from a web page has no-break spaces. Inside quotes, one may be meant."""
    return re.sub(rf"({STRING})|\xa0", lambda found: found[1] or " ", text) if "\xa0" in text else text
