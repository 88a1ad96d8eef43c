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


def searchable(index: Index) -> list[str]:
    return [path for path in index.paths if is_code(path) or READABLE.search(path)]


def ranked_places(question: str, index: Index, nearness: Nearness = NOTHING_NEAR) -> list[Place]:
    goal, paths = read_goal(question, index), searchable(index)
    scores = {
        place: score * (0.5 if is_test(place.path) else 1 if is_code(place.path) else 0.8)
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
