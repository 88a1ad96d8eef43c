"""Reads and writes a JavaScript call whose arguments are JSON."""

import json

from edgecoder.languages.calls import Call, CallSyntax


def _read(source: str) -> Call | None:
    name, _, arguments = source.removesuffix(")").partition("(")
    try:
        return Call(name, tuple(json.loads(f"[{arguments}]")))
    except (ValueError, RecursionError):
        return None


def _write(call: Call) -> str:
    return f"{call.name}({json.dumps(call.values, ensure_ascii=False)[1:-1]})"


SYNTAX = CallSyntax(_read, _write)
