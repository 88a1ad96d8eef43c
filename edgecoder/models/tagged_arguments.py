"""Reads the arguments of a call that is written in a family's own markup: JSON, Qwen's XML, or Gemma's object."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from edgecoder.core.chat import Tool
from edgecoder.models.written_calls import arguments_in

_LENIENT = json.JSONDecoder(strict=False)  # models put raw line breaks in strings
_BRACE = re.compile(r"\s*+(?=\{)")
_PARAMETER = re.compile(r"\s*+<parameter=([^>\n]++)>(?:\r?\n)?")
_LAST_PARAMETER = re.compile(r"\s*+(?:</function>|</tool_call>|\Z)")
# A value may hold these tags itself, so it ends only where the call's own markup goes on.
_VALUE_END = re.compile(
    r"(?:\r?\n)?</parameter>(?=\s*+(?:<parameter=|</function>\s*+(?:</?tool_call>|<function=|\Z)|</tool_call>|\Z))"
    r"|\r?\n</parameter>(?=\r?\n</function>)"
)
_LOOSE_VALUE_END = re.compile(r"\n?(?:</parameter>|(?=<parameter=|</function>))")
_UNCLOSED_VALUE_END = re.compile(r"\n(?=<parameter=([^>\n]++)>|</function>\s*+(?:</?tool_call>|<function=))")
_GEMMA_QUOTE = '<|"|>'
_GEMMA_PART = re.compile(r'<\|"\|>(.*?)<\|"\|>|"(?>(?:[^"\\]|\\.)*)"|([\w.$-]++)(?=\s*+:)|[{}]|[\w.$-]++|.', re.S)
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}

Read = tuple[dict[str, Any] | None, int]  # the arguments, or None if they cannot be read, and where they end


def read_arguments(text: str, at: int, tool: Tool) -> Read:
    if not (brace := _BRACE.match(text, at)):
        return _xml(text, at, tool)
    try:
        value, at = _LENIENT.raw_decode(text, brace.end())
    except (ValueError, RecursionError):
        return None, at
    return arguments_in(value), at


def read_gemma_arguments(text: str, at: int) -> Read:
    """Gemma writes JSON with bare keys, and with a token of its own round each string, in which nothing is escaped."""
    parts, depth = [], 0
    for found in _GEMMA_PART.finditer(text, at):
        if found[0] == "<" and text.startswith(_GEMMA_QUOTE, found.start()):
            break  # a string that never ends
        parts.append(json.dumps(found[found.lastindex]) if found.lastindex else found[0])
        if not (depth := depth + {"{": 1, "}": -1}.get(found[0], 0)):
            return arguments_in("".join(parts)), found.end()
    return None, at


def _xml(text: str, at: int, tool: Tool) -> Read:
    shapes = listed if isinstance(listed := tool.parameters.get("properties"), dict) else {}
    arguments: dict[str, Any] = {}
    while parameter := _PARAMETER.match(text, at):
        name, start = parameter[1].strip(), parameter.end()
        end = _VALUE_END.search(text, start) or _LOOSE_VALUE_END.search(text, start)
        if end is None:
            return None, at
        # Models forget a closing tag. A value that quotes a whole call is no such case.
        early = _UNCLOSED_VALUE_END.search(text, start, end.start())
        is_markup = early and (early[1] is None or early[1] in shapes.keys() - {name, *arguments})
        if early and is_markup and "<function=" not in text[start : early.start()]:
            end = early
        arguments[name], at = _typed(text[start : end.start()], shapes.get(name)), end.end()
    return arguments_in(arguments) if _LAST_PARAMETER.match(text, at) else None, at


def _types_of(shape: Any) -> list[Any]:
    if not isinstance(shape, dict):
        return []
    if "type" in shape:
        return shape["type"] if isinstance(shape["type"], list) else [shape["type"]]
    if isinstance(choices := shape.get("enum"), list):
        return [_JSON_TYPES.get(type(choice), "string") for choice in choices]
    options = [
        option for key in ("anyOf", "oneOf", "allOf") if isinstance(shape.get(key), list) for option in shape[key]
    ]
    implied = [kind for key, kind in (("$ref", "object"), ("properties", "object"), ("items", "array")) if key in shape]
    return implied + [kind for option in options for kind in _types_of(option)]


def _typed(text: str, shape: Any) -> Any:
    """Every value is written as bare text, so only the tool's schema says whether `3` is a number."""
    types = _types_of(shape)
    if "null" in types and text in ("null", "None"):
        return None
    if all(kind in ("string", "null") for kind in types):
        return text
    value = _literal(text.strip(), text)
    kind = _JSON_TYPES.get(type(value))
    is_allowed = kind in types or (kind == "integer" and "number" in types)
    return value if is_allowed or "string" not in types else text


def _literal(text: str, otherwise: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (_LENIENT.decode, ast.literal_eval):  # the template shows earlier values in Python's spelling
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if whole := arguments_in({"value": read(text)}):
                return whole["value"]
    return otherwise
