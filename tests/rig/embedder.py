"""A scripted embedding model behind a real OpenAI-compatible HTTP server."""

import asyncio
import re
import zlib
from collections.abc import Callable
from typing import Any

from aiohttp import web

from tests.rig.scripted import FOREVER, Server

WIDTH = 384
# It knows that these words mean the same, and no search by words does.
SYNONYMS = {"rebate": "discount", "markdown": "discount", "sluggish": "slow", "lorry": "truck"}


def bag_of_words(text: str) -> list[float]:
    vector = [0.0] * WIDTH
    for word in set(re.findall(r"[a-z]+", text.lower())):
        word = SYNONYMS.get(word, word)
        vector[zlib.crc32(word.encode()) % WIDTH] += 5 if word in SYNONYMS.values() else 1
    return vector


class ScriptedEmbedder(Server):
    def __init__(self, name: str = "scripted-embed", context: int = 512, remembers: bool = True) -> None:
        self.name, self.context, self.remembers = name, context, remembers
        self.vector_for: Callable[[str], list[float]] = bag_of_words  # it may raise an HTTP error
        self.stalls: Callable[[], bool] = lambda: False
        self.texts: list[str] = []
        super().__init__([web.get("/v1/models", self._models), web.post("/v1/embeddings", self._embed)])

    @property
    def config(self) -> dict[str, Any]:
        return {"name": self.name, "engine": "openai", "url": self.url, "context": self.context}

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": self.name}]})

    async def _embed(self, request: web.Request) -> web.Response:
        texts = (await request.json())["input"]
        if self.stalls():
            await asyncio.sleep(FOREVER)
        data = [{"index": at, "embedding": self.vector_for(text)} for at, text in enumerate(texts)]
        if self.remembers:
            self.texts += texts
        return web.json_response({"data": data, "usage": {"prompt_tokens": len(data)}})
