"""Code as a list of top-level pieces, so that extraction and mending can treat both languages alike."""

import ast
import re
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from edgecoder.core.task import Language
from edgecoder.sandbox import syntax

JS_FUNCTIONS = ("arrow_function", "function_expression", "generator_function", "class")
_JS_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")


@dataclass(frozen=True)
class Piece:
    kind: Literal["import", "definition", "statement"]
    text: str  # with the comments and blank lines above it
    binds: frozenset[str]
    uses: frozenset[str]
    empty: bool = False  # a definition whose body is still to be written


def outline(code: str, language: Language) -> list[Piece]:
    """Raises BadSyntax."""
    return _python(code) if language == "python" else _javascript(code)


def defined(pieces: list[Piece]) -> set[str]:
    return {name for piece in pieces if not piece.empty for name in piece.binds}


def undefined(pieces: list[Piece]) -> set[str]:
    """Builtins included."""
    return {name for piece in pieces for name in piece.uses} - defined(pieces)


def loaded_names(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def is_placeholder(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant(value=value)):
            return value is ...
        case ast.Raise(exc=ast.Name(id=name) | ast.Call(func=ast.Name(id=name))):
            return name.startswith("NotImplemented")
    return False


def _is_unwritten(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    return all(
        is_placeholder(inner)
        or isinstance(inner, ast.Import | ast.ImportFrom)
        or (isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Constant))
        for inner in node.body
    )


def _python(code: str) -> list[Piece]:
    body = syntax.parse_python(code).body
    lines = re.split(r"(?<=\n)", code)
    pieces, start = [], 0
    for node in body:
        end = node.end_lineno or node.lineno
        text, start = "".join(lines[start:end]), end
        inner = syntax.bound_in_python(node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            uses = loaded_names(node) - (inner - {node.name})
            pieces.append(Piece("definition", text, frozenset([node.name]), frozenset(uses), _is_unwritten(node)))
        else:
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            uses = loaded_names(node) | ({"assert"} if isinstance(node, ast.Assert) else set())
            pieces.append(Piece("import" if is_import else "statement", text, frozenset(inner), frozenset(uses)))
    return pieces


def used_in_javascript(node: Node) -> set[str]:
    return {syntax.text_of(n) for n in syntax.walk(node) if n.type in ("identifier", "shorthand_property_identifier")}


def javascript_declarations(statement: Node) -> dict[str, Node | None]:
    """Each name that a top-level statement declares, with its value."""
    node = statement.child_by_field_name("declaration") or statement
    if node.type in _JS_DECLARATIONS:
        return {syntax.field(node, "name"): node}
    if node.type == "import_statement":
        return dict.fromkeys(syntax.bound_in_javascript(node))
    return {
        name: declarator.child_by_field_name("value")
        for declarator in node.named_children
        if declarator.type == "variable_declarator"
        for name in syntax.pattern_names(declarator.child_by_field_name("name"))
    }


def is_javascript_function(node: Node | None) -> bool:
    return node is not None and node.type in (*JS_FUNCTIONS, *_JS_DECLARATIONS)


def _has_empty_body(function: Node) -> bool:
    body = function.child_by_field_name("body")
    return body is not None and body.type == "statement_block" and not syntax.statements(body)


def _javascript(code: str) -> list[Piece]:
    source = code.encode()
    pieces, start = [], 0
    for node in syntax.statements(syntax.parse_javascript(code)):
        line_end = re.compile(rb"[ \t]*(//[^\n]*)?\n|").match(source, node.end_byte)
        end = line_end.end() if line_end else node.end_byte
        text, start = source[start:end].decode(), end
        declared = javascript_declarations(node)
        binds = frozenset(declared)
        uses = frozenset(used_in_javascript(node) - syntax.bound_in_javascript(node))
        functions = [value for value in declared.values() if value and is_javascript_function(value)]
        if functions:
            pieces.append(Piece("definition", text, binds, uses, all(map(_has_empty_body, functions))))
        else:
            is_import = node.type == "import_statement" or (bool(binds) and "require" in uses)
            pieces.append(Piece("import" if is_import else "statement", text, binds, uses))
    return pieces
