"""Each small difference between a model's code and the old, on its own.

A small model often gets right the one thing that was wrong, and gets something else wrong beside it.
"""

import builtins
import difflib
import keyword
import re
from collections.abc import Iterator

from edgecoder.repo.strategies.workflow.fitting import indent_of
from edgecoder.repo.workspace.outline import parse
from edgecoder.repo.workspace.source import SourceFile

MOST_GRAFTS = 6
_LARGEST = 7  # tokens, on each side
_MOST_TOKENS = 2000
_WORD = r"""[\w$]+|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[=!<>]==?|[-+*/%]=|\*\*|//|&&|\|\||=>|\S|\n"""
_TOKEN = {"python": re.compile(rf"#.*|({_WORD})"), "javascript": re.compile(rf"//.*|({_WORD})")}
_COMMON = {*dir(builtins), *keyword.kwlist, "true", "false", "null", "undefined", "Math", "Number", "String", "typeof"}


def grafts(source: SourceFile, first: int, last: int, code: str, likely: list[int]) -> list[str]:
    """The file's text with each. `code` stands for those lines; `likely` are the suspect ones, the likeliest first."""
    start = sum(map(len, source.lines[: first - 1]))
    end = start + sum(map(len, source.lines[first - 1 : last]))
    known = set(re.findall(r"[\w$]+", source.text)) | _COMMON
    ranks, found = {line: rank for rank, line in enumerate(likely)}, {}
    for begin, finish, words, likeness in _differences(source, start, end, code):
        line = source.text.count("\n", 0, begin) + 1
        names = re.findall(r"""(?<![\w$.'"])[A-Za-z_$][\w$]*""", re.sub(r"""(["']).*?\1""", "", words))
        is_member = source.text[:begin].endswith(".")
        if (line in ranks or not ranks) and known.issuperset(names[is_member:]):
            found[source.text[:begin] + words + source.text[finish:]] = (-likeness, ranks.get(line, 0))
    sound = (text for text in sorted(found, key=found.__getitem__) if not parse(text, source.language).has_error)
    return [text for text, _ in zip(sound, range(MOST_GRAFTS), strict=False)]


def with_line(source: SourceFile, number: int, code: str) -> list[str]:
    """The file's text with the code's first line in place of this one, if that makes sense."""
    written = next((line for line in map(str.strip, code.split("\n")) if line and not line.startswith(("#", "//"))), "")
    lines = source.lines
    text = "".join([*lines[: number - 1], f"{indent_of(lines[number - 1])}{written}\n", *lines[number:]])
    return [text] if written and not parse(text, source.language).has_error else []


def _differences(source: SourceFile, start: int, end: int, code: str) -> Iterator[tuple[int, int, str, int]]:
    """Where in the file, what goes there, and how many tokens agree around it."""
    pattern = _TOKEN[source.language]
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
