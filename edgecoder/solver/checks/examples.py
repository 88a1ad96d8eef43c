"""Finds the examples in a task's text. One that cannot be read exactly is reported, never guessed."""

import re
from dataclasses import dataclass, field

from edgecoder.languages.checks import short
from edgecoder.languages.examples import CALL, COMMON_FUNCTIONS, ExampleChecks
from edgecoder.languages.interface import SolveLanguage
from edgecoder.languages.solvable import COMMENT, FUNCTION_KEYWORD
from edgecoder.languages.wording import Wording
from edgecoder.solver.checks.literals import closing, value_end, with_plain_spaces
from edgecoder.solver.checks.prose_examples import worded_examples
from edgecoder.solver.wording import parameters_of

_MAX_NOTES = 10
_ARROW = re.compile(
    rf"[ \t`;]*+(?:{COMMENT}[ \t]*+)?(?:===?>?|=>|--?>|➞|→|⇒|=|[:|#]|//|is\b"
    r"|(?P<said>(?i:(?:should |must |will )?(?:returns?|gives?|equals?|be)\b:?)))[ \t`]*+"
)
_NOT_AN_EXAMPLE = re.compile(rf"\b(?:{FUNCTION_KEYWORD}|if|elif|while|return|not)[ (]+$")
_DESCRIBES_A_BUG = re.compile(r"\b(?:currently|at present|today|wrong(?:ly)?|incorrectly|bug|instead)\b", re.I)
_VALUE_GOES_ON = re.compile(
    r"""[ \t]*+(?:[-+*%^=<>!&|] *+[\w(]|/ *+\w|,[ \t]*+[-\d'"[({]|[\d[]|(?:or|if)\b)|[(\w]|\.\.|…"""
    r"""| (?:(?:and|to) [-\d'"[({]|(?:times|more|less|plus|minus)\b)"""
)
_STARTS_A_VALUE = re.compile(r"""\s*+(?:(?<!\w)\w++\()?[-\d'"\u2018\u201c[({]""")
_TYPE_NAME = re.compile(r"(?i:int|str|float|bool|bytes|list|dict|tuple|set|number|string|boolean|array|void)\b")
_DOCTEST = re.compile(
    r"^[ \t*]*+>>> ?(?P<source>.*+(?:\n[ \t]*+\.\.\. .*+)*)"
    r"(?P<want>(?:\n(?![ \t*]*+(?:>>>|$|\"\"\"|'''|```|/))[^\n]*+)*)",
    re.M,
)
_DOCSTRING_END = re.compile(r"(?:\"{3}|'{3}|\*/)$")


@dataclass
class _ExampleReader:
    checks: ExampleChecks
    unread: list[str] = field(default_factory=list)

    def read_inline(self, text: str) -> None:
        position = 0
        while call := CALL.search(text, position):
            end, closed = closing(text, call.end() - 1)
            arrow = _ARROW.match(text, end) if closed else None
            position = end
            if arrow:
                position = max(value_end(text, arrow.end()), arrow.end())
                self._read_one(text, call, end, arrow, position)
            elif not closed and call[1] in self.checks.names:
                self.unread.append(text[call.start() : end])
            elif closed and self.checks.may_call(call[1]):
                self._report_if_literal(text, call, end)
            elif closed and text.count("(", call.end(), end) < 10:
                position = call.end()  # as in print(f(2)) or assert(f(2) == 4)

    def _report_if_literal(self, text: str, call: re.Match[str], end: int) -> None:
        """Report a call with real values and no result that we can read, such as `f(-1) raises ValueError`."""
        before = text[max(0, call.start() - 100) : call.start()].rpartition("\n")[2]
        arguments = text[call.end() : end - 1]
        if _STARTS_A_VALUE.match(arguments) and not re.search(rf"{FUNCTION_KEYWORD} $|\.$", before):
            self.unread.append(_quoted(text, call.start(), end))

    def _read_one(self, text: str, call: re.Match[str], end: int, arrow: re.Match[str], stop: int) -> None:
        before = text[max(0, call.start() - 100) : call.start()].rpartition("\n")[2]
        after = text[stop : stop + 100].partition("\n")[0]
        expected = text[arrow.end() : stop]
        arguments = self.checks.respelled(text[call.end() : end - 1])
        literal_arguments = self.checks.are_literals(arguments)
        line = self.checks.comparison(f"{call[1]}({arguments})", expected)
        gives_a_type = _TYPE_NAME.match(expected) or (not arguments and arrow[0].startswith(":"))  # as in `peek(): T`
        is_prose = line is None and (not literal_arguments or gives_a_type or arrow["said"])
        if _NOT_AN_EXAMPLE.search(before) or (is_prose and not _STARTS_A_VALUE.match(arguments)):
            return
        doubtful = _VALUE_GOES_ON.match(after) or before.endswith(".") or _DESCRIBES_A_BUG.search(before)
        if arrow["said"] and "should" not in arrow["said"] and re.search(r"(?i)\b(?:but|instead|wrong)\b", after):
            doubtful = True
        if line and literal_arguments and self.checks.may_call(call[1]) and not doubtful:
            self.checks.lines[line] = None
        else:
            self.unread.append(_quoted(text, call.start(), stop))

    def read_worded(self, text: str, asked_for: set[str]) -> None:
        name = next(iter(asked_for)) if len(asked_for) == 1 else ""
        for example in worded_examples(text, parameters_of(name, text) if name else ()):
            arguments = self.checks.respelled(example.arguments or "")
            is_literal = arguments and self.checks.are_literals(arguments)
            if is_literal and (line := self.checks.comparison(f"{name}({arguments})", example.expected)):
                self.checks.lines[line] = None
            else:
                self.unread.append(example.said)

    def read_doctest(self, source: str, want: list[str]) -> None:
        if not want and (call := CALL.match(source)):
            end, closed = closing(source, call.end() - 1)
            if closed and _ARROW.match(source, end):
                self.read_inline(source)
                return
        if not self.checks.add_doctest(source, want):
            self.unread.append(" ".join([source, *want]))


def _quoted(text: str, start: int, end: int) -> str:
    """Return the span with the rest of its clause."""
    return text[start:end] + re.split(r"\n|[.,;] (?=[A-Za-z])", text[end : end + 100])[0]


def _asked_for(wording: Wording) -> set[str]:
    """A builtin, as in "unlike sorted(xs)", is not asked for unless the task says "your own" or the like."""
    return set(wording.signatures) - (set() if "own" in wording.words else COMMON_FUNCTIONS)


def find_examples(
    text: str, language: SolveLanguage, wording: Wording, tested: tuple[str, ...]
) -> tuple[str, list[str]]:
    """Return test source for the examples, and notes on those that are not counted."""
    stubbed = {name for piece in wording.stub.pieces for name in piece.binds} if wording.stub else set()
    found = _ExampleReader(language.solve.examples({*tested, *(stubbed or _asked_for(wording))}))
    text, position = with_plain_spaces(text), 0
    for doctest in _DOCTEST.finditer(text):
        found.read_inline(text[position : doctest.start()])
        position = doctest.end()
        source = _DOCSTRING_END.sub("", re.sub(r"\n[ \t]*\.\.\. ", "\n", doctest["source"]).rstrip()).strip()
        want = [re.sub(r"^\* ", "", line.strip()) for line in doctest["want"].split("\n")[1:]]
        found.read_doctest(source, list(filter(None, (_DOCSTRING_END.sub("", line) for line in want))))
    found.read_inline(text[position:])
    found.read_worded(text, set(wording.stub.unwritten) if wording.stub else found.checks.names)

    notes = [
        f"This example could not be read, so it is not a check: {short(line)}" for line in found.unread[:_MAX_NOTES]
    ]
    if len(found.unread) > _MAX_NOTES:
        notes.append(f"{len(found.unread) - _MAX_NOTES} more examples could not be read.")
    return found.checks.source(), notes
