"""Reads the chunks of an OpenAI-compatible server as our events."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from edgecoder.core.chat import CallDelta, Delta, Done, Output, Thought, ToolCall, new_call_id
from edgecoder.models.engines.base import EngineError
from edgecoder.models.engines.call_arguments import StreamedArguments


@dataclass
class _PartialCall:
    index: int | None
    servers_id: str | None
    id: str = field(default_factory=new_call_id)  # some servers give every call the same one
    name: str = ""
    arguments: StreamedArguments = field(default_factory=StreamedArguments)
    unsent: str = ""  # of the arguments, while the name is unknown
    has_begun: bool = False
    has_ended: bool = False

    def ending(self, arguments: dict[str, Any]) -> Iterator[Output]:
        self.has_ended = True
        if self.has_begun and not self.arguments.has_passed_any:
            yield CallDelta(self.id, self.name, json.dumps(arguments, ensure_ascii=False))
        yield ToolCall(self.name, arguments, self.id)


class ChunkReader:
    """`opening` is how we began the reply, which some servers repeat. The others are the limits on the reply."""

    def __init__(self, opening: str, max_tokens: int | None = None, window: int | None = None) -> None:
        self._max_tokens, self._window = max_tokens or math.inf, window or math.inf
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
                yield from self._read_call(part)
            self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def finish(self) -> Iterator[Output]:
        if self._finish_reason is None:
            raise EngineError("The engine's reply ended before it was done. See its log.")
        read, written = self._usage.get("prompt_tokens") or 0, self._usage.get("completion_tokens") or 0
        # vLLM says "tool_calls" even when a limit ended the call, whose open brackets its parser may have closed.
        is_full = written >= self._max_tokens or read + written >= self._window
        hides_limit = self._finish_reason == "tool_calls" and is_full
        hit_limit = self._finish_reason == "length" or hides_limit
        yield Delta(self._opening[: self._echoed])
        for call in self._calls:
            if (arguments := call.arguments.parsed()) is None and not hit_limit:
                raise EngineError(f"The model called {call.name} with arguments that are not a JSON object. Try again.")
            is_cut = hit_limit and call is self._calls[-1] and (call.arguments.is_empty or hides_limit)
            if arguments is not None and not call.has_ended and not is_cut:
                yield from call.ending(arguments)
        yield Done(read, written, hit_limit)

    def _without_echo(self, text: str) -> str:
        opening, awaited = self._opening, self._opening[self._echoed :]
        if len(text) < len(awaited) and awaited.startswith(text):
            self._echoed += len(text)
            return ""
        self._opening = ""
        return text.removeprefix(awaited) if text.startswith(awaited) else opening[: self._echoed] + text

    def _read_call(self, part: dict[str, Any]) -> Iterator[Output]:
        """Servers leave out the index, or give every call the same one. Then a new id or name begins a call."""
        function = part.get("function") or {}
        index, id, name = part.get("index"), part.get("id"), function.get("name")
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        if call is None or (
            name and call.name and (id != call.servers_id if id else name != call.name or call.arguments.is_whole)
        ):
            yield from self._end_whole_calls()
            self._calls.append(call := _PartialCall(index, id))
        call.name = call.name or name or ""
        arguments = function.get("arguments") or ""
        call.unsent += call.arguments.add(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if call.name and (call.unsent or not call.has_begun) and not call.has_ended:
            yield CallDelta(call.id, call.name, call.unsent)
            call.unsent, call.has_begun = "", True
        else:
            yield Delta("")

    def _end_whole_calls(self) -> Iterator[Output]:
        """An editor can be shown the next call only once the one before has ended."""
        for call in self._calls:
            if call.has_ended:
                continue
            if not call.arguments.is_whole:
                break
            yield from call.ending(call.arguments.parsed() or {})
