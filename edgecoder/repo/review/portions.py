"""Cuts a change into portions that a model can read: numbered diffs, with the code round them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edgecoder.repo.excerpts import fenced
from edgecoder.repo.workspace.alignment import differences
from edgecoder.repo.workspace.change import FileChange
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code, is_test

_LEAST_AROUND, _AROUND, _MOST_AROUND = 3, 12, 60  # lines
_LONGEST_LINE = 1000
_GENERATED = re.compile(r"(?:\.lock|-lock\.(?:json|yaml)|\.min\.\w+|\.map|(?:^|/)go\.sum)$")


@dataclass(frozen=True)
class DiffRow:
    mark: str  # "+", "-" or " "
    line: int  # in the new file. A removed line has that of the line after it
    text: str
    distance: int  # in lines, from the nearest change

    def __str__(self) -> str:
        # A line is never cut, since the redactor would not know half a secret.
        text = self.text.rstrip("\r\n") if len(self.text) <= _LONGEST_LINE else "[a long line]"
        return f"{'' if self.mark == '-' else self.line:>5} {self.mark}{text}\n"


@dataclass(frozen=True)
class Portion:
    pieces: tuple[tuple[FileChange, tuple[DiffRow, ...]], ...]

    @property
    def files(self) -> list[FileChange]:
        return list({file.path: file for file, _ in self.pieces}.values())

    @property
    def whole_texts(self) -> tuple[str, ...]:
        return tuple(side.text for file in self.files for side in (file.old, file.new))

    def shown(self, is_narrow: bool = False) -> str:
        parts = []
        for file, rows in self.pieces:
            state = " (new)" if file.is_created else " (deleted)" if file.is_deleted else ""
            if file.old.path != file.path:
                state = f" (moved from {file.old.path}{'' if rows else ', and otherwise the same'})"
            kept = (row for row in rows if row.distance <= _LEAST_AROUND or not is_narrow)
            parts.append(f"{file.path}{state}\n{fenced(''.join(_with_gaps(kept))) if rows else ''}")
        return "\n\n".join(parts)


def why_unreadable(file: FileChange, after: Index) -> str | None:
    if _GENERATED.search(file.path):
        return "generated"
    if not (file.added or file.removed) or (after.data(file.path) and not file.new.text):
        return "binary, empty or over 1 MB"
    return None if file.path.isprintable() else "its name cannot be shown"


def has_long_lines(file: FileChange) -> bool:
    return any(len(file.new.lines[line - 1]) > _LONGEST_LINE for line in file.added)


def portions_of(files: Iterable[FileChange], room: int) -> list[Portion]:
    """Small files share a portion, and a large one is split. Code comes first, in case the budget ends."""
    groups: list[list[tuple[FileChange, tuple[DiffRow, ...]]]] = []
    left = 0
    for file in sorted(files, key=lambda file: (file.is_deleted, is_test(file.path), not is_code(file.path))):
        for rows in list(_split(_rows(file), room)) or [()]:  # a file that only moved has no rows
            size = len(file.path + file.old.path) + sum(len(str(row)) for row in rows)
            if size > left:
                groups.append([])
                left = room
            groups[-1].append((file, rows))
            left -= size
    return [Portion(tuple(group)) for group in groups]


def _rows(file: FileChange) -> list[DiffRow]:
    old, new = file.old.lines, file.new.lines
    edits = differences(old, new)
    functions = {at for place in file.touched if place.kind == "function" for at in range(place.start - 1, place.end)}
    removed = {added.start: gone for gone, added in edits}
    distances: dict[int, int] = {}
    for _, added in edits:
        for at in range(max(0, added.start - _MOST_AROUND), min(len(new), added.stop + _MOST_AROUND)):
            distance = max(0, added.start - at, at - added.stop + 1)
            distances[at] = min(distance, distances.get(at, distance))
    rows = []
    for at in range(len(new) + 1):
        rows += [DiffRow("-", at + 1, old[gone], 0) for gone in removed.get(at, ())]
        if at in distances and (distances[at] <= _AROUND or at in functions):
            rows.append(DiffRow(" " if distances[at] else "+", at + 1, new[at], distances[at]))
    return rows


def _split(rows: list[DiffRow], room: int) -> Iterator[tuple[DiffRow, ...]]:
    pieces, left = [list[DiffRow]()], room
    for row in rows:
        if (left := left - len(str(row))) < 0:
            pieces.append([])
            left = room - len(str(row))
        pieces[-1].append(row)
    return (tuple(piece) for piece in pieces if any(row.mark != " " for row in piece))


def _with_gaps(rows: Iterable[DiffRow]) -> Iterator[str]:
    expected = None
    for row in rows:
        if expected not in (None, row.line):
            yield "  ...\n"
        yield str(row)
        expected = row.line + (row.mark != "-")
