"""Finds the globals and modules that JavaScript checks replace with mocks."""

from collections.abc import Iterator

from tree_sitter import Node

from edgecoder.languages.javascript.gate import mockable_reason
from edgecoder.languages.javascript.syntax import javascript_declarations, required_module, string_value
from edgecoder.languages.javascript.tree import arguments_of, method_of, part
from edgecoder.languages.syntax import field, text_of


def mocked_names(nodes: list[Node]) -> dict[str, str]:
    """Map each mocked name that the gate would refuse, such as `fetch`, to the gate's reason."""
    modules = {
        name: required_module(value or node) or ""
        for node in nodes
        if node.type in ("import_statement", "lexical_declaration", "variable_declaration")
        for name, value in javascript_declarations(node).items()
    }
    names = (
        member if owner in ("globalThis", "global") else modules.get(owner, "")
        for node in nodes
        for owner, member in _replaced(node)
    )
    return {name: reason for name in names if (reason := mockable_reason(name))}


def _replaced(node: Node) -> Iterator[tuple[str, str]]:
    if node.type == "assignment_expression":
        left = part(node, "left")
        is_global = left.type == "identifier"
        yield ("global", text_of(left)) if is_global else (field(left, "object"), field(left, "property"))
    elif method_of(node) in ("method", "defineProperty") and len(values := arguments_of(node)) > 1:
        yield text_of(values[0]), string_value(values[1]) or ""
