"""Finds the statements by which JavaScript checks import the answer, and writes what is run in their place."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath

from tree_sitter import Node

from edgecoder.languages.javascript.syntax import (
    is_javascript_function,
    javascript_declarations,
    required_module,
    string_value,
    used_in_javascript,
)
from edgecoder.languages.javascript.tree import CheckTree, callee_of
from edgecoder.languages.syntax import field, text_of, walk
from edgecoder.languages.wording import Wording


def answer_imports(tree: CheckTree, undefined: set[str], wording: Wording) -> dict[Node, tuple[str, set[str]]]:
    """Map each import of the answer to what to run instead, and to the names that it takes.

    A file of helpers is left to be imported, and so to be missed. The answer must not stand in for it.
    """
    uses = _Uses(tree.nodes)
    files = {node: file for node in tree.nodes if (file := _own_file(node))}
    imports = {node: _from_answer(node, uses, wording) for node in files}
    taken: dict[str, set[str]] = defaultdict(set)
    for node, file in files.items():
        taken[file] |= imports[node][1]
    used = undefined.union(*taken.values())
    asked = used & set(wording.signatures) or used & wording.words
    # The task may hold a name such as `close` merely as an English word.
    asked |= {name for name in used & wording.words if not (name.isalpha() and name.islower())}
    return {node: imported for node, imported in imports.items() if not asked or taken[files[node]] & asked}


class _Uses:
    """How each name is used, anywhere in the tests."""

    def __init__(self, nodes: list[Node]) -> None:
        self.calls = Counter(filter(None, map(callee_of, nodes)))
        self.members: dict[str, set[str]] = {}
        for node in nodes:
            owner = node.child_by_field_name("object") if node.type == "member_expression" else None
            if owner and owner.type == "identifier":
                self.members.setdefault(text_of(owner), set()).add(field(node, "property"))


def _own_file(statement: Node) -> str | None:
    """Return the stem of the user's own source file that the statement imports, if it does."""
    if statement.type not in ("import_statement", "lexical_declaration", "variable_declaration"):
        return None
    if not javascript_declarations(statement) or any(map(is_javascript_function, walk(statement))):
        return None
    for node in walk(statement):
        module = required_module(node)
        if module == "" and "__dirname" in used_in_javascript(node):
            module = "/".join([".", *filter(None, map(string_value, walk(node)))])
        if module:
            is_source = module.startswith((".", "/")) and not module.endswith(".json")
            return (PurePosixPath(module).stem or "index") if is_source else None
    return None


def _from_answer(statement: Node, uses: _Uses, wording: Wording) -> tuple[str, set[str]]:
    renamed = {
        field(node, "alias") or field(node, "value"): field(node, "name") or field(node, "key")
        for node in walk(statement)
        if node.type == "pair_pattern" or (node.type == "import_specifier" and field(node, "alias"))
    }
    for local, value in javascript_declarations(statement).items():
        if value and value.type == "member_expression":
            renamed[local] = field(value, "property")
    lines, names = [], set()
    for local in javascript_declarations(statement):
        members = uses.members.get(local, set())
        is_whole_module = members and "{" not in text_of(statement) and not uses.calls[local]
        if is_whole_module and (local not in wording.words or local[0].islower()):
            lines.append(f"const {local} = _edgecoder.answer;")
            names |= members
        else:
            lines.append(f"const {local} = _edgecoder.answer.{renamed.get(local, local)};")
            names.add(renamed.get(local, local))
    return "\n".join(lines), names
