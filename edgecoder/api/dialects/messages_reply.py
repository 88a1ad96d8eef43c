"""A reply from Anthropic's Messages API."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from edgecoder.api.dialects.base import FullOutput, StreamedReply, named_event
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Done, Piece, Thought, ToolCall
from edgecoder.models.tokens import likely_tokens


def _block(piece: Delta | Thought | ToolCall) -> dict[str, Any]:
    if isinstance(piece, ToolCall):
        return {"type": "tool_use", "id": piece.id, "name": piece.name, "input": piece.arguments}
    if isinstance(piece, Thought):
        return {"type": "thinking", "thinking": piece.text, "signature": ""}
    return {"type": "text", "text": piece.text}


def _stop(done: Done, has_calls: bool) -> dict[str, Any]:
    reason = "max_tokens" if done.hit_limit else "tool_use" if has_calls else "end_turn"
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(done: Done) -> dict[str, int]:
    return {"input_tokens": done.prompt_tokens, "output_tokens": done.completion_tokens}


@dataclass
class MessageReply(StreamedReply):
    id: str = field(default_factory=lambda: f"msg_{uuid.uuid4().hex}")
    _blocks: list[str] = field(default_factory=list)  # the type of each content block so far; the last is open
    _call: str = ""  # the id of the open block, if it is a call

    def body(self, output: FullOutput) -> dict[str, Any]:
        content = [_block(piece) for piece in output.pieces]
        return self._message(content, output.done) | _stop(output.done, bool(output.calls)) | self.extra

    def piece(self, piece: Piece) -> str:
        match piece:
            case Delta(text):
                return self._add_delta(_block(Delta("")), {"type": "text_delta", "text": text})
            case Thought(text):
                return self._add_delta(_block(Thought("")), {"type": "thinking_delta", "thinking": text})
            case CallDelta(id, name, text):
                return self._add_delta(
                    _block(ToolCall(name, {}, id)), {"type": "input_json_delta", "partial_json": text}
                )
            case ToolCall(name, arguments, id) if id != self._call:
                return self.piece(CallDelta(id, name, json.dumps(arguments)))
        return ""

    def ending(self, done: Done) -> str:
        events = ("" if self._blocks else self.piece(Delta(""))) + self._close()
        events += named_event("message_delta", delta=_stop(done, "tool_use" in self._blocks), usage=_usage(done))
        return events + named_event("message_stop", **self.extra)

    def heartbeat(self) -> str:
        """A ping may come before `message_start`, which must wait until the model that answers is known."""
        return named_event("ping")

    def failure(self, error: ApiError) -> str:
        return named_event("error", error=error.for_anthropic()["error"])

    def _message(self, content: list[dict[str, Any]], done: Done) -> dict[str, Any]:
        head = {"id": self.id, "type": "message", "role": "assistant", "model": self.model}
        return {**head, "content": content, "stop_reason": None, "stop_sequence": None, "usage": _usage(done)}

    def _add_delta(self, block: dict[str, Any], delta: dict[str, Any]) -> str:
        events = ""
        if not self._blocks:
            assert isinstance(self.request, ChatRequest)
            events = named_event("message_start", message=self._message([], Done(likely_tokens(self.request))))
        if self._blocks[-1:] != [block["type"]] or block.get("id", "") != self._call:
            events += self._close() + named_event("content_block_start", index=len(self._blocks), content_block=block)
            self._blocks.append(block["type"])
            self._call = block.get("id", "")
        return events + named_event("content_block_delta", index=len(self._blocks) - 1, delta=delta)

    def _close(self) -> str:
        return named_event("content_block_stop", index=len(self._blocks) - 1) if self._blocks else ""
