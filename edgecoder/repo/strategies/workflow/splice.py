"""Turns a model's reply into edits of a file. The model is never asked for a diff."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.repo.strategies.workflow.additions import additions
from edgecoder.repo.strategies.workflow.fitting import FRAME, Definition, Listing, fitted, listings
from edgecoder.repo.strategies.workflow.imports import is_import
from edgecoder.repo.workspace.editing.revision import Edit
from edgecoder.repo.workspace.outline import Place, whole_file
from edgecoder.repo.workspace.source import SourceFile, indent_of
from edgecoder.solver.extract import answer_in, fenced_blocks, readings


@dataclass(frozen=True)
class Splice:
    """One way to put a reply into the file."""

    edits: list[Edit]
    code: str  # what the model wrote for the place, or else for the others that it changed
    is_unfinished: bool  # some of it runs up to the end of a block, where a reply that is cut off stops


_DIFF = re.compile(r"^```diff\n(.*?)^```$", re.M | re.S)
_Change = tuple[Edit, Definition]


def code_blocks(reply: str, opening: str, source: SourceFile) -> list[str]:
    texts = readings(answer_in(reply), opening)
    if opening:  # a model may close our long fence with a short one
        texts = [re.sub("^`{4,}", "```", text) for text in texts]
    blocks = [block for text in texts for block in fenced_blocks(text, source.language)]
    blocks += (_new_side(found[1]) for text in texts for found in _DIFF.finditer(text))
    return [block for block in blocks or texts[:1] if block.strip()]


def _new_side(diff: str) -> str:
    """The lines that a diff does not show are put back later, like any code that a reply leaves out."""
    lines = (line for line in diff.split("\n") if not line.startswith(("-", "+++ ", "@@", "diff --", "index ", "\\")))
    return "\n".join(line[1:] if line.startswith((" ", "+")) else line for line in lines)


def splices(source: SourceFile, place: Place, blocks: list[str], shown: str = "") -> list[Splice]:
    """Return the ways to use a reply's blocks, the likeliest first. There are none if they hold no code for the file.

    `shown` is the prompt. A model makes up the functions that it was not shown, so those are only a second choice.
    """
    file, replies = Listing(source), [each for block in blocks for each in listings(source.path, block)]
    if place.kind == "file" and (whole := _whole_file(file, replies)):
        return [whole]
    versions = _versions(file, place, replies)
    own = list(_for_place(file, place, replies, versions))
    others = [
        (old, (Edit(old.place.start, old.place.end, fitted(old, new)), new))
        for old, written in versions.items()
        if old.place != place
        for new in [each for each in written if not each.repeats(old) and not each.is_stub][:1]
    ]
    seen = set(map(str.strip, shown.split("\n")))
    sure = [change for old, change in others if place.kind == "file" or seen.issuperset(_rows(old))]
    choices = [([*own[:1], *sure], False), ([*own[:1], *(change for _, change in others)], True), (own[:1], False)]
    found: dict[tuple[Edit, ...], Splice] = {}
    for changes, takes_all in [*choices, *([([own[-1], *sure], False)] if own[1:] else [])]:
        if changes:
            used, edits = [new for _, new in changes], [edit for edit, _ in changes]
            added = additions(file, replies, used, place, min(edit.first for edit in edits), takes_all)
            code = edits[0].text if own else "".join(edit.text for edit in edits)
            found.setdefault((*added, *edits), Splice([*added, *edits], code, any(map(_is_last, used))))
    return list(found.values())


def _rows(definition: Definition) -> Iterator[str]:
    return map(str.strip, definition.text.split("\n"))


def _is_last(definition: Definition) -> bool:
    listing = definition.listing
    below = listing.lines(definition.place.end + 1, len(listing.source.lines))
    return not any(line.code and line.width <= definition.lines[0].width for line in below)


def _whole_file(file: Listing, replies: list[Listing]) -> Splice | None:
    """A reply with only some of the file's functions replaces just those."""
    source, names = file.source, {each.own_name for each in file.places if each.name}
    stubs = {each.place.name for each in file.definitions if each.is_stub}
    complete = [
        Definition(reply, whole_file(reply.source))
        for reply in replies
        if len(reply.places) >= max(1, len(file.places))
        and names <= {each.place.own_name for each in reply.definitions if not each.is_stub or each.place.name in stubs}
        and not source.language.repo.editing.drops_exports(source.text, reply.source.text)
    ]
    for new in _changed_first(Definition(file, whole_file(source)), complete)[:1]:
        return Splice([Edit(1, len(source.lines), new.text)], new.text, True)
    return None


def _changed_first(old: Definition, versions: list[Definition]) -> list[Definition]:
    """A model may quote the old code before it gives the new."""
    return [each for each in versions if not each.repeats(old)] or versions[:1]


def _versions(file: Listing, place: Place, replies: list[Listing]) -> dict[Definition, list[Definition]]:
    """Map each of the file's definitions to what the reply has in its stead."""
    named: dict[str, list[Definition]] = {}
    for old in file.definitions:
        if old.place.name and (old.place == place or not is_import(file.source, old.text)):
            named.setdefault(old.place.own_name, []).append(old)
    owners = {old.owner for old in file.definitions}
    found: dict[Definition, list[Definition]] = {}
    for new in (each for reply in replies for each in reply.definitions if each.place.name != FRAME):
        is_placed = bool(new.owner) and new.owner in owners
        alike = [
            old
            for old in named.get(new.place.own_name, ())
            if old.owner == new.owner or (not is_placed and (old.place == place or _is_loose(old, new, place)))
        ]

        def unlikeness(old: Definition, new: Definition = new) -> tuple[bool, ...]:
            return old.place.parameters != new.place.parameters, old.place != place, old.owner != new.owner

        if alike and not is_import(file.source, new.text):
            found.setdefault(min(alike, key=unlikeness), []).append(new)
    return found


def _is_loose(old: Definition, new: Definition, place: Place) -> bool:
    """Tell whether `new` can be a method that is given without its class."""
    is_near = place.kind == "file" or old.owner == place.name.rpartition(".")[0]
    return not new.owner and is_near and old.place.kind == new.place.kind == "function"


def _for_place(
    file: Listing, place: Place, replies: list[Listing], versions: dict[Definition, list[Definition]]
) -> Iterator[_Change]:
    if place.kind == "file":
        return
    if place.kind == "new":
        yield from _for_new(file, place, replies)
        return
    old = next((each for each in file.definitions if each.place == place), Definition(file, place))
    written = versions.get(old, [])
    if not written and place.kind == "function" and not any(each.place.kind == "function" for each in versions):
        functions = (each for reply in replies for each in reply.definitions if each.place.kind == "function")
        written = [each for each in functions if not each.place.own_name.startswith("test")][:1]  # it was renamed
    elif not written and place.kind == "statement":
        written = list(_statements_for(old, replies))
    for new in _changed_first(old, written):
        yield Edit(place.start, place.end, fitted(old, new)), new


def _statements_for(old: Definition, replies: list[Listing]) -> Iterator[Definition]:
    """A statement with no name is replaced by a block's own statements, below any imports and functions."""
    for reply in (each for each in replies if not each.source.tree.has_error):
        keeps_imports = is_import(reply.source, old.text.lstrip())
        others = [
            each.place.end
            for each in reply.definitions
            if (each.place.kind == "function" and each.place.name)
            or (not keeps_imports and is_import(reply.source, each.text))
        ]
        if rest := [each.place for each in reply.top_level if each.place.start > max(others[-1:], default=0)]:
            yield Definition(reply, Place(old.place.path, "", "statement", rest[0].start, rest[-1].end))


def _for_new(file: Listing, place: Place, replies: list[Listing]) -> Iterator[_Change]:
    source, name, is_member = file.source, place.own_name, "." in place.name
    editing = source.language.repo.editing
    siblings = [each for each in file.places if is_member and each.end == place.end]
    indent = indent_of(source.lines[siblings[-1].start - 1]) if siblings else ""
    space = "" if not source.lines else "\n" if is_member else editing.gap
    for reply in replies:
        among = reply.definitions if is_member else [*reply.top_level, *reply.definitions]
        for new in [each for each in among if each.place.own_name == name and not is_import(source, each.text)][:1]:
            text = new.at(indent) if is_member else editing.exported(new.at(""), name, source.text, source.path)
            comments = new.at(indent, with_comments=True).removesuffix(new.at(indent))
            yield Edit(place.start, place.end, space + comments + text), new
