"""Finds the code in a model's reply."""

import re
import textwrap
from collections.abc import Callable, Iterator
from functools import partial

from edgecoder.languages.interface import Language
from edgecoder.languages.names import LanguageName
from edgecoder.languages.solvable import COMMENT, FUNCTION_KEYWORD, SOLVABLE, VARIABLE_KEYWORD
from edgecoder.languages.syntax import BadSyntax, Piece
from edgecoder.solver.outline import defined, outline, outline_if_valid, undefined
from edgecoder.solver.parsed_task import ParsedTask

_FENCE = re.compile(r"(?P<lead>[^`~]{0,200}?)(?P<marks>`{3,}|~{3,})[ \t]*(?P<tag>[\w+#-]*)(?P<rest>.*)")
# Strings and comments that may span lines, each with the mark that ends it.
_LONG_QUOTES = {'"""': '"""', "'''": "'''", "/*": "*/"}
_QUOTED = "|".join([*map(re.escape, _LONG_QUOTES), *(rf"{mark}(?:\\.|[^\\{mark}])*{mark}?" for mark in "'\"`")])
_END_OF_TURN = re.compile(r"<\|(?:im_end|im_start|endoftext|eot_id|end)\|>\s*(?:$|\n)")
_END_OF_THOUGHT = re.compile(r"""</think>(?=\s*(?:\n|```|$))""")
_DEFINITION = re.compile(rf"(?:async |export )*(?:class|{FUNCTION_KEYWORD}|{VARIABLE_KEYWORD})\b|@\w")
_CODE_START = re.compile(rf"^[ \t]*(?:{_DEFINITION.pattern}|import |from \S+ import |/\*|[A-Za-z_]\w* = )", re.M)
_PROSE = re.compile(r"[-*#\d. ]*[A-Z`*][\w`*']*[:,]?(?: \S+ |\**$)")


def extract(reply: str, opening: str, parsed: ParsedTask) -> str:
    """`opening` is how we began the reply. Servers continue it, echo it, or ignore it and start afresh."""
    best, best_rank = "", _NOT_CODE
    for code in (code for text in readings(answer_in(reply), opening) for code in _candidates(text, parsed)):
        if code.strip() and (rank := _rank(code, parsed)) < best_rank:
            best, best_rank = code.strip("\n").rstrip() + "\n", rank
        if best_rank == _COMPLETE:
            break
    return best


def answer_in(reply: str) -> str:
    """Drop the model's thoughts, and what it wrote past the end of its turn."""
    reply = _END_OF_TURN.split(_END_OF_THOUGHT.split(reply.replace("\r\n", "\n"), maxsplit=1)[-1])[0]
    return "" if reply.lstrip().startswith("<think>") else reply


def readings(reply: str, opening: str) -> list[str]:
    if not opening or reply.startswith(opening):
        return [reply]
    if reply[:1].isspace() and not reply.lstrip().startswith("```"):
        separator = "\n" if reply.startswith(("  ", "\t")) and not opening.endswith("\n") else ""
        return [opening + separator + reply, reply]
    return [reply]


_COMPLETE, _BROKEN, _PARTIAL, _NOT_CODE = range(4)


def _rank(code: str, parsed: ParsedTask) -> int:
    """Broken code for the right name beats sound code for none: its error can be repaired."""
    pieces = outline_if_valid(code, parsed.task.language)
    if pieces is None:
        return _BROKEN if _CODE_START.search(code) or (code.count("(") and not _PROSE.match(code)) else _NOT_CODE
    if not any(piece.uses or piece.binds for piece in pieces) or re.fullmatch(r"\s*[\w.]*\s*", code):
        return _NOT_CODE
    if set(parsed.targets) <= _written(pieces):
        return _COMPLETE
    return _PARTIAL if any(not piece.empty and piece.kind != "import" for piece in pieces) else _NOT_CODE


def _written(pieces: list[Piece]) -> set[str]:
    """A usage example imports the function; it does not write it."""
    return defined([piece for piece in pieces if piece.kind != "import"])


def _candidates(text: str, parsed: ParsedTask) -> Iterator[str]:
    """Yield what may be the answer, the likeliest first."""
    language = parsed.task.language
    blocks = list(fenced_blocks(text, SOLVABLE[language]))
    if not blocks:
        start = _CODE_START.search(text)
        is_prose_first = start and _PROSE.match(text.lstrip())
        blocks = [text[start.start() :] if start and is_prose_first else text]
    codes = [_without_trailing_prose(textwrap.dedent(block), language) for block in blocks]
    outlined = [(code, pieces) for code in codes if (pieces := outline_if_valid(code, language))]
    # A later version corrects an earlier one. With no name to look for, later blocks only show usage.
    for code, pieces in reversed(outlined) if parsed.targets else outlined:
        needed = undefined(pieces) | (set(parsed.targets) - _written(pieces))
        if not parsed.targets or set(parsed.targets) & _written(pieces):
            helpers = [
                other
                for other, theirs in outlined
                if needed & (defined(theirs) - set(parsed.targets) | _written(theirs))
            ]
            yield "\n\n".join(part.strip("\n") for part in [*helpers, code])
    stub = parsed.wording.stub
    if stub and stub.opening and _is_bare_body(blocks[0], stub.unwritten[0]):
        whole = stub.opening + "\n" + textwrap.indent(textwrap.dedent(blocks[0]), "    ").strip("\n")
        yield from (whole, whole + parsed.language.block_end)
    yield from codes


def _is_bare_body(block: str, name: str) -> bool:
    headers = [line for line in block.split("\n") if _DEFINITION.match(line.lstrip())]
    is_function = re.match(rf"\n*(?:{FUNCTION_KEYWORD}|import|from) ", block)
    return "return" in block and not is_function and not any(f" {name}" in line for line in headers)


def fenced_blocks(text: str, language: Language) -> Iterator[str]:
    """Yield the fenced blocks in this language or in none. The last may be unclosed."""
    lines, at, minds_strings = text.split("\n"), 0, True
    while at < len(lines):
        line, at = lines[at], at + 1
        fence = _FENCE.fullmatch(line)
        if not fence or (fence["lead"].strip() and (fence["rest"].strip() or "=" in fence["lead"])):
            continue
        tag, marks = fence["tag"].lower(), fence["marks"]
        is_wanted = not tag or tag in (language.name, *language.endings, *language.fence_tags)
        block, closed, _ = fence["rest"].strip().partition(marks)
        if not closed:
            margin = line[: len(line) - len(line.lstrip())]
            closes = partial(_closes, marks=marks, indent=len(margin))
            end = _end_of_code(lines, at, closes, language) if is_wanted and minds_strings else None
            if end is None:
                minds_strings = minds_strings and not is_wanted  # a string never ended, so do not look again
                end = next((n for n in range(at, len(lines)) if closes(lines[n])), len(lines))
            last = [each.rstrip().rstrip(marks[0]) for each in lines[end : end + 1]]
            rows, at = lines[at:end] + last, end + 1
            if all(row.startswith(margin) for row in rows if row.strip()):  # as in a list; it is no part of a string
                rows = [row.removeprefix(margin) for row in rows]
            block = "\n".join(rows)
        if is_wanted:
            yield block


def _end_of_code(lines: list[str], start: int, closes: Callable[[str], bool], language: Language) -> int | None:
    """Find the closing fence, passing over those in the code's own strings. None if a string is never closed."""
    tokens = re.compile(rf"{re.escape(language.comment)}.*|{_QUOTED}")
    awaited = ""
    for at in range(start, len(lines)):
        line, column = lines[at], 0
        while True:
            if awaited and (found := line.find(awaited, column)) >= 0:
                awaited, column = "", found + len(awaited)
            if awaited or not (token := tokens.search(line, column)):
                break
            awaited, column = _LONG_QUOTES.get(token[0], ""), token.end()
        if not awaited and closes(line):
            return at
    return None if awaited else len(lines)


def _closes(line: str, marks: str, indent: int) -> bool:
    """A fence may also close at the end of a line of code. One that is indented further belongs to a docstring."""
    if not line.rstrip().endswith(marks):
        return False
    before = line.rstrip().rstrip(marks[0])
    return len(before) < indent + 4 if not before.strip() else not re.search(rf"{COMMENT}|`|^\s*\*", before)


def _without_trailing_prose(code: str, language: LanguageName) -> str:
    """This also drops a demonstration that the token limit cut short."""
    try:
        outline(code, language)
    except BadSyntax as error:
        lines = code.split("\n")
        starts = [at for at, line in enumerate(lines) if line[:1].strip() and line[0] not in ")]}"]
        prose = [at for at in starts if at >= error.line - 1 and _PROSE.match(lines[at])][:1]
        last_definition = max((at for at in starts if _DEFINITION.match(lines[at])), default=len(lines))
        demo = [at for at in starts if last_definition < at < error.line][:1]
        for at in [*prose, *demo]:
            if at and outline_if_valid(kept := "\n".join(lines[:at]), language):
                return kept
    return code
