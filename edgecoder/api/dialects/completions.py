"""OpenAI's text completions, which editors use to fill in the middle."""

from typing import Any

from pydantic import Field

from edgecoder.api.dialects.base import FullOutput, Texts
from edgecoder.api.dialects.chunks import ChoiceReply, Completion
from edgecoder.core.chat import Delta, Done, FillRequest, Piece


class TextCompletion(Completion):
    prompt: Texts = Field(min_length=1, max_length=1)
    suffix: str = ""

    def reply(self) -> "TextReply":
        request = FillRequest(self.prompt[0], self.suffix, **self.settings())
        return TextReply(self.model, request, self.stream, with_usage=self.stream_options.include_usage)


def _last_choice(text: str, done: Done) -> dict[str, Any]:
    return {"text": text, "finish_reason": "length" if done.hit_limit else "stop"}


class TextReply(ChoiceReply):
    ID_PREFIX = "cmpl"
    OBJECTS = ("text_completion", "text_completion")

    def body(self, output: FullOutput) -> dict[str, Any]:
        return self._full_body(_last_choice(output.text, output.done), output.done)

    def piece(self, piece: Piece) -> str:
        return self._chunk({"text": piece.text}) if isinstance(piece, Delta) else ""

    def ending(self, done: Done) -> str:
        return self._last_chunks(_last_choice("", done), done)
