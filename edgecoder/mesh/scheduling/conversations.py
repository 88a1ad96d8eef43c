"""Remembers where each conversation was last answered, since that engine may still hold its prompt."""

from collections import OrderedDict
from collections.abc import Iterator

from edgecoder.core.chat import ChatRequest
from edgecoder.models.tokens import fewest_tokens, text_of

_REMEMBERED = 256


def _beginnings(request: ChatRequest) -> Iterator[tuple[int, int]]:
    """A hash and a length in tokens for the first message, the first two, and so on."""
    digest = tokens = 0
    for message in request.messages:
        text = text_of(message)
        digest, tokens = hash((digest, message.role, text)), tokens + fewest_tokens(text)
        yield digest, tokens


class Conversations:
    def __init__(self) -> None:
        self._workers: OrderedDict[int, str] = OrderedDict()

    def remember(self, request: ChatRequest, worker: str) -> None:
        *_, (digest, _) = _beginnings(request)
        self._workers[digest] = worker
        self._workers.move_to_end(digest)
        if len(self._workers) > _REMEMBERED:
            self._workers.popitem(last=False)

    def cached(self, request: ChatRequest) -> dict[str, int]:
        return {self._workers[digest]: tokens for digest, tokens in _beginnings(request) if digest in self._workers}
