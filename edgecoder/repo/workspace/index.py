"""The repository's code, read as it is needed: a file is parsed only once a search has led to it."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import cached_property

from edgecoder.languages.registry import FUNCTION_KEYWORD, VARIABLE_KEYWORD, language_of
from edgecoder.repo.workspace.outline import Place, places_in
from edgecoder.repo.workspace.snapshot import Snapshot
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile, is_product, is_test
from edgecoder.repo.workspace.tree import Overlay

_MOST_TERMS = 16
_FILES_PARSED = 25
_DECLARING = rf"(?:class|{FUNCTION_KEYWORD}\*?|{VARIABLE_KEYWORD})"
_STOP_WORDS = frozenset(
    """the and for with that this from should when what where which how why does make pass passes test tests fix bug
    not are was were has have its into than then also any all can could would will please code function method file
    failing fail fails add use used return returns def self assert const let var true false none null error""".split()  # noqa: SIM905
)


def terms_in(text: str) -> list[str]:
    """Return the words that could tell one piece of code from another, roughly stemmed."""
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])|[^\W\d_]{3,}", text))
    stems = (re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in words if word not in _STOP_WORDS)
    return [stem for stem in dict.fromkeys(stems) if len(stem) > 2]


def _strength(term: str, body: str, name: str, path: str) -> float:
    """A term counts for most in a name, and for little in a long body."""
    worths = ((body, 1 / (1 + len(body) / 4000)), (name, 2), (path, 0.5))
    return sum(worth for text, worth in worths if term in text)


class Index:
    # For toolchains, which cannot import them.
    is_test = staticmethod(is_test)
    is_product = staticmethod(is_product)

    def __init__(self, snapshot: Snapshot, overlay: Overlay | None = None, base: "Index | None" = None) -> None:
        self.snapshot = snapshot
        self.overlay = overlay or {}
        # Finds the places nearest in meaning to a text. A job that searches by meaning sets it.
        self.suggest: Callable[[str], Awaitable[list[Place]]] | None = None
        self._base = base
        self._sources: dict[str, SourceFile | None] = {}

    def with_overlay(self, overlay: Overlay) -> "Index":
        return Index(self.snapshot, {**self.overlay, **overlay}, self._base or self)

    @cached_property
    def paths(self) -> dict[str, None]:
        """The paths of all files that a model may be shown, in order."""
        if self._base:
            return dict.fromkeys(p for p in (*self._base.paths, *self.overlay) if self.overlay.get(p, b"") is not None)
        sizes, frozen = self.snapshot.sizes, self.snapshot.frozen
        return dict.fromkeys(
            path for path in sizes if sizes[path] <= MAX_SOURCE_BYTES and path not in frozen and path.isprintable()
        )

    def data(self, path: str) -> bytes | None:
        return self.overlay[path] if path in self.overlay else self.snapshot.read(path)

    def digest(self, path: str) -> str:
        return hashlib.sha256(self.data(path) or b"").hexdigest()

    def source(self, path: str) -> SourceFile | None:
        if self._base and path not in self.overlay:
            return self._base.source(path)
        if path not in self._sources:
            data = self.data(path) if path in self.paths else None
            self._sources[path] = None if data is None else SourceFile.of(path, data)
        return self._sources[path]

    def text(self, path: str) -> str:
        return source.text if (source := self.source(path)) else ""

    def places(self, path: str) -> list[Place]:
        return places_in(source) if language_of(path) and (source := self.source(path)) else []

    def place_at(self, path: str, line: int) -> Place | None:
        return next((place for place in reversed(self.places(path)) if place.holds(line)), None)

    def text_of(self, place: Place) -> str:
        return place.text_in(source) if (source := self.source(place.path)) else ""

    @cached_property
    def code(self) -> list[str]:
        return list(filter(is_product, self.paths))

    def defining(self, name: str) -> list[Place]:
        """Find the definitions of `name`, which may include its class, as in Cart.total."""
        own = re.escape(name.rpartition(".")[2])
        declares = re.compile(rf"{_DECLARING} +{own}\b|{own} *(?:=[^=]|:|\([^\n]*\{{)")
        likely = [path for path in self.mentioning(name.rpartition(".")[2]) if declares.search(self.text(path))]
        places = [place for path in likely[:_FILES_PARSED] for place in self.places(path)]
        exact = [place for place in places if f".{place.name}".endswith(f".{name}")]
        return exact or [place for place in places if "." in name and place.name == name.rpartition(".")[2]]

    def mentioning(self, word: str) -> Iterator[str]:
        return (path for path in self.code if word in self.text(path))

    def using(self, name: str) -> list[Place]:
        word = re.compile(rf"\b{re.escape(name)}\b")
        paths = [path for path in self.mentioning(name) if word.search(self.text(path))][:_FILES_PARSED]
        return [place for path in paths for place in self.places(path) if word.search(self.text_of(place))]

    def search(self, text: str, paths: Iterable[str]) -> dict[Place, float]:
        """Score places by how well they match, with the best at 1. A rare word counts for more, and most in a name."""
        terms, among = terms_in(text)[:_MOST_TERMS], list(paths)
        held: dict[str, list[str]] = {}
        for path in among:
            lower = f"{path} {self.text(path)}".lower()
            if found := [term for term in terms if term in lower]:
                held[path] = found
        spread = Counter(term for found in held.values() for term in found)
        weights = {term: math.log(1 + len(among) / count) for term, count in spread.items()}
        worth = {path: sum(weights[t] * (2 if t in path.lower() else 1) for t in found) for path, found in held.items()}
        scores: dict[Place, float] = {}
        for path in sorted(worth, key=worth.__getitem__, reverse=True)[:_FILES_PARSED]:
            for place in self.places(path) or self.paragraphs(path):
                body, name = self.text_of(place).lower(), place.name.lower()
                hits = (weights[term] * _strength(term, body, name, path.lower()) for term in held[path])
                scores[place] = sum(hits) * (1 if place.kind == "function" else 0.6)
        best = max(scores.values(), default=0)
        return {place: score / best for place, score in scores.items() if score}

    def paragraphs(self, path: str, length: int = 20) -> list[Place]:
        count = len(source.lines) if (source := self.source(path)) else 0
        return [Place(path, "", "statement", at, min(count, at + length - 1)) for at in range(1, count + 1, length)]
