"""A request to OpenAI's Responses API, with no state kept between requests."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

from pydantic import Field

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects import base
from edgecoder.api.dialects.base import GenerationRequest, Many
from edgecoder.api.dialects.responses_reply import ClientTool, ResponseReply
from edgecoder.core.chat import ChatRequest, Message, Role, Tool
from edgecoder.core.errors import InputError

_STATELESS = "This node keeps no responses. Send the whole conversation in `input`, with `store: false`."
# A custom tool takes free text, which models here can give only as a function's argument.
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class _ResponsesPart(RequestModel):
    type: str = "input_text"
    text: str = ""
    refusal: str = ""
    image_url: str = ""


def _message(role: Role, content: str | list[_ResponsesPart]) -> Message:
    parts = [_ResponsesPart(text=content)] if isinstance(content, str) else content
    return base.build_message(
        role,
        [part.text or part.refusal for part in parts if part.type.endswith(("text", "refusal"))],
        [base.read_image(part.image_url) for part in parts if part.type == "input_image"],
        [part.type for part in parts if not part.type.endswith(("text", "refusal", "input_image"))],
    )


def _merge_turn(items: list[Message]) -> Message:
    """A turn's reasoning, text and calls come as separate items."""
    content = "\n".join(item.content for item in items if item.content)
    thought = "\n".join(item.thought for item in items if item.thought)
    return Message("assistant", content, calls=tuple(call for item in items for call in item.calls), thought=thought)


class _Item(RequestModel):
    type: str = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: str | Many[_ResponsesPart] = ""
    summary: Many[_ResponsesPart] = []
    call_id: str = ""
    name: str = ""
    namespace: str = ""
    arguments: str | dict[str, Any] = ""
    input: str = ""
    output: str | Many[_ResponsesPart] = ""

    def as_ours(self, names: dict[tuple[str, str], str]) -> Message | None:
        """Return None for the items left by tools that run on OpenAI's servers."""
        match self.type:
            case "message":
                return _message("system" if self.role == "developer" else self.role, self.content)
            case "reasoning":
                return Message("assistant", "", thought=_message("assistant", self.content or self.summary).content)
            case "function_call" | "custom_tool_call":
                arguments = self.arguments if self.type == "function_call" else {"input": self.input}
                call = base.past_tool_call(names.get((self.namespace, self.name), self.name), arguments, self.call_id)
                return Message("assistant", "", calls=(call,))
            case "function_call_output" | "custom_tool_call_output":
                return replace(_message("tool", self.output), call_id=self.call_id)
            case "item_reference":
                raise InputError(_STATELESS)
        return None


class _Grammar(RequestModel):
    definition: str = ""


class _ToolDefinition(RequestModel):
    type: str = "function"
    name: str = ""
    namespace: str = ""
    description: str = ""
    parameters: dict[str, Any] = {}
    format: _Grammar = _Grammar()

    def as_ours(self, name: str) -> Tool:
        if self.type == "function":
            return base.build_tool(name, self.description, self.parameters)
        grammar = f"\n\n`input` must follow this grammar:\n{self.format.definition}" if self.format.definition else ""
        return Tool(name, self.description + grammar, _FREE_TEXT)


class _ResponsesTool(_ToolDefinition):
    tools: Many[_ToolDefinition] = []  # only a namespace has these

    def members(self) -> Iterator[_ToolDefinition]:
        listed = [member.model_copy(update={"namespace": self.name}) for member in self.tools]
        members = listed if self.type == "namespace" else [self]
        return (member for member in members if member.type in ("function", "custom"))


class _ResponsesToolChoice(_ResponsesTool):
    mode: Literal["auto", "required"] = "required"


class _ResponsesFormat(RequestModel):
    type: Literal["text", "json_object", "json_schema"] = "text"
    shape: dict[str, Any] = Field(default={}, alias="schema")


class _Text(RequestModel):
    format: _ResponsesFormat = _ResponsesFormat()


class Responses(GenerationRequest):
    input: str | Many[_Item]
    instructions: str = ""
    max_output_tokens: int | None = None
    tools: Many[_ResponsesTool] = []
    tool_choice: str | _ResponsesToolChoice = "auto"
    parallel_tool_calls: bool = True
    text: _Text = _Text()
    reasoning: base.Reasoning = base.Reasoning()
    previous_response_id: str = ""
    conversation: Any = None
    background: bool = False

    def reply(self) -> ResponseReply:
        if self.previous_response_id or self.conversation or self.background:
            raise InputError(_STATELESS)
        members: dict[str, _ToolDefinition] = {}
        for member in (member for tool in self.tools for member in tool.members()):
            members[f"{member.namespace}__{member.name}" if member.name in members else member.name] = member
        names = {(member.namespace, member.name): name for name, member in members.items()}
        tools = [member.as_ours(name) for name, member in members.items()]
        if isinstance(choice := self.tool_choice, str):
            allowed, must_call = base.allowed_tools(tools, choice)
        else:
            only = [names.get((each.namespace, each.name), each.name) for each in choice.tools or [choice]]
            allowed, must_call = base.allowed_tools(tools, choice.mode, only)
        wanted = self.text.format
        request = ChatRequest(
            self._messages(names),
            base.token_limit(self.max_output_tokens),
            self.temperature,
            sampling=self.sampling(),
            schema=None if wanted.type == "text" else wanted.shape or {"type": "object"},
            tools=allowed,
            must_call=must_call,
            effort=base.read_effort(self.reasoning.effort),
        )
        return ResponseReply(
            self.model,
            request,
            self.stream,
            offers_tools=bool(self.tools),
            one_call_only=not self.parallel_tool_calls,
            client_tools={name: ClientTool(m.name, m.namespace, m.type == "custom") for name, m in members.items()},
        )

    def _messages(self, names: dict[tuple[str, str], str]) -> tuple[Message, ...]:
        items = [_Item(content=self.input)] if isinstance(self.input, str) else self.input
        messages = [Message("system", self.instructions)] if self.instructions else []
        for role, run in groupby(filter(None, (item.as_ours(names) for item in items)), lambda message: message.role):
            turns = list(run)
            messages += [_merge_turn(turns)] if role == "assistant" else turns
        if not messages:
            raise InputError("`input` holds no message.")
        return tuple(messages)
