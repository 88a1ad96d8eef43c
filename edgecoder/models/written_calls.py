"""Turns tool calls that a small model writes as text into real ones.

A reply that is nothing but calls counts, whether bare, fenced or in tags. Beside prose, only marked calls that
open or end the reply do, outside code. Text is held back only while it could still be one of these.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from edgecoder.core.chat import ToolCall

_CALL_TAG, _CALL_END = "<tool_call>", "</tool_call>"
_MARKS = (_CALL_TAG, "[TOOL_CALLS]", "<|python_tag|>")  # these say that a call follows
_MARK_START = re.compile(r"[<\[]")
_TAGS = ("tool_call", "tool_calls", "tool", "tools", "function_call", "function", "response", "json", "xml")
_FENCES = ("```json", "```tool_call", "```xml", "```")
_WRAPPERS = (*(f"<{end}{tag}>" for tag in _TAGS for end in ("", "/")), *_FENCES, *_MARKS[1:])
_WRAPPING = re.compile("|".join([*map(re.escape, _WRAPPERS), r"[\s\[\],;]"]))
_LONGEST_WRAPPING = 120
_OTHER_OPENINGS = ('{"arguments":', '{"parameters":', '{"function":', '{"type":"function"')
_STRUCTURE = re.compile(r'\\.?|["{}]', re.S)
_DEEPEST = 100
_LENIENT = json.JSONDecoder(strict=False)


def arguments_in(value: Any) -> dict[str, Any] | None:
    """Arguments come as an object, or as the JSON text of one. Models put raw line breaks in strings."""
    try:
        if isinstance(value, str):
            text, value = value, _LENIENT.decode(value or "{}")
            is_flat = isinstance(value, dict) and all(isinstance(item, (str, int)) for item in value.values())
            if is_flat and text.isascii() and "\\u" not in text:  # most calls in a history, with nothing to clean
                return dict(value)
        plain = json.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
    except (ValueError, TypeError, RecursionError):
        return None
    return plain if isinstance(plain, dict) and _depth_is_under(plain, _DEEPEST) else None


def _depth_is_under(value: Any, limit: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return limit > 0 and all(_depth_is_under(item, limit - 1) for item in inner)


def _call_in(text: str, names: Collection[str]) -> ToolCall | None:
    written = arguments_in(text) or {}
    written = inner if isinstance(inner := written.get("function"), dict) else written
    if not isinstance(name := written.get("name"), str) or name not in names:
        return None
    if written.keys() - {"name", "arguments", "parameters", "type", "id"}:  # a tool's definition, or other data
        return None
    is_schema = isinstance(shape := written.get("parameters"), dict) and shape.get("type") == "object"
    if is_schema or written.get("type", "function") != "function":
        return None
    arguments = arguments_in(written.get("arguments", written.get("parameters", {})))
    return None if arguments is None else ToolCall(name, arguments)


def _could_be_wrapping(text: str) -> bool:
    at = 0
    while at < len(text) <= _LONGEST_WRAPPING:
        if any(wrapper.startswith(text[at:]) for wrapper in _WRAPPERS):
            return True
        if not (found := _WRAPPING.match(text, at)):
            return False
        at = found.end()
    return len(text) <= _LONGEST_WRAPPING


class _Candidate:
    """A candidate holds text that may yet turn out to be nothing but calls."""

    def __init__(self, names: Collection[str]) -> None:
        self.held: list[str] = []
        self.calls: list[ToolCall] = []
        self._names = names
        self._wrapping = ""
        self._object: list[str] = []
        self._opening: str | None = ""  # of the object, without spaces, until it is known to be a call's
        self._depth = 0
        self._in_string = self._escaped = False

    @property
    def is_complete(self) -> bool:
        return bool(self.calls) and not self._depth

    def accepts(self, text: str) -> bool:
        self.held.append(text)
        while text:
            if not self._depth:
                wrapping, brace, rest = text.partition("{")
                self._wrapping += wrapping
                if not _could_be_wrapping(self._wrapping):
                    return False
                if not brace:
                    break
                text, self._wrapping, self._object, self._opening = brace + rest, "", [], ""
            end = self._scan(text)
            self._object.append(text[:end])
            if not self._may_open_call(text[:end]):
                return False
            if not self._depth:
                if not (call := _call_in("".join(self._object), self._names)):
                    return False
                self.calls.append(call)
            text = text[end:]
        return True

    def _scan(self, text: str) -> int:
        """Return how much of the text belongs to the current JSON object."""
        start, self._escaped = int(self._escaped), False
        for found in _STRUCTURE.finditer(text, start):
            mark = found[0]
            self._escaped = mark == "\\"
            if mark == '"':
                self._in_string = not self._in_string
            elif mark in "{}" and not self._in_string:
                self._depth += 1 if mark == "{" else -1
                if not self._depth:
                    return found.end()
        return len(text)

    def _may_open_call(self, text: str) -> bool:
        if self._opening is None:
            return True
        opening = self._opening + "".join(text.split())
        known = (*_OTHER_OPENINGS, *(f'{{"name":"{name}"' for name in self._names))
        self._opening = None if opening.startswith(known) else opening
        return self._opening is None or any(each.startswith(opening) for each in known)


class CallReader:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._candidate: _Candidate | None = _Candidate(names)
        self._line = ""  # the start of the current line, as far as it matters
        self._held = ""
        self._in_code = False  # between backticks on this line
        self._fence = ""  # the marks that opened it
        self._calls: list[ToolCall] = []
        self._has_passed = False

    def read(self, text: str) -> str:
        """Take more of the reply, and return the text that is now known not to be a call."""
        passed, waiting = [], text.splitlines(keepends=True)[::-1]
        while waiting:
            part = waiting.pop()
            if self._candidate is None:
                prose, rest = self._read_prose(part)
                passed.append(prose)
                waiting += [rest] if rest else []
            elif not self._candidate.accepts(part):
                released, calls, self._candidate = "".join(self._candidate.held), self._candidate.calls, None
                tagged = released.split(_CALL_END, len(calls))
                if calls and not self._has_passed and released.lstrip().startswith(_CALL_TAG) and tagged[len(calls) :]:
                    self._calls, released = calls, tagged[-1]
                # The part that ended the candidate may itself begin a marked call.
                settled = max(1, len(released) - len(part))
                for line in released[:settled].splitlines(keepends=True):
                    self._track_fences(line)
                passed.append(released[:settled])
                waiting += [released[settled:]] if released[settled:] else []
        return "".join(passed)

    def finish(self) -> tuple[str, list[ToolCall]]:
        if self._candidate is None:
            return self._held, self._calls
        if self._candidate.is_complete:
            return "", self._calls + self._candidate.calls
        return "".join(self._candidate.held), self._calls

    def _read_prose(self, part: str) -> tuple[str, str]:
        """Return the prose, and the rest of the line from where a candidate begins."""
        text, self._held, seen = self._held + part, "", 0
        for found in _MARK_START.finditer(text):
            at = found.start()
            self._track_fences(text[seen:at])
            seen, head = at, text[at : at + max(map(len, _MARKS))]
            if self._fence or self._in_code:
                continue
            if head.startswith(_MARKS):
                self._candidate = _Candidate(self._names)
                return text[:at], text[at:]
            if any(mark.startswith(head) for mark in _MARKS):
                self._held = head
                return text[:at], ""
        self._track_fences(text[seen:])
        return text, ""

    def _track_fences(self, part: str) -> None:
        self._has_passed = True
        self._line = (self._line + part)[:20]
        self._in_code ^= part.count("`") % 2 == 1
        if part.endswith("\n"):
            if (marks := re.match(r"\s*(`{3,}|~{3,})", self._line)) and marks[1].startswith(self._fence):
                self._fence = "" if self._fence else marks[1]
            self._line, self._in_code = "", False
