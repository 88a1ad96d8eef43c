"""Parses TypeScript with tree-sitter, and steers the grammar past the places where it would misread the code.

The grammar is given a masked copy of the source, in which everything has its old position.
"""

import re

import tree_sitter
import tree_sitter_typescript
from tree_sitter import Node

from edgecoder.languages.syntax import BadSyntax, parse_strictly, parse_tree

GRAMMAR = tree_sitter.Language(tree_sitter_typescript.language_typescript())

# The grammar reads `||` as two unions, so `x as T || 0` would be one cast and `a < 0 || b > (c)` a generic call.
_LOGICAL = re.compile(r"\|\||&&")
# It ends the type in `x as a.b.C` at the second dot.
_DOTTED_CAST = re.compile(r"\b(?:as|satisfies) +(?:keyof |typeof |readonly ){0,2}[\w$]++(?:\.[\w$]++){2,}")
# It does not know `<in T, out U>`.
_VARIANCE = re.compile(r"(?<=[<,\n])([ \t]*+)((?:in out|in|out) )(?=[A-Z_])")
# It needs a semicolon before a generic call signature.
_GENERIC_SIGNATURE = re.compile(r"[ \t]++<(?:[A-Z]|const |\s*$)")
_ENDS_A_MEMBER = re.compile(r"""(?:[\w)\]}"]|(?<!=)>)$""")


def parse_typescript(source: str) -> Node:
    """Raises BadSyntax. Take the text of an expression from the source, and not from its node."""
    masked = _DOTTED_CAST.sub(lambda cast: cast[0].replace(".", "_"), _LOGICAL.sub("??", source))
    if not (root := parse_tree(masked, GRAMMAR)).has_error:
        return root
    masked = _VARIANCE.sub(lambda found: found[1] + " " * len(found[2]), masked)
    try:
        return parse_strictly(_with_signatures_parted(masked), GRAMMAR)
    except BadSyntax as error:
        problem = error.problem.partition(":")[0]
        shown = source.split("\n")[error.line - 1].strip()[:120]
        raise BadSyntax(f"{problem}: {shown}", error.line) from None


def _with_signatures_parted(source: str) -> str:
    lines, last_code = source.split("\n"), ""
    for at, line in enumerate(lines):
        if _GENERIC_SIGNATURE.match(line) and _ENDS_A_MEMBER.search(last_code[-2:]):
            lines[at] = f";{line[1:]}"
        if line.strip() and not line.lstrip().startswith(("//", "/*", "*")):
            last_code = line.rstrip()
    return "\n".join(lines)


def token(node: Node, *kinds: str) -> Node | None:
    """Return the node's first child of one of these types. A keyword's type is its text."""
    return next((child for child in node.children if child.type in kinds), None)


def declared_by(statement: Node) -> Node:
    """Return what stands behind `export`, or else the statement itself."""
    inner = statement.child_by_field_name("declaration") or statement
    namespace = token(inner, "internal_module") if inner.type == "expression_statement" else None
    return namespace or inner
