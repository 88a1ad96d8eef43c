"""A model's reply, gathered as it streams in."""

import time
from dataclasses import dataclass, field

from edgecoder.core.chat import Delta, Done, Output
from edgecoder.core.events import Emit, Writing
from edgecoder.core.task import Source, Tokens

_SECONDS_BETWEEN_TELLINGS = 0.25


@dataclass
class ModelReply:
    done: Done | None = None
    _parts: list[str] = field(default_factory=list)
    _told_at: float = 0.0

    def take(self, event: Output) -> None:
        if isinstance(event, Done):
            self.done = event
        elif isinstance(event, Delta) and event.text:
            self._parts.append(event.text)

    def tell_progress(self, source: Source, emit: Emit) -> None:
        if not self.done and time.monotonic() > self._told_at + _SECONDS_BETWEEN_TELLINGS:
            self._told_at = time.monotonic()
            emit(Writing(source.node, source.model, len(self._parts)))

    @property
    def is_empty(self) -> bool:
        return not (self.done or self._parts)

    @property
    def text(self) -> str:
        """An engine can send half of a surrogate pair."""
        return "".join(self._parts).encode(errors="replace").decode()

    @property
    def tokens(self) -> Tokens:
        """A reply that broke off has no usage, nor has every server's. A chunk is about a token."""
        done = self.done or Done()
        return Tokens(done.prompt_tokens, done.completion_tokens or len(self._parts))

    @property
    def was_cut(self) -> bool:
        return bool(self.done and self.done.hit_limit)
