"""Tracks which job the running code works for, so that the mesh can record what it does for that job."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from edgecoder.core import codec
from edgecoder.core.task import Source


@dataclass(frozen=True)
class Routed:
    source: Source
    is_local: bool
    reason: str
    kind: Literal["routed"] = "routed"


@dataclass(frozen=True)
class Sent:
    node: str
    model: str
    secrets: int  # how many were removed
    bytes: int
    content: Any
    kind: Literal["sent"] = "sent"


@dataclass(frozen=True)
class Trace:
    id: str
    note: Callable[[Routed | Sent], None]
    flush: Callable[[], Awaitable[None]] | None  # waits for the disk. None for plain traffic, which keeps no text


TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)


async def about_to_send(node: str, model: str, secrets: int, size: int, content: object) -> None:
    """A job's text is in its ledger before it can leave this machine."""
    if trace := TRACE.get():
        trace.note(Sent(node, model, secrets, size, codec.dump(content) if trace.flush else None))
        if trace.flush:
            await trace.flush()
