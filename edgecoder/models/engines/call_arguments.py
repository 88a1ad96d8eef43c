"""Passes on a tool call's arguments as they are written, in a spelling that any JSON parser takes."""

import json
import re
from typing import Any

from edgecoder.models.written_calls import arguments_in

_HEX = "[0-9a-fA-F]"
_ANY_UNIT, _HIGH, _LOW = rf"\\u{_HEX}{{4}}", rf"\\u[dD][89abAB]{_HEX}{{2}}", rf"\\u[dD][c-fC-F]{_HEX}{{2}}"
# The whole characters of a string. The first half of a surrogate pair is whole only once we see what follows it.
_CHARACTERS = re.compile(
    rf'(?:[^"\\]++|\\["\\/bfnrt]|(?!{_HIGH}){_ANY_UNIT}|{_HIGH}(?:{_LOW}|(?=[^\\]|\\[^u]|{_ANY_UNIT})))*'
)
_LONGEST_ESCAPE = 12


def _respelt(characters: str) -> str:
    """Models put raw line breaks in strings. Needless escapes go too, so that a placeholder has one spelling."""
    text = json.loads(f'"{characters}"', strict=False).encode(errors="replace").decode()
    return json.dumps(text, ensure_ascii=False)[1:-1]


class StreamedArguments:
    def __init__(self) -> None:
        self._passed: list[str] = []
        self._held: list[str] = []
        self._in_string = False
        self._is_stuck = False  # on text that no JSON object has

    @property
    def is_empty(self) -> bool:
        return not self._passed and not self._held

    @property
    def has_passed_any(self) -> bool:
        return bool(self._passed)

    @property
    def is_whole(self) -> bool:
        may_be = self._passed and not self._in_string and self._passed[-1].rstrip().endswith("}")
        return bool(may_be) and self.parsed() is not None

    def parsed(self) -> dict[str, Any] | None:
        return arguments_in("".join(self._passed + self._held))

    def add(self, text: str) -> str:
        """Return the text to pass on. Only an unfinished escape is held back."""
        if self.is_empty and not (text := text.lstrip()):
            return ""
        self._is_stuck = self._is_stuck or (self.is_empty and not text.startswith("{"))
        self._held.append(text)
        if self._is_stuck:
            return ""
        passed, rest = self._read("".join(self._held))
        self._held, self._is_stuck = [rest], len(rest) > _LONGEST_ESCAPE
        if passed.strip() or not self._passed:
            self._passed.append(passed)
        else:
            self._passed[-1] += passed
        return passed

    def _read(self, text: str) -> tuple[str, str]:
        parts, at = [], 0
        while at < len(text):
            if self._in_string:
                characters = _CHARACTERS.match(text, at)
                assert characters
                parts.append(_respelt(characters[0]))
                at = characters.end()
                if not text.startswith('"', at):
                    break
            end = text.find('"', at) + 1 or len(text)
            parts.append(text[at:end])
            self._in_string ^= text[end - 1] == '"'
            at = end
        return "".join(parts), text[at:]
