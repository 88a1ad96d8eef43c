"""What a task's own text says about the code to be written."""

import ast
import re
from dataclasses import dataclass

from edgecoder.core.task import Language
from edgecoder.sandbox.syntax import BadSyntax, parse_python
from edgecoder.solve.outline import Piece, is_placeholder, outline

_NAME = r"[A-Za-z_$][\w$]*+"
_SIGNATURE = re.compile(rf"(?<![\w$.])({_NAME})\(([^()\n]{{0,200}}+)\)(?! *+=(?!>))")
_PARAMETER = re.compile(rf"\s*+[*.]*+({_NAME})\s*+(?:[:=].*+)?")
_DEFINITION = re.compile(rf"^(?:async |export )?(?:def|class|function) +({_NAME}) *[(:{{]", re.M)
_LITERAL_WORDS = {"True", "False", "None", "true", "false", "null", "undefined"}


@dataclass(frozen=True)
class Stub:
    unwritten: tuple[str, ...]
    pieces: list[Piece]
    opening: str | None  # the code up to where the model should go on


@dataclass(frozen=True)
class Wording:
    words: frozenset[str]
    signatures: tuple[str, ...]  # names written as `name(parameters)`
    parameters: frozenset[str]
    stub: Stub | None


def read_wording(text: str, language: Language) -> Wording:
    signatures: list[str] = _DEFINITION.findall(text)
    parameters: set[str] = set()
    for name, inside in _SIGNATURE.findall(text):
        given, is_all = _names_in(inside)
        if is_all and name != "O" and inside not in ("s", "es"):  # O(n), "word(s)"
            signatures.append(name)
        parameters.update(given)
    # "(s)" is a parameter after all when it stands in a name that no prose would use.
    signatures += re.findall(rf"(?:(?i:write|implement|function)[ `]++)({_NAME})\(s\)", text)
    words = frozenset(re.findall(_NAME, text))
    return Wording(words, tuple(dict.fromkeys(signatures)), frozenset(parameters), _stub(text, language))


def parameters_of(function: str, text: str) -> tuple[str, ...]:
    """In order, from its definition or else its first signature. Empty unless each takes one value."""
    name, inside = re.escape(function), r"\(([^()]{0,200}+)\)"
    defined = re.findall(rf"(?:(?:def|function) {name} ?|(?:const|let|var) {name} = (?:function ?)?){inside}", text)
    for listed in defined or re.findall(rf"(?<![\w$.]){name}{inside}", text):
        given, is_all = _names_in(listed)
        if is_all:
            return () if "*" in listed or "..." in listed else tuple(given)
    return ()


def _names_in(parameters: str) -> tuple[list[str], bool]:
    """The names in a parameter list, and whether it holds nothing else."""
    listed = [_PARAMETER.fullmatch(part) for part in re.sub(r"\[[^][]*+\]", "", parameters).split(",") if part]
    given = [match[1] for match in listed if match and match[1] not in _LITERAL_WORDS]
    return given, len(given) == len(listed)


def _stub(text: str, language: Language) -> Stub | None:
    text = text.strip("\n").rstrip()
    for ending in ("", "\n    pass") if language == "python" else ("", "\n}"):
        try:
            pieces = outline(text + ending, language)
        except BadSyntax:
            continue
        unwritten = tuple(name for piece in pieces if piece.empty for name in piece.binds)
        if not unwritten:
            return None
        continuable = len(unwritten) == 1 and pieces[-1].empty
        return Stub(unwritten, pieces, _opening(text + ending, language) if continuable else None)
    return None


def _opening(code: str, language: Language) -> str:
    """Ends without a line break: after one, some tokenizers can no longer indent."""
    if language == "javascript":
        return code[: code.rindex("}")].rstrip()
    function = parse_python(code).body[-1]
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    placeholder = next(filter(is_placeholder, function.body), None)
    if placeholder is None:
        return code
    *above, line = code.split("\n")[: placeholder.lineno]
    return "\n".join([*above, line.encode()[: placeholder.col_offset].decode()]).rstrip()
