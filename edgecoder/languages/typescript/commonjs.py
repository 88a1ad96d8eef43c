"""Lets erased code mix `import` and `export` with `require` and `module`, as it may when tsc writes CommonJS."""

from tree_sitter import Node

from edgecoder.languages.javascript import syntax
from edgecoder.languages.javascript.modules import as_require
from edgecoder.languages.syntax import field, statements, walk
from edgecoder.languages.typescript.edits import SourceEdits

_COMMONJS_NAMES = {"require", "module", "exports", "__dirname", "__filename"}


def loadable(code: str) -> str:
    """Return JavaScript as it is, unless it is written in both styles. Then return it as CommonJS."""
    root = syntax.parse_javascript(code)
    found = [node for node in root.children if node.type in ("import_statement", "export_statement")]
    if not (found and _COMMONJS_NAMES & syntax.used_in_javascript(root) - syntax.bound_in_javascript(root)):
        return code
    edits, exported = SourceEdits(code), dict[str, str]()
    edits.before(statements(root)[0], '"use strict"; ')
    for statement in found:
        if statement.type == "import_statement":
            edits.replace(statement, as_require(statement, "require"))
        else:
            exported |= _unexport(statement, edits)
    return edits.applied() + "".join(f"\n;exports.{name} = {local};" for name, local in exported.items())


def _unexport(statement: Node, edits: SourceEdits) -> dict[str, str]:
    """Return the local name of each export that is still to be made."""
    if declaration := statement.child_by_field_name("declaration"):
        edits.replace_span(statement.start_byte, declaration.start_byte)
        return {name: name for name in syntax.javascript_declarations(declaration)}
    if value := statement.child_by_field_name("value"):
        edits.replace_span(statement.start_byte, value.start_byte, "module.exports = ")
        edits.after(statement, ";")
        return {}
    source = field(statement, "source")
    specifiers = [node for node in walk(statement) if node.type == "export_specifier"]
    edits.replace(statement, f"Object.assign(exports, require({source}));" if source and not specifiers else ";")
    owner = f"require({source})." if source else ""
    return {field(node, "alias") or field(node, "name"): owner + field(node, "name") for node in specifiers}
