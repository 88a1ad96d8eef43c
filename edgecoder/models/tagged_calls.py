"""Reads tool calls that an engine has left in the text in a family's own markup, which may follow prose."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from edgecoder.core.chat import Tool, ToolCall
from edgecoder.models.written_calls import arguments_in

# How each spelling begins a call, without white space.
_OPENINGS = {
    "xml": ("<function={}>", "<tool_call><function={}>"),
    "mistral": ("[TOOL_CALLS]{}[", "[TOOL_CALLS]{}{{"),
    "harmony": ("<|channel|>commentaryto=functions.{}<", "<|channel|>analysisto=functions.{}<"),
}
_LONGEST_OPENING = 120
_CALL = re.compile(
    r"(?:<tool_call>\s*+)?<function=\s*+([\w.:-]++)\s*+>"
    r"|\[TOOL_CALLS\]\s*+([\w.:-]++)(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?"
    r"|<\|channel\|>\w++ to=functions\.([\w.:-]++)[^{]{0,80}+"
)
_CALL_END = re.compile(r"\s*+(?:</function>\s*+)?(?:</tool_call>|<\|call\|>)?\s*+")
_PARAMETER = re.compile(r"\s*+<parameter=([^>\n]++)>\n?")
# A value may hold these tags itself, so it ends only where the call's own markup goes on.
_VALUE_END = re.compile(
    r"\n?</parameter>(?=\s*+(?:<parameter=|</function>\s*+(?:</?tool_call>|<function=|\Z)|\Z))|\n</parameter>(?=\n</function>)"
)
_LOOSE_VALUE_END = re.compile(r"\n?(?:</parameter>|(?=<parameter=|</function>))")


class TaggedCallReader:
    """Calls end a model's turn, so from the first one on the text is held, and read at the end."""

    def __init__(self, tools: Sequence[Tool], spellings: Collection[str]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        forms = [form for spelling in spellings for form in _OPENINGS.get(spelling, ())]
        self._openings = tuple(form.format(name) for form in forms for name in self._tools)
        self._held = ""
        self._calls: list[str] | None = None
        self._line = ""  # the start of the current line
        self._in_code = self._in_fence = False

    def read(self, text: str) -> str:
        """Take more of the reply, and return the text that is now known not to be a call."""
        if self._calls is not None:
            self._calls.append(text)
            return ""
        text, self._held, seen = self._held + text, "", 0
        for found in re.finditer(r"[<\[]", text):
            at = found.start()
            self._track_code(text[seen:at])
            seen, opening = at, "".join(text[at : at + _LONGEST_OPENING].split())
            if self._in_code or self._in_fence:
                continue
            if opening.startswith(self._openings):
                self._calls = [text[at:]]
                return text[:at]
            if len(text) - at < _LONGEST_OPENING and any(each.startswith(opening) for each in self._openings):
                self._held = text[at:]
                return text[:at]
        self._track_code(text[seen:])
        return text

    def finish(self, was_cut: bool) -> tuple[str, list[ToolCall]]:
        text, prose, calls, at = "".join(self._calls or [self._held]), [], [], 0
        self._held, self._calls = "", None
        while (found := _CALL.search(text, at)) and (tool := self._tools.get(found[found.lastindex or 0])):
            arguments, end = _arguments(text, found.end(), tool)
            closing = _CALL_END.match(text, end)
            assert closing
            if arguments is None or (found[1] and was_cut and "</function>" not in closing[0]):
                break
            prose.append(text[at : found.start()])
            calls.append(ToolCall(tool.name, arguments))
            at = closing.end()
        return "".join([*prose, text[at:]]), calls

    def _track_code(self, text: str) -> None:
        """A call that is quoted as code is an example."""
        for part in text.splitlines(keepends=True):
            self._line = (self._line + part).lstrip(" \t")[:3]
            self._in_code ^= part.count("`") % 2 == 1
            if part.endswith("\n"):
                self._in_fence ^= self._line in ("```", "~~~")
                self._line, self._in_code = "", False


def _arguments(text: str, at: int, tool: Tool) -> tuple[dict[str, Any] | None, int]:
    """Return a call's arguments, or None if they cannot be read, and where they end."""
    if brace := re.compile(r"\s*+(?=\{)").match(text, at):
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(text, brace.end())
        except (ValueError, RecursionError):
            return None, at
        return arguments_in(value), at
    shapes, arguments = tool.parameters.get("properties"), {}
    while parameter := _PARAMETER.match(text, at):
        end = _VALUE_END.search(text, parameter.end()) or _LOOSE_VALUE_END.search(text, parameter.end())
        if end is None:
            return None, at
        name, at = parameter[1].strip(), end.end()
        shape = shapes.get(name) if isinstance(shapes, dict) else None
        arguments[name] = _typed(text[parameter.end() : end.start()], shape)
    is_closed = re.compile(r"\s*+(?:</function>|</tool_call>|\Z)").match(text, at)
    return arguments_in(arguments) if is_closed else None, at


def _typed(value: str, shape: Any) -> Any:
    """Every value is written as bare text, so only the tool's schema says whether `3` is a number."""
    options = [shape, *shape.get("anyOf", ()), *shape.get("oneOf", ())] if isinstance(shape, dict) else []
    listed = [option["type"] for option in options if isinstance(option, dict) and "type" in option]
    types = [kind for each in listed for kind in (each if isinstance(each, list) else [each])]
    if "null" in types and value in ("null", "None"):
        return None
    if "string" in types or not (types or (options and "$ref" in shape)):
        return value
    for read in (json.loads, ast.literal_eval):  # the template shows earlier values in Python's spelling
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(value.strip())
    return value
