"""A request to Anthropic's Messages API."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects import base
from edgecoder.api.dialects.base import GenerationRequest, Many, Texts
from edgecoder.api.dialects.messages_reply import MessageReply
from edgecoder.core.chat import ChatRequest, Image, Message, Role

# Claude Code opens with a line that differs from request to request, which would spoil the prompt cache.
_BILLING_LINE = "x-anthropic-billing-header:"


class _Source(RequestModel):
    type: str = ""
    media_type: str = "image/png"
    data: str = ""
    url: str = ""


class _Content(RequestModel):
    type: str
    text: str = ""
    source: _Source | str = _Source()
    tool_name: str = ""


class _Block(_Content):
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: str | Many[_Content] | dict[str, Any] = ""
    is_error: bool = False


def _message(role: Role, content: str | list[_Content] | list[_Block]) -> Message:
    if isinstance(content, str):
        return Message(role, content)
    texts, images, others = [], [], []
    for block in content:
        source = block.source if isinstance(block.source, _Source) else _Source()
        if block.type == "text" and not (block.text.startswith(_BILLING_LINE) and "\n" not in block.text.strip()):
            texts.append(block.text)
        elif block.type == "image":
            images.append(Image(source.media_type, source.data) if source.data else base.read_image(source.url))
        elif block.type == "document" and source.type == "text":
            texts.append(source.data)
        elif block.type == "tool_reference":
            texts.append(f"The tool {block.tool_name} is available.")
        elif block.type in ("document", "search_result", "container_upload"):
            others.append(block.type)
    return base.build_message(role, texts, images, others)


class _Turn(RequestModel):
    role: Literal["user", "assistant", "system"]
    content: str | Many[_Block] = ""

    def as_ours(self) -> Iterator[Message]:
        blocks = [] if isinstance(self.content, str) else self.content
        results = [block for block in blocks if block.type == "tool_result"]
        for result in results:
            answer = _message("tool", "" if isinstance(result.content, dict) else result.content)
            content = f"Error: {answer.content}" if result.is_error else answer.content
            yield replace(answer, content=content, call_id=result.tool_use_id)
        message = _message(self.role, self.content)
        calls = tuple(base.past_tool_call(b.name, b.input, b.id) for b in blocks if b.type == "tool_use")
        if message.content or message.images or not results:
            yield replace(message, calls=calls, thought="".join(block.thinking for block in blocks))


class _MessagesTool(RequestModel):
    name: str = ""
    description: str = ""
    input_schema: dict[str, Any] | None = None  # tools that run on Anthropic's servers have none


class _MessagesToolChoice(RequestModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class _Thinking(RequestModel):
    type: str = "disabled"


class _MessagesFormat(RequestModel):
    shape: dict[str, Any] | None = Field(default=None, alias="schema")


class _OutputConfig(RequestModel):
    format: _MessagesFormat = _MessagesFormat()
    effort: str | None = None


class Messages(GenerationRequest):
    messages: Many[_Turn] = Field(min_length=1)
    system: str | Many[_Content] = ""
    max_tokens: int | None = None
    stop_sequences: Texts = []
    tools: Many[_MessagesTool] = []
    tool_choice: _MessagesToolChoice = _MessagesToolChoice()
    thinking: _Thinking = _Thinking()
    output_config: _OutputConfig = _OutputConfig()

    def as_ours(self) -> ChatRequest:
        system = _message("system", self.system).content
        tools = [
            base.build_tool(t.name, t.description, t.input_schema) for t in self.tools if t.input_schema is not None
        ]
        choice = self.tool_choice
        mode = "required" if choice.type in ("any", "tool") else choice.type
        allowed, must_call = base.allowed_tools(tools, mode, [choice.name] if choice.type == "tool" else [])
        turns = tuple(message for turn in self.messages for message in turn.as_ours())
        return ChatRequest(
            (Message("system", system), *turns) if system else turns,
            base.token_limit(self.max_tokens),
            self.temperature,
            tuple(filter(None, self.stop_sequences)),
            self.sampling(),
            self.output_config.format.shape,
            allowed,
            must_call,
            effort=self._effort(),
        )

    def _effort(self) -> str | None:
        """`adaptive` leaves it to the model, and `enabled` must switch on one that does not think unless asked."""
        if self.thinking.type == "disabled":
            return "none"
        return base.read_effort(self.output_config.effort) or ("medium" if self.thinking.type == "enabled" else None)

    def reply(self) -> MessageReply:
        return MessageReply(
            self.model,
            self.as_ours(),
            self.stream,
            offers_tools=bool(self.tools),
            shows_thoughts=self.thinking.type != "disabled",
            one_call_only=self.tool_choice.disable_parallel_tool_use,
        )
