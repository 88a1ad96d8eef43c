"""The difference between two states of a repository."""

import difflib
from dataclasses import dataclass
from functools import cached_property

from edgecoder.languages.registry import language_of
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place, places_in
from edgecoder.repo.workspace.source import MAX_SOURCE_BYTES, SourceFile, edits_between, lines_of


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
    def _edits(self) -> list[tuple[str, int, int, int, int]]:
        return [edit for edit in edits_between(self.old.lines, self.new.lines) if edit[0] != "equal"]

    @cached_property
    def added(self) -> list[int]:
        return [number + 1 for *_, start, end in self._edits for number in range(start, end)]

    @cached_property
    def removed(self) -> list[int]:
        return [number + 1 for _, start, end, *_ in self._edits for number in range(start, end)]

    @cached_property
    def touched(self) -> list[Place]:
        """The places in the new file that the change touches."""
        near = {*self.added, *(start for *_, start, end in self._edits if start == end)}
        places = places_in(self.new) if language_of(self.path) else []
        return [place for place in places if not near.isdisjoint(range(place.start, place.end + 1))]

    def diff(self, as_saved: bool) -> str:
        sides = [lines_of(side.saved) if as_saved else side.lines for side in (self.old, self.new)]
        if as_saved and self.old.encoding == "utf-8-sig":
            sides = [[f"\ufeff{lines[0]}", *lines[1:]] if lines else [] for lines in sides]
        end = "\t" if " " in self.path else ""  # as git marks a name with a space
        old_name = "/dev/null" if self.is_created else f"a/{self.path}{end}"
        new_name = "/dev/null" if self.is_deleted else f"b/{self.path}{end}"
        lines = difflib.unified_diff(sides[0], sides[1], old_name, new_name)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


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
    def size(self) -> int:
        return sum(len(file.added) + len(file.removed) for file in self.files)

    def diff(self, as_saved: bool = True) -> str:
        return "".join(file.diff(as_saved) for file in self.files)
