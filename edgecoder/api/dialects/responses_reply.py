"""A reply from OpenAI's Responses API."""

import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from edgecoder.api.dialects.base import StreamedReply, Whole, named_event
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import ChatRequest, Delta, Done, Piece, Thought, ToolCall
from edgecoder.models.engines.openai_format import tool_entry

# Codex retries a failure whose code it does not know.
_FAILURE_CODES = {400: "invalid_prompt", 429: "rate_limit_exceeded"}


@dataclass(frozen=True)
class Callee:
    """A tool as the client knows it."""

    name: str
    namespace: str = ""
    takes_free_text: bool = False


@dataclass(frozen=True)
class _Prose:
    """How one kind of item that holds text is spelt."""

    id_prefix: str
    fields: dict[str, str]
    parts: str
    index: str
    part_events: str
    text_events: str
    part: dict[str, Any]


_MESSAGE = _Prose(
    "msg",
    {"type": "message", "role": "assistant"},
    "content",
    "content_index",
    "response.content_part",
    "response.output_text",
    {"type": "output_text", "annotations": []},
)
_REASONING = _Prose(
    "rs",
    {"type": "reasoning"},
    "summary",
    "summary_index",
    "response.reasoning_summary_part",
    "response.reasoning_summary_text",
    {"type": "summary_text"},
)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


@dataclass
class ResponseReply(StreamedReply):
    callees: dict[str, Callee] = field(default_factory=dict)
    id: str = field(default_factory=lambda: _new_id("resp"))
    _sent: int = 0
    _items: list[dict[str, Any]] = field(default_factory=list)  # those that are done
    _open: tuple[_Prose, str, list[str]] | None = None  # its kind, its id, and its text so far

    def whole(self, whole: Whole) -> dict[str, Any]:
        texts: list[Piece] = [Thought(whole.thought)] if whole.thought else []
        texts += [Delta(whole.text)] if whole.text or not whole.calls else []
        for piece in [*texts, *whole.calls]:
            self.piece(piece)
        self._close()
        return self._finished(whole.done) | self.extra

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

    def failure(self, problem: ApiError) -> str:
        is_too_long = problem.code == "context_length_exceeded"
        code = problem.code if is_too_long else _FAILURE_CODES.get(problem.status, "server_error")
        failed = self._response("failed") | {"error": {"code": code, "message": str(problem)}}
        return self._begin() + self._event("response.failed", response=failed)

    def _begin(self) -> str:
        if self._sent:
            return ""
        return "".join(
            self._event(f"response.{each}", response=self._response("in_progress"))
            for each in ("created", "in_progress")
        )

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
        callee = self.callees.get(call.name, Callee(call.name))
        kind, key, text = "function_call", "arguments", json.dumps(call.arguments, ensure_ascii=False)
        if callee.takes_free_text:
            kind, key, text = "custom_tool_call", "input", str(call.arguments.get("input", text))
        item = {"id": _new_id("fc"), "type": kind, "call_id": call.id, "name": callee.name}
        item |= {"namespace": callee.namespace} if callee.namespace else {}
        where = {"item_id": item["id"], "output_index": len(self._items)}
        return (
            self._item_event("added", item | {key: "", "status": "in_progress"})
            + self._event(f"response.{kind}_{key}.delta", **where, delta=text)
            + self._event(f"response.{kind}_{key}.done", **where, name=callee.name, **{key: text})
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
        self._items += [item] * (stage == "done")
        return event

    def _part_event(self, name: str, **fields: Any) -> str:
        assert self._open
        kind, id, _ = self._open
        return self._event(name, item_id=id, output_index=len(self._items), **{kind.index: 0}, **fields)

    def _event(self, name: str, /, **fields: Any) -> str:
        self._sent += 1
        return named_event(name, sequence_number=self._sent - 1, **fields)
