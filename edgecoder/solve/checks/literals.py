"""Finding literal values in running text."""

import ast
import re

from edgecoder.core.task import Language
from edgecoder.sandbox.syntax import BadSyntax, parse_javascript, parse_python, text_of, walk

MAX_LITERAL = 10_000

_STRING = r"""'(?>(?:[^'\\\n]|\\.){0,2000})'|"(?>(?:[^"\\\n]|\\.){0,2000})\""""
_BRACKET_TOKENS = re.compile(rf"{_STRING}|[][(){{}}]|\n[ \t]*+(?=\n)")
_ATOM = re.compile(rf"[bru]?(?:{_STRING})|[-+]?(?:\w*+\.\d++(?:e[-+]?\d++)?|\d++e-\d++|\w++(?:\(\))?)")
_WORDS = re.compile(rf"{_STRING}|\w++")
_SPELLINGS = {
    "python": {"true": "True", "false": "False", "null": "None", "none": "None"},
    "javascript": {"true": "true", "false": "false", "null": "null", "none": "null"},
}
_JS_LITERALS = {"array", "object", "pair", "property_identifier", "unary_expression", "number", "string"}
_JS_LITERALS |= {"string_fragment", "escape_sequence", "true", "false", "null", "undefined", "comment"}


def closing(text: str, start: int) -> tuple[int, bool]:
    """Where the bracket at `start` closes, or where the search gave up, and which of the two."""
    depth = 0
    for token in _BRACKET_TOKENS.finditer(text, start, start + MAX_LITERAL):
        first = token[0][0]
        if first == "\n":
            return token.end(), False
        depth += (first in "([{") - (first in ")]}")
        if depth == 0:
            return token.end(), True
    return min(len(text), start + MAX_LITERAL), False


def value_end(text: str, start: int) -> int:
    """The end of what looks like one value."""
    if text[start : start + 1] in ("(", "[", "{"):
        return closing(text, start)[0]
    atom = _ATOM.match(text, start)
    return atom.end() if atom else start


def respelled(source: str, language: Language) -> str:
    """People write `true` in Python tasks and `True` in JavaScript ones."""
    return _WORDS.sub(lambda word: _SPELLINGS[language].get(word[0].lower(), word[0]), source)


def with_plain_spaces(text: str) -> str:
    """Text copied from a web page has no-break spaces. Inside quotes, one may be meant."""
    return re.sub(rf"({_STRING})|\xa0", lambda found: found[1] or " ", text) if "\xa0" in text else text


def are_literals(arguments: str, language: Language) -> bool:
    """Whether a call with these arguments would hold nothing but literal values."""
    try:
        if language == "javascript":
            (statement,) = parse_javascript(f"[{arguments}\n]").named_children
            nodes = walk(statement.named_children[0])
            return all(node.type in _JS_LITERALS or text_of(node) in ("NaN", "Infinity") for node in nodes)
        match parse_python(f"f({arguments}\n)", compiled=True).body:
            case [ast.Expr(value=ast.Call(func=ast.Name(), args=given, keywords=named))]:
                values = [*given, *(keyword.value for keyword in named)]
                elided = any(isinstance(n, ast.Constant) and n.value is ... for v in values for n in ast.walk(v))
                for value in values:
                    ast.literal_eval(value)
                return not elided
    except (BadSyntax, ValueError, TypeError, RecursionError):
        pass
    return False
