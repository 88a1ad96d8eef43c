"""A file's places: its functions, methods and other statements.

They are found by tree-sitter, since the project's interpreter may be newer than ours, and the file may be broken.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from edgecoder.languages.interface import Outlining
from edgecoder.languages.syntax import field, last_line_of, line_of, statements, text_of
from edgecoder.repo.workspace.source import SourceFile

_NAME_FIELDS = ("name", "left", "key", "property")
_LONGEST_WHOLE = 60
_DEEPEST = 20

Kind = Literal["function", "statement", "file", "new"]


@dataclass(frozen=True)
class Place:
    """Lines count from 1, and `end` is the last. A new place ends before it starts."""

    path: str
    name: str  # with its class: Cart.total
    kind: Kind
    start: int
    end: int
    body: int = 0  # a function's first line after its header and docstring
    parameters: str = ""

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def label(self) -> str:
        return self.path if self.kind == "file" else f"{self.path}:{self.start} {self.name}".rstrip()

    def holds(self, line: int) -> bool:
        return self.start <= line <= self.end

    def text_in(self, source: SourceFile) -> str:
        return "".join(source.lines[self.start - 1 : self.end])


def whole_file(source: SourceFile) -> Place:
    return Place(source.path, "", "file", 1, len(source.lines))


def places_in(source: SourceFile) -> list[Place]:
    return list(_places(source.path, source.language.repo.outlining, source.tree, "", 0))


def _places(path: str, rules: Outlining, parent: Node, owner: str, depth: int) -> Iterator[Place]:
    for node in statements(parent):
        inner, name = _unwrapped(node, rules)
        start, end, body = line_of(node), last_line_of(node), inner.child_by_field_name("body")
        is_long = end - start >= _LONGEST_WHOLE and depth < _DEEPEST
        if inner.type in rules.functions and body and (name or not is_long):
            parameters = field(inner, "parameters") or field(inner, "parameter")
            yield Place(path, owner + name, "function", start, end, rules.body_start(inner, body), parameters)
        elif inner.type in rules.classes and body and depth < _DEEPEST:
            yield Place(path, owner + name, "statement", start, max(start, line_of(body) - 1))
            yield from _places(path, rules, body, f"{owner}{name}.", depth + 1)
        elif depth < _DEEPEST and (nested := _definitions_within(path, rules, inner, owner, depth, is_long)):
            yield from nested
        elif inner.type != "string":
            yield Place(path, name and owner + name, "statement", start, end)


def _definitions_within(path: str, rules: Outlining, node: Node, owner: str, depth: int, is_long: bool) -> list[Place]:
    """Find the functions in an object of methods, under an `if`, or in a function that only wraps a module."""
    if not is_long and node.type not in rules.containers:
        return []
    found = list(_places(path, rules, node, owner, depth + 1))
    return found if any(place.kind == "function" and place.name for place in found) else []


def _unwrapped(node: Node, rules: Outlining) -> tuple[Node, str]:
    name = ""
    while True:
        name = name or next(filter(None, (field(node, key) for key in _NAME_FIELDS)), "")
        held = (node.child_by_field_name(key) for key in rules.holders.get(node.type, ()))
        children = statements(node) if node.type in rules.wrappers else []
        inner = next(filter(None, held), children[0] if len(children) == 1 else None)
        if inner is None:
            name = re.sub(rules.name_noise, "", name)
            name = name or (field(node, "name") if node.type in (*rules.functions, *rules.classes) else "")
            is_named = re.fullmatch(r"[\w$#.]+", name) and "import" not in node.type
            return node, rules.full_name(node, name if is_named else "")
        node = inner


def words_in(node: Node) -> list[str]:
    """List the node's tokens, such that layout, comments and the kind of quotes make no difference."""
    words, waiting = [], [node]
    while waiting:
        current = waiting.pop()
        if current.type == "block":
            words.append(f"block of {len(statements(current))}")
        if current.child_count and current.type != "string_content":
            waiting.extend(reversed(current.children))
        elif current.type != "comment":
            is_content = current.type in ("string_content", "string_fragment")
            words.append(text_of(current) if is_content else text_of(current).replace("'", '"'))
    return words
