"""Examples in a task's text, as test source. One that cannot be read exactly is reported, never guessed."""

import ast
import builtins
import json
import re
from dataclasses import dataclass, field

from edgecoder.core.task import Language
from edgecoder.sandbox.syntax import BadSyntax, bound_in_python, parse_python
from edgecoder.solve.checks.literals import are_literals, closing, respelled, value_end, with_plain_spaces
from edgecoder.solve.checks.suite import short
from edgecoder.solve.checks.worded import worded_examples
from edgecoder.solve.outline import loaded_names
from edgecoder.solve.wording import Wording, parameters_of

_MAX_NOTES = 10
_BUILTINS = frozenset(dir(builtins))
_CALL = re.compile(r"(?<![\w$])([A-Za-z_$][\w$]*+)\(")
_ARROW = re.compile(
    r"[ \t`;]*+(?:(?:#|//)[ \t]*+)?(?:===?>?|=>|-{1,2}>|➞|→|⇒|=|[:|#]|//|is\b"
    r"|(?P<said>(?i:(?:should |must |will )?(?:returns?|gives?|equals?|be)\b:?)))[ \t`]*+"
)
_NOT_AN_EXAMPLE = re.compile(r"\b(?:def|function|if|elif|while|return|not)[ (]+$")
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
class _Examples:
    language: Language
    names: set[str]  # the functions that an example may call; any, if empty
    lines: dict[str, None] = field(default_factory=dict)
    script: list[str] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    has_checks: bool = False
    unread: list[str] = field(default_factory=list)

    def may_call(self, name: str) -> bool:
        return name in self.names if self.names else name not in _BUILTINS and not name.isupper()

    def comparison(self, call: str, expected: str) -> str | None:
        expected = respelled(expected, self.language)
        if not expected or not are_literals(expected, self.language):
            return None
        if self.language == "javascript":
            return f"_edgecoder.example({json.dumps(short(call))}, await {call}, {expected});"
        if re.search(r"\d\.\d", expected):
            expected = f"_edgecoder.about({expected})"
        return f"assert ({call}) == ({expected})"

    def read_inline(self, text: str) -> None:
        position = 0
        while call := _CALL.search(text, position):
            end, closed = closing(text, call.end() - 1)
            arrow = _ARROW.match(text, end) if closed else None
            position = end
            if arrow:
                position = max(value_end(text, arrow.end()), arrow.end())
                self._read_one(text, call, end, arrow, position)
            elif not closed and call[1] in self.names:
                self.unread.append(text[call.start() : end])
            elif closed and self.may_call(call[1]):
                self._report_if_literal(text, call, end)
            elif closed and text.count("(", call.end(), end) < 10:
                position = call.end()  # as in print(f(2)) or assert(f(2) == 4)

    def _report_if_literal(self, text: str, call: re.Match[str], end: int) -> None:
        """A call with real values and no result that we can read, such as `f(-1) raises ValueError`."""
        before = text[max(0, call.start() - 100) : call.start()].rpartition("\n")[2]
        arguments = text[call.end() : end - 1]
        if _STARTS_A_VALUE.match(arguments) and not re.search(r"(?:def|function) $|\.$", before):
            self.unread.append(_quoted(text, call.start(), end))

    def _read_one(self, text: str, call: re.Match[str], end: int, arrow: re.Match[str], stop: int) -> None:
        before = text[max(0, call.start() - 100) : call.start()].rpartition("\n")[2]
        after = text[stop : stop + 100].partition("\n")[0]
        expected = text[arrow.end() : stop]
        arguments = respelled(text[call.end() : end - 1], self.language)
        literal_arguments = are_literals(arguments, self.language)
        line = self.comparison(f"{call[1]}({arguments})", expected)
        is_prose = line is None and (not literal_arguments or _TYPE_NAME.match(expected) or arrow["said"])
        if _NOT_AN_EXAMPLE.search(before) or (is_prose and not _STARTS_A_VALUE.match(arguments)):
            return
        doubtful = _VALUE_GOES_ON.match(after) or before.endswith(".") or _DESCRIBES_A_BUG.search(before)
        if arrow["said"] and "should" not in arrow["said"] and re.search(r"(?i)\b(?:but|instead|wrong)\b", after):
            doubtful = True
        if line and literal_arguments and self.may_call(call[1]) and not doubtful:
            self.lines[line] = None
        else:
            self.unread.append(_quoted(text, call.start(), stop))

    def read_worded(self, text: str, asked_for: set[str]) -> None:
        name = next(iter(asked_for)) if len(asked_for) == 1 else ""
        for example in worded_examples(text, parameters_of(name, text) if name else ()):
            arguments = respelled(example.arguments or "", self.language)
            is_literal = arguments and are_literals(arguments, self.language)
            if is_literal and (line := self.comparison(f"{name}({arguments})", example.expected)):
                self.lines[line] = None
            else:
                self.unread.append(example.said)

    def read_doctest(self, source: str, want: list[str]) -> None:
        if not want and (call := _CALL.match(source)):
            end, closed = closing(source, call.end() - 1)
            if closed and _ARROW.match(source, end):
                self.read_inline(source)
                return
        read = self._python_doctest if self.language == "python" else self._javascript_doctest
        if not read(source, want):
            self.unread.append(" ".join([source, *want]))

    def _expecting(self, source: str, want: list[str]) -> str | None:
        """The value may span lines, or have prose right below it."""
        readings = [" ".join(want), *(want[:1] if want[1:] and want[1][0].isalpha() else [])]
        return next(filter(None, (self.comparison(source, reading) for reading in readings)), None)

    def _javascript_doctest(self, source: str, want: list[str]) -> bool:
        source = respelled(source.rstrip("; "), "javascript")
        call = _CALL.match(source)
        if not (call and self.may_call(call[1]) and source.endswith(")")):
            return False
        line = self._expecting(source, want) if are_literals(source[call.end() : -1], "javascript") else None
        if line:
            self.lines[line] = None
        return line is not None

    def _python_doctest(self, source: str, want: list[str]) -> bool:
        try:
            tree = parse_python(source, compiled=True)
        except BadSyntax:
            return False
        own = bound_in_python(tree)
        outside = loaded_names(tree) - own - self.variables - (_BUILTINS - self.names)
        if not all(self.may_call(name) and f"{name}(" in source for name in outside):
            return False
        is_lone_call = len(tree.body) == 1 and bool(outside) and not own and not loaded_names(tree) & self.variables
        line: str | None
        if not want:
            is_check = source.startswith("assert")
            line = source if is_check or not is_lone_call else None
        else:
            is_check = True
            is_expression = len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
            line = self._python_expectation(ast.unparse(tree), want) if is_expression else None
        if line is None:
            return False
        self.variables |= own
        if is_check and is_lone_call:
            self.lines[line] = None
        else:
            self.script.append(line)
            self.has_checks |= is_check
        return True

    def _python_expectation(self, source: str, want: list[str]) -> str | None:
        if want[0].startswith("Traceback"):
            raised = re.match(r"(?:\w+\.)*(\w+)(?::|$)", want[-1])
            return f"assert _edgecoder.raised(lambda: {source}) == {raised[1]!r}" if raised else None
        if source.startswith("print("):
            return f"assert _edgecoder.printed(lambda: {source}) == {want!r}"
        if re.fullmatch(r"[A-Za-z]\w*\(.+\)", want[0]) and len(want) == 1:
            return f"assert repr({source}) == {want[0]!r}"
        return self._expecting(source, want)


def _quoted(text: str, start: int, end: int) -> str:
    """With the rest of its clause."""
    return text[start:end] + re.split(r"\n|[.,;] (?=[A-Za-z])", text[end : end + 100])[0]


def _asked_for(wording: Wording) -> set[str]:
    """A builtin is only mentioned, as in "unlike sorted(xs)", unless the task speaks of one's own."""
    return set(wording.signatures) - (set() if "own" in wording.words else _BUILTINS)


def find_examples(text: str, language: Language, wording: Wording, tested: tuple[str, ...]) -> tuple[str, list[str]]:
    """Test source for the examples, and notes on those that are not counted."""
    stubbed = {name for piece in wording.stub.pieces for name in piece.binds} if wording.stub else set()
    found = _Examples(language, {*tested, *(stubbed or _asked_for(wording))})
    text, position = with_plain_spaces(text), 0
    for doctest in _DOCTEST.finditer(text):
        found.read_inline(text[position : doctest.start()])
        position = doctest.end()
        source = _DOCSTRING_END.sub("", re.sub(r"\n[ \t]*\.\.\. ", "\n", doctest["source"]).rstrip()).strip()
        want = [re.sub(r"^\* ", "", line.strip()) for line in doctest["want"].split("\n")[1:]]
        found.read_doctest(source, list(filter(None, (_DOCSTRING_END.sub("", line) for line in want))))
    found.read_inline(text[position:])
    found.read_worded(text, set(wording.stub.unwritten) if wording.stub else found.names)

    notes = [
        f"This example could not be read, so it is not a check: {short(line)}" for line in found.unread[:_MAX_NOTES]
    ]
    if len(found.unread) > _MAX_NOTES:
        notes.append(f"{len(found.unread) - _MAX_NOTES} more examples could not be read.")
    return "\n".join([*found.lines, *(found.script if found.has_checks else [])]), notes
