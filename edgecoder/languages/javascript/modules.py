"""Writes imports as CommonJS, so that the harness can load either kind of module in one way."""

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import parse_javascript
from edgecoder.languages.syntax import field, text_of, walk


def missing_import(name: str, code: str) -> str | None:
    is_module = name in ("fs", "path", "util", "crypto") and f"{name}." in code
    return f'const {name} = require("node:{name}");' if is_module else None


def as_require(statement: Node) -> str:
    required = f"require({field(statement, 'source')})"
    lines = []
    for node in walk(statement):
        if node.type == "import_specifier":
            lines.append(f"const {field(node, 'alias') or field(node, 'name')} = {required}.{field(node, 'name')};")
        elif node.type == "identifier" and node.parent and node.parent.type != "import_specifier":
            lines.append(f"const {text_of(node)} = {required};")
    return " ".join(lines) or f"{required};"


def as_commonjs(code: str) -> str:
    """Keeps every line where it was, so that errors name the right one."""
    source, parts, done = code.encode(), [], 0
    for node in parse_javascript(code).named_children:
        if node.type == "import_statement":
            replacement = as_require(node)
        elif node.type == "export_statement":
            value = field(node, "value")
            replacement = field(node, "declaration") or (f"module.exports = {value};" if value else "")
        elif node.type == "hash_bang_line":
            replacement = ""
        else:
            continue
        lost_lines = text_of(node).count("\n") - replacement.count("\n")
        parts += [source[done : node.start_byte].decode(), replacement, "\n" * lost_lines]
        done = node.end_byte
    return "".join(parts) + source[done:].decode()
