"""Cuts a file into the passages that are embedded. Secrets go first, since a cut could leave half of one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgecoder.privacy.memory import SecretMemory
from edgecoder.privacy.redactor import Redactor
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_test

FORMAT = 1  # part of the cache's keys. Raise it when a file would give other passages

_PASSAGE = 1200  # characters of the file
_LONGEST = 3000
_MOST_PASSAGES = 200
_MOST_WORDS = 64
_LONGEST_WORDS = 480
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_PLACEHOLDER = re.compile(r"__(?:SECRET|USER)_\d+__")
_CHANGELOG = re.compile(r"(?:^|[/-])(?:change(?:log|s)|history|news|release[-_]?notes)\.(?:md|rst)$", re.I)
_NOISE = frozenset(
    """self this def function func fn const let var return import from export default require class new if else elif
    none null nil undefined true false str int bool param type the an of to in is and or not for as it be""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Passage:
    """A file's first passage sums it up, and has no lines: its `start` and `end` are 0."""

    start: int
    end: int
    text: str


class PassageCutter:
    def __init__(self, index: Index, as_words: bool, secret_holders: Sequence[str] = ()) -> None:
        """`as_words` suits a model that was trained on prose. A secret in one of the holders is known in every file."""
        self._index, self.as_words = index, as_words
        self._memory = SecretMemory()
        Redactor(self._memory).redact(secret_holders)

    def redacted(self, text: str) -> str:
        return Redactor(self._memory).redact([text])[0]

    def passages(self, path: str) -> list[Passage]:
        """Tests and changelogs have only a summary: they are much of a repository, and seldom the answer."""
        source = self._index.source(path)
        if source is None or not source.text.strip():
            return []
        places = self._index.places(path)
        lines = Redactor(self._memory).redact_joined(source.lines)
        title = self.redacted(path)
        named = (place for place in places if place.name and place.own_name in "".join(_within(lines, place)))
        names = list(dict.fromkeys(place.own_name for place in named))
        found = [Passage(0, 0, self._text(title, f"{' '.join(names)}\n{''.join(lines[:40])}"))]
        for start, end in () if is_test(path) or _CHANGELOG.search(path) else _spans(lines, places):
            if (body := "".join(lines[start - 1 : end])).strip():
                found.append(Passage(start, end, self._text(title, body)))
        return found[:_MOST_PASSAGES]

    def _text(self, title: str, body: str) -> str:
        if not self.as_words:
            return f"{title}\n{body}"[:_LONGEST]
        return f"{_words(title.rpartition('.')[0] or title)}: {_words(body[:_LONGEST])}"[:_LONGEST_WORDS]


def _within(lines: list[str], place: Place) -> list[str]:
    return lines[place.start - 1 : place.end]


def _words(text: str) -> str:
    """Split names into words, and keep each once. That is a third of the tokens, and most of the meaning."""
    words = dict.fromkeys(word.lower() for word in _WORD.findall(_PLACEHOLDER.sub(" ", text)))
    return " ".join([word for word in words if len(word) > 1 and word not in _NOISE][:_MOST_WORDS])


def _spans(lines: list[str], places: list[Place]) -> Iterator[tuple[int, int]]:
    """Cover every line. A span ends after a definition or a paragraph, unless that would make it too long."""
    ends = {place.end for place in places} or {at for at, line in enumerate(lines, 1) if not line.strip()}
    start, size = 1, 0
    for at, line in enumerate(lines, 1):
        size += len(line.strip())
        if size >= _PASSAGE or (size >= _PASSAGE // 2 and at in ends) or at == len(lines):
            yield start, at
            start, size = at + 1, 0
