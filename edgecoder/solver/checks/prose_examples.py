"""Finds examples that leave the function unnamed: `Input: 2` with `Output: 4`, and `For x = 2 the result is 4`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.solver.checks.literals import value_end

_LABEL = re.compile(
    r"(?:^[ \t*#-]*+(?:(?:Sample|Example \d++[:.]?) )?|(?<=[ ,;]))(?:(?P<input>Input)|Output)\*{0,2} ?:(?:\*\*)?",
    re.I | re.M,
)
_FOR = re.compile(
    r"\b(?:For|Given) (?P<given>`?\w++ ?=(?:(?!\b(?:For|Given) ).){1,1000}?)[ ,]++(?:the |it )?"
    r"(?:(?:output|result|answer) (?:should be|must be|is)|(?:function )?(?:should return|must return|returns))[ :]++",
    re.I,
)
_OTHER_FORMS = re.compile(
    r"""(?:e\.g\.|\bexamples?)[,:]?\s{1,20}+(?P<arrow>[-\d'"\u2018\u201c[({][^\n(]{0,200}? (?:->|=>|→) .{1,100})"""
    r"|^(?P<table>\| ?Input ?\|.{1,100})",
    re.I | re.M,
)
_NAMED = re.compile(r"(?:(\w++) ?= ?)?")
_BETWEEN = re.compile(r"\s*+,?\s*+(?:and )?")
_AFTER_A_RESULT = re.compile(r"`?[ \t]*+(?:\.?[ \t]*+(?:$|\"{3}|'{3}|\*/)|\. |#|//|\([a-z]{2}|,? because)", re.M)
_ANOTHER_LINE_OF_IT = re.compile(r"""[ \t]*+\n[ \t]*+(?:-?\d++(?![.)] )|[{[]|(['"])(?!\1\1))""")
# In such a task, what is shown is not simply what is passed and what is returned.
_SHOWS_SOMETHING_ELSE = re.compile(
    r"\b(?:prints?|stdin|standard input|in[ -]place|any order|linked list|binary tree|ListNode|TreeNode)\b", re.I
)


@dataclass(frozen=True)
class WordedExample:
    said: str
    arguments: str | None  # in the function's order; None unless the whole example is beyond doubt
    expected: str


def worded_examples(text: str, parameters: tuple[str, ...]) -> Iterator[WordedExample]:
    """`parameters` are those of the one function asked for, or empty if they are not known."""
    is_plain = not _SHOWS_SOMETHING_ELSE.search(text)
    for given, opening, rest in _places(text):
        result = rest.lstrip(" \t\n`")
        stop = value_end(result, 0)
        is_whole = is_plain and _AFTER_A_RESULT.match(result, stop) and not _ANOTHER_LINE_OF_IT.match(result, stop)
        said = f"{opening.strip()} {result[:stop]}{result[stop:].partition(chr(10))[0]}"
        yield WordedExample(said, _in_order(given, parameters) if is_whole else None, result[:stop])
    for form in _OTHER_FORMS.finditer(text):
        yield WordedExample(form["arrow"] or form["table"], None, "")


def _places(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each example's input, its text up to the result, and the text from there to the next example."""
    opening = given = ""
    for label, rest in _with_following_text(_LABEL, text):
        if label["input"]:
            opening, given = label[0], rest
        elif opening or text[label.start() - 1 : label.start()] in "\n":
            yield given, opening + given + label[0], rest
            opening = given = ""
    for sentence, rest in _with_following_text(_FOR, text):
        yield sentence["given"], sentence[0], rest


def _with_following_text(pattern: re.Pattern[str], text: str) -> list[tuple[re.Match[str], str]]:
    matches = list(pattern.finditer(text))
    ends = [*(match.start() for match in matches[1:]), len(text)]
    return [(match, text[match.end() : end]) for match, end in zip(matches, ends, strict=False)]


def _in_order(given: str, parameters: tuple[str, ...]) -> str | None:
    given = given.strip(" \t\n,;`")
    names, values, position = [], [], 0
    for _ in parameters:
        named = _NAMED.match(given, position)
        assert named
        stop = value_end(given, named.end())
        between = _BETWEEN.match(given, stop)
        assert between
        if stop == named.end() or (stop < len(given) and not between[0]):
            return None
        names.append(named[1])
        values.append(given[named.end() : stop])
        position = between.end()
    if not values or position < len(given):
        return None
    if set(names) == set(parameters):
        return ", ".join(values[names.index(parameter)] for parameter in parameters)
    return ", ".join(values) if len(values) == 1 or not any(names) else None
