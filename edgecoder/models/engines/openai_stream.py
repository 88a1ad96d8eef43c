"""Reads the chunks of an OpenAI-compatible server as our events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.chat import Delta, Done, Output, Thought, ToolCall
from edgecoder.models.engines.base import EngineError
from edgecoder.models.written_calls import arguments_in


@dataclass
class _PartialCall:
    index: int | None
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ChunkReader:
    """`opening` is how we began the reply, which some servers repeat."""

    def __init__(self, opening: str) -> None:
        self._opening = opening
        self._echoed = 0
        self._calls: list[_PartialCall] = []
        self._usage: dict[str, int] = {}
        self._finish_reason: str | None = None

    def read(self, chunk: dict[str, Any]) -> Iterator[Output]:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                yield Thought(thought)
            if text := delta.get("content") or choice.get("text"):
                yield Delta(self._without_echo(text) if self._opening else text)
            for part in delta.get("tool_calls") or ():
                self._add(part)
                yield Delta("")
            self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def finish(self) -> Iterator[Output]:
        if self._finish_reason is None:
            raise EngineError("The engine's reply ended before it was done. See its log.")
        hit_limit = self._finish_reason == "length"
        yield Delta(self._opening[: self._echoed])
        for call in self._calls:
            if (arguments := arguments_in("".join(call.arguments))) is not None:
                yield ToolCall(call.name, arguments)
            elif not hit_limit:
                raise EngineError(f"The model called {call.name} with arguments that are not a JSON object. Try again.")
        yield Done(self._usage.get("prompt_tokens", 0), self._usage.get("completion_tokens", 0), hit_limit)

    def _without_echo(self, text: str) -> str:
        opening, awaited = self._opening, self._opening[self._echoed :]
        if len(text) < len(awaited) and awaited.startswith(text):
            self._echoed += len(text)
            return ""
        self._opening = ""
        return text.removeprefix(awaited) if text.startswith(awaited) else opening[: self._echoed] + text

    def _add(self, part: dict[str, Any]) -> None:
        """Servers leave out the index, or give every call the same one. Then a new id or name begins a call."""
        function = part.get("function") or {}
        index, id, name = part.get("index"), part.get("id"), function.get("name")
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        if call is None or (
            name and call.name and (id != call.id if id else name != call.name or self._is_whole(call))
        ):
            self._calls.append(call := _PartialCall(index, id))
        call.name = call.name or name or ""
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def _is_whole(self, call: _PartialCall) -> bool:
        return call.arguments[-1].rstrip().endswith("}") and arguments_in("".join(call.arguments)) is not None
