"""Finds where a change belongs, by program: coverage, tracebacks, names, text and meaning."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from edgecoder.languages import syntax
from edgecoder.languages.syntax import last_line_of, line_of, walk
from edgecoder.repo.goal import Goal
from edgecoder.repo.search.nearness import Nearness
from edgecoder.repo.workspace.index import Index, terms_in
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place, whole_file
from edgecoder.repo.workspace.source import is_product, is_test

_MOST_FAILURES_READ = 20
_MOST_FILES = 30
_MOST_SUSPECTS = 12
_SMALL_FILE = 40
_CONSTANT = re.compile(r"\b[A-Za-z_]\w+")

Spot = tuple[str, int]


@dataclass(frozen=True)
class Suspect:
    place: Place
    score: float
    lines: list[int] = field(default_factory=list)  # the likeliest first


def locate(
    index: Index, goal: Goal, failures: Sequence[TestOutcome], passes: Sequence[TestOutcome], nearness: Nearness
) -> list[Suspect]:
    by_line, scores = _spectrum(failures, passes), defaultdict[Place, float](float)
    worst: dict[str, float] = {}
    for (path, _), score in by_line.items():
        worst[path] = max(score, worst.get(path, 0))
    for path in sorted(filter(index.paths.__contains__, worst), key=worst.__getitem__, reverse=True)[:_MOST_FILES]:
        for place in index.places(path):
            # A function's first lines run when it is defined, which says nothing about it.
            first = min(place.body, place.end) if place.kind == "function" else place.start
            if best := max(by_line.get((path, line), 0) for line in range(first, place.end + 1)):
                scores[place] = best * (2 if place.kind == "function" else 1)
    shown = failures[:_MOST_FAILURES_READ]
    for failure in shown:
        for depth, spot in enumerate(_own_frames(failure, index)[:3]):
            by_line[spot] = by_line.get(spot, 0) + 0.5 / (1 + depth) / len(shown)
            if found := _place_for(spot, failure, index):
                scores[found] += (2 if found.kind == "file" else 0.4) / (1 + depth) / len(shown)
    tested = " ".join(f"{failure.test.rpartition('::')[2]} {test_code(failure, index)}" for failure in shown[:3])
    by_words = index.search(f"{' '.join(goal.keywords)} {goal.text} {tested}", index.code)
    for place, match in nearness.joined(by_words, index, index.code).items():
        scores[place] += match * (0.2 if by_line else 1)
    for place in goal.places:
        scores[place] += 1.5
    for place in (place for path in goal.focus if is_product(path) for place in index.places(path)):
        scores[place] += 4 if place.kind == "function" else 0
    called, titles = set(re.findall(r"[\w$]+", tested)), set(terms_in(" ".join(each.test for each in shown)))
    for place in list(scores):
        named = set(terms_in(place.own_name))
        hints = [place.own_name in called, bool(named and named <= titles)]
        scores[place] += 0.15 * hints.count(True)
        if place.path in goal.files:
            scores[place] += 0.5
    _add_constants(scores, index)
    ranked = sorted(scores, key=lambda place: (-scores[place], place.path, place.start))[:_MOST_SUSPECTS]
    return [Suspect(place, scores[place], _lines_by_suspicion(place, by_line)) for place in ranked]


def _spectrum(failures: Sequence[TestOutcome], passes: Sequence[TestOutcome]) -> dict[Spot, float]:
    """Score lines by Ochiai's measure, which is highest for a line that all failing tests run and no passing one."""
    failed = Counter((path, line) for each in failures for path, lines in each.lines.items() for line in lines)
    suspect: defaultdict[str, set[int]] = defaultdict(set)
    for path, line in failed:
        suspect[path].add(line)
    suspect = defaultdict(set, {path: lines for path, lines in suspect.items() if is_product(path)})
    passed = Counter((p, line) for each in passes for p, lines in each.lines.items() for line in lines & suspect[p])
    return {
        spot: count / math.sqrt(len(failures) * (count + passed[spot]))
        for spot, count in failed.items()
        if spot[1] in suspect[spot[0]]
    }


def _own_frames(failure: TestOutcome, index: Index) -> list[Spot]:
    """List the frames in the project's own code, innermost first."""
    return list(
        dict.fromkeys(spot for spot in reversed(failure.frames) if spot[0] in index.paths and is_product(spot[0]))
    )


def _place_for(spot: Spot, failure: TestOutcome, index: Index) -> Place | None:
    source, place = index.source(spot[0]), index.place_at(*spot)
    is_broken = re.search(r"\b(?:Syntax|Indentation|Tab)Error", failure.message)
    if source and is_broken and (len(source.lines) <= _SMALL_FILE or not (place and place.kind == "function")):
        return whole_file(source)  # its outline cannot be trusted
    return place


def _add_constants(scores: defaultdict[Place, float], index: Index) -> None:
    """A table or a pattern runs at import, so coverage never points at it: only at the functions that use it."""
    for place in sorted(scores, key=scores.__getitem__, reverse=True)[:3]:
        used = set(_CONSTANT.findall(index.text_of(place)))
        for other in index.places(place.path):
            if other.kind == "statement" and other.own_name in used and not index.text_of(other).startswith("class"):
                scores[other] = max(scores[other], 0.6 * scores[place])


def _lines_by_suspicion(place: Place, by_line: dict[Spot, float]) -> list[int]:
    lines = range(place.body if place.kind == "function" else place.start, place.end + 1)
    ran = [line for line in lines if (place.path, line) in by_line]
    return sorted(ran or lines, key=lambda line: -by_line.get((place.path, line), 0))


def test_frame(failure: TestOutcome, index: Index) -> Spot | None:
    """Find where the test's own code failed. An inherited test is written in another file than the one that runs it."""
    own = (spot for spot in failure.frames if spot[0] == failure.path)
    places = ((spot, index.place_at(*spot)) for spot in failure.frames if is_test(spot[0]))
    named = (spot for spot, place in places if place and place.own_name == failure.own_name)
    return next(named, None) or next(own, None)


def test_code(failure: TestOutcome, index: Index) -> str:
    path, own = test_frame(failure, index) or (failure.path, failure.line)
    if (source := index.source(path)) and (callee := source.language.repo.outlining.test_call):
        calls = (node for node in walk(source.tree) if node.type == "call_expression")
        tests = [node for node in calls if re.fullmatch(callee, syntax.field(node, "function"))]
        if around := [node for node in tests if line_of(node) <= own <= last_line_of(node)]:
            return "".join(source.lines[line_of(around[-1]) - 1 : last_line_of(around[-1])])
    place = index.place_at(path, own) if own else None
    place = place or next((each for each in index.places(path) if each.own_name == failure.own_name), None)
    return index.text_of(place) if place else ""
