"""A chat message, taken apart into what it says, the code that it shows, and its tests."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from edgecoder.core.task import Task, language_for
from edgecoder.languages.names import LanguageName, language_named, languages_mentioned, narrowed
from edgecoder.languages.solvable import COMMENT, FUNCTION_KEYWORD, SOLVABLE, in_any_solvable
from edgecoder.languages.syntax import Piece
from edgecoder.solver.outline import outline_if_valid
from edgecoder.solver.wording import read_wording

_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([\w+#-]*+)[^`]*+")
_ASSERTION = in_any_solvable(lambda language: language.solve.assertion)
_ASSERTS = re.compile(rf"^[ \t]*+(?:self\.assert|{_ASSERTION})", re.M)
_LISTED = re.compile(r"[ \t]*+(?:[-*+>•] |(?:[A-Za-z]{1,10} )?\d{1,3}[.):] )?")
_STATEMENT = re.compile(rf"{_ASSERTION}|(?:const |let )?\w++ = |import \w++$")
_INLINE = re.compile(rf"`({_ASSERTION}[^`\n]{{1,2000}}+)`")
_DEFINES = re.compile(rf"^(?:async |export ){{0,2}}(?:class|{FUNCTION_KEYWORD}) \w|^const \w++ = (?:async )?\(", re.M)
_IS_TEST = re.compile(rf"^[ \t]*+{in_any_solvable(lambda language: language.solve.test_start)}", re.M)
_LOOKS_LIKE_A_CHECK = re.compile(r"(?<!>>> )\bassert\w{0,20}+[ .(]|\bexpect\(|\braises\(|AssertionError|^\|", re.M)
_LONGEST_STATEMENT = 40  # lines


@dataclass
class MessageParts:
    language: LanguageName
    tags: set[str]  # of its fences
    prose: list[str] = field(default_factory=list)  # with any examples
    code: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)

    @property
    def said(self) -> str:
        return "\n".join(self.prose).strip()

    @property
    def has_unread_checks(self) -> bool:
        return bool(_LOOKS_LIKE_A_CHECK.search(self.said))

    def task(self) -> Task:
        said, code = self.said, "\n\n".join(self.code)
        if code and read_wording(code, self.language).stub:  # as a comment, so that a stub is still a stub
            said = textwrap.indent(said, f"{SOLVABLE[self.language].comment} ")
        return Task("\n\n".join(filter(None, [said, code])) or "Write what the tests need.", self.language, self.tests)

    def add_prose(self, text: str) -> None:
        if _DEFINES.match(text.lstrip("\n")) or re.match(r"\n*+(?:from \w++ import|import \w++$)", text, re.M):
            self.add_block(text)  # pasted with no fence
        else:
            self._add_lines(text)

    def _add_lines(self, text: str) -> None:
        self.tests += _INLINE.findall(text)
        lines, at = _INLINE.sub("the test", text).split("\n"), 0
        while at < len(lines):
            start, script = at, []
            while at < len(lines) and (statement := self._statement(lines[at : at + _LONGEST_STATEMENT])):
                script.append(statement)
                at += statement.count("\n") + 1
            if any(map(_ASSERTS.match, script)):
                self._add_tests("\n".join(script))
            else:
                at = max(at, start + 1)
                self.prose += lines[start:at]

    def add_block(self, block: str) -> None:
        block = textwrap.dedent(block)
        has_assertions = _ASSERTS.search(block) and ">>> assert" not in block
        pieces = outline_if_valid(block, self.language) if has_assertions else None
        shown = [piece for piece in pieces or () if piece.kind == "definition" and not _is_test(piece)]
        if pieces and shown:
            up_to_the_last = pieces[: pieces.index(shown[-1]) + 1]
            self.code.append("\n".join(piece.text for piece in up_to_the_last if not _is_test(piece)))
            self._add_tests("\n".join(piece.text for piece in pieces if piece.kind != "definition" or _is_test(piece)))
        elif pieces:
            self._add_tests(block)
        elif _DEFINES.search(block):
            self.code.append(block)
        else:
            self._add_lines(block)

    def _add_tests(self, source: str) -> None:
        """A comment in a test may hold an example, so it is also kept as prose, where examples are read."""
        self.tests.append(source)
        lines = (line for line in source.split("\n") if not _ASSERTS.match(line))
        self.prose += [line for line in lines if "(" in line and re.search(COMMENT, line)]

    def _statement(self, lines: list[str]) -> str | None:
        """Return the code that begins on the first of these lines, if any does."""
        listed = _LISTED.match(lines[0])
        first = lines[0][listed.end() if listed else 0 :]
        if not _STATEMENT.match(first):
            return None
        depth = sum(map(first.count, "([{")) - sum(map(first.count, ")]}"))
        is_open = depth > 0 or first.rstrip().endswith(("(", "[", "{", ",", ":"))
        for end in range(1, len(lines) + 1 if is_open else 2):
            if outline_if_valid(source := "\n".join([first, *lines[1:end]]), self.language):
                return source
        return first if _ASSERTS.match(first) and "(" in first else None  # broken, and its user must hear of that


def _is_test(piece: Piece) -> bool:
    return not piece.empty and bool(_IS_TEST.search(piece.text) or _ASSERTS.search(piece.text))


def _sections(text: str) -> Iterator[tuple[str | None, str]]:
    """Yield each section's fence tag and text. The tag is None outside a fence."""
    lines: list[str] = []
    marks, tag = "", None
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if not fence or (marks and (fence[2] or not fence[1].startswith(marks))):
            lines.append(line)
            continue
        yield tag, "\n".join(lines)
        lines, (marks, tag) = [], ("", None) if marks else (fence[1], fence[2].lower())
    yield tag, "\n".join(lines)


def parts_of(message: str) -> MessageParts:
    sections = list(_sections(message.replace("\r\n", "\n")))
    tags = {tag for tag, _ in sections if tag and tag != "text"}
    tagged = list(filter(None, map(language_named, sorted(tags))))
    telltales = {name: language.solve.telltale for name, language in SOLVABLE.items() if language.solve.telltale}
    shown = [*tagged, *(name for name, telltale in telltales.items() if re.search(telltale, message, re.M))]
    # Code with no types in it looks like JavaScript, even if the task is in TypeScript.
    language = narrowed(next(iter(shown), None), [*shown, *languages_mentioned(message)])
    parts = MessageParts(language_for(message, language), tags)
    for tag, text in sections:
        (parts.add_prose if tag is None else parts.add_block)(text)
    return parts
