"""Reads what a task's own text says about the code to be written."""

import re

from edgecoder.languages.names import LanguageName
from edgecoder.languages.solvable import FUNCTION_KEYWORD, SOLVABLE, VARIABLE_KEYWORD
from edgecoder.languages.wording import Stub, Wording
from edgecoder.solver.outline import outline_if_valid

_NAME = r"[A-Za-z_$][\w$]*+"
_GENERICS = r"(?:<[A-Z][^()\n]{0,100}>)?"  # as in first<T>(items)
_SIGNATURE = re.compile(rf"(?<![\w$.])({_NAME}){_GENERICS}\(([^()\n]{{0,200}}+)\)(?! *+=(?!>))")
_PARAMETER = re.compile(rf"\s*+[*.]*+({_NAME})\s*+(?:\??[:=].*+)?")
_DEFINITION = re.compile(rf"^(?:async |export )?(?:class|{FUNCTION_KEYWORD}) +({_NAME}) *[(:{{<]", re.M)
_BRACKETED = re.compile(r"\[[^][]*+\]|(?<=\w)<[^<>]*+>")  # parts of a type, whose commas divide no parameters
_LITERAL_WORDS = {"True", "False", "None", "true", "false", "null", "undefined"}


def read_wording(text: str, language: LanguageName) -> Wording:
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
    """Read the parameters from the function's definition, or else its first signature. Return () if one is variadic."""
    name, inside = re.escape(function), rf"{_GENERICS}\(([^()]{{0,200}}+)\)"
    header = rf"{FUNCTION_KEYWORD} {name} ?|{VARIABLE_KEYWORD} {name} = (?:function ?)?"
    defined = re.findall(rf"(?:{header}){inside}", text)
    for listed in defined or re.findall(rf"(?<![\w$.]){name}{inside}", text):
        given, is_all = _names_in(listed)
        if is_all:
            return () if "*" in listed or "..." in listed else tuple(given)
    return ()


def _names_in(parameters: str) -> tuple[list[str], bool]:
    """Return the names in a parameter list, and whether it holds nothing else."""
    listed = [_PARAMETER.fullmatch(part) for part in _BRACKETED.sub("", parameters).split(",") if part]
    given = [match[1] for match in listed if match and match[1] not in _LITERAL_WORDS]
    return given, len(given) == len(listed)


def _stub(text: str, language: LanguageName) -> Stub | None:
    support, text = SOLVABLE[language].solve, text.strip("\n").rstrip()
    for code in (text, text + support.stub_ending):
        if (pieces := outline_if_valid(code, language)) is None:
            continue
        unwritten = tuple(name for piece in pieces if piece.empty for name in piece.binds)
        if not unwritten:
            return None
        continuable = len(unwritten) == 1 and pieces[-1].empty
        return Stub(unwritten, pieces, support.stub_opening(code) if continuable else None)
    return None
