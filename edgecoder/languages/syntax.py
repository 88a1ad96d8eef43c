"""Helpers for reading code without running it. None of them recurses, since input may be deeply nested."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import tree_sitter
from tree_sitter import Node


class BadSyntax(Exception):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(f"line {line}: {message}")
        self.problem = message
        self.line = line


@dataclass(frozen=True)
class Piece:
    """A top-level statement, described so that extraction and mending can treat all languages alike."""

    kind: Literal["import", "definition", "statement"]
    text: str  # with the comments and blank lines above it
    binds: frozenset[str]
    uses: frozenset[str]
    empty: bool = False  # it is a definition whose body is still to be written
    exports: bool = False  # it exports the answer, or adds a method to a class
    is_main: bool = False  # it runs only when the file is a program
    comes_first: bool = False  # it is an import that must stay above all others


def parse_tree(source: str, grammar: tree_sitter.Language) -> Node:
    """Broken code still gives a tree, in which `has_error` is set."""
    return tree_sitter.Parser(grammar).parse(source.encode()).root_node


def parse_strictly(source: str, grammar: tree_sitter.Language) -> Node:
    """Raises BadSyntax, with the first line that is broken."""
    root = parse_tree(source, grammar)
    if not root.has_error:
        return root
    broken = root
    while inner := next((child for child in broken.children if child.has_error), None):
        broken = inner
    what = f"missing {broken.type}" if broken.is_missing else "unexpected text"
    shown = source.split("\n")[line_of(broken) - 1].strip()[:120]
    raise BadSyntax(f"{what}: {shown}", line_of(broken))


def walk(node: Node, every: bool = False) -> Iterator[Node]:
    """Yield the nodes, parents first. `every` includes keywords and punctuation."""
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        waiting.extend(reversed(current.children if every else current.named_children))


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def field(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def statements(node: Node) -> list[Node]:
    """Return the children that are not comments."""
    return [child for child in node.named_children if child.type not in ("comment", "hash_bang_line")]


def last_line_of(node: Node) -> int:
    return node.end_point[0] + bool(node.end_point[1])


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.named_children] == ["string"]


def is_guarded(node: Node, up_to: str = "") -> bool:
    """Tell whether the node is under a `try` or an `if`, looking no further out than a node of the type `up_to`."""
    around = node.parent
    while around and around.type not in ("try_statement", "if_statement", up_to):
        around = around.parent
    return around is not None and around.type != up_to
