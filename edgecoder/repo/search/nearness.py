"""How near each passage is to a question in meaning, and how that is joined with a ranking by words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place

# Try other weights on scripts/questions/tuning.toml.
_MEANING = 0.8  # of a place's score. The rest is for its words
_SUMMARY = 0.3  # of a place's meaning, for that of its file as a whole
_FILES_PARSED = 25
_SPANS_A_FILE = 3


@dataclass(frozen=True)
class FileNearness:
    """A score is 1 for the repository's nearest passage, and 0 for a typical one."""

    summary: float
    spans: list[tuple[int, int, float]]  # each a first line, a last line and a score

    @property
    def best(self) -> float:
        return self._with_summary(max((score for _, _, score in self.spans), default=self.summary))

    def of(self, place: Place) -> float:
        touched = (score for start, end, score in self.spans if start <= place.end and place.start <= end)
        return self._with_summary(max(touched, default=self.summary))

    def _with_summary(self, score: float) -> float:
        return (1 - _SUMMARY) * score + _SUMMARY * self.summary


@dataclass(frozen=True)
class Nearness:
    """It is empty when there is no embedding model, and then changes no ranking."""

    files: Mapping[str, FileNearness] = field(default_factory=dict)

    def joined(self, by_words: dict[Place, float], index: Index, paths: Iterable[str]) -> dict[Place, float]:
        """Add the nearest places among `paths` to those that words found, and score them all with the best at 1."""
        if not self.files:
            return by_words
        known = sorted(filter(self.files.__contains__, paths), key=lambda path: -self.files[path].best)
        nearest = (place for path in known[:_FILES_PARSED] for place in self._nearest_places(path, index))
        scores = {}
        for place in (*by_words, *nearest):
            words, file = by_words.get(place, 0), self.files.get(place.path)
            # A file that is not embedded yet is judged by its words, which promise only so much.
            meaning = file.of(place) * (1 if place.kind == "function" else 0.95) if file else words / 2
            scores[place] = _MEANING * meaning + (1 - _MEANING) * words
        best = max(scores.values(), default=0)
        return {place: score / best for place, score in scores.items() if score > 0}

    def _nearest_places(self, path: str, index: Index) -> list[Place]:
        places = index.places(path) or index.paragraphs(path)
        spans = sorted(self.files[path].spans, key=lambda span: -span[2])[:_SPANS_A_FILE]
        touched = [place for start, end, _ in spans for place in places if start <= place.end and place.start <= end]
        # A passage may hold a dozen imports, and each is a place.
        return sorted(touched or places, key=lambda place: place.start - place.end)[: 2 * _SPANS_A_FILE]


NOTHING_NEAR = Nearness()
