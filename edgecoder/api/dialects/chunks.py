"""The envelope that OpenAI's chat and text completions share."""

import uuid
from dataclasses import dataclass, field
from typing import Any, ClassVar

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects.base import GenerationRequest, StreamedReply, data_event, token_limit
from edgecoder.core.chat import Done


class _StreamOptions(RequestModel):
    include_usage: bool = False


class Completion(GenerationRequest):
    stream_options: _StreamOptions = _StreamOptions()
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str | None] = []

    def settings(self) -> dict[str, Any]:
        return {
            "max_tokens": token_limit(self.max_completion_tokens, self.max_tokens),
            "temperature": self.temperature,
            "stop": tuple(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop)),
            "sampling": self.sampling(),
        }


def _usage(done: Done) -> dict[str, int]:
    counts = {"prompt_tokens": done.prompt_tokens, "completion_tokens": done.completion_tokens}
    return counts | {"total_tokens": sum(counts.values())}


@dataclass
class ChoiceReply(StreamedReply):
    ID_PREFIX: ClassVar[str]
    OBJECTS: ClassVar[tuple[str, str]]  # the `object` field of a full reply, and of a chunk

    with_usage: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def _envelope(self, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        head = {"id": f"{self.ID_PREFIX}-{self.id}", "object": self.OBJECTS[self.is_streamed], "created": self.created}
        return {**head, "model": self.model, "choices": choices, **more}

    def _chunk(self, choice: dict[str, Any]) -> str:
        return data_event(self._envelope([{"index": 0, **choice, "finish_reason": None}]))

    def _last_chunks(self, choice: dict[str, Any], done: Done) -> str:
        chunks = [self._envelope([{"index": 0, **choice}])]
        if self.with_usage:
            chunks.append(self._envelope([], usage=_usage(done)))
        chunks[-1] |= self.extra
        return "".join(map(data_event, chunks)) + "data: [DONE]\n\n"

    def _full_body(self, choice: dict[str, Any], done: Done) -> dict[str, Any]:
        return self._envelope([{"index": 0, **choice, "logprobs": None}], usage=_usage(done), **self.extra)
