"""Counts what one request costs a model on this node, however its stream ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from edgecoder.core.chat import CallDelta, ChatRequest, Delta, Done, EmbedRequest, FillRequest, Output, Request, Thought
from edgecoder.core.spans import leaf_span
from edgecoder.models.engines.base import GenerationTimeout
from edgecoder.models.slots import Ticket
from edgecoder.models.tokens import fewest_tokens, likely_tokens, prompt_text

_MOST_TOKENS = 10**9  # the sums must fit an SQLite integer, whatever an engine reports
_OPERATIONS = {ChatRequest: "chat", FillRequest: "text_completion", EmbedRequest: "embeddings"}


@dataclass(frozen=True)
class ModelUse:
    ticket: Ticket
    model: str
    prompt_tokens: int
    completion_tokens: int
    seconds: float  # for which it held a slot
    is_estimated: bool  # the engine gave no counts


class TokenMeter:
    """An engine gives its counts only at the end. Until then each chunk counts as a token."""

    def __init__(self, request: Request) -> None:
        self.has_begun = False
        self._request = request
        self._done = Done()
        self._chunks = 0
        self._last_was_empty = False

    def read(self, event: Output) -> None:
        self.has_begun = True
        if isinstance(event, Done):
            self._done = event
            self._chunks -= self._last_was_empty  # it marked the end, and held nothing back
        elif isinstance(event, Delta):
            self._chunks += len(event.parts) or 1
        elif isinstance(event, Thought | CallDelta):
            self._chunks += 1
        self._last_was_empty = isinstance(event, Delta) and not event.text

    def counts(self) -> tuple[int, int, bool]:
        """Return the tokens read, the tokens written, and whether either is our own estimate."""
        read, written = self._done.prompt_tokens, self._done.completion_tokens
        if not (read or written):
            return self._likely_prompt() if self.has_begun else 0, self._chunks, True
        return _bounded(read), _bounded(written), False

    def _likely_prompt(self) -> int:
        if isinstance(self._request, ChatRequest):
            return likely_tokens(self._request)
        if isinstance(self._request, EmbedRequest):
            return sum(map(fewest_tokens, self._request.texts))
        return fewest_tokens(prompt_text(self._request))


def _bounded(count: object) -> int:
    return max(0, min(count, _MOST_TOKENS)) if isinstance(count, int) else 0


@contextmanager
def metered(model: str, ticket: Ticket, request: Request, on_use: Callable[[ModelUse], None]) -> Iterator[TokenMeter]:
    """Give the request a span, and report its use once. One that the engine turns down has used nothing."""
    meter, started, was_turned_down = TokenMeter(request), time.monotonic(), False
    attributes = {
        "gen_ai.operation.name": _OPERATIONS[type(request)],
        "gen_ai.request.model": model,
        "edgecoder.urgency": ticket.urgency,
    }
    with leaf_span("generation", attributes) as span:
        try:
            yield meter
        except Exception as error:
            was_turned_down = not (meter.has_begun or isinstance(error, GenerationTimeout))
            raise
        finally:
            if not was_turned_down:
                read, written, is_estimated = meter.counts()
                span.add({"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": written})
                on_use(ModelUse(ticket, model, read, written, time.monotonic() - started, is_estimated))
