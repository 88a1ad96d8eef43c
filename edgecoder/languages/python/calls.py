"""Reads and writes a Python call with literal arguments."""

import ast
from contextlib import suppress

from edgecoder.languages.calls import Call, CallSyntax
from edgecoder.languages.python.syntax import parse_python
from edgecoder.languages.syntax import BadSyntax


def _read(source: str) -> Call | None:
    with suppress(BadSyntax, ValueError, TypeError, RecursionError):
        match parse_python(source).body:
            case [ast.Expr(value=ast.Call(func=ast.Name(id=name), args=given, keywords=named))]:
                values = tuple(map(ast.literal_eval, [*given, *(keyword.value for keyword in named)]))
                return Call(name, values, tuple(str(keyword.arg) for keyword in named))
    return None


def _literal(value: object) -> str:
    """As `repr`, but a set's order does not change from run to run."""
    if isinstance(value, set) and value:
        return f"{{{', '.join(sorted(map(repr, value)))}}}"
    return repr(value)


def _write(call: Call) -> str:
    names = [""] * (len(call.values) - len(call.keywords)) + [f"{keyword}=" for keyword in call.keywords]
    arguments = (name + _literal(value) for name, value in zip(names, call.values, strict=True))
    return f"{call.name}({', '.join(arguments)})"


SYNTAX = CallSyntax(_read, _write)
