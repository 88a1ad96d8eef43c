"""Reads the definitions in a model's code, and makes one fit where the old one stood."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from edgecoder.languages.syntax import last_line_of, line_of, statements
from edgecoder.repo.workspace.editing.lines import Line, read_lines
from edgecoder.repo.workspace.outline import Place, places_in
from edgecoder.repo.workspace.source import SourceFile, indent_of, lines_of

FRAME = "_"  # the name that `method_frames` gives to the class round a lone method
_FILLERS = ("pass", "...", ".", "…")


@dataclass(frozen=True, eq=False)
class Listing:
    """A file, or one block of a reply."""

    source: SourceFile

    @cached_property
    def places(self) -> list[Place]:
        return places_in(self.source)

    @cached_property
    def definitions(self) -> "list[Definition]":
        return [Definition(self, place) for place in self.places]

    @cached_property
    def top_level(self) -> "list[Definition]":
        """Each statement whole, so a class has its methods."""
        first = {place.start: place for place in reversed(self.places)}
        found = []
        for node in statements(self.source.tree):
            start, end = line_of(node), last_line_of(node)
            own = first.get(start)
            is_whole = own and own.end == end
            place = (
                own if own and is_whole else Place(self.source.path, own.name if own else "", "statement", start, end)
            )
            found.append(Definition(self, place))
        return found

    @cached_property
    def _lines(self) -> list[Line]:
        return read_lines(self.source, [range(len(self.source.lines))])[0]

    def lines(self, first: int, last: int) -> list[Line]:
        start, stop = (bisect_left(self._lines, at, key=lambda line: line.number) for at in (first, last + 1))
        return self._lines[start:stop]

    def above_comments(self, number: int) -> int:
        """Return the first line of the comments that are attached to this one. A file's own first lines are not."""
        at = bisect_left(self._lines, number, key=lambda line: line.number)
        while at and (above := self._lines[at - 1]).kind == "comment":
            if above.number <= 2 and re.match(r"#!|#.*coding[:=]|// ?@", above.text):
                break
            at, number = at - 1, above.number
        return number


@dataclass(frozen=True, eq=False)
class Definition:
    listing: Listing
    place: Place

    @property
    def owner(self) -> str:
        owner = self.place.name.rpartition(".")[0]
        return "" if owner == FRAME else owner

    @property
    def text(self) -> str:
        return self.place.text_in(self.listing.source)

    @cached_property
    def lines(self) -> list[Line]:
        return self.listing.lines(self.place.start, self.place.end)

    @cached_property
    def tokens(self) -> list[str]:
        """Equal for code that differs only in comments, docstrings, quotes and the width of its indentation."""
        widths = sorted({line.width for line in self.lines if line.starts_statement})
        tokens: list[str] = []
        for line in (line for line in self.lines if line.kind == "code"):
            tokens += "\t" * widths.index(line.width) if line.starts_statement else ""
            tokens += (token.value for token in line.body)
        return tokens

    def repeats(self, old: "Definition") -> bool:
        """Tell whether it is the old code, perhaps without its decorators or its `export`."""
        extra = len(old.tokens) - len(self.tokens)
        return old.tokens[extra:] == self.tokens and (not extra or old.tokens[0] in ("@", "export"))

    @property
    def is_stub(self) -> bool:
        """Tell whether it only shows where something is, as `def total(self): ...` does."""
        keys = [key for line in self.lines if line.kind == "code" for key in line.key]
        is_hollow = self.place.kind == "function" or any(line.kind == "comment" for line in self.lines)
        while keys and (keys[-1] in _FILLERS or keys[-1] in ")]};"):
            is_hollow |= keys.pop() in _FILLERS
        return is_hollow and bool(keys) and keys[-1] in (":", "=", "{", "[")

    def at(self, indent: str, with_comments: bool = False) -> str:
        """Return its text, shifted to begin at this indentation."""
        start = self.listing.above_comments(self.place.start) if with_comments else self.place.start
        own = indent_of(self.listing.source.lines[self.place.start - 1])
        lines = self.listing.lines(start, self.place.end)
        return "".join(x.moved_to(indent + x.indent.removeprefix(own)) if x.tokens else "\n" for x in lines)


def docstring_span(source: SourceFile, place: Place) -> range:
    """Find a function's docstring, as indexes into the place's own lines."""
    if place.kind != "function":
        return range(0)
    return source.language.repo.editing.docstring_span(source.lines[place.start - 1 : place.body - 1])


def fitted(old: Definition, new: Definition) -> str:
    """Models leave out what they think is not theirs: decorators, `export`, a final comma."""
    was = lines_of(old.text)
    code = new.at(indent_of(was[0]))
    is_function = old.place.kind == new.place.kind == "function"
    is_exported = was[0].startswith("export ") and bool(old.place.name) and bool(new.place.name)
    return old.listing.source.language.repo.editing.refit(was, code) if is_function or is_exported else code


def listings(path: str, code: str) -> list[Listing]:
    """In some languages a method with no class around it does not parse, so it is given one, below its imports."""
    plain = Listing(SourceFile(path, code.rstrip() + "\n"))
    support, lines = plain.source.language.repo, plain.source.lines
    if _has_function(plain) and not plain.source.tree.has_error:
        return [plain]
    starts = (
        at for at, line in enumerate(lines) if line.strip() and not re.match(support.outlining.importing_line, line)
    )
    at = next(starts, 0)
    for before, after in support.editing.method_frames:
        wrapped = Listing(SourceFile(path, before + "".join(lines[at:]).rstrip() + after))
        if not wrapped.source.tree.has_error and _has_function(wrapped):
            return [Listing(SourceFile(path, "".join(lines[:at]))), wrapped]
    return [plain]


def _has_function(listing: Listing) -> bool:
    return any(place.kind == "function" for place in listing.places)
