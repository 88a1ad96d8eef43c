"""A repository's vectors: those that the cache has, and as many more as there is time to embed."""

import asyncio
import hashlib
import time
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from edgecoder.models.embedder import Embedder, Vectors
from edgecoder.models.engines.base import EngineError
from edgecoder.repo.search.passages import FORMAT, Passage, PassageCutter
from edgecoder.repo.search.vector_cache import FileVectors, VectorCache, row_type
from edgecoder.repo.workspace.index import Index

_FIRST_BATCH = 8
_LARGEST_BATCH = 128
# A batch holds a slot that others may want, and is lost if the time runs out in the middle of it.
_BATCH_SECONDS = 1.0
_UNSAVED_FILES = 500


class VectorIndex:
    def __init__(self, index: Index, embedder: Embedder, cutter: PassageCutter, cache: VectorCache) -> None:
        self.files: dict[str, FileVectors] = {}
        self._index, self.embedder, self._cutter, self._cache = index, embedder, cutter, cache
        self._keys: dict[str, bytes] = {}
        self._passages: dict[str, list[Passage]] = {}
        self._unsaved: dict[bytes, FileVectors] = {}
        self._width = 0

    @property
    def unfinished(self) -> list[str]:
        return [path for path in self._keys if not (path in self.files and self.files[path].is_whole)]

    def load(self, paths: Sequence[str], sample: Vectors) -> None:
        """`sample` is the model's vector for a fixed text."""
        offer, self._width = self.embedder.offer, len(sample)
        form = f"{FORMAT} {self._cutter.as_words} {self.embedder.prefixes}".encode()
        model = hashlib.sha256(form + self._cache.model_mark(offer.name, sample)).digest()
        for path in paths:
            # The path is embedded with the text. The text has been read already, for the search by words.
            content = f"{path}\0{self._index.text(path)}".encode(errors="replace")
            self._keys[path] = hashlib.sha256(model + content).digest()
        known = self._cache.load(list(self._keys.values()), self._width)
        self.files = {path: known[key] for path, key in self._keys.items() if key in known}

    async def extend(self, rounds: Sequence[tuple[Sequence[str], int | None]]) -> None:
        """Each round is some files, and how many passages of each are wanted. Cancel it at any time, and `save`."""
        size, prefix = _FIRST_BATCH, self.embedder.prefixes[1]
        for paths, depth in rounds:
            missing = self._missing(paths, depth)
            while batch := await asyncio.to_thread(list, islice(missing, size)):
                began = time.monotonic()
                vectors = await self.embedder.embed([prefix + passage.text for _, passage in batch])
                is_quick = time.monotonic() - began < _BATCH_SECONDS
                size = min(size * 2, _LARGEST_BATCH) if is_quick else max(size // 2, _FIRST_BATCH)
                if vectors.shape[1] != self._width:
                    raise EngineError(f"{self.embedder.offer.name} gave vectors of two lengths.")
                for (path, passage), vector in zip(batch, vectors, strict=True):
                    self._add(path, passage, vector)
                if len(self._unsaved) >= _UNSAVED_FILES:
                    await asyncio.to_thread(self.save)

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        self._cache.save(unsaved)

    def _missing(self, paths: Sequence[str], depth: int | None) -> Iterator[tuple[str, Passage]]:
        for path in paths:
            known = self.files.get(path)
            done = len(known.rows) if known else 0
            if known and (known.is_whole or (depth and done >= depth)):
                continue
            if path not in self._passages:
                self._passages[path] = self._cutter.passages(path)
            yield from ((path, passage) for passage in self._passages[path][done:depth])

    def _add(self, path: str, passage: Passage, vector: Vectors) -> None:
        rows = np.array([(passage.start, passage.end, vector)], row_type(self._width))
        if known := self.files.get(path):
            rows = np.concatenate([known.rows, rows])
        self.files[path] = self._unsaved[self._keys[path]] = file = FileVectors(len(self._passages[path]), rows)
        if file.is_whole:
            del self._passages[path]
