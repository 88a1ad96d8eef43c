"""The order in which places are tried, and how: a pure function of the suspects."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from edgecoder.repo.index import Index
from edgecoder.repo.locate import Suspect
from edgecoder.repo.prompts import Move

_PLACES_TRIED = 4
# A line with nothing in it to get wrong.
_BARE = re.compile(r"\s*(?:#.*|//.*|/?\*.*|else:|try:|finally:|pass|[\])};,]*|\} else \{)\s*")


def moves_for(suspects: Sequence[Suspect], index: Index, fills_gaps: bool) -> Iterator[Move]:
    """Endless. A place gets turns in proportion to how likely it is."""
    likely = suspects[:_PLACES_TRIED]
    queues = [_moves_at(suspect, index, fills_gaps) for suspect in likely]
    shares = [(suspect.score / likely[0].score) ** 3 / (1 + rank) for rank, suspect in enumerate(likely)]
    turns = [0] * len(likely)
    while likely:
        chosen = min(range(len(likely)), key=lambda at: (turns[at] + 0.7) / max(shares[at], 0.01))
        turns[chosen] += 1
        yield next(queues[chosen])


def _moves_at(suspect: Suspect, index: Index, fills_gaps: bool) -> Iterator[Move]:
    place, source = suspect.place, index.source(suspect.place.path)
    can_fill = fills_gaps and source and place.kind == "function" and place.body <= place.end
    gaps = [line for line in suspect.lines if source and can_fill and not _BARE.fullmatch(source.lines[line - 1])]
    for turn in count():
        temperature = 0.8 if turn else 0.0
        yield Move(place, temperature)
        yield from (Move(place, temperature, gap) for gap in gaps[:6])
