"""The difference between two states of a repository."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from edgecoder.languages.registry import language_of
from edgecoder.repo.workspace.alignment import differences
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place, places_in
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile, is_unparsed, lines_of

_CONTEXT = 3


@dataclass(frozen=True)
class FileChange:
    """A side that is absent, binary or over MAX_SOURCE_BYTES is an empty SourceFile."""

    old: SourceFile
    new: SourceFile
    is_created: bool
    is_deleted: bool

    @property
    def path(self) -> str:
        return self.new.path

    @cached_property
    def _edits(self) -> list[tuple[range, range]]:
        return differences(self.old.lines, self.new.lines)

    @cached_property
    def added(self) -> list[int]:
        return [number + 1 for _, new in self._edits for number in new]

    @cached_property
    def removed(self) -> list[int]:
        return [number + 1 for old, _ in self._edits for number in old]

    @cached_property
    def touched(self) -> list[Place]:
        """The places in the new file that the change touches."""
        near = {*self.added, *(new.start for _, new in self._edits if not new)}
        places = places_in(self.new) if language_of(self.path) else []
        return [place for place in places if not near.isdisjoint(range(place.start, place.end + 1))]

    def diff(self, as_saved: bool) -> str:
        sides = [lines_of(side.saved) if as_saved else side.lines for side in (self.old, self.new)]
        if as_saved and self.old.encoding == "utf-8-sig":
            sides = [[f"\ufeff{lines[0]}", *lines[1:]] if lines else [] for lines in sides]
        end = "\t" if " " in self.path else ""  # as git marks a name with a space
        old_name = "/dev/null" if self.is_created else f"a/{self.path}{end}"
        new_name = "/dev/null" if self.is_deleted else f"b/{self.path}{end}"
        hunks = list(_hunks(*sides))
        lines = [f"--- {old_name}\n", f"+++ {new_name}\n", *hunks] if hunks else []
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[tuple[range, range]]] = []
    for edit in differences(old, new):
        if not groups or edit[0].start - groups[-1][-1][0].stop > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    for group in groups:
        before, after = min(_CONTEXT, group[0][0].start), min(_CONTEXT, len(old) - group[-1][0].stop)
        spans = [
            range(first.start - before, last.stop + after) for first, last in zip(group[0], group[-1], strict=True)
        ]
        yield f"@@ -{_span(spans[0])} +{_span(spans[1])} @@\n"
        done = spans[0].start
        for removed, added in group:
            yield from (f" {line}" for line in old[done : removed.start])
            yield from (f"-{old[at]}" for at in removed)
            yield from (f"+{new[at]}" for at in added)
            done = removed.stop
        yield from (f" {line}" for line in old[done : done + after])


def _span(lines: range) -> str:
    if not lines:
        return f"{lines.start},0"
    return str(lines.stop) if len(lines) == 1 else f"{lines.start + 1},{len(lines)}"


@dataclass(frozen=True)
class Change:
    before: Index
    after: Index

    @cached_property
    def files(self) -> list[FileChange]:
        changes = []
        for path in sorted({*self.before.overlay, *self.after.overlay}):
            sides = self.before.data(path), self.after.data(path)
            old, new = (
                (data and len(data) <= MAX_SOURCE_BYTES and SourceFile.of(path, data)) or SourceFile(path, "")
                for data in sides
            )
            if sides[0] != sides[1] and (old.text != new.text or not old.text):
                changes.append(FileChange(old, new, sides[0] is None, sides[1] is None))
        return changes

    @property
    def code(self) -> list[FileChange]:
        return [file for file in self.files if language_of(file.path) and not file.is_deleted]

    @property
    def unparsed(self) -> list[FileChange]:
        """The changed source files that have no parser here."""
        files = (file for file in self.files if not (file.is_deleted or language_of(file.path)))
        return [file for file in files if is_unparsed(file.path) or file.new.text.startswith("#!")]

    @property
    def size(self) -> int:
        return sum(len(file.added) + len(file.removed) for file in self.files)

    def diff(self, as_saved: bool = True) -> str:
        return "".join(file.diff(as_saved) for file in self.files)
