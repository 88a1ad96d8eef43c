"""Reads JavaScript with tree-sitter."""

import re
from dataclasses import replace

import tree_sitter
import tree_sitter_javascript
from tree_sitter import Node

from edgecoder.languages.syntax import Piece, field, parse_strictly, statements, text_of, walk

GRAMMAR = tree_sitter.Language(tree_sitter_javascript.language())
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function", "class")
_DECLARATIONS = ("function_declaration", "generator_function_declaration", "class_declaration")
_MAIN_GUARD = re.compile(r"require\.main|module\.parent|import\.meta")
_LINE_END = re.compile(rb"[ \t]*(//[^\n]*)?\n|")
_EXPORT = re.compile(r"(?:\s*(?:#|//).*\n)*\s*(?:export |(?:module|exports)\.[\w$.]+(?: ?=(?!=)|\())")


def parse_javascript(source: str) -> Node:
    return parse_strictly(source, GRAMMAR)


def string_value(node: Node | None) -> str | None:
    return text_of(node)[1:-1] if node and node.type == "string" else None


def required_module(node: Node) -> str | None:
    """Return the module that an import or a `require` names, or "" if it is computed."""
    if node.type in ("import_statement", "export_statement"):
        return string_value(node.child_by_field_name("source"))
    callee = node.child_by_field_name("function") if node.type == "call_expression" else None
    if callee and callee.type in ("identifier", "import") and text_of(callee) in ("require", "import"):
        arguments = node.child_by_field_name("arguments")
        return string_value(next(iter(statements(arguments)), None) if arguments else None) or ""
    return None


def pattern_names(pattern: Node | None) -> list[str]:
    """Return the names that a parameter list or destructuring pattern binds."""
    names, waiting = [], [pattern]
    while waiting:
        if (node := waiting.pop()) is None:
            continue
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            names.append(text_of(node))
        elif node.type in ("assignment_pattern", "object_assignment_pattern"):
            waiting.append(node.child_by_field_name("left"))
        elif node.type == "import_specifier":
            waiting.append(node.child_by_field_name("alias") or node.child_by_field_name("name"))
        elif node.type not in ("member_expression", "subscript_expression"):
            waiting.extend(reversed(node.named_children))
    return names


_BINDING_FIELDS = {
    "variable_declarator": ("name",),
    "function_declaration": ("name",),
    "function_expression": ("name",),
    "generator_function_declaration": ("name",),
    "class_declaration": ("name",),
    "class": ("name",),
    "arrow_function": ("parameter",),
    "catch_clause": ("parameter",),
    "for_in_statement": ("left",),
}


def bound_in_javascript(root: Node) -> set[str]:
    """Return every name that is declared anywhere, in whichever scope."""
    names: set[str] = set()
    for node in walk(root):
        if node.type in ("formal_parameters", "import_clause"):
            names.update(pattern_names(node))
        for name in _BINDING_FIELDS.get(node.type, ()):
            names.update(pattern_names(node.child_by_field_name(name)))
    return names


def used_in_javascript(node: Node) -> set[str]:
    return {text_of(n) for n in walk(node) if n.type in ("identifier", "shorthand_property_identifier")}


def javascript_declarations(statement: Node) -> dict[str, Node | None]:
    """Map each name that a top-level statement declares to its value."""
    node = statement.child_by_field_name("declaration") or statement
    if node.type in _DECLARATIONS:
        return {field(node, "name"): node}
    if node.type == "import_statement":
        return dict.fromkeys(bound_in_javascript(node))
    return {
        name: declarator.child_by_field_name("value")
        for declarator in node.named_children
        if declarator.type == "variable_declarator"
        for name in pattern_names(declarator.child_by_field_name("name"))
    }


def is_javascript_function(node: Node | None) -> bool:
    return node is not None and node.type in (*_FUNCTIONS, *_DECLARATIONS)


def _has_empty_body(function: Node) -> bool:
    body = function.child_by_field_name("body")
    return body is not None and body.type == "statement_block" and not statements(body)


def outline(code: str) -> list[Piece]:
    source = code.encode()
    pieces, start = [], 0
    for node in statements(parse_javascript(code)):
        line_end = _LINE_END.match(source, node.end_byte)
        end = line_end.end() if line_end else node.end_byte
        text, start = source[start:end].decode(), end
        declared = javascript_declarations(node)
        binds = frozenset(declared)
        uses = frozenset(used_in_javascript(node) - bound_in_javascript(node))
        functions = [value for value in declared.values() if value and is_javascript_function(value)]
        if functions:
            pieces.append(Piece("definition", text, binds, uses, all(map(_has_empty_body, functions))))
        else:
            is_import = node.type == "import_statement" or (bool(binds) and "require" in uses)
            is_main = node.type == "if_statement" and bool(_MAIN_GUARD.search(field(node, "condition")))
            piece = Piece("import" if is_import else "statement", text, binds, uses, is_main=is_main)
            pieces.append(replace(piece, exports=bool(_EXPORT.match(text)) or ".prototype" in text))
    return pieces


def fingerprint(code: str) -> str:
    nodes = (node for node in walk(parse_javascript(code), every=True) if node.type != "comment")
    return repr([node.type if node.child_count else text_of(node) for node in nodes])


def script_name(code: str) -> str:
    is_module = any(node.type in ("import_statement", "export_statement") for node in parse_javascript(code).children)
    return "main.mjs" if is_module else "main.cjs"
