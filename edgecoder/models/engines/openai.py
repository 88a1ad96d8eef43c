"""Talks to any OpenAI-compatible server, such as llama-server, vLLM or LM Studio."""

import math
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json

from edgecoder.core.chat import ChatRequest, Done, EmbedRequest, FillRequest, Output, Request, Vector
from edgecoder.core.config import Family, ModelConfig
from edgecoder.core.events import Emit
from edgecoder.models.engines.base import (
    EngineError,
    ModelInfo,
    PromptTooLarge,
    Window,
    guessed_abilities,
    model_info,
    parameters_in,
)
from edgecoder.models.engines.http import EngineHttp, arriving_lines, engine_failure
from edgecoder.models.engines.joining import joined
from edgecoder.models.engines.openai_format import path_and_body
from edgecoder.models.engines.openai_servers import (
    LM_STUDIO_OWNER,
    told_by_llama_server,
    told_by_lm_studio,
    told_in_list,
)
from edgecoder.models.engines.openai_stream import ChunkReader
from edgecoder.models.families import Families, usual_parameters

# vLLM refuses a limit on the reply that is more than the prompt leaves free.
_MENTIONS_MAX_TOKENS = re.compile(r"max_(?:completion_)?tokens|in the completion|output tokens")


class OpenAIEngine:
    def __init__(self, config: ModelConfig, families: Families) -> None:
        self.config = config
        self.family = Family()
        self._families = families
        self._may_be_lm_studio = True
        self._servers_window: int | None = None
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
        told = told_in_list(model)
        with suppress(EngineError, LookupError, TypeError, AttributeError):  # an older server lacks these routes
            if is_llama_server:
                told = told_by_llama_server(told, await self._http.json("/../props"))
            elif told.window is None and self._may_be_lm_studio:
                self._may_be_lm_studio = model.get("owned_by") == LM_STUDIO_OWNER
                told = told_by_lm_studio(name, await self._http.json("/../api/v1/models"))
                self._may_be_lm_studio = True
        _, self.family = identity = self._families.identify(self.config, told.clues)
        abilities = guessed_abilities(name, self.family)
        if "chat" in abilities:
            abilities = {each for each in abilities.union(told.abilities) if told.abilities.get(each, True)}
        window = Window(told.window, "as the server says") if told.window else Window(reason="the server does not say")
        self._servers_window = told.window
        # The weights' own name may give a size that the name here hides.
        parameters = told.parameters or parameters_in(name) or usual_parameters(told.clues.title or name, self.family)
        info = model_info(self.config, "openai", identity, parameters, abilities, window, told.window)
        return replace(info, other_host=self._http.other_host)

    async def fetch(self, emit: Emit) -> None:
        await self.describe()  # such a server loads its own models

    def stream(self, request: Request) -> AsyncGenerator[Output]:
        return self._embed(request) if isinstance(request, EmbedRequest) else self._generate(request)

    async def close(self) -> None:
        await self._http.close()

    async def _generate(self, request: ChatRequest | FillRequest) -> AsyncGenerator[Output]:
        opening = request.opening if isinstance(request, ChatRequest) else ""
        reader = ChunkReader(opening, request.max_tokens, self._servers_window)
        is_accepted = False
        try:
            async with self._http.reply(*path_and_body(request, self.config.name, self.family)) as response:
                is_accepted = True
                async for lines in arriving_lines(response):
                    for event in joined(_read_lines(lines, reader), request):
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


def _read_lines(lines: list[bytes], reader: ChunkReader) -> Iterator[Output]:
    for line in lines:
        field, _, data = line.partition(b":")
        if field not in (b"data", b"error") or data.strip() == b"[DONE]":
            continue
        chunk = from_json(data)
        if field == b"error" or chunk.get("error"):
            raise engine_failure(chunk)
        yield from reader.read(chunk)


def _shortened(values: list[float], dimensions: int | None) -> Vector:
    """Cut and normalise a vector ourselves, since llama-server ignores `dimensions`."""
    if dimensions is None or len(values) <= dimensions:
        return Vector(values)
    length = math.hypot(*values[:dimensions]) or 1.0
    return Vector([value / length for value in values[:dimensions]])
