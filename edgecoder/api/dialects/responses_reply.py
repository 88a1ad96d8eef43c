"""A reply from OpenAI's Responses API."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from edgecoder.api.dialects.base import FullOutput, StreamedReply, named_event
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Done, Piece, Thought, ToolCall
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
    id_prefix="msg_",
    fields={"type": "message", "role": "assistant"},
    parts="content",
    part={"type": "output_text", "annotations": []},
    part_events="response.content_part",
    text_events="response.output_text",
)
_REASONING = _TextItem(
    id_prefix="rs_",
    fields={"type": "reasoning"},
    parts="summary",
    part={"type": "summary_text"},
    part_events="response.reasoning_summary_part",
    text_events="response.reasoning_summary_text",
)


@dataclass
class _CallItem:
    """An output item for a call that has not ended."""

    fields: dict[str, str]
    key: str  # the field that holds its arguments
    texts: list[str] = field(default_factory=list)


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


@dataclass
class ResponseReply(StreamedReply):
    client_tools: dict[str, ClientTool] = field(default_factory=dict)
    id: str = field(default_factory=lambda: _new_id("resp_"))
    _sent: int = 0
    _items: list[dict[str, Any]] = field(default_factory=list)  # the finished output items
    _open: tuple[_TextItem, str, list[str]] | None = None  # the unfinished item's kind, id and text so far
    _call: _CallItem | None = None

    def body(self, output: FullOutput) -> dict[str, Any]:
        for piece in output.pieces:
            self.piece(piece)
        self._close(output.done.hit_limit)
        return self._finished(output.done) | self.extra

    def piece(self, piece: Piece) -> str:
        events = self._begin()
        if isinstance(piece, CallDelta):
            return events + self._add_arguments(piece)
        if isinstance(piece, ToolCall):
            if not self._is_open(piece.id):
                events += self._add_arguments(CallDelta(piece.id, piece.name, self._arguments_text(piece)))
            return events + self._close_call("completed")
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

    def streams_arguments_of(self, tool: str) -> bool:
        """Free text reaches us inside a JSON object, which is read only when whole."""
        return not self._tool(tool).takes_free_text

    def ending(self, done: Done) -> str:
        events = self._begin() + self._close(done.hit_limit)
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

    def _tool(self, name: str) -> ClientTool:
        return self.client_tools.get(name) or ClientTool(name)

    def _is_open(self, call_id: str) -> bool:
        return self._call is not None and self._call.fields["call_id"] == call_id

    def _arguments_text(self, call: ToolCall) -> str:
        text = json.dumps(call.arguments, ensure_ascii=False)
        return str(call.arguments.get("input", text)) if self._tool(call.name).takes_free_text else text

    def _add_arguments(self, delta: CallDelta) -> str:
        events = ""
        if not self._is_open(delta.id):
            tool = self._tool(delta.name)
            kind, key = ("custom_tool_call", "input") if tool.takes_free_text else ("function_call", "arguments")
            fields = {"id": _new_id("fc_"), "type": kind, "call_id": delta.id, "name": tool.name}
            fields |= {"namespace": tool.namespace} if tool.namespace else {}
            events = self._close() + self._item_event("added", fields | {key: "", "status": "in_progress"})
            self._call = _CallItem(fields, key)
        assert self._call
        self._call.texts.append(delta.text)
        return events + self._call_event(self._call, "delta", delta=delta.text)

    def _call_event(self, call: _CallItem, stage: str, **fields: str) -> str:
        name = f"response.{call.fields['type']}_{call.key}.{stage}"
        return self._event(name, item_id=call.fields["id"], output_index=len(self._items), **fields)

    def _close_call(self, status: str) -> str:
        assert self._call
        call, self._call = self._call, None
        arguments = {call.key: "".join(call.texts)}
        events = self._call_event(call, "done", name=call.fields["name"], **arguments)
        return events + self._item_event("done", call.fields | arguments | {"status": status})

    def _close(self, is_cut: bool = False) -> str:
        if self._call:
            return self._close_call("incomplete")
        if self._open is None:
            return ""
        kind, id, texts = self._open
        part = kind.part | {"text": "".join(texts)}
        events = self._part_event(f"{kind.text_events}.done", text=part["text"], logprobs=[])
        events += self._part_event(f"{kind.part_events}.done", part=part)
        self._open, status = None, "incomplete" if is_cut else "completed"
        return events + self._item_event("done", {"id": id, **kind.fields, "status": status, kind.parts: [part]})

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
