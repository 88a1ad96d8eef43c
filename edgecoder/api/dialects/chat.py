"""OpenAI's chat completions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic_core import to_json

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects import base
from edgecoder.api.dialects.base import FullOutput, Many
from edgecoder.api.dialects.chunks import ChoiceReply, Completion
from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Done, Message, Piece, Role, Thought, ToolCall
from edgecoder.models.engines.openai_format import call_entry


class _ImageUrl(RequestModel):
    url: str


class _ChatPart(RequestModel):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    image_url: _ImageUrl | str = ""


class _FunctionCall(RequestModel):
    name: str
    arguments: str | dict[str, Any] = ""


class _Call(RequestModel):
    id: str = ""
    function: _FunctionCall


class _Message(RequestModel):
    role: Annotated[Role, BeforeValidator(base.read_role)]
    content: str | Many[_ChatPart] = ""
    tool_calls: Many[_Call] = Field(default_factory=list)
    tool_call_id: str = ""
    reasoning_content: str = ""
    reasoning: Any = None

    def as_ours(self) -> Message:
        calls = [base.past_tool_call(call.function.name, call.function.arguments, call.id) for call in self.tool_calls]
        thought = self.reasoning_content or (self.reasoning if isinstance(self.reasoning, str) else "")
        if isinstance(parts := self.content, str):
            return Message(self.role, parts, (), tuple(calls), self.tool_call_id, thought)
        urls = [part.image_url for part in parts if part.type == "image_url"]
        message = base.build_message(
            self.role,
            [part.text or part.refusal for part in parts if part.type in ("text", "refusal")],
            [base.read_image(url if isinstance(url, str) else url.url) for url in urls],
            [part.type for part in parts if part.type not in ("text", "refusal", "image_url")],
        )
        return replace(message, calls=tuple(calls), call_id=self.tool_call_id, thought=thought)


class _Function(RequestModel):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}


class _ChatTool(RequestModel):
    function: _Function | None = None  # other kinds of tool run on OpenAI's servers


class _AllowedTools(RequestModel):
    mode: Literal["auto", "required"] = "auto"
    tools: Many[_ChatTool] = []


class _ChatToolChoice(_ChatTool):
    allowed_tools: _AllowedTools | None = None


class _JsonSchema(RequestModel):
    shape: dict[str, Any] = Field(default={}, alias="schema")


class _ResponseFormat(RequestModel):
    type: Literal["", "text", "json_object", "json_schema"] = "text"
    json_schema: _JsonSchema | None = None


class _TemplateOptions(RequestModel):
    """How clients of vLLM and llama-server switch thinking."""

    enable_thinking: bool | None = None
    reasoning_effort: str | None = None

    @property
    def effort(self) -> str | None:
        if self.enable_thinking is False:
            return "none"
        return self.reasoning_effort or ("medium" if self.enable_thinking else None)


class ChatCompletion(Completion):
    messages: Many[_Message] = Field(min_length=1)
    tools: Many[_ChatTool] = []
    tool_choice: str | _ChatToolChoice = "auto"
    parallel_tool_calls: bool = True
    response_format: _ResponseFormat = _ResponseFormat()
    reasoning_effort: str | None = None
    reasoning: base.Reasoning = base.Reasoning()
    chat_template_kwargs: _TemplateOptions = _TemplateOptions()

    def reply(self) -> "ChatReply":
        functions = [tool.function for tool in self.tools if tool.function]
        tools = [base.build_tool(each.name, each.description, each.parameters) for each in functions]
        if isinstance(choice := self.tool_choice, str):
            allowed, must_call = base.allowed_tools(tools, choice)
        else:
            among = choice.allowed_tools or _AllowedTools(mode="required", tools=[choice])
            allowed, must_call = base.allowed_tools(
                tools, among.mode, [t.function.name for t in among.tools if t.function]
            )
        wanted = self.response_format
        shape = wanted.json_schema.shape if wanted.json_schema else {}
        request = ChatRequest(
            tuple(message.as_ours() for message in self.messages),
            schema=None if wanted.type in ("", "text") else shape or {"type": "object"},
            tools=allowed,
            must_call=must_call,
            effort=base.read_effort(self.reasoning_effort or self.reasoning.effort or self.chat_template_kwargs.effort),
            **self.settings(),
        )
        return ChatReply(
            self.model,
            request,
            self.stream,
            offers_tools=bool(self.tools),
            one_call_only=not self.parallel_tool_calls,
            with_usage=self.stream_options.include_usage,
        )


def _finish_reason(done: Done, calls: int) -> str:
    return "length" if done.hit_limit else "tool_calls" if calls else "stop"


@dataclass
class ChatReply(ChoiceReply):
    ID_PREFIX = "chatcmpl"
    OBJECTS = ("chat.completion", "chat.completion.chunk")

    _has_begun: bool = False
    _calls: int = 0
    _streamed_call: str = ""  # its id

    def body(self, output: FullOutput) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": output.text or (None if output.calls else "")}
        if output.thought:
            message["reasoning_content"] = output.thought
        if output.calls:
            message["tool_calls"] = list(map(call_entry, output.calls))
        choice = {"message": message, "finish_reason": _finish_reason(output.done, len(output.calls))}
        return self._full_body(choice, output.done)

    def piece(self, piece: Piece) -> str:
        delta: dict[str, Any] = self._role()
        match piece:
            case Delta(text):
                delta["content"] = text
            case Thought(text):
                delta["reasoning_content"] = text
            case CallDelta(self._streamed_call, _, text):
                delta["tool_calls"] = [{"index": self._calls - 1, "function": {"arguments": text}}]
            case CallDelta(id, name, text):
                function = {"name": name, "arguments": text}
                delta["tool_calls"] = [{"index": self._calls, "id": id, "type": "function", "function": function}]
                self._calls, self._streamed_call = self._calls + 1, id
            case ToolCall(id=self._streamed_call):
                return ""
            case ToolCall():
                delta["tool_calls"] = [{"index": self._calls, **call_entry(piece)}]
                self._calls += 1
        return self._chunk({"delta": delta})

    def texts(self, parts: Sequence[str]) -> str:
        """After the first, the chunks differ only in their text, so the rest is written once."""
        first = self.piece(Delta(parts[0]))
        head, _, tail = self.piece(Delta("")).rpartition('""')
        return first + "".join([f"{head}{to_json(part, ensure_ascii=True).decode()}{tail}" for part in parts[1:]])

    def ending(self, done: Done) -> str:
        return self._last_chunks({"delta": self._role(), "finish_reason": _finish_reason(done, self._calls)}, done)

    def _role(self) -> dict[str, Any]:
        is_first, self._has_begun = not self._has_begun, True
        return {"role": "assistant", "content": ""} if is_first else {}
