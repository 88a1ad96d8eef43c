"""Finds an embedding model, on this node or a peer, and turns texts into vectors with it."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgecoder.core.chat import EmbedRequest, Vector
from edgecoder.core.config import Family
from edgecoder.core.events import ignore
from edgecoder.models.engines.base import EngineError, PromptTooLarge, Rejected, guessed_abilities
from edgecoder.models.offer import Offer
from edgecoder.models.pool import ModelRequirements, ModelStreams, NothingFits
from edgecoder.models.weights import store

Vectors = NDArray[np.float32]  # a row for each text, of length one

_SHORTEST_CUT = 100
_FIND_PASSAGES = "Represent this sentence for searching relevant passages: "
# What some models were trained to see before a question, and before a passage. The first match counts.
_PREFIXES = {
    r"nomic-embed-code|coderank": ("Represent this query for searching relevant code: ", ""),
    r"nomic-embed": ("search_query: ", "search_document: "),
    r"qwen3-embedding": ("Instruct: Given a question, retrieve the code that answers it\nQuery: ", ""),
    r"embeddinggemma": ("task: code retrieval | query: ", "title: none | text: "),
    r"(?<![a-z])e5-": ("query: ", "passage: "),
    r"arctic-embed(?:2|-.-v2)": ("query: ", ""),
    r"mxbai-embed|arctic-embed|bge-(?:small|base|large)": (_FIND_PASSAGES, ""),
}


@dataclass(frozen=True)
class Embedder:
    pool: ModelStreams
    offer: Offer
    is_local: bool

    @property
    def prefixes(self) -> tuple[str, str]:
        """What goes before a question, and before a passage."""
        return next((pair for name, pair in _PREFIXES.items() if re.search(name, self.offer.name, re.I)), ("", ""))

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A text that is too long is cut, so it must be redacted already. Raises EdgeCoderError."""
        try:
            return await self._embed(texts)
        except (PromptTooLarge, Rejected, NothingFits):
            if (half := max(map(len, texts)) // 2) < _SHORTEST_CUT:
                raise
            return await self.embed([text[:half] for text in texts])

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        need = replace(_need(may_leave=not self.is_local), model=self.offer.name)
        async with aclosing(self.pool.stream([need], EmbedRequest(tuple(texts)))) as events:
            rows = [event.values async for event in events if isinstance(event, Vector)]
        if len(rows) != len(texts) or len(set(map(len, rows))) != 1 or not rows[0]:
            raise EngineError(f"{self.offer.name} did not give one vector for each text.")
        with np.errstate(all="ignore"):
            vectors = np.array(rows, np.float32)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.isfinite(vectors).all():
            raise EngineError(f"{self.offer.name} gave a vector that is empty, or not a number.")
        return vectors


async def find_embedder(pool: ModelStreams, name: str | None, may_leave: bool) -> Embedder | None:
    """This node's own comes first, so that code stays here. Raises EdgeCoderError if the named one cannot be used."""
    if name:
        await pool.prepare(name, ignore)
    if offer := await _first(pool, name, may_leave=False):
        return Embedder(pool, offer, is_local=True)
    if not name and (pulled := next(filter(_is_named_as_one, store.downloaded()), None)):
        await pool.prepare(pulled, ignore)
        if offer := await _first(pool, pulled, may_leave=False):
            return Embedder(pool, offer, is_local=True)
    if may_leave and (offer := await _first(pool, name, may_leave=True)):
        return Embedder(pool, offer, is_local=False)
    if name:
        raise EngineError(f"{name} makes no embeddings" + ("." if may_leave else ", or is not on this machine."))
    return None


def _is_named_as_one(name: str) -> bool:
    """This saves opening every downloaded file in every job."""
    return "embedding" in guessed_abilities(name, Family())


def _need(may_leave: bool) -> ModelRequirements:
    return ModelRequirements("solve", "anywhere" if may_leave else "here", abilities=frozenset({"embedding"}))


async def _first(pool: ModelStreams, name: str | None, may_leave: bool) -> Offer | None:
    """A chat model's vectors are poor, and a reranker's mean nothing, so neither is used unless it is named."""
    offers = await pool.offers(replace(_need(may_leave), model=name, spares=True))
    able = [offer for offer in offers if "embedding" in offer.abilities]
    meant = [offer for offer in able if name or not ("chat" in offer.abilities or "rerank" in offer.name.lower())]
    # The choice must not vary from job to job, since each model has an index of its own.
    return min(meant, key=lambda offer: (offer.is_spare, offer.name), default=None)
