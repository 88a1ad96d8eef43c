"""Marks stretches of work as the spans of a trace. Until a tracer is installed they do nothing.

A span leaves this machine, so its attributes are only names, counts and fixed words: never a prompt, code, a path, a
command or an error's text. Of an error, only its class is kept.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, Protocol

Attributes = Mapping[str, str | int | float | bool]
SpanRole = Literal["internal", "client", "server"]


@dataclass(frozen=True)
class SpanIds:
    """Both are hexadecimal. With no `span`, it names only a trace."""

    trace: str = ""
    span: str = ""


class Span:
    """This one records nothing. A tracer's own spans extend it."""

    name = ""
    ids = SpanIds()

    def add(self, attributes: Attributes) -> None:
        pass

    def fail(self, kind: str) -> None:
        pass

    def end(self) -> None:
        pass


class Tracer(Protocol):
    def start(self, name: str, role: SpanRole, parent: SpanIds) -> Span: ...


_UNRECORDED = Span()
_CURRENT: ContextVar[Span] = ContextVar("span", default=_UNRECORDED)
_tracer: Tracer | None = None


def install_tracer(tracer: Tracer) -> None:
    global _tracer
    _tracer = tracer


def current_span() -> Span:
    return _CURRENT.get()


@contextmanager
def leaf_span(
    name: str, attributes: Attributes, role: SpanRole = "internal", parent: SpanIds | None = None
) -> Iterator[Span]:
    """This span never becomes the current one, so a generator may `yield` inside it."""
    started = _tracer.start(name, role, parent or current_span().ids) if _tracer else _UNRECORDED
    started.add(attributes)
    try:
        yield started
    except Exception as error:
        started.fail(type(error).__name__)
        raise
    except BaseException:
        started.add({"edgecoder.cancelled": True})
        raise
    finally:
        started.end()


@contextmanager
def span(
    name: str, attributes: Attributes, role: SpanRole = "internal", parent: SpanIds | None = None
) -> Iterator[Span]:
    """Spans that begin inside are its children, in whichever task or thread. Do not `yield` inside."""
    with leaf_span(name, attributes, role, parent) as started:
        token = _CURRENT.set(started)
        try:
            yield started
        finally:
            _CURRENT.reset(token)


def within_trace(trace: str) -> SpanIds:
    """Return the parent for a span of this trace: the current span if it belongs there, or else none."""
    ids = current_span().ids
    return ids if ids.trace == trace else SpanIds(trace)
