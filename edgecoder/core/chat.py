"""Defines a model's requests and streamed output. Every API dialect and every engine translates to these."""

import secrets
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]
Ability = Literal["chat", "tools", "vision", "fill", "embedding", "thinking"]


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str  # base64


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


@dataclass(frozen=True)
class ToolCall:
    """A whole call, whose arguments are known to be JSON."""

    name: str
    arguments: dict[str, Any]
    id: str = field(default_factory=new_call_id)


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    thought: str = ""
    left_out: str = ""  # the type of a part that no model here can read


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    max_tokens: int | None = None
    temperature: float | None = None
    stop: tuple[str, ...] = ()
    sampling: dict[str, int | float] = field(default_factory=dict)  # seed, top_p and the like, by OpenAI's names
    schema: dict[str, Any] | None = None  # a JSON Schema that the reply must follow
    tools: tuple[Tool, ...] = ()
    must_call: bool = False
    effort: str | None = "none"  # how hard to think: none, low, medium or high. None leaves it to the model
    context: tuple[str, ...] = ()  # searched for secrets to redact from the messages, and never sent
    thinking_tokens: int | None = None  # the most that unasked thinking may take beyond `max_tokens`
    joins_text: bool = False  # the caller does not count deltas as tokens, so those that arrive together may be one

    @property
    def opening(self) -> str:
        """A final assistant message is the beginning of the reply, for the model to continue."""
        last = self.messages[-1]
        return last.content if last.role == "assistant" and not last.calls else ""

    @property
    def newest(self) -> list[Message]:
        """Return the messages that no assistant has answered yet, the latest first."""
        turns = self.messages[:-1] if self.opening else self.messages
        return list(takewhile(lambda message: message.role != "assistant", reversed(turns)))

    @property
    def needs(self) -> frozenset[Ability]:
        """Only the user's newest image requires vision. Others stay in the history, and must not end the session."""
        last_asked = next((message for message in self.newest if message.role == "user"), None)
        needed: dict[Ability, bool] = {
            "chat": True,
            "tools": bool(self.tools),
            "vision": bool(last_asked and last_asked.images),
        }
        return frozenset(ability for ability, is_needed in needed.items() if is_needed)

    def without_images(self) -> "ChatRequest":
        note = "\n[An image is left out here: this model cannot see.]"
        blind = (replace(m, content=m.content + note, images=()) if m.images else m for m in self.messages)
        return replace(self, messages=tuple(blind))


@dataclass(frozen=True)
class FillRequest:
    """Asks for the text between `prompt` and `suffix`. With no suffix, the prompt reaches the model unchanged."""

    prompt: str
    suffix: str = ""
    max_tokens: int | None = None
    temperature: float | None = None
    stop: tuple[str, ...] = ()
    sampling: dict[str, int | float] = field(default_factory=dict)
    joins_text: bool = False


@dataclass(frozen=True)
class EmbedRequest:
    texts: tuple[str, ...]
    dimensions: int | None = None


@dataclass(frozen=True)
class Delta:
    """A delta is a piece of the reply's text. An empty one says only that the model is working."""

    text: str
    parts: tuple[str, ...] = field(default=(), compare=False, repr=False)  # the engine's chunks, if several were joined


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class CallDelta:
    """A piece of the JSON text of a call's arguments. A reader that wants only whole calls can ignore these.

    The whole ToolCall follows with the same id, unless a limit cuts the call off or the stream raises.
    """

    id: str
    name: str
    text: str


@dataclass(frozen=True)
class Vector:
    values: list[float]


@dataclass(frozen=True)
class Done:
    """This event ends every stream that did not raise."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    hit_limit: bool = False


Request = ChatRequest | FillRequest | EmbedRequest
Piece = Delta | Thought | CallDelta | ToolCall | Vector
Output = Piece | Done


def sampling_of(request: ChatRequest | FillRequest) -> dict[str, int | float]:
    return request.sampling | ({} if request.temperature is None else {"temperature": request.temperature})
