"""Tries each small difference between a model's code and the old code on its own.

A small model often gets right the one thing that was wrong, and gets something else wrong beside it.
"""

import difflib
import re
from collections.abc import Iterator
from itertools import islice

from edgecoder.languages.registry import COMMENT_STARTS, LANGUAGES
from edgecoder.repo.workspace.editing.revision import Edit, Revision
from edgecoder.repo.workspace.source import SourceFile, indent_of, parse

MOST_GRAFTS = 6
_LARGEST = 7  # tokens, on each side
_MOST_TOKENS = 2000
_WORD = r"""[\w$]+|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[=!<>]==?|[-+*/%]=|\*\*|//|&&|\|\||=>|\S|\n"""
_COMMON = {name for each in LANGUAGES.values() if each.repo.workflow for name in each.repo.workflow.builtin_names}


def grafts(source: SourceFile, first: int, last: int, code: str, likely: list[int]) -> list[str]:
    """Return one version of the file for each difference between `code` and the lines `first` to `last`.

    `likely` are the suspect lines, the likeliest first.
    """
    start = sum(map(len, source.lines[: first - 1]))
    end = start + sum(map(len, source.lines[first - 1 : last]))
    known = set(re.findall(r"[\w$]+", source.text)) | _COMMON
    ranks, found = {line: rank for rank, line in enumerate(likely)}, {}
    for begin, finish, words, likeness in _differences(source, start, end, code):
        line = source.text.count("\n", 0, begin) + 1
        names = re.findall(r"""(?<![\w$.'"])[A-Za-z_$][\w$]*""", re.sub(r"""(["']).*?\1""", "", words))
        if source.text[:begin].endswith("."):
            names = names[1:]  # a member's name need not be known
        if (line in ranks or not ranks) and known.issuperset(names):
            found[source.text[:begin] + words + source.text[finish:]] = (-likeness, ranks.get(line, 0))
    sound = (text for text in sorted(found, key=found.__getitem__) if not parse(text, source.language).has_error)
    return list(islice(sound, MOST_GRAFTS))


def with_line(source: SourceFile, number: int, code: str) -> list[str]:
    """Return the file's text with the code's first line in place of line `number`, if the result parses."""
    written = next(
        (line for line in map(str.strip, code.split("\n")) if line and not line.startswith(COMMENT_STARTS)), ""
    )
    revision = Revision(source, [Edit(number, number, indent_of(source.lines[number - 1]) + written)])
    text = revision.text(revision.omissions)
    return [text] if written and not parse(text, source.language).has_error else []


def _differences(source: SourceFile, start: int, end: int, code: str) -> Iterator[tuple[int, int, str, int]]:
    """Yield each difference's start and end in the file, its new text, and how many tokens agree around it."""
    pattern = re.compile(rf"{re.escape(source.language.comment)}.*|({_WORD})")
    old = [found for found in pattern.finditer(source.text, start, end) if found[1]][:_MOST_TOKENS]
    new = [found for found in pattern.finditer(code) if found[1]][:_MOST_TOKENS]
    was, now = ([found[0].replace("'", '"') for found in side] for side in (old, new))
    edits = difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    for at, (kind, a, b, c, d) in enumerate(edits):
        is_in_one_line = all(found[0] != "\n" for found in (*old[a:b], *new[c:d]))
        if kind == "equal" or not is_in_one_line or max(b - a, d - c) > _LARGEST or not (old and new):
            continue
        agreeing = sum(min(4, edit[2] - edit[1]) for edit in edits[max(0, at - 1) : at + 2] if edit[0] == "equal")
        # With the space on either side as the model has it, except for the indentation.
        is_first = a == 0 or old[a - 1][0] == "\n" or c == 0
        is_last = b == len(old) or d == len(new) or old[b][0] == "\n"
        if is_first and is_last and (a == b or c == d):
            continue
        begin = old[min(a, len(old) - 1)].start() if is_first else old[a - 1].end()
        since = new[min(c, len(new) - 1)].start() if is_first else new[c - 1].end()
        finish = old[b - 1].end() if is_last else old[b].start()
        until = new[d - 1].end() if is_last else new[d].start()
        yield begin, max(begin, finish), code[since:until], agreeing
