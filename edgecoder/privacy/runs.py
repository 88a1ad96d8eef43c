"""Tries a pattern only in the runs of characters that could hold a match.

`re` tries a pattern that begins with a lookbehind at every character. Translating bytes is fifty times quicker.
"""

import re
from collections.abc import Iterator
from functools import cache

_LOOKAHEAD = 3


def has_run(text: str, alphabet: str, shortest: int) -> bool:
    return b"\1" * shortest in _mask(text, alphabet)


def matches_in_runs(
    pattern: re.Pattern[str], text: str, alphabet: str, shortest: int, holding: str = ""
) -> Iterator[re.Match[str]]:
    """Like `finditer`, for a pattern that matches only the alphabet and looks at most two characters past a run of it.

    A run that has nothing of `holding` may be passed over. Both are classes of ASCII characters, such as `[a-f]`.
    """
    mask, run = _mask(text, alphabet) + b"\0", b"\1" * shortest
    held = _mask(text, holding) if holding else mask
    end = 0
    while (clue := held.find(1, end)) >= 0 and (at := mask.find(run, max(end, clue - shortest + 1))) >= 0:
        end = mask.find(0, at)
        for found in pattern.finditer(text, mask.rfind(0, 0, at) + 1, end + _LOOKAHEAD):
            if found.start() < end:
                yield found


def _mask(text: str, alphabet: str) -> bytes:
    """Put 1 for each character of the alphabet and 0 for any other. Any that is not ASCII counts as a question mark."""
    return text.encode("ascii", "replace").translate(_table(alphabet))


@cache
def _table(alphabet: str) -> bytes:
    return bytes(bool(re.match(alphabet, chr(code), re.A)) for code in range(256))
