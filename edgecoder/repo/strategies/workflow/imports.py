"""Merges the imports that a reply gives, or forgets, into the file's own."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from tree_sitter import Node

from edgecoder.languages.syntax import is_docstring, last_line_of, line_of, statements, text_of, walk
from edgecoder.repo.strategies.workflow.fitting import Listing
from edgecoder.repo.workspace.editing.revision import Edit
from edgecoder.repo.workspace.source import SourceFile, indent_of, parse

_LISTS = ("named_imports", "object_pattern")
_MODULE = re.compile(r"""["']([^"']+)["']|^(?:from|import) ([\w.]+)""")
_FIRST = "__future__"


@dataclass(frozen=True)
class Import:
    node: Node

    @property
    def text(self) -> str:
        return text_of(self.node)

    @property
    def module(self) -> str:
        found = [*_MODULE.finditer(self.text)]
        return (found[-1][1] or found[-1][2]).removeprefix("node:") if found else ""

    @property
    def members(self) -> list[Node]:
        """What it takes from its module by name, in a list to which more can be added."""
        if listed := next((node for node in walk(self.node) if node.type in _LISTS), None):
            return statements(listed)
        return self.node.children_by_field_name("name") if self.text.startswith("from") else []

    @property
    def names(self) -> set[str]:
        """The names that it binds."""
        if self.text.startswith("from"):
            return set(map(_bound_by, self.members))
        if modules := self.node.children_by_field_name("name"):
            return {text_of(each).split()[-1].partition(".")[0] for each in modules}
        left = re.split(r"""=|\bfrom\b|["']""", self.text)[0]
        return set(re.findall(r"(?<![\w$])[\w$]++(?!\s*(?::|as\b))", left)) - {"import", "as", "const", "let", "var"}

    def only(self, members: list[str]) -> str:
        """Return the same statement, with other members."""
        text, start = self.text.encode(), self.node.start_byte
        before, after = text[: self.members[0].start_byte - start], text[self.members[-1].end_byte - start :]
        return before.decode() + ", ".join(members) + after.decode()


def _bound_by(member: Node) -> str:
    return re.split(r"\s+as\s+|:", text_of(member).partition("=")[0])[-1].strip()


def is_import(source: SourceFile, code: str) -> bool:
    return bool(re.match(source.language.repo.outlining.import_statement, code) or re.match(r"from \S+ import", code))


def imports_in(source: SourceFile, nodes: Iterable[Node] | None = None) -> list[Import]:
    nodes = statements(source.tree) if nodes is None else nodes
    return [Import(node) for node in nodes if is_import(source, text_of(node))]


def import_edits(file: Listing, replies: list[Listing], free: set[str], code: str) -> list[Edit]:
    """`free` are the names that the new `code` uses and that nothing defines."""
    source, lines = file.source, set(map(str.strip, code.split("\n")))
    stem = os.path.splitext(os.path.basename(source.path))[0]
    is_own = re.compile(rf"(?:^|[./]){re.escape(stem)}(?:\.\w*js)?$")  # a usage example imports the file itself
    given = [each for reply in replies for each in imports_in(reply.source) if each.text not in lines]
    standard = source.language.repo.standard_modules
    given = [each for each in given if each.module in standard or not is_own.search(each.module)]
    forgotten = _forgotten(source, free.difference(*(each.names for each in given)), code)
    present = imports_in(source)
    known, free = {each.module for each in present}, set(free)
    lists = {each.module: each for each in reversed(present) if each.members}
    more: dict[Import, list[str]] = {}
    new: list[Import] = []
    for each in (*given, *forgotten):
        needed = each.names & free if each.module != _FIRST else each.names.difference(*(x.names for x in present))
        # `import os.path` binds a name that the file may have already.
        is_part = not each.members and each.module not in known and "." in each.module and f"{each.module}." in code
        if not needed and not is_part:
            continue
        free -= needed
        known.add(each.module)
        members = [text_of(member) for member in each.members if _bound_by(member) in needed]
        if members and len(members) == len(needed) and each.module in lists:
            more.setdefault(lists[each.module], []).extend(members)
        else:
            is_cut = members and len(members) < len(each.members)
            new += imports_in(SourceFile(source.path, each.only(members))) if is_cut else [each]
    return [*(_extended(source, *each) for each in more.items()), *_inserted(file, new)]


def _forgotten(source: SourceFile, free: set[str], code: str) -> list[Import]:
    known = source.language.repo.editing.known_imports
    lines = [known[name] for name in sorted(free & known.keys()) if re.search(rf"(?<![\w.]){name}[.(]", code)]
    is_starred = any(each.text.endswith("*") for each in imports_in(source))  # it may have them already
    return [] if is_starred else imports_in(source, statements(parse("\n".join(lines), source.language)))


def _extended(source: SourceFile, old: Import, more: list[str]) -> Edit:
    """Add members to a list, in order if it is sorted, and each on a line if the others are."""
    first, last, members = line_of(old.node), last_line_of(old.node), old.members
    text = "".join(source.lines[first - 1 : last]).encode()
    start = old.node.start_byte - old.node.start_point[1]
    names = [_order(text_of(member)) for member in members]
    is_tall = line_of(members[0]) > first and len({line_of(member) for member in members}) == len(members)
    space = "\n" + indent_of(source.lines[line_of(members[0]) - 1]) if is_tall else " "
    for name in sorted(more, key=_order, reverse=True):
        later = [member for member, own in zip(members, names, strict=True) if own > _order(name)]
        at = members[-1].end_byte - start
        if later and names == sorted(names):
            at, added = later[0].start_byte - start, f"{name},{space}"
        elif is_tall and (comma := re.match(rb",(?![^\n]*[)}])[^\n]*", text[at:])):
            at, added = at + comma.end(), f"{space}{name},"
        else:
            added = f",{space}{name}"
        text = text[:at] + added.encode() + text[at:]
    return Edit(first, last, text.decode())


def _order(member: str) -> tuple[bool, bool, str]:
    """As isort has it: constants, then classes, then the rest."""
    return not (member.isupper() and len(member) > 1), not member[0].isupper(), member.lower()


def _inserted(file: Listing, new: list[Import]) -> Iterator[Edit]:
    source = file.source
    nodes, standard = statements(source.tree), source.language.repo.standard_modules

    def group(each: Import) -> tuple[bool, bool, bool]:
        return each.module != _FIRST, each.module.partition(".")[0] not in standard, each.module.startswith(".")

    def rank(each: Import) -> tuple[object, ...]:
        return *group(each), each.text.startswith("from"), each.module.lower()

    preamble = list(takewhile(is_docstring, nodes))
    header = imports_in(source, takewhile(lambda node: is_import(source, text_of(node)), nodes[len(preamble) :]))
    new = sorted(new, key=rank)
    if new and not header:
        lines = "".join(f"{each.text}\n" for each in new)
        if preamble:
            yield Edit(last_line_of(preamble[-1]) + 1, last_line_of(preamble[-1]), f"\n{lines}")
        else:
            at = file.above_comments(line_of(nodes[0])) if nodes else len(source.lines) + 1
            is_definition = not nodes or nodes[0].type.endswith("definition")
            yield Edit(at, at - 1, lines + (source.language.repo.editing.gap if is_definition else "\n"))
        return
    for each in new:
        peers = [other for other in header if group(other) == group(each)]
        later = next((other for other in peers or header if rank(other) > rank(each)), None)
        space = "" if peers or not standard else "\n"
        if later:
            at = line_of(later.node)
            at = at if later is header[0] else file.above_comments(at)
            yield Edit(at, at - 1, f"{each.text}\n{space}")
        else:
            at = last_line_of((peers or header)[-1].node)
            yield Edit(at + 1, at, f"{space}{each.text}\n")
