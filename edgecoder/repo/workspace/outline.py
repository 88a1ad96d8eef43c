"""A file's places: its functions, methods and other statements.

By tree-sitter, since the project's Python may be newer than ours, and the file may be broken.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import tree_sitter
import tree_sitter_javascript
import tree_sitter_python
from tree_sitter import Node

from edgecoder.languages.names import LanguageName
from edgecoder.languages.syntax import field, line_of, statements, text_of
from edgecoder.repo.workspace.source import SourceFile

_FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration", "method_definition"),
    *("function_expression", "generator_function", "arrow_function"),
}
_CLASSES = {"class_definition", "class_declaration", "class"}
# The field in which each of these holds the function that it names.
_HOLDERS = {
    "decorated_definition": ("definition",),
    "export_statement": ("declaration", "value"),
    "variable_declarator": ("value",),
    "assignment_expression": ("right",),
    "pair": ("value",),
    "field_definition": ("value",),
}
_SOLE_CHILD = {"lexical_declaration", "variable_declaration", "expression_statement", "parenthesized_expression"}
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


@cache
def _grammar(language: LanguageName) -> tree_sitter.Language:
    return tree_sitter.Language((tree_sitter_python if language == "python" else tree_sitter_javascript).language())


@lru_cache(maxsize=64)
def parse(text: str, language: LanguageName) -> Node:
    return tree_sitter.Parser(_grammar(language)).parse(text.encode()).root_node


def last_line_of(node: Node) -> int:
    return node.end_point[0] + bool(node.end_point[1])


def whole_file(source: SourceFile) -> Place:
    return Place(source.path, "", "file", 1, len(source.lines))


def places_in(source: SourceFile) -> list[Place]:
    return list(_places(source.path, parse(source.text, source.language), "", 0))


def _places(path: str, parent: Node, owner: str, depth: int) -> Iterator[Place]:
    for node in statements(parent):
        inner, name = _unwrapped(node)
        start, end, body = line_of(node), last_line_of(node), inner.child_by_field_name("body")
        is_long = end - start >= _LONGEST_WHOLE and depth < _DEEPEST
        if inner.type in _FUNCTIONS and body and (name or not is_long):
            parameters = field(inner, "parameters") or field(inner, "parameter")
            yield Place(path, owner + name, "function", start, end, _body_start(inner, body), parameters)
        elif inner.type in _CLASSES and body and depth < _DEEPEST:
            yield Place(path, owner + name, "statement", start, max(start, line_of(body) - 1))
            yield from _places(path, body, f"{owner}{name}.", depth + 1)
        elif depth < _DEEPEST and (nested := _definitions_within(path, inner, owner, depth, is_long)):
            yield from nested
        elif inner.type != "string":
            yield Place(path, name and owner + name, "statement", start, end)


def _definitions_within(path: str, node: Node, owner: str, depth: int, is_long: bool) -> list[Place]:
    """In an object of methods, under an `if`, or in a function that only wraps a module."""
    if not is_long and node.type not in ("object", "if_statement", "else_clause", "try_statement", "block"):
        return []
    found = list(_places(path, node, owner, depth + 1))
    return found if any(place.kind == "function" and place.name for place in found) else []


def _unwrapped(node: Node) -> tuple[Node, str]:
    name = ""
    while True:
        name = name or next(filter(None, (field(node, key) for key in _NAME_FIELDS)), "")
        held = (node.child_by_field_name(key) for key in _HOLDERS.get(node.type, ()))
        children = statements(node) if node.type in _SOLE_CHILD else []
        inner = next(filter(None, held), children[0] if len(children) == 1 else None)
        if inner is None:
            name = re.sub(r"^(?:module\.)?exports\b\.?|\.prototype(?=\.)", "", name)
            name = name or (field(node, "name") if node.type in _FUNCTIONS | _CLASSES else "")
            is_named = re.fullmatch(r"[\w$#.]+", name) and not node.type.startswith("import")
            return node, name if is_named else ""
        node = inner


def _body_start(function: Node, body: Node) -> int:
    inside = statements(body) if body.type in ("block", "statement_block") else []
    if inside and function.type == "function_definition" and is_docstring(inside[0]):
        return last_line_of(inside[0]) + 1
    if function.type == "function_definition":
        return last_line_of(next(child for child in function.children if child.type == ":")) + 1
    return line_of(body) + 1


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.named_children] == ["string"]


def words_in(node: Node) -> list[str]:
    """Its tokens, so that layout, comments and the kind of quotes make no difference."""
    words, waiting = [], [node]
    while waiting:
        current = waiting.pop()
        if current.type == "block":
            words.append(f"block of {len(statements(current))}")
        if current.child_count and current.type != "string_content":
            waiting.extend(reversed(current.children))
        elif current.type != "comment":
            words.append(text_of(current).replace("'", '"'))
    return words
