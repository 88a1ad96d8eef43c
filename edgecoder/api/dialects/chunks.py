"""The envelope that OpenAI's chat and text completions share."""

import uuid
from dataclasses import dataclass, field
from typing import Any, ClassVar

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects.base import GenerationRequest, StreamedReply, data_event, limit_of, openai_usage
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
            "max_tokens": limit_of(self.max_completion_tokens, self.max_tokens),
            "temperature": self.temperature,
            "stop": tuple(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop)),
            "sampling": self.sampling(),
        }


@dataclass
class ChoiceReply(StreamedReply):
    ID_PREFIX: ClassVar[str]
    OBJECTS: ClassVar[tuple[str, str]]  # whole, and as a chunk

    with_usage: bool = False
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def _body(self, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        head = {"id": f"{self.ID_PREFIX}-{self.id}", "object": self.OBJECTS[self.is_streamed], "created": self.created}
        return {**head, "model": self.model, "choices": choices, **more}

    def _chunk(self, choice: dict[str, Any]) -> str:
        return data_event(self._body([{"index": 0, **choice, "finish_reason": None}]))

    def _last_chunks(self, choice: dict[str, Any], done: Done) -> str:
        chunks = [self._body([{"index": 0, **choice}])]
        chunks += [self._body([], usage=openai_usage(done))] * self.with_usage
        chunks[-1] |= self.extra
        return "".join(map(data_event, chunks)) + "data: [DONE]\n\n"

    def _whole(self, choice: dict[str, Any], done: Done) -> dict[str, Any]:
        return self._body([{"index": 0, **choice, "logprobs": None}], usage=openai_usage(done), **self.extra)
