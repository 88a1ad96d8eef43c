"""Writes imports: one that an answer forgot, and those of the checks, which run as one CommonJS script."""

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import script_name
from edgecoder.languages.syntax import field, text_of, walk


def missing_import(name: str, code: str) -> str | None:
    is_module = name in ("fs", "path", "util", "crypto") and f"{name}." in code
    if not is_module:
        return None
    return (
        f'import {name} from "node:{name}";'
        if script_name(code).endswith(".mjs")
        else f'const {name} = require("node:{name}");'
    )


def as_require(statement: Node) -> str:
    required = f"_edgecoder.require({field(statement, 'source')})"
    lines = []
    for node in walk(statement):
        if node.type == "import_specifier":
            lines.append(f"const {field(node, 'alias') or field(node, 'name')} = {required}.{field(node, 'name')};")
        elif node.type == "identifier" and node.parent and node.parent.type != "import_specifier":
            lines.append(f"const {text_of(node)} = {required};")
    return " ".join(lines) or f"{required};"
