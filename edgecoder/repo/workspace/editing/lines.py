"""Reads code as lines of tokens, so that what a line says can be told from how it is laid out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from edgecoder.languages.syntax import is_docstring
from edgecoder.repo.workspace.source import SourceFile, indent_of

_OPENERS, _CLOSERS, _SEPARATORS = ("(", "[", "{"), (")", "]", "}"), (",", ";")
_CLAUSES = ("else", "elif", "except", "catch", "finally")
_KEYWORDS = (*_CLAUSES, "if", "for", "while", "switch", "with", "return", "yield", "function", "const", "let", "var")
_STATEMENTS = ("_statement", "_definition", "_declaration", "decorator", "switch_case", "switch_default")
_SINGLE_QUOTED = re.compile(r"""(\w*)'([^'"]*)'""")

LineKind = Literal["blank", "comment", "docstring", "code"]


class Token(NamedTuple):
    text: str
    start: int  # in its line's text
    kind: Literal["word", "string", "docstring", "comment"]
    starts_statement: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def value(self) -> str:
        """The same for either kind of quotes."""
        quoted = _SINGLE_QUOTED.fullmatch(self.text) if self.kind == "string" else None
        return f'{quoted[1]}"{quoted[2]}"' if quoted else self.text

    @property
    def key(self) -> str:
        """The same for strings that look alike, since a model cannot be trusted to copy their white space."""
        if self.kind == "word":
            return self.text
        return "\n".join(re.sub(r"[^\S\t]", " ", row.strip()) for row in self.value.split("\n"))


@dataclass(eq=False)
class Line:
    """One line, with any further ones that a string or a comment runs on to. Its text ends in a line break."""

    number: int
    text: str
    tokens: list[Token]
    parent: "Line | None" = None  # the nearest line above that is indented less
    head: "Line | None" = None  # for a closing bracket or an `else`, the line that began its statement
    depth: int = 0  # of open brackets
    ends_list: bool = False  # a closing bracket comes next, so a comma here is a matter of taste
    twin: int = 0  # which of several statements that begin alike it belongs to
    partner: "Line | None" = field(default=None, repr=False)  # the same line on the other side of an edit

    @cached_property
    def code(self) -> list[Token]:
        return [token for token in self.tokens if token.kind != "comment"]

    @cached_property
    def kind(self) -> LineKind:
        if not self.code:
            return "comment" if self.tokens else "blank"
        return "docstring" if self.code[-1].kind == "docstring" and len(self.code) == 1 else "code"

    @cached_property
    def body(self) -> list[Token]:
        """Its code, without a final comma or semicolon."""
        return self.code[:-1] if len(self.code) > 1 and self.code[-1].text in _SEPARATORS else self.code

    @cached_property
    def key(self) -> tuple[str, ...]:
        """Equal for lines that differ only in layout."""
        return tuple(token.key for token in self.body) if self.kind == "code" else tuple(self.text.split())

    @cached_property
    def words(self) -> list[str]:
        return [word for token in self.code for word in re.findall(r"[\w$]+", token.text)]

    @cached_property
    def indent(self) -> str:
        return indent_of(self.text)

    @cached_property
    def width(self) -> int:
        return len(self.indent.expandtabs())

    @cached_property
    def is_closer(self) -> bool:
        return bool(self.code) and self.key[0] in _CLOSERS and set(self.key) <= {*_CLOSERS, *_SEPARATORS}

    @property
    def starts_statement(self) -> bool:
        return bool(self.code) and self.code[0].starts_statement

    @cached_property
    def target(self) -> tuple[str, ...]:
        """What a statement assigns or calls, such as `self.total` or `log.info`. It is empty for any other line."""
        key = self.key[1:] if self.key[:1] == ("await",) else self.key
        end = next((at for at, each in enumerate(key) if at % 2 and each not in (".", "?.")), len(key))
        is_plain = self.kind == "code" and self.starts_statement and key and key[0] not in _KEYWORDS
        return key[:end] if is_plain and re.fullmatch(r"[(\[]|\W*=", "".join(key[end : end + 1])) else ()

    def moved_to(self, indent: str) -> str:
        """Return its text at another indentation. What is inside a string is data, and stays as it is."""
        strings = [token for token in self.tokens if token.kind == "string" and "\n" in token.text]

        def moved(found: re.Match[str]) -> str:
            return found[0] if any(each.start < found.start() < each.end for each in strings) else indent

        return re.sub(rf"(?m)^{self.indent}(?=.)", moved, self.text) if indent != self.indent else self.text


def read_lines(source: SourceFile, spans: Sequence[range]) -> list[list[Line]]:
    """Return the lines of each span of rows, which count from 0. The spans are in order."""
    if not spans:
        return []
    by_row = _tokens_by_row(source, range(spans[0].start, spans[-1].stop))
    return [list(_lines(source.lines, by_row, span)) for span in spans]


def _tokens_by_row(source: SourceFile, rows: range) -> dict[int, list[Token]]:
    strings, found = source.language.repo.outlining.strings, dict[int, list[Token]]()
    waiting, statement_at, docstring_at = [source.tree], -1, -1
    while waiting:
        node = waiting.pop()
        row, column = node.start_point
        if row >= rows.stop or node.end_point[0] < rows.start:
            continue
        if node.type.endswith(_STATEMENTS):
            statement_at = node.start_byte
            docstring_at = statement_at if is_docstring(node) else docstring_at
        if node.child_count and node.type not in strings and node.type != "comment":
            waiting.extend(reversed(node.children))
            continue
        text, starts = (node.text or b"").decode(), node.start_byte == statement_at
        if not text or row >= len(source.lines):
            continue
        if not source.lines[row].isascii():
            column = len(source.lines[row].encode()[:column].decode())
        if node.type == "comment":
            found.setdefault(row, []).append(Token(text, column, "comment", False))
        elif node.type in strings:
            is_doc = node.start_byte == docstring_at
            found.setdefault(row, []).append(Token(text, column, "docstring" if is_doc else "string", starts))
        else:  # text in markup, or that does not parse, may be many words
            for step, part in enumerate(text.split("\n")):
                if word := part.strip():
                    start = part.index(word) + (0 if step else column)
                    token = Token(word, start, "word", starts or word in _CLAUSES)
                    found.setdefault(row + step, []).append(token)
    return found


def _lines(rows: list[str], by_row: dict[int, list[Token]], span: range) -> Iterator[Line]:
    row = span.start
    while row < span.stop:
        first, last, offset, tokens = row, row, 0, []
        while row <= last and row < span.stop:
            for token in by_row.get(row, ()):
                tokens.append(token._replace(start=token.start + offset) if offset else token)
                last = max(last, row + token.text.count("\n"))
            offset += len(rows[row])
            row += 1
        yield Line(first + 1, "".join(rows[first:row]).removesuffix("\n") + "\n", tokens)


def rejoined(old: list[Line], new: list[Line]) -> tuple[list[Line], list[Line]]:
    """Where a statement is the same on both sides but is wrapped differently, make it one line on each."""
    sides = [[(_statement_key(each), each) for each in statements_of(side)] for side in (old, new)]
    wrappings = [{key: [line.key for line in each if line.code] for key, each in side} for side in sides]
    rewrapped = {key for key, wrapping in wrappings[0].items() if wrappings[1].get(key, wrapping) != wrapping}
    old, new = (
        [line for key, each in side for line in ([_joined(each)] if key in rewrapped else each)] for side in sides
    )
    return old, new


def statements_of(lines: list[Line]) -> list[list[Line]]:
    found: list[list[Line]] = []
    waiting: list[Line] = []
    for line in lines:
        if not line.code:
            waiting.append(line)
            continue
        if found and not line.starts_statement and not (line.key[0] == "}" and found[-1][-1].key[-1] in ";}"):
            found[-1] += [*waiting, line]
        else:
            found += [[each] for each in (*waiting, line)]
        waiting = []
    return found + [[each] for each in waiting]


def _statement_key(lines: list[Line]) -> tuple[str, ...]:
    keys = [token.key for line in lines for token in line.code]
    following = zip(keys, [*keys[1:], ")"], strict=False)
    return tuple(key for key, after in following if not (key in _SEPARATORS and after in _CLOSERS))


def _joined(lines: list[Line]) -> Line:
    offsets = accumulate((len(line.text) for line in lines), initial=0)
    tokens = [t._replace(start=t.start + at) for line, at in zip(lines, offsets, strict=False) for t in line.tokens]
    joined = Line(lines[0].number, "".join(line.text for line in lines), tokens)
    joined.key = _statement_key(lines)
    return joined


def link(lines: list[Line]) -> None:
    """Work out how the lines nest."""
    outer: list[Line] = []
    brackets: list[Line] = []
    previous = statement = None
    for line in lines:
        inside = len(outer)
        while inside and outer[inside - 1].width >= line.width:
            inside -= 1
        line.parent, line.depth = outer[inside - 1] if inside else None, len(brackets)
        if not line.code:
            continue
        if line.key[0] in _CLOSERS and brackets:
            line.head = brackets[-1].head or brackets[-1]
        elif line.key[0] in _CLAUSES and line.starts_statement and inside < len(outer):
            line.head = outer[inside].head or outer[inside]
        # The rest of a statement may stand left of its first line, and does not end the block.
        if line.starts_statement or line.head or not statement or line.width > statement.width or line.depth == 0:
            outer[inside:] = [line]
        statement = line if line.starts_statement or line.head else statement
        if previous:
            previous.ends_list = line.key[0] in _CLOSERS
        previous = line
        for token in line.code:
            if token.text in _OPENERS:
                brackets.append(line)
            elif token.text in _CLOSERS and brackets:
                brackets.pop()
