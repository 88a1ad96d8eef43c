"""Finds the part that each of the answer's names plays in the checks, in any language."""

import re
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from edgecoder.core.task import Task
from edgecoder.languages.solvable import SOLVABLE
from edgecoder.languages.syntax import parse_tree, text_of, walk

_IMPORTS = frozenset({"import", "require"})
_TESTS_TRUTH = re.compile(r"(?:\w++\.)?(?:assert(?:\.ok|True|False)?|ok)")
_PASSES_TRUTH_ON = ("not_operator", "unary_expression", "parenthesized_expression", "await", "await_expression")


@dataclass
class NameUsage:
    count: int = 0
    is_imported: bool = True  # the checks say themselves that it comes from the answer
    is_called: bool = False
    stands_alone: bool = False  # some statement uses it with nothing else of the answer's
    only_judges: bool = True  # it is always given what the answer made, and its word is taken for it


def read_usage(task: Task, targets: Collection[str]) -> dict[str, NameUsage]:
    usage = {name: NameUsage() for name in targets}
    imported: set[str] = set()
    origins = {name: {name} for name in targets}  # for each variable, the answer's names that its value came from

    def sources(names: list[Node]) -> set[str]:
        return {origin for name in names for origin in origins.get(text_of(name), ())}

    grammar = SOLVABLE[task.language].grammar
    for test in task.tests:
        for nodes in _statements(parse_tree(textwrap.dedent(test), grammar)):
            names = [node for node in nodes if node.type.endswith(("identifier", "identifier_pattern"))]
            if any(node.type in _IMPORTS for node in nodes) or _IMPORTS & set(map(text_of, names)):
                imported.update(map(text_of, names))
                continue
            involved = sources(names)
            for node in names:
                if (name := text_of(node)) in usage and not _is_member(node):
                    use, call = usage[name], _call_of(node)
                    use.count += 1
                    use.is_imported = name in imported
                    use.is_called |= call is not None
                    use.stands_alone |= involved == {name}
                    use.only_judges &= bool(call and _is_believed(call) and sources(_names_in(call)) - {name})
            for node in nodes:
                if node.type in ("assignment", "assignment_expression", "variable_declarator"):
                    origins.update(
                        {text_of(n): involved for n in _names_in(node.children[0]) if text_of(n) not in usage}
                    )
    return usage


def _statements(root: Node) -> Iterator[list[Node]]:
    """Yield the nodes of each statement in order, without those of the statements inside it."""
    waiting = [root]
    while waiting:
        own, inner, ahead = [], [], waiting.pop().children[::-1]
        while ahead:
            node = ahead.pop()
            if node.type.endswith(("_statement", "_declaration", "_definition")):
                inner.append(node)
            else:
                own.append(node)
                ahead += node.children[::-1]
        yield own
        waiting += inner[::-1]


def _names_in(node: Node) -> list[Node]:
    return [inner for inner in walk(node) if inner.type == "identifier"]


def _is_member(name: Node) -> bool:
    return name.prev_sibling is not None and name.prev_sibling.type == "."


def _call_of(name: Node) -> Node | None:
    parent = name.parent
    return parent if parent and parent.child_by_field_name("arguments") else None


def _is_believed(call: Node) -> bool:
    """Tell whether the call is itself the assertion, and is not compared with anything."""
    above = call.parent
    while above and above.type in _PASSES_TRUTH_ON:
        above = above.parent
    if above and above.parent and (callee := above.parent.child_by_field_name("function")):
        return bool(_TESTS_TRUTH.fullmatch(text_of(callee)))
    return above is not None and above.type in ("assert_statement", "expression_statement", "if_statement")
