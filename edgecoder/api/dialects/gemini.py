"""Gemini's generateContent, as far as Gemini CLI needs it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects import base
from edgecoder.api.dialects.base import FullOutput, Many, StreamedReply, data_event
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import ChatRequest, Delta, Done, Image, Message, Piece, Thought, ToolCall

_MOST_CALLS = 200  # of one turn, that a result is looked for among


class _GeminiModel(RequestModel):
    """Google's API takes each name in camel case or in snake case."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class _GeminiCall(_GeminiModel):
    name: str
    id: str = ""
    args: dict[str, Any] = {}


class _GeminiResult(_GeminiModel):
    name: str = ""
    id: str = ""
    response: dict[str, Any] = {}

    @property
    def text(self) -> str:
        match list(self.response.items()):
            case [("output", str(text))]:
                return text
            case [("error", str(text))]:
                return f"Error: {text}"
        return json.dumps(self.response, ensure_ascii=False)


class _Blob(_GeminiModel):
    mime_type: str = ""
    data: str = ""


class _GeminiPart(_GeminiModel):
    text: str = ""
    thought: bool = False
    inline_data: _Blob | None = None
    function_call: _GeminiCall | None = None
    function_response: _GeminiResult | None = None


class _GeminiContent(_GeminiModel):
    role: str = "user"
    parts: Many[_GeminiPart] = []

    @property
    def message(self) -> Message:
        blobs = [part.inline_data for part in self.parts if part.inline_data]
        message = base.build_message(
            "assistant" if self.role == "model" else "user",
            [part.text for part in self.parts if part.text and not part.thought],
            [Image(blob.mime_type, blob.data) for blob in blobs if blob.mime_type.startswith("image/")],
            [blob.mime_type for blob in blobs if not blob.mime_type.startswith("image/")],
        )
        return replace(message, thought="".join(part.text for part in self.parts if part.thought))


def _messages(contents: list[_GeminiContent]) -> Iterator[Message]:
    """A call need not have an id. Its result is then the next one with the same name."""
    unanswered: list[ToolCall] = []
    for turn, content in enumerate(contents):
        results = [part.function_response for part in content.parts if part.function_response]
        for result in results:
            same_id = [call for call in unanswered if call.id == result.id]
            if call := next((each for each in same_id or unanswered if each.name == result.name), None):
                unanswered.remove(call)
            yield Message("tool", result.text, call_id=call.id if call else result.id)
        asked = enumerate(part.function_call for part in content.parts)
        calls = [ToolCall(call.name, call.args, call.id or f"call_{turn}_{at}") for at, call in asked if call]
        message, unanswered = content.message, calls[:_MOST_CALLS] or unanswered
        if message.content or message.images or calls or not results:
            yield replace(message, calls=tuple(calls))


def _json_schema(schema: Any) -> Any:
    """Google's own form of a schema writes its types in capitals."""
    if isinstance(schema, list):
        return list(map(_json_schema, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _json_schema(value)
        for key, value in schema.items()
    }


class _Declaration(_GeminiModel):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    parameters_json_schema: dict[str, Any] = {}


class _GeminiTool(_GeminiModel):
    function_declarations: Many[_Declaration] = []  # other kinds of tool run on Google's servers


class _CallingConfig(_GeminiModel):
    mode: str = "auto"
    allowed_function_names: Many[str] = []


class _ToolConfig(_GeminiModel):
    function_calling_config: _CallingConfig = _CallingConfig()


class _ThinkingConfig(_GeminiModel):
    include_thoughts: bool = False
    thinking_budget: int | None = None


class _GenerationConfig(_GeminiModel):
    """Its sampling is left out. Gemini CLI sends what suits Gemini, and each family has its own advice."""

    max_output_tokens: int | None = None
    stop_sequences: Many[str] = []
    response_mime_type: str = ""
    response_schema: dict[str, Any] = {}
    response_json_schema: dict[str, Any] = {}
    thinking_config: _ThinkingConfig = _ThinkingConfig()


class GenerateContent(_GeminiModel):
    contents: Many[_GeminiContent] = Field(min_length=1)
    system_instruction: _GeminiContent = _GeminiContent()
    tools: Many[_GeminiTool] = []
    tool_config: _ToolConfig = _ToolConfig()
    generation_config: _GenerationConfig = _GenerationConfig()

    def as_ours(self) -> ChatRequest:
        config, calling = self.generation_config, self.tool_config.function_calling_config
        tools = [
            base.build_tool(each.name, each.description, _json_schema(each.parameters_json_schema or each.parameters))
            for tool in self.tools
            for each in tool.function_declarations
        ]
        allowed, must_call = base.allowed_tools(tools, calling.mode.lower(), calling.allowed_function_names)
        shape = _json_schema(config.response_json_schema or config.response_schema) or {"type": "object"}
        system = self.system_instruction.message.content
        return ChatRequest(
            (*([Message("system", system)] if system else []), *_messages(self.contents)),
            base.token_limit(config.max_output_tokens),
            stop=tuple(filter(None, config.stop_sequences)),
            schema=shape if config.response_mime_type == "application/json" else None,
            tools=allowed,
            must_call=must_call,
            effort="none" if config.thinking_config.thinking_budget == 0 else None,
        )

    def reply(self, model: str, is_streamed: bool) -> "GeminiReply":
        shows_thoughts = self.generation_config.thinking_config.include_thoughts
        return GeminiReply(model, self.as_ours(), is_streamed, bool(self.tools), shows_thoughts)


def _part(piece: Piece) -> list[dict[str, Any]]:
    match piece:
        case Delta(text) if text:
            return [{"text": text}]
        case Thought(text):
            return [{"text": text, "thought": True}]
        case ToolCall(name, arguments, id):
            return [{"functionCall": {"id": id, "name": name, "args": arguments}}]
    return []


@dataclass
class GeminiReply(StreamedReply):
    def body(self, output: FullOutput) -> dict[str, Any]:
        return self._response([part for piece in output.pieces for part in _part(piece)], output.done)

    def piece(self, piece: Piece) -> str:
        return data_event(self._response(parts)) if (parts := _part(piece)) else ""

    def ending(self, done: Done) -> str:
        return data_event(self._response([], done))

    def heartbeat(self) -> str:
        """Google's client stops reading at a comment."""
        return data_event({"modelVersion": self.model})

    def failure(self, error: ApiError) -> str:
        """Google's client looks for an error as bare JSON, and not as an event."""
        return json.dumps(error.for_gemini())

    def _response(self, parts: list[dict[str, Any]], done: Done | None = None) -> dict[str, Any]:
        candidate: dict[str, Any] = {"content": {"role": "model", "parts": parts or [{"text": ""}]}, "index": 0}
        if done is None:
            return {"candidates": [candidate], "modelVersion": self.model}
        usage = {"promptTokenCount": done.prompt_tokens, "candidatesTokenCount": done.completion_tokens}
        candidate["finishReason"] = "MAX_TOKENS" if done.hit_limit else "STOP"
        usage["totalTokenCount"] = sum(usage.values())
        return {"candidates": [candidate], "modelVersion": self.model, "usageMetadata": usage}
