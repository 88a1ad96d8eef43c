"""A reply from OpenAI's Responses API."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from edgecoder.api.dialects.base import FullOutput, StreamedReply, named_event
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import ChatRequest, Delta, Done, Piece, Thought, ToolCall
from edgecoder.models.engines.openai_format import tool_entry

# Codex retries a failure whose code it does not know.
_FAILURE_CODES = {400: "invalid_prompt", 429: "rate_limit_exceeded"}


@dataclass(frozen=True)
class ClientTool:
    """A tool as the client knows it."""

    name: str
    namespace: str = ""
    takes_free_text: bool = False


@dataclass(frozen=True)
class _TextItem:
    """The names that the API uses for one kind of output item that holds text."""

    id_prefix: str
    fields: dict[str, str]
    parts: str  # the item's field that lists its parts
    part: dict[str, Any]
    part_events: str
    text_events: str


_MESSAGE = _TextItem(
    id_prefix="msg",
    fields={"type": "message", "role": "assistant"},
    parts="content",
    part={"type": "output_text", "annotations": []},
    part_events="response.content_part",
    text_events="response.output_text",
)
_REASONING = _TextItem(
    id_prefix="rs",
    fields={"type": "reasoning"},
    parts="summary",
    part={"type": "summary_text"},
    part_events="response.reasoning_summary_part",
    text_events="response.reasoning_summary_text",
)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


@dataclass
class ResponseReply(StreamedReply):
    client_tools: dict[str, ClientTool] = field(default_factory=dict)
    id: str = field(default_factory=lambda: _new_id("resp"))
    _sent: int = 0
    _items: list[dict[str, Any]] = field(default_factory=list)  # the finished output items
    _open: tuple[_TextItem, str, list[str]] | None = None  # the unfinished item's kind, id and text so far

    def body(self, output: FullOutput) -> dict[str, Any]:
        for piece in output.pieces:
            self.piece(piece)
        self._close()
        return self._finished(output.done) | self.extra

    def piece(self, piece: Piece) -> str:
        events = self._begin()
        if isinstance(piece, ToolCall):
            return events + self._close() + self._call(piece)
        if not isinstance(piece, Delta | Thought):
            return events
        kind = _MESSAGE if isinstance(piece, Delta) else _REASONING
        if self._open is None or self._open[0] is not kind:
            events += self._close()
            self._open = (kind, id := _new_id(kind.id_prefix), [])
            events += self._item_event("added", {"id": id, **kind.fields, "status": "in_progress", kind.parts: []})
            events += self._part_event(f"{kind.part_events}.added", part=kind.part | {"text": ""})
        self._open[2].append(piece.text)
        return events + self._part_event(f"{kind.text_events}.delta", delta=piece.text, logprobs=[])

    def ending(self, done: Done) -> str:
        events = self._begin() + self._close()
        response = self._finished(done)
        return events + self._event(f"response.{response['status']}", response=response | self.extra)

    def heartbeat(self) -> str:
        """Codex counts only real events as signs of life."""
        return self._begin() or self._event("response.in_progress", response=self._response("in_progress"))

    def failure(self, error: ApiError) -> str:
        is_too_long = error.code == "context_length_exceeded"
        code = error.code if is_too_long else _FAILURE_CODES.get(error.status, "server_error")
        failed = self._response("failed") | {"error": {"code": code, "message": str(error)}}
        return self._begin() + self._event("response.failed", response=failed)

    def _begin(self) -> str:
        if self._sent:
            return ""
        response = self._response("in_progress")
        return "".join(self._event(name, response=response) for name in ("response.created", "response.in_progress"))

    def _response(self, status: str) -> dict[str, Any]:
        request = self.request
        assert isinstance(request, ChatRequest)
        return {
            "id": self.id,
            "object": "response",
            "created_at": self.created,
            "status": status,
            "model": self.model,
            "output": self._items,
            "error": None,
            "incomplete_details": None,
            "store": False,
            "max_output_tokens": request.max_tokens,
            "parallel_tool_calls": not self.one_call_only,
            "tool_choice": "required" if request.must_call else "auto",
            "tools": [{"type": "function", "strict": False, **tool_entry(tool)["function"]} for tool in request.tools],
        }

    def _finished(self, done: Done) -> dict[str, Any]:
        usage = {
            "input_tokens": done.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": done.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": done.prompt_tokens + done.completion_tokens,
        }
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}} if done.hit_limit else {}
        return self._response("completed") | {"usage": usage, **cut}

    def _call(self, call: ToolCall) -> str:
        tool = self.client_tools.get(call.name, ClientTool(call.name))
        kind, key, text = "function_call", "arguments", json.dumps(call.arguments, ensure_ascii=False)
        if tool.takes_free_text:
            kind, key, text = "custom_tool_call", "input", str(call.arguments.get("input", text))
        item = {"id": _new_id("fc"), "type": kind, "call_id": call.id, "name": tool.name}
        item |= {"namespace": tool.namespace} if tool.namespace else {}
        where = {"item_id": item["id"], "output_index": len(self._items)}
        return (
            self._item_event("added", item | {key: "", "status": "in_progress"})
            + self._event(f"response.{kind}_{key}.delta", **where, delta=text)
            + self._event(f"response.{kind}_{key}.done", **where, name=tool.name, **{key: text})
            + self._item_event("done", item | {key: text, "status": "completed"})
        )

    def _close(self) -> str:
        if self._open is None:
            return ""
        kind, id, texts = self._open
        part = kind.part | {"text": "".join(texts)}
        events = self._part_event(f"{kind.text_events}.done", text=part["text"], logprobs=[])
        events += self._part_event(f"{kind.part_events}.done", part=part)
        self._open = None
        return events + self._item_event("done", {"id": id, **kind.fields, "status": "completed", kind.parts: [part]})

    def _item_event(self, stage: str, item: dict[str, Any]) -> str:
        event = self._event(f"response.output_item.{stage}", output_index=len(self._items), item=item)
        if stage == "done":
            self._items.append(item)
        return event

    def _part_event(self, name: str, **fields: Any) -> str:
        assert self._open
        kind, id, _ = self._open
        return self._event(name, item_id=id, output_index=len(self._items), **{f"{kind.parts}_index": 0}, **fields)

    def _event(self, name: str, /, **fields: Any) -> str:
        self._sent += 1
        return named_event(name, sequence_number=self._sent - 1, **fields)
