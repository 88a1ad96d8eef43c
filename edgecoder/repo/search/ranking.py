"""Ranks a repository's places for a question: by its words, its meaning, and the names in it."""

import re

from edgecoder.repo.goal import read_goal
from edgecoder.repo.search.definitions import definitions_in, is_written_as_code
from edgecoder.repo.search.nearness import NOTHING_NEAR, Nearness
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_code, is_test

# Files other than code that an answer may draw on.
READABLE = re.compile(r"\.(?:md|rst|toml|cfg)$|(?:^|/)(?:package\.json|Makefile|Dockerfile|README)$", re.I)
# Beside meaning, a plain word that happens to be a name says little.
_PLAIN_NAME = 0.1
# Code that stands beside a project's own. The group is the word by which a question would ask for it.
_BESIDE = re.compile(
    r"(?:^|/)(example|sample|demo|doc|benchmark|dist|vendor)s?/|^(script|extra|tool)s/|\.(min|config)\.|\.d\.(\w\w)$"
)


def searchable(index: Index) -> list[str]:
    return [path for path in index.paths if is_code(path) or READABLE.search(path)]


def ranked_places(question: str, index: Index, nearness: Nearness = NOTHING_NEAR) -> list[Place]:
    goal, paths = read_goal(question, index), searchable(index)
    scores = {
        place: score * _weight(place.path, question, bool(nearness.files))
        for place, score in nearness.joined(index.search(question, paths), index, paths).items()
    }

    def add(place: Place, worth: float, is_by_name: bool) -> None:
        is_chance = is_by_name and nearness.files and not is_written_as_code(place.own_name, question)
        scores[place] = scores.get(place, 0) + worth * (_PLAIN_NAME if is_chance else 1)

    for place in [*goal.places, *(place for path in goal.files for place in index.places(path))]:
        add(place, 1 if place in goal.places else 0.5, place.path not in goal.files)
    for place, worth in definitions_in(question, index, paths).items():
        add(place, worth, True)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _weight(path: str, question: str, is_by_meaning: bool) -> float:
    """Docs and examples use everyday words, so in meaning they are nearer to a question than its answer is."""
    if is_test(path):
        return 0.5
    beside = _BESIDE.search(path)
    is_asked_for = beside and re.search(rf"\b{beside[beside.lastindex or 0]}", question, re.I)
    if is_by_meaning and not is_asked_for and (beside or ("/" in path and not is_code(path))):
        return 0.6
    return 1 if is_code(path) else 0.8
