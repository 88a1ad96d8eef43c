"""Reads TypeScript. What a statement does at run time is read from its erased form, as JavaScript."""

import re
from dataclasses import replace

from tree_sitter import Node

from edgecoder.languages.javascript import syntax as javascript
from edgecoder.languages.javascript.tree import part
from edgecoder.languages.syntax import BadSyntax, Piece, field, statements, text_of, walk
from edgecoder.languages.typescript.erasure import erase
from edgecoder.languages.typescript.parsing import declared_by, parse_typescript

_LINE_END = re.compile(rb"[ \t]*(//[^\n]*)?\n|")
_NAMED_TYPES = ("interface_declaration", "type_alias_declaration", "internal_module")


def outline(code: str) -> list[Piece]:
    """Overloads and their implementation are one piece. A signature with no implementation is an empty one."""
    source, start = code.encode(), 0
    pieces: list[Piece] = []
    awaits_body = False
    for node in statements(parse_typescript(code)):
        line_end = _LINE_END.match(source, node.end_byte)
        end = line_end.end() if line_end else node.end_byte
        alone = source[node.start_byte : node.end_byte].decode()
        piece, start = _piece(node, alone, source[start:end].decode()), end
        if awaits_body and piece.kind == "definition" and piece.binds == pieces[-1].binds:
            overloads = pieces.pop()
            piece = replace(piece, text=overloads.text + piece.text, uses=overloads.uses | piece.uses)
        pieces.append(piece)
        awaits_body = _is_signature(node)
    return pieces


def _piece(statement: Node, alone: str, text: str) -> Piece:
    declared = declared_by(statement)
    name = frozenset({field(declared, "name")})
    types = frozenset(_types_used(statement))
    if _is_signature(statement):
        return Piece("definition", text, name, types, empty=True)
    if statement.type == "import_statement":
        names = javascript.used_in_javascript(statement)  # for `import fs = require("fs")`
        return Piece("import", text, frozenset(javascript.bound_in_javascript(statement) or names), frozenset())
    is_exported = statement.type == "export_statement"
    if declared.type in (*_NAMED_TYPES, "enum_declaration"):
        uses = javascript.used_in_javascript(declared) - javascript.bound_in_javascript(declared)
        return Piece("statement", text, name, (types | uses) - name, exports=is_exported)
    try:
        first = javascript.outline(erase(alone).code)[0]
    except BadSyntax as error:
        raise BadSyntax(error.problem, statement.start_point[0] + error.line) from None
    is_kept = first.kind == "statement" and (is_exported or declared.type == "ambient_declaration")
    return replace(first, text=text, uses=first.uses | types - first.binds, exports=first.exports or is_kept)


def _is_signature(statement: Node) -> bool:
    return declared_by(statement).type == "function_signature"


def _types_used(statement: Node) -> set[str]:
    names: set[str] = set()
    parameters: set[str] = set()
    for node in walk(statement):
        if node.type == "type_identifier":
            names.add(text_of(node))
        elif node.type in ("type_query", "nested_type_identifier"):  # `typeof LIMITS`, `Color.Red`
            names |= javascript.used_in_javascript(node)
        elif node.type == "type_parameter":
            parameters.add(field(node, "name"))
    return names - parameters


def stub_opening(code: str) -> str:
    source = code.encode()
    *earlier, last = statements(parse_typescript(code))
    if not _is_signature(last):
        return source[: source.rindex(b"}", 0, last.end_byte)].decode().rstrip()
    name = part(declared_by(last), "name")
    written = source[: last.end_byte].decode()
    if earlier and _is_signature(earlier[-1]) and field(declared_by(earlier[-1]), "name") == text_of(name):
        return f"{written}\n{source[last.start_byte : name.end_byte].decode()}"  # overloads, which need one more header
    return f"{written.rstrip('; ')} {{"


def fingerprint(code: str) -> str:
    """Types count, since a repair may change nothing else."""
    source = code.encode()
    nodes = (node for node in walk(parse_typescript(code), every=True) if node.type != "comment")
    return repr([node.type if node.child_count else source[node.start_byte : node.end_byte] for node in nodes])
