"""OpenAI's embeddings."""

import base64
import struct
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from edgecoder.api.body import RequestModel
from edgecoder.api.dialects.base import FullOutput, Reply, Texts
from edgecoder.core.chat import EmbedRequest
from edgecoder.core.errors import EdgeCoderError


class Embeddings(RequestModel):
    model: str = Field(max_length=1000)
    input: Texts = Field(min_length=1, max_length=2048)
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(default=None, ge=1, le=100_000)

    def reply(self) -> "EmbeddingsReply":
        request = EmbedRequest(tuple(self.input), self.dimensions)
        return EmbeddingsReply(self.model, request, count=len(self.input), is_packed=self.encoding_format == "base64")


@dataclass
class EmbeddingsReply(Reply):
    count: int = 0
    is_packed: bool = False

    def body(self, output: FullOutput) -> dict[str, Any]:
        data = [
            {"object": "embedding", "index": index, "embedding": _packed(vector) if self.is_packed else vector}
            for index, vector in enumerate(self._vectors(output))
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), output.done.prompt_tokens)
        return {"object": "list", "data": data, "model": self.model, "usage": usage}

    def _vectors(self, output: FullOutput) -> list[list[float]]:
        if len(output.vectors) != self.count:
            raise EdgeCoderError(f"{self.model} gave {len(output.vectors)} embeddings for {self.count} texts.")
        return output.vectors


def _packed(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
