"""Defines the messages between nodes. Within a protocol version, fields may be added but never changed."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import Field

from edgecoder.core.chat import CallDelta, ChatRequest, Done, EmbedRequest, FillRequest, ToolCall
from edgecoder.mesh.transport.wire import Reason
from edgecoder.models.engines.joining import MOST_PARTS
from edgecoder.models.offer import Offer, Positive
from edgecoder.models.pool import Assignment, Report, Urgency

RELEASE = version("edgecoder")


@dataclass(frozen=True)
class Status:
    name: str
    models: list[Offer]
    slots: Annotated[int, Field(ge=1)]
    others_work: dict[str, int]  # jobs in flight by urgency, leaving out those of the node that is told
    not_sharing: str | None = None  # the reason
    engine_is_down: bool = False
    share: Annotated[int, Field(ge=1)] = 1  # how many chats or tasks it takes from one requester


@dataclass(frozen=True)
class Heartbeat:
    """A heartbeat and its reply have this shape. Every protocol version must keep the first four fields."""

    protocols: list[int]
    release: str
    roster: bytes
    records: list[bytes] = field(default_factory=list)
    status: Any = None  # a Status, read only once the versions are known to agree
    instance: str = ""  # differs for each start of a daemon; empty for a one-off command
    epoch: bytes = b""
    port: int = 0
    addresses: list[str] = field(default_factory=list)
    seeking: list[str] = field(default_factory=list)
    found: dict[str, list[str]] = field(default_factory=dict)
    you_have_a_twin: bool = False
    features: list[str] | None = None  # the first release sends none


@dataclass(frozen=True)
class Subtask:
    protocol: int
    mesh: str
    sender: str
    recipient: str
    epoch: bytes
    id: Annotated[bytes, Field(max_length=32)]
    seconds: Positive  # a duration, since clocks disagree
    urgency: Urgency
    model: str
    assignment: Assignment | None = None
    chat: ChatRequest | None = None
    fill: FillRequest | None = None
    embed: EmbedRequest | None = None
    trace: Annotated[str, Field(pattern="^[0-9a-f]{0,32}$")] = ""
    traceparent: str = ""  # the sender's span, if it is tracing


@dataclass(frozen=True)
class Outcome:
    """An outcome ends a subtask, and is signed by the worker."""

    request: bytes  # the hash of the signed subtask
    report: Report | None = None
    done: Done | None = None
    error: str | None = None
    too_large: bool = False
    rejected: bool = False


@dataclass(frozen=True)
class Frame:
    """A reply is streamed as frames. An empty frame is a keep-alive."""

    event: Any = None
    text: str | None = None
    outcome: bytes | None = None
    status: Status | None = None
    thought: str | None = None
    call: ToolCall | None = None
    vector: list[float] | None = None
    call_delta: CallDelta | None = None
    parts: Annotated[tuple[str, ...], Field(max_length=MOST_PARTS)] | None = None  # `text`, in the engine's chunks


@dataclass(frozen=True)
class Refused:
    reason: Reason
    message: str
    records: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class Greeting:
    """A greeting is all that a node outside the mesh is told."""

    protocols: list[int]
    release: str
    mesh: str
    certificate: bytes
    inviting: bool


@dataclass(frozen=True)
class Application:
    certificate: bytes
    name: Annotated[str, Field(max_length=63)]
    proof: bytes


@dataclass(frozen=True)
class Welcome:
    records: list[bytes]
    addresses: dict[str, list[str]]
    proof: bytes
