"""The order in which places are tried, and how: a pure function of the suspects."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice

from edgecoder.languages.registry import COMMENT, in_any_language
from edgecoder.repo.search.locate import Suspect
from edgecoder.repo.strategies.workflow.prompts import EditRequest
from edgecoder.repo.workspace.index import Index

_PLACES_TRIED = 4
_MOST_STARTS = 6
_LONG_FUNCTION = 40
# A line with nothing in it to get wrong.
_TRIVIAL = in_any_language(lambda language: language.repo.workflow.trivial_line if language.repo.workflow else "")
_BARE = re.compile(rf"\s*(?:{COMMENT}.*|/?\*.*|[\])}};,]*|{_TRIVIAL})\s*")


def moves_for(suspects: Sequence[Suspect], index: Index, may_hide: bool) -> Iterator[EditRequest]:
    """Yield requests without end. A place gets turns in proportion to how likely it is."""
    likely = suspects[:_PLACES_TRIED]
    queues = [_moves_at(suspect, index, may_hide) for suspect in likely]
    shares = [suspect.score / likely[0].score / (1 + rank) for rank, suspect in enumerate(likely)]
    turns = [0] * len(likely)
    while likely:
        chosen = min(range(len(likely)), key=lambda at: (turns[at] + 0.7) / max(shares[at], 0.01))
        turns[chosen] += 1
        yield next(queues[chosen])


def _moves_at(suspect: Suspect, index: Index, may_hide: bool) -> Iterator[EditRequest]:
    place, source = suspect.place, index.source(suspect.place.path)
    can_hide = may_hide and source and place.kind == "function" and place.body <= place.end
    lines = tuple(line for line in suspect.lines if source and can_hide and not _BARE.fullmatch(source.lines[line - 1]))
    starts = enumerate(cycle(lines[:_MOST_STARTS]))
    blind = (
        EditRequest(place, 0.8 if turn >= len(lines[:_MOST_STARTS]) else 0.0, lines, line) for turn, line in starts
    )
    if place.end - place.body > _LONG_FUNCTION:  # writing all of it out is slow
        yield from islice(blind, 2)
    for turn in count():
        yield EditRequest(place, 0.8 if turn else 0.0, lines)
        yield from islice(blind, _MOST_STARTS)
