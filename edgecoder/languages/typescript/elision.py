"""Drops the imports and exports that name only types, as tsc does. Node would look for them, and fail."""

from collections.abc import Collection

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import javascript_declarations
from edgecoder.languages.syntax import field, statements, text_of, walk
from edgecoder.languages.typescript.edits import SourceEdits
from edgecoder.languages.typescript.parsing import declared_by, token

_TYPE_DECLARATIONS = ("interface_declaration", "type_alias_declaration", "internal_module", "module")
_VALUE_DECLARATIONS = ("enum_declaration", "abstract_class_declaration")


def type_names(root: Node) -> set[str]:
    """Return the file's top-level names that stand for no value."""
    types: set[str] = set()
    values: set[str] = set()
    for node in map(declared_by, statements(root)):
        if node.type == "import_statement":
            for binding in _bindings(node):
                (types if token(node, "type") or token(binding, "type") else values).add(_local_name(binding))
        elif node.type in _TYPE_DECLARATIONS:
            types.add(field(node, "name"))
        elif node.type in _VALUE_DECLARATIONS:
            values.add(field(node, "name"))
        else:
            values.update(javascript_declarations(node))
    return types - values


def elide_import(statement: Node, edits: SourceEdits, used: Collection[str]) -> None:
    """`used` are the names that the code uses as values."""
    bindings = _bindings(statement)
    unused = [binding for binding in bindings if token(binding, "type") or _local_name(binding) not in used]
    required = token(statement, "import_require_clause")
    if token(statement, "type") or (len(unused) == len(bindings) and (required or token(statement, "import_clause"))):
        edits.replace(statement, ";")
    elif required:
        edits.replace(statement.children[0], "const")
    else:
        for binding in unused:
            if binding.type != "namespace_import":  # it cannot fail, and the comma before it would be left over
                edits.cut_item(binding)


def elide_exports(statement: Node, clause: Node, edits: SourceEdits, types: Collection[str]) -> set[str]:
    """Edit `export { ... }`. Return the file's own names that it still exports."""
    is_own = statement.child_by_field_name("source") is None
    listed = statements(clause)
    dropped = [each for each in listed if token(each, "type") or (is_own and field(each, "name") in types)]
    if token(statement, "type") or len(dropped) == len(listed):
        edits.replace(statement, ";")
        return set()
    for specifier in dropped:
        edits.cut_item(specifier)
    return {field(each, "name") for each in listed if is_own and each not in dropped}


def _bindings(statement: Node) -> list[Node]:
    clause = token(statement, "import_clause", "import_require_clause")
    if clause is None:
        return []
    whole = [child for child in clause.children if child.type in ("identifier", "namespace_import")]
    return whole + [node for node in walk(clause) if node.type == "import_specifier"]


def _local_name(binding: Node) -> str:
    return text_of(statements(binding)[-1] if binding.child_count else binding)
