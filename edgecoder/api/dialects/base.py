"""Request fields, reply classes and helpers that the dialects share."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, Field
from pydantic_core import to_json

from edgecoder.api.body import RequestModel
from edgecoder.api.errors import ApiError
from edgecoder.core.chat import Delta, Done, Image, Message, Piece, Request, Role, Thought, Tool, ToolCall
from edgecoder.core.errors import InputError
from edgecoder.models.written_calls import arguments_in

T = TypeVar("T")

Many = Annotated[list[T], Field(max_length=20_000, fail_fast=True)]
Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]

HEARTBEAT = ": waiting\n\n"  # a comment, in server-sent events
_DATA_URL = re.compile(r"data:([\w.+/-]{0,50})(?:;[\w=-]{1,50})*?;base64,")
_ROLES = {"developer": "system", "function": "tool", "model": "assistant"}
_EFFORTS = {name: name for name in ("none", "low", "medium", "high")}
_EFFORTS |= {"off": "none", "minimal": "low", "xhigh": "high", "max": "high", "ultra": "high"}


class SamplingFields(RequestModel):
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = Field(default=None, ge=-1, lt=2**31)
    min_p: float | None = None
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    presence_penalty: float | None = None
    frequency_penalty: float | None = None

    def sampling(self) -> dict[str, int | float]:
        names = {"top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty"}
        return self.model_dump(include=names, exclude_none=True)


class GenerationRequest(SamplingFields):
    model: str = Field(max_length=1000)
    stream: bool = False


class Reasoning(RequestModel):
    effort: str | None = None


@dataclass
class FullOutput:
    thought: str
    text: str
    calls: list[ToolCall]
    vectors: list[list[float]]
    done: Done
    first_piece_at: float  # by the monotonic clock

    @property
    def pieces(self) -> list[Thought | Delta | ToolCall]:
        """Empty text is left out, unless the reply has no calls either."""
        thoughts = [Thought(self.thought)] if self.thought else []
        texts = [Delta(self.text)] if self.text or not self.calls else []
        return [*thoughts, *texts, *self.calls]


@dataclass
class Reply(ABC):
    """A translated request, and how to write its reply in the caller's dialect."""

    model: str  # as asked for, until the model that answers is known
    request: Request
    is_streamed: bool = False
    offers_tools: bool = False
    shows_thoughts: bool = True
    one_call_only: bool = False
    extra: dict[str, Any] = field(default_factory=dict)  # added to the body, or to a stream's last event
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def streams_calls(self) -> bool:
        return self.is_streamed

    def streams_arguments_of(self, tool: str) -> bool:
        return True

    @abstractmethod
    def body(self, output: FullOutput) -> dict[str, Any]: ...


class StreamedReply(Reply):
    """A reply that can also be streamed. These methods return the text to send.

    Nothing comes between a call's deltas and the whole call. If the call is cut off, the whole one never comes.
    """

    CONTENT_TYPE: ClassVar[str] = "text/event-stream"

    @abstractmethod
    def piece(self, piece: Piece) -> str: ...

    @abstractmethod
    def ending(self, done: Done) -> str: ...

    def texts(self, parts: Sequence[str]) -> str:
        """Each keeps a chunk of its own, since some clients count chunks as tokens."""
        return "".join([self.piece(Delta(part)) for part in parts])

    def heartbeat(self) -> str:
        return HEARTBEAT

    def failure(self, error: ApiError) -> str:
        return data_event(error.for_openai())


def data_event(body: dict[str, Any]) -> str:
    """The JSON is ASCII, since some clients end a line at U+2028."""
    return f"data: {to_json(body, ensure_ascii=True).decode()}\n\n"


def named_event(kind: str, /, **fields: Any) -> str:
    return f"event: {kind}\n{data_event({'type': kind, **fields})}"


def token_limit(*limits: int | None) -> int | None:
    """Clients send -1, 0 or a huge number for no limit."""
    return next((limit for limit in limits if limit and 0 < limit < 2**31), None)


def read_role(named: object) -> str:
    return _ROLES.get(name := str(named).lower(), name)


def read_effort(named: str | None) -> str | None:
    """An unknown name leaves the effort to the model."""
    return _EFFORTS.get((named or "").lower())


def read_image(url: str) -> Image:
    if not (header := _DATA_URL.match(url)):
        raise InputError("Images are never fetched. Send each one as a base64 data URL.")
    return Image(header[1] or "image/png", url[header.end() :])


def build_message(role: Role, texts: Sequence[str], images: Sequence[Image], others: Sequence[str]) -> Message:
    """`others` are the types of parts that are neither text nor images."""
    notes = [f"[A part of type {kind[:50]!r} is left out here: only text and images can be read.]" for kind in others]
    return Message(role, "\n".join([*texts, *notes]), tuple(images), left_out=others[0][:50] if others else "")


def past_tool_call(name: str, arguments: str | dict[str, Any], id: str) -> ToolCall:
    """A call that another model wrote badly must not end the conversation for good."""
    read = arguments_in(arguments)
    return ToolCall(name, {"arguments": str(arguments)} if read is None else read, id)


def allowed_tools(tools: Sequence[Tool], choice: str, only: Sequence[str] = ()) -> tuple[tuple[Tool, ...], bool]:
    """Return the tools that the model may call, and whether it must call one. An unknown `choice` means auto."""
    if unknown := set(only) - {tool.name for tool in tools}:
        raise InputError(f"`tool_choice` names {min(unknown)[:100]!r}, which is not among `tools`.")
    allowed = [tool for tool in tools if choice != "none" and (not only or tool.name in only)]
    return tuple(allowed), bool(allowed) and choice in ("required", "any")


def build_tool(name: str, description: str, parameters: dict[str, Any]) -> Tool:
    return Tool(name, description, parameters or {"type": "object", "properties": {}})
