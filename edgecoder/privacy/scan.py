"""Runs every rule over every view of a text."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from edgecoder.privacy import mentions, positions, settings, shapes, suspects, tables, values
from edgecoder.privacy.names import telling_names
from edgecoder.privacy.views import Span, View, layers, without_gutters

Kind = Literal["SECRET", "USER"]

# A pattern holds the interpreter's lock until it returns, so a long text is read in windows.
_WINDOW = 1 << 17
_MARGIN = 1 << 13
_SEAM = 600
_REST_OF_WORD = re.compile(r"[\w+/=-]*+")


class Sighting(NamedTuple):
    start: int
    end: int
    kind: Kind
    value: str  # without its escapes


def scan(text: str) -> list[Sighting]:
    """Return the text's secrets and user names in order. None overlaps another."""
    found: list[Sighting] = []
    for start in range(0, len(text), _WINDOW):
        offset, end = max(0, start - _MARGIN), start + _WINDOW + _MARGIN
        for each in _findings(text[offset:end]):
            each = each._replace(start=each.start + offset, end=each.end + offset)
            if start <= each.start < start + _WINDOW:
                rest = _REST_OF_WORD.match(text, end) if each.end == end else None
                found.append(each._replace(end=rest.end()) if rest else each)
    return _merged(text, found)


def scan_seam(first: str, second: str) -> list[Sighting]:
    """Find what shows only when two pieces of a file are read as one. The cut may be between lines or within one.

    Places count from the cut, so those in the first piece are negative.
    """
    tail, head = first[-_SEAM:], second[:_SEAM]
    if len(first) > _SEAM and "\n" in tail.rstrip():
        tail = tail.partition("\n")[2]
    rest = _REST_OF_WORD.match(second, len(head), _MARGIN)
    head += rest[0] if rest else ""
    found = []
    for glue in ("",) if tail.endswith("\n") else ("\n", ""):
        cut = len(tail) + len(glue)
        for start, end, kind, value in scan(tail + glue + head):
            if kind == "USER" or end <= cut:
                continue
            if start >= cut:
                found.append(Sighting(start - cut, end - cut, kind, value))
            elif start < len(tail):
                begun, ending = tail[start:].rstrip(), head[: end - cut]
                found.append(Sighting(start - len(tail), start - len(tail) + len(begun), kind, begun))
                if "\n" in value or not _may_begin_a_file(ending):
                    found.append(Sighting(0, len(ending), kind, ending))
    return found


def _may_begin_a_file(word: str) -> bool:
    """The second piece may just as well be another file, which begins with a word, a path or a line number."""
    if re.match(r"\d{1,7}(?:$|[:|→])|[\w./-]+:\d", word):
        return True
    return values.is_made_of_words(word) and not (len(word) >= 8 and word.isalpha())


def _findings(text: str) -> Iterator[Sighting]:
    for layer in layers(text):
        lines = without_gutters(layer)
        names = list(telling_names(lines.text))
        rules = [
            *((layer, rule.secret_spans(layer.text)) for rule in (shapes, positions)),
            *((lines, rule.secret_spans(lines.text, names)) for rule in (settings, mentions, tables, suspects)),
        ]
        if lines is not layer and "\\\n" in lines.text:  # a command that goes on over several lines
            rules.append((lines, positions.secret_spans(lines.text)))
        for view, spans in rules:
            yield from (_finding(view, span, "SECRET") for span in spans if span[0] < span[1])
        yield from (_finding(layer, span, "USER") for span in shapes.user_spans(layer.text))


def _finding(view: View, span: Span, kind: Kind) -> Sighting:
    return Sighting(*view.original(*span), kind, view.text[slice(*span)])


def _merged(text: str, found: list[Sighting]) -> list[Sighting]:
    merged: list[Sighting] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end, each.kind, len(each.value))):
        if not merged or each.start >= merged[-1].end:
            merged.append(each)
        elif each.end > merged[-1].end:
            merged[-1] = Sighting(merged[-1].start, each.end, "SECRET", text[merged[-1].start : each.end])
    return merged
