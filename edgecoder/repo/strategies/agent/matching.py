"""Finds the text that an edit means, even if its whitespace is wrong, or says exactly why it cannot."""

import difflib
import re
from collections import Counter

from edgecoder.core.errors import InputError
from edgecoder.core.text import list_some
from edgecoder.repo.workspace.conventions import indent_step
from edgecoder.repo.workspace.source import indent_of, lines_of

_GUTTER = re.compile(r" *\d+(?:\t|$)")  # as read_file numbers a line
_MOST_COMPARED = 60
_MOST_FOUND = 50
_TAB = 4


def replaced(text: str, old: str, new: str, step: str) -> str:
    """Return `text` with `new` in the place of `old`. `step` is the file's indentation for one level, if known."""
    old, new = (each.replace("\r\n", "\n") for each in (old, new))
    if old not in text and _is_numbered(old):
        old, new = _unnumbered(old), _unnumbered(new) if _is_numbered(new) else new
    if old == new:
        raise InputError("`old` and `new` are the same, so nothing changed.")
    starts: list[int] = []
    while len(starts) < _MOST_FOUND and (found := text.find(old, starts[-1] + 1 if starts else 0)) >= 0:
        starts.append(found)
    if len(starts) > 1:
        raise _ambiguous([text.count("\n", 0, start) + 1 for start in starts])
    if not starts:
        return _replace_lines(lines_of(text), old, new, step)
    head, tail = text[: starts[0]], text[starts[0] + len(old) :]
    before = head.rpartition("\n")[2]
    is_whole_lines = not before.strip() and (old.endswith("\n") or not tail.partition("\n")[0].strip())
    # The match may have begun inside the indentation, as "  x" does in "    x".
    if is_whole_lines and old.strip() and _needs_reindenting(before, old, new, step):
        first = head.count("\n") + old[: -len(old.lstrip())].count("\n")
        return _replace_lines(lines_of(text), old, new, step, first)
    return head + new + tail


def _needs_reindenting(before: str, old: str, new: str, step: str) -> bool:
    indents = [indent_of(line) for line in new.split("\n")[bool(before) :] if line.strip()]
    if step and any(indent[:1] not in ("", step[0]) for indent in indents):
        return not any(indent_of(line)[:1] not in ("", step[0]) for line in old.split("\n"))
    # If only the first line lacks its indentation, the rest of `new` stands as it should.
    return bool(before) and "\n" not in old.strip("\n") and any(len(each) < len(before) for each in indents)


def _is_numbered(text: str) -> bool:
    return "\t" in text and all(map(_GUTTER.match, text.strip("\n").split("\n")))


def _unnumbered(text: str) -> str:
    return "\n".join(_GUTTER.sub("", line, count=1) for line in text.split("\n"))


def _key(line: str) -> str:
    return "".join(line.split())


def _replace_lines(lines: list[str], old: str, new: str, step: str, first: int | None = None) -> str:
    wanted = [line for line in old.split("\n") if line.strip()]
    filled = [at for at, line in enumerate(lines) if line.strip()]
    keys, wanted_keys = [_key(lines[at]) for at in filled], list(map(_key, wanted))
    starts = [
        at
        for at, key in enumerate(keys)
        if wanted and key == wanted_keys[0] and first in (None, filled[at])
        if keys[at : at + len(wanted)] == wanted_keys
    ]
    if len(starts) > 1:
        raise _ambiguous([filled[at] + 1 for at in starts])
    if not starts:
        raise _not_found(lines, filled, keys, wanted)
    matched = filled[starts[0] : starts[0] + len(wanted)]
    written = _reindented(new.strip("\n"), list(zip(wanted, (lines[at] for at in matched), strict=True)), step)
    ending = "\n" if written and lines[matched[-1]].endswith("\n") else ""
    return "".join([*lines[: matched[0]], written, ending, *lines[matched[-1] + 1 :]])


def _width(line: str) -> int:
    return len(indent_of(line).expandtabs(_TAB))


def _reindented(new: str, pairs: list[tuple[str, str]], step: str) -> str:
    """`pairs` are the lines of `old` as the model wrote them, each with the file's own."""
    lines = new.split("\n")
    known: dict[int, str] = {}
    for theirs, ours in reversed(pairs):
        known[_width(theirs)] = indent_of(ours)
    # A line that is kept stays as the file has it, spaces within it too.
    same = {theirs.rstrip(): ours.removesuffix("\n") for theirs, ours in pairs}
    own_step = len((indent_step([*(theirs for theirs, _ in pairs)]) or indent_step(lines)).expandtabs(_TAB))
    own_step = own_step or len(step.expandtabs(_TAB)) or _TAB
    unit = step or " " * own_step
    written = []
    for line in lines:
        nearest = max((width for width in known if width <= _width(line)), default=min(known))
        levels, rest = divmod(_width(line) - nearest, own_step)
        outer = known[nearest]
        indent = outer + unit * levels if levels >= 0 else outer[: max(0, len(outer) + levels * len(unit))]
        fitted = indent + " " * rest + line.lstrip(" \t") if line.strip() else ""
        written.append(same.get(line.rstrip(), fitted))
    return "\n".join(written)


def _ambiguous(lines: list[int]) -> InputError:
    places = list_some(list(map(str, lines)), 10)
    advice = "To pick one, put its whole line in `old`, and the lines around it if need be."
    return InputError(f"`old` occurs more than once, at lines {places}. {advice}")


def _not_found(lines: list[str], filled: list[int], keys: list[str], wanted: list[str]) -> InputError:
    wanted_keys = list(map(_key, wanted[:_MOST_COMPARED]))
    places: dict[str, list[int]] = {}
    for at, key in enumerate(keys):
        places.setdefault(key, []).append(at)
    votes = Counter[int]()
    for offset, key in enumerate(wanted_keys):
        for at in places.get(key, ()):
            votes[at - offset] += len(key)
    if not votes and wanted_keys and len(wanted_keys[0]) < 500:
        votes.update(places[key][0] for key in difflib.get_close_matches(wanted_keys[0], places, n=1))
    if not votes:
        return InputError("`old` is not in the file, and nothing there is like it. Read the file again.")
    start = max(0, max(votes, key=votes.__getitem__))
    near = filled[start : start + len(wanted_keys)]
    shown = numbered(lines, near[0] + 1, near[-1] + 1)
    differing = (
        f"Line {at + 1} is `{lines[at].strip()}`, but `old` has `{theirs.strip()}`. "
        for at, theirs in zip(near, wanted, strict=False)
        if _key(lines[at]) != _key(theirs)
    )
    return InputError(f"`old` is not in the file. {next(differing, '')}The closest lines are:\n{shown}")


def numbered(lines: list[str], first: int, last: int) -> str:
    first = max(1, first)
    return "".join(f"{at}\t{line.rstrip(chr(10))}\n" for at, line in enumerate(lines[first - 1 : last], first))
