"""Talks to any OpenAI-compatible server, such as llama-server, vLLM or LM Studio."""

import math
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json

from edgecoder.core.chat import Ability, ChatRequest, Done, EmbedRequest, FillRequest, Output, Request, Vector
from edgecoder.core.config import ModelConfig
from edgecoder.core.events import Emit
from edgecoder.models.engines.base import (
    DEFAULT_CONTEXT,
    EngineError,
    ModelInfo,
    PromptTooLarge,
    guessed_abilities,
    model_info,
)
from edgecoder.models.engines.http import EngineHttp, engine_failure, lines_of
from edgecoder.models.engines.openai_format import path_and_body
from edgecoder.models.engines.openai_stream import ChunkReader

# vLLM refuses a limit on the reply that is more than the prompt leaves free.
_MENTIONS_MAX_TOKENS = re.compile(r"max_(?:completion_)?tokens|in the completion|output tokens")


class OpenAIEngine:
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        url = str(config.url).rstrip("/")
        self._http = EngineHttp(url if urlsplit(url).path else f"{url}/v1", config.api_key)

    async def describe(self) -> ModelInfo:
        name = self.config.name
        listed = await self._http.json("/models")
        if not isinstance(listed, dict) or not isinstance(listed.get("data"), list):
            raise EngineError(f"{self._http.url}/models is not a list of models. Check this model's `url`.")
        served = {model.get("id"): model for model in listed["data"]}
        model = served.get(name)
        # llama-server serves its one model under any name.
        is_llama_server = [entry.get("owned_by") for entry in served.values()] == ["llamacpp"]
        if is_llama_server:
            (model,) = served.values()
        if model is None:
            names = ", ".join(map(str, served)) or "nothing"
            raise EngineError(f"{self._http.url} does not serve {name}. It serves {names}. Correct `name`.")
        meta = model.get("meta") or {}
        window = model.get("max_model_len") or meta.get("n_ctx") or meta.get("n_ctx_train")
        abilities = guessed_abilities(name)
        if is_llama_server and "chat" in abilities:
            abilities = await self._llama_server_abilities(abilities)
        info = model_info(self.config, "openai", meta.get("n_params"), window, abilities, window or DEFAULT_CONTEXT)
        return replace(info, other_host=self._http.other_host)

    async def fetch(self, emit: Emit) -> None:
        await self.describe()  # such a server loads its own models

    def stream(self, request: Request) -> AsyncGenerator[Output]:
        return self._embed(request) if isinstance(request, EmbedRequest) else self._generate(request)

    async def close(self) -> None:
        await self._http.close()

    async def _llama_server_abilities(self, guessed: set[Ability]) -> set[Ability]:
        """Ask what the model can do, since llama-server silently ignores tools that its template cannot show."""
        with suppress(EngineError, LookupError, TypeError):
            facts = await self._http.json("/../props")
            if facts["modalities"]["vision"]:
                guessed.add("vision")
            if not facts["chat_template_caps"]["supports_tools"]:
                guessed.discard("tools")
        return guessed

    async def _generate(self, request: ChatRequest | FillRequest) -> AsyncGenerator[Output]:
        reader = ChunkReader(request.opening if isinstance(request, ChatRequest) else "")
        is_accepted = False
        try:
            async with self._http.reply(*path_and_body(request, self.config.name)) as response:
                is_accepted = True
                async for line in lines_of(response):
                    field, _, data = line.partition(b":")
                    if field not in (b"data", b"error") or data.strip() == b"[DONE]":
                        continue
                    chunk = from_json(data)
                    if field == b"error" or chunk.get("error"):
                        raise engine_failure(chunk)
                    for event in reader.read(chunk):
                        yield event
            for event in reader.finish():
                yield event
        except PromptTooLarge as error:
            if is_accepted or request.max_tokens is None or not _MENTIONS_MAX_TOKENS.search(str(error)):
                raise
            async with aclosing(self._generate(replace(request, max_tokens=None))) as events:
                async for event in events:
                    yield event

    async def _embed(self, request: EmbedRequest) -> AsyncGenerator[Output]:
        body: dict[str, Any] = {"model": self.config.name, "input": request.texts, "encoding_format": "float"}
        if request.dimensions:
            body["dimensions"] = request.dimensions
        async with self._http.reply("/embeddings", body) as response:
            reply = await response.json(content_type=None)
            items = sorted(reply["data"], key=lambda item: item["index"])
            vectors = [_shortened(item["embedding"], request.dimensions) for item in items]
            done = Done((reply.get("usage") or {}).get("prompt_tokens", 0))
        for vector in vectors:
            yield vector
        yield done


def _shortened(values: list[float], dimensions: int | None) -> Vector:
    """Cut and normalise a vector ourselves, since llama-server ignores `dimensions`."""
    if dimensions is None or len(values) <= dimensions:
        return Vector(values)
    length = math.hypot(*values[:dimensions]) or 1.0
    return Vector([value / length for value in values[:dimensions]])
