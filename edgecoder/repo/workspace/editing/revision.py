"""Applies edits to a file of the copy, in the file's own encoding, line ends and indentation."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from edgecoder.core.errors import InputError
from edgecoder.languages.registry import language_of
from edgecoder.languages.syntax import is_docstring, statements
from edgecoder.repo.workspace.conventions import file_to_edit, indent_step, indent_step_for
from edgecoder.repo.workspace.editing.lines import read_lines
from edgecoder.repo.workspace.editing.merge import Merge
from edgecoder.repo.workspace.editing.omissions import Omission
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import SourceFile, lines_of


@dataclass(frozen=True)
class Edit:
    """Whole lines, to replace the lines `first` to `last`, which count from 1. To insert, `last` is `first - 1`.

    The first line must be indented as it is to stand in the file. The others may use any step from there.
    """

    first: int
    last: int
    text: str


class Revision:
    """A file with some edits made. Lines outside them never change, nor do lines that they only lay out anew.

    Comments and docstrings that an edit drops are put back. Code that it leaves out is listed in `omissions`, and
    is put back unless the caller says that it was meant. If an omission cannot be kept, refuse the edit.

    This is for code that a model has retyped. To save a text exactly as it is, use `file_to_edit(...).rewritten`.
    """

    def __init__(self, source: SourceFile, edits: Iterable[Edit], step: str | None = None) -> None:
        self.source = source
        self._edits: list[Edit] = []
        for edit in sorted(edits, key=lambda edit: (edit.first, edit.last)):
            if not self._edits or edit.first > self._edits[-1].last:  # of two that overlap, the first is made
                self._edits.append(edit)
        texts = ["".join(line.rstrip("\r\n") + "\n" for line in lines_of(edit.text)) for edit in self._edits]
        self._as_written = SourceFile(source.path, self._filled(texts))
        old, new, shift = [], [], 0
        for edit, text in zip(self._edits, texts, strict=True):
            old.append(range(edit.first - 1, edit.last))
            new.append(range(edit.first - 1 + shift, edit.first - 1 + shift + text.count("\n")))
            shift += len(new[-1]) - len(old[-1])
        self._merges: list[Merge] = []
        if language_of(source.path):
            step = indent_step(source.lines) if step is None else step
            sides = zip(read_lines(source, old), read_lines(self._as_written, new), strict=True)
            self._merges = [Merge(was, now, step, bool(source.language.block_end)) for was, now in sides]
        self.omissions = [omission for merge in self._merges for omission in merge.omissions]

    def text(self, meant: Collection[Omission] = ()) -> str:
        return self._merged(meant, self._can_keep_layout) if self._merges else self._as_written.text

    def data(self, meant: Collection[Omission] = ()) -> bytes:
        """Raises UnicodeEncodeError if the file's encoding lacks a character."""
        return self.source.rewritten(self.text(meant))

    @cached_property
    def _can_keep_layout(self) -> bool:
        """Keeping the old layout must not change what the new code means, as a missing semicolon can."""
        merged = SourceFile(self.source.path, self._merged(self.omissions, True))
        return self._as_written.tree.has_error or _shape(merged) == _shape(self._as_written)

    def _merged(self, meant: Collection[Omission], keeps_layout: bool) -> str:
        chosen = set(meant)
        return self._filled([merge.text(chosen, keeps_layout) for merge in self._merges])

    def _filled(self, texts: Sequence[str]) -> str:
        is_unended = bool(self.source.text) and not self.source.text.endswith("\n")
        lines = [*self.source.lines[:-1], self.source.lines[-1] + "\n"] if is_unended else self.source.lines
        written, done = [], 0
        for edit, text in zip(self._edits, texts, strict=True):
            written += [*lines[done : edit.first - 1], text]
            done = edit.last
        text = "".join([*written, *lines[done:]])
        return text.removesuffix("\n") if is_unended else text


def revise(index: Index, path: str, edits: Iterable[Edit]) -> Revision:
    """Edit a text file, or a new one. Where the file shows no habit, the repository's is followed."""
    if index.source(path) is None and index.data(path) is not None:
        raise InputError(f"{path} is not a text file that may be changed.")
    return Revision(file_to_edit(index, path), edits, indent_step_for(index, path))


def rewrite(index: Index, path: str, text: str) -> Revision:
    """Replace all of a text file, or write a new one."""
    return revise(index, path, [Edit(1, len(lines_of(index.text(path))), text.removeprefix("\ufeff"))])


def _shape(source: SourceFile) -> list[tuple[str, int]]:
    """Describe how the code nests, apart from its comments and docstrings."""
    shape, waiting, strings = [], [source.tree], source.language.repo.outlining.strings
    while waiting:
        node = waiting.pop()
        inside = [] if node.type in strings else statements(node)
        inside = [each for each in inside if not is_docstring(each) and each.type != "line_continuation"]
        shape.append((node.type, len(inside)))
        waiting += inside
    return shape
