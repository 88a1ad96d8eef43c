"""A job's search by meaning. Whatever goes wrong with it, the job goes on with the search by words."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgecoder.core.config import SearchConfig
from edgecoder.core.errors import EdgeCoderError
from edgecoder.core.events import Emit, Notice
from edgecoder.core.text import plural
from edgecoder.models.embedder import Embedder, Vectors, find_embedder
from edgecoder.models.pool import ModelStreams
from edgecoder.repo.search.nearness import NOTHING_NEAR, FileNearness, Nearness
from edgecoder.repo.search.passages import PassageCutter
from edgecoder.repo.search.ranking import searchable
from edgecoder.repo.search.vector_cache import FileVectors, VectorCache
from edgecoder.repo.search.vector_index import VectorIndex
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code, is_test
from edgecoder.sandbox.process import finish

_SAMPLE = "Parse a date, and return the day of the week."
_LONGEST_QUESTION = 1000
_PROSE_WINDOW = 512  # models with no more than this are small, and were trained on sentences
_PART_OF_THE_BUDGET = 0.1
_WORTH_TELLING = 20  # files
_FIRST_IN_FULL = 10


@dataclass
class MeaningSearch:
    settings: SearchConfig
    pool: ModelStreams
    index: Index
    folder: Path  # of the cache
    may_leave: bool  # whether a peer's model may be used
    emit: Emit
    note: Callable[[str], None]
    secret_holders: Callable[[], tuple[str, ...]]
    _opened: tuple[Embedder, PassageCutter] | None = field(default=None, init=False)
    _vectors: VectorIndex | None = field(default=None, init=False)
    _is_off: bool = field(default=False, init=False)

    async def near(self, question: str, seconds_left: float) -> Nearness:
        """The first call also brings the index up to date, for as long as the settings and the job's budget allow."""
        if self._is_off or not self.settings.meaning:
            return NOTHING_NEAR
        seconds = min(self.settings.index_seconds, max(0, seconds_left) * _PART_OF_THE_BUDGET)
        asked: Vectors | None = None
        is_first, cache = self._vectors is None, VectorCache(self.folder, self.settings.cache_mb << 20)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    if not (opened := self._opened or await self._open()):
                        self._is_off = True
                        return NOTHING_NEAR
                    embedder, cutter = self._opened = opened
                    safe = await asyncio.to_thread(cutter.redacted, question)
                    sample, asked = await embedder.embed([_SAMPLE, embedder.prefixes[0] + safe[:_LONGEST_QUESTION]])
                    if is_first:
                        await self._update(VectorIndex(self.index, embedder, cutter, cache), question, sample)
        except EdgeCoderError as error:
            self._is_off = True
            self.note(f"Search by meaning failed, so it is not complete. {error}")
        finally:
            if is_first and self._vectors:
                await finish(asyncio.to_thread(self._vectors.save))
        if cache.problem:
            self.note(cache.problem)
        if asked is None or self._vectors is None:
            if self._opened and not self._is_off:
                self.note("The embedding model did not answer in time (index_seconds under [search]).")
            self._is_off = True
            return NOTHING_NEAR
        if is_first and not self._is_off and (left := len(self._vectors.unfinished)):
            self.note(
                f"Search by meaning has yet to read all of {plural(left, 'file')}. Each job reads more; "
                "to finish sooner, raise index_seconds under [search]."
            )
        return await asyncio.to_thread(_nearness, self._vectors.files, asked)

    async def _open(self) -> tuple[Embedder, PassageCutter] | None:
        embedder = await find_embedder(self.pool, self.settings.model, self.may_leave)
        if embedder is None:
            return None

        def cutter() -> PassageCutter:
            holders = () if embedder.is_local else self.secret_holders()
            return PassageCutter(self.index, embedder.offer.context <= _PROSE_WINDOW, holders)

        return embedder, await asyncio.to_thread(cutter)

    async def _update(self, vectors: VectorIndex, question: str, sample: Vectors) -> None:
        def load() -> None:
            vectors.load([path for path in searchable(self.index) if self.index.text(path).strip()], sample)

        await asyncio.to_thread(load)
        self._vectors, waiting = vectors, vectors.unfinished
        embedder = vectors.embedder
        if len(waiting) >= _WORTH_TELLING or (waiting and not embedder.is_local):
            where = "" if embedder.is_local else ", redacted, on a peer"
            self.emit(Notice(f"Indexing {plural(len(waiting), 'file')} with {embedder.offer.name}{where}."))
        await vectors.extend(await asyncio.to_thread(self._rounds, question, waiting))

    def _rounds(self, question: str, waiting: list[str]) -> list[tuple[Sequence[str], int | None]]:
        """Order the work so that the index is of use wherever it stops. A summary of each file comes early."""
        code = [path for path in waiting if is_code(path) and not is_test(path)]
        scores = self.index.search(question, code)
        likely = list(dict.fromkeys(place.path for place in sorted(scores, key=scores.__getitem__, reverse=True)))
        return [(likely, 1), (code, 1), (likely[:_FIRST_IN_FULL], None), (code, None), (waiting, 1), (waiting, None)]


def _nearness(files: dict[str, FileVectors], asked: Vectors) -> Nearness:
    """Models differ in how alike they find any two texts, so scores are measured from the median to the best."""
    files = {path: file for path, file in files.items() if file.rows.dtype["vector"].shape == asked.shape}
    if not files:
        return NOTHING_NEAR
    alike = np.concatenate([file.rows["vector"].astype(np.float32) @ asked for file in files.values()])
    typical, best = float(np.median(alike)), float(alike.max())
    if best - typical < 1e-4:
        return NOTHING_NEAR
    scores = iter(np.clip((alike - typical) / (best - typical), 0, 1).tolist())
    found = {}
    for path, file in files.items():
        summary, *spans = zip(file.rows["start"].tolist(), file.rows["end"].tolist(), scores, strict=False)
        found[path] = FileNearness(summary[2], spans)
    return Nearness(found)
