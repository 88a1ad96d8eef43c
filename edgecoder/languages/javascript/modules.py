"""Writes imports: one that an answer forgot, and those of the checks, which run as one CommonJS script."""

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import script_name
from edgecoder.languages.syntax import field, text_of, walk


def is_forgotten_module(name: str, code: str) -> bool:
    return name in ("fs", "path", "util", "crypto") and f"{name}." in code


def missing_import(name: str, code: str) -> str | None:
    if not is_forgotten_module(name, code):
        return None
    return (
        f'import {name} from "node:{name}";'
        if script_name(code).endswith(".mjs")
        else f'const {name} = require("node:{name}");'
    )


def as_require(statement: Node, loader: str = "_edgecoder.require") -> str:
    required = f"{loader}({field(statement, 'source')})"
    lines = []
    for node in walk(statement):
        if node.type == "import_specifier":
            lines.append(f"const {field(node, 'alias') or field(node, 'name')} = {required}.{field(node, 'name')};")
        elif node.type == "identifier" and node.parent and node.parent.type != "import_specifier":
            lines.append(f"const {text_of(node)} = {required};")
    return " ".join(lines) or f"{required};"
