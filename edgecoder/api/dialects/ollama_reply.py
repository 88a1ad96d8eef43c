"""Writes replies as Ollama does: one JSON object, or a stream with one on each line."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from edgecoder.api.dialects import ollama_context
from edgecoder.api.dialects.base import FullOutput, StreamedReply
from edgecoder.api.dialects.embeddings import EmbeddingsReply
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import Delta, Done, Piece, Thought, ToolCall


def stamped(model: str, **fields: Any) -> dict[str, Any]:
    return {"model": model, "created_at": datetime.now(UTC).isoformat().replace("+00:00", "Z"), **fields}


def _line(body: dict[str, Any]) -> str:
    return f"{to_json(body, ensure_ascii=True).decode()}\n"


def _nanoseconds(start: float, end: float) -> int:
    """Never 0, since clients divide by these."""
    return max(1, round(1e9 * (end - start)))


@dataclass
class _LinesReply(StreamedReply):
    CONTENT_TYPE = "application/x-ndjson"

    _started: float = field(default_factory=time.monotonic)
    _first_piece_at: float | None = None

    @abstractmethod
    def _content(self, text: str = "", thought: str = "", calls: Sequence[ToolCall] = ()) -> dict[str, Any]: ...

    @property
    def streams_calls(self) -> bool:
        return False

    def body(self, output: FullOutput) -> dict[str, Any]:
        self._first_piece_at = output.first_piece_at
        return self._last(self._content(output.text, output.thought, output.calls), output.done)

    def piece(self, piece: Piece) -> str:
        self._first_piece_at = self._first_piece_at or time.monotonic()
        match piece:
            case Delta(text):
                return self._chunk(self._content(text))
            case Thought(text):
                return self._chunk(self._content(thought=text))
            case ToolCall():
                return self._chunk(self._content(calls=[piece]))
        return ""

    def ending(self, done: Done) -> str:
        return _line(self._last(self._content(), done))

    def heartbeat(self) -> str:
        """Clients parse every line, so this is a chunk with no text."""
        return self._chunk(self._content())

    def failure(self, error: ApiError) -> str:
        return _line(error.for_ollama())

    def _chunk(self, content: dict[str, Any]) -> str:
        return _line(stamped(self.model, **content, done=False))

    def _last(self, content: dict[str, Any], done: Done) -> dict[str, Any]:
        now = time.monotonic()
        return stamped(
            self.model,
            **content,
            done=True,
            done_reason="length" if done.hit_limit else "stop",
            total_duration=_nanoseconds(self._started, now),
            load_duration=0,
            prompt_eval_count=done.prompt_tokens,
            prompt_eval_duration=_nanoseconds(self._started, self._first_piece_at or now),
            eval_count=done.completion_tokens,
            eval_duration=_nanoseconds(self._first_piece_at or now, now),
            **self.extra,
        )


@dataclass
class OllamaChatReply(_LinesReply):
    _calls: int = 0

    def _content(self, text: str = "", thought: str = "", calls: Sequence[ToolCall] = ()) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if thought:
            message["thinking"] = thought
        if calls:
            message["tool_calls"] = [
                {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.arguments}}
                for index, call in enumerate(calls, self._calls)
            ]
            self._calls += len(calls)
        return {"message": message}


@dataclass
class OllamaGenerateReply(_LinesReply):
    turns: list[str] = field(default_factory=list)  # up to the prompt; empty if it is not a conversation
    _texts: list[str] = field(default_factory=list)

    def _content(self, text: str = "", thought: str = "", calls: Sequence[ToolCall] = ()) -> dict[str, Any]:
        self._texts.append(text)
        return {"response": text, "thinking": thought} if thought else {"response": text}

    def _last(self, content: dict[str, Any], done: Done) -> dict[str, Any]:
        if self.turns:
            content = content | {"context": ollama_context.encode([*self.turns, "".join(self._texts)])}
        return super()._last(content, done)


@dataclass
class OllamaEmbedReply(EmbeddingsReply):
    truncates: bool = True
    _started: float = field(default_factory=time.monotonic)

    def body(self, output: FullOutput) -> dict[str, Any]:
        return {
            "model": self.model,
            "embeddings": self._vectors(output),
            "total_duration": _nanoseconds(self._started, time.monotonic()),
            "load_duration": 0,
            "prompt_eval_count": output.done.prompt_tokens,
        }


class OllamaVectorReply(OllamaEmbedReply):
    def body(self, output: FullOutput) -> dict[str, Any]:
        return {"embedding": self._vectors(output)[0]}
