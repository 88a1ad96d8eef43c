"""Parses TypeScript with tree-sitter, and steers the grammar past the places where it would misread the code."""

import re

import tree_sitter
import tree_sitter_typescript
from tree_sitter import Node

from edgecoder.languages.syntax import BadSyntax, parse_strictly

GRAMMAR = tree_sitter.Language(tree_sitter_typescript.language_typescript())

# The grammar reads `||` as two unions, so `x as T || 0` would be one cast and `a < 0 || b > (c)` a generic call.
_LOGICAL = re.compile(r"\|\||&&")
# It ends the type in `x as a.b.C` at the second dot.
_DOTTED_CAST = re.compile(r"\b(?:as|satisfies) +[\w$]++(?:\.[\w$]++){2,}")
# It does not know `<in T, out U>`.
_VARIANCE = re.compile(r"(?<=[<,])(\s*+)((?:in out|in|out) )(?=[A-Z_])")


def _masked(source: str) -> str:
    """Return a text that the grammar reads rightly, in which everything has its old position."""
    source = _DOTTED_CAST.sub(lambda cast: cast[0].replace(".", "_"), _LOGICAL.sub("??", source))
    return _VARIANCE.sub(lambda found: found[1] + " " * len(found[2]), source)


def parse_typescript(source: str) -> Node:
    """Raises BadSyntax. Positions in the tree are those of the source, but take an expression's text from there."""
    try:
        return parse_strictly(_masked(source), GRAMMAR)
    except BadSyntax as error:
        problem = str(error).split(": ")[1]
        shown = source.split("\n")[error.line - 1].strip()[:120]
        raise BadSyntax(f"{problem}: {shown}", error.line) from None


def token(node: Node, *kinds: str) -> Node | None:
    """Return the node's first child of one of these types. A keyword's type is its text."""
    return next((child for child in node.children if child.type in kinds), None)


def declared_by(statement: Node) -> Node:
    """Return what stands behind `export`, or else the statement itself."""
    inner = statement.child_by_field_name("declaration") or statement
    namespace = token(inner, "internal_module") if inner.type == "expression_statement" else None
    return namespace or inner
