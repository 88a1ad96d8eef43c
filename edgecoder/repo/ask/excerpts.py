"""Chooses the lines that a model is shown with a question, and numbers them so that it can cite them."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecoder.repo.search.definitions import defining_lines
from edgecoder.repo.search.nearness import NOTHING_NEAR, Nearness
from edgecoder.repo.search.ranking import ranked_places
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place

_LONGEST_LINE = 300
_LEAST_EXCERPTS = 6
_ROOM_AN_EXCERPT = 1500
_README_LINES = 30
_AFTER_A_DEFINITION = 15


@dataclass(frozen=True)
class Leads:
    """Where an answer is likely to be."""

    places: list[Place]  # the likeliest first
    definitions: list[Place]  # each begins at the line that defines a name in the question

    def __bool__(self) -> bool:
        return bool(self.places or self.definitions)


@dataclass(frozen=True)
class Excerpts:
    text: str
    labels: list[str]  # each line that is shown, as path:line
    paths: list[str]


def leads_for(topic: str, index: Index, nearness: Nearness = NOTHING_NEAR, cited: Sequence[Place] = ()) -> Leads:
    """`cited` is what the last answer pointed at, which a further question is often about."""
    places = ranked_places(topic, index, nearness)
    places = list(dict.fromkeys([*places[:2], *cited[:2], *places]))
    if not places:  # files of data and settings are searched only now, since they can be many and long
        scores = index.search(topic, index.paths)
        found_anywhere = sorted(scores, key=scores.__getitem__, reverse=True)
        readmes = (path for path in index.paths if path.lower().partition(".")[0] == "readme")
        readme = [Place(path, "", "statement", 1, _README_LINES) for path in readmes][:1]
        places = [*found_anywhere[:1], *readme, *found_anywhere[1:]]
    found = defining_lines(topic, index).items()
    return Leads(places, [Place(path, name, "statement", at, at + _AFTER_A_DEFINITION) for name, (path, at) in found])


def excerpts_of(leads: Leads, index: Index, room: int) -> Excerpts:
    """The lines that define the question's names get their room first, so no ranking can crowd them out."""
    places = leads.places[: max(_LEAST_EXCERPTS, room // _ROOM_AN_EXCERPT)]
    shown: dict[str, dict[int, str]] = {place.path: {} for place in (*places, *leads.definitions)}
    left = room
    for place in leads.definitions:
        line = _lines(place, index)[0][1]
        # A line is never cut, since the redactor would not know half a secret.
        line = line if len(line) <= _LONGEST_LINE else f"[a long line, with {place.name}]"
        if left > 0 and place.start not in shown[place.path]:
            shown[place.path][place.start] = line
            left -= len(line) + 5
    for place in (*places, *leads.definitions):
        share = min(left, room // 2)
        for number, line in _lines(place, index):
            if line.strip() and len(line) <= _LONGEST_LINE and number not in shown[place.path]:
                if (share := share - len(line) - 5) < 0:
                    break
                shown[place.path][number] = line
                left -= len(line) + 5
    files = {path: sorted(lines.items()) for path, lines in shown.items() if lines}
    texts = (f"{path}\n```\n{_numbered(lines)}```" for path, lines in files.items())
    labels = [f"{path}:{number}" for path, lines in files.items() for number, _ in lines]
    return Excerpts("\n\n".join(texts), labels, list(files))


def _lines(place: Place, index: Index) -> list[tuple[int, str]]:
    return list(enumerate(index.text_of(place).removesuffix("\n").split("\n"), place.start))


def _numbered(lines: list[tuple[int, str]]) -> str:
    return "".join(f"{number}: {line}\n" for number, line in lines)
