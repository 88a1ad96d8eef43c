"""Refuses JavaScript checks that are written so that they would pass every answer, or none."""

import re

from tree_sitter import Node

from edgecoder.core.errors import InputError
from edgecoder.languages.checks import broken_test, short
from edgecoder.languages.javascript.assertions import AssertionFinder
from edgecoder.languages.javascript.syntax import used_in_javascript
from edgecoder.languages.javascript.tree import FUNCTIONS, CheckTree, arguments_of, callee_of, method_of, part
from edgecoder.languages.syntax import field, line_of, statements, text_of, walk

_ALWAYS_TRUE = FUNCTIONS | {"array", "object"}
_NO_MESSAGE = {"number", "unary_expression", "array", "object", "false"}


def refuse_slips(tree: CheckTree, found: AssertionFinder, targets: tuple[str, ...]) -> None:
    for function, name in tree.name_of.items():
        has_checks = found.is_judge(function) or function in found.registers
        if has_checks and not name.startswith(".") and len(tree.mentions[name]) == 1:
            raise broken_test(f"{name} holds assertions but is never called. Call it.")
    printers = {name for name, function in tree.functions.items() if _only_prints(function, found)}
    for node in tree.nodes:
        if found.is_assertion(node) and (slip := _misuse(node, tree, found, targets)):
            raise InputError(f"A check is broken: `{short(text_of(node))}` {slip}")
        if node.type == "return_statement" and _may_cut_off(node, tree):
            later = (each for each in statements(tree.parent[node]) if each.start_byte > node.start_byte)
            if any(found.holds[each] and each.type not in FUNCTIONS for each in later):
                raise broken_test(
                    f"the assertions after the `return` on line {line_of(node)} can never run. Move them up."
                )
        is_printed = callee_of(node) in printers and tree.parent[node].type == "expression_statement"
        if is_printed and used_in_javascript(node) & set(targets):
            name = callee_of(node)
            raise InputError(f"{name} only prints, so it checks nothing. Make it throw when the answer is wrong.")


def _may_cut_off(jump: Node, tree: CheckTree) -> bool:
    """A test that has just skipped itself means to leave its assertions out."""
    before = jump.prev_named_sibling or jump
    skips = any(method_of(node) in ("skip", "todo") for step in (before, jump) for node in walk(step))
    return tree.parent[jump].type == "statement_block" and not skips


def _only_prints(function: Node, found: AssertionFinder) -> bool:
    """A helper that only prints what it thinks of the answer would let any answer through."""
    if found.holds[function] or function in found.registers:
        return False
    inside = list(walk(part(function, "body")))
    compares = any(field(node, "operator") in ("===", "!==", "==", "!=") for node in inside)
    return compares and any(callee_of(node).startswith("console.") for node in inside)


def _misuse(assertion: Node, tree: CheckTree, found: AssertionFinder, targets: tuple[str, ...]) -> str | None:
    name, values = callee_of(assertion).rpartition(".")[2], arguments_of(assertion)
    if not values or any(value.type == "spread_element" for value in values):
        return None
    is_part = values[0].type in ("member_expression", "subscript_expression") and values[0] in found.uses_answer
    is_value = is_part or callee_of(values[0]) in targets
    if re.fullmatch(r"(?i)(?:not)?(?:deep)?(?:strict)?equal", name) and len(values) == 1:
        return "has nothing to compare with. Give it the expected value as a second argument."
    if _compares_identity(name, values):
        return "compares with a new array or object, which nothing is identical to. Use assert.deepStrictEqual."
    if name in ("assert", "ok") and values[0].type == "assignment_expression":
        return "assigns where it should compare. Write ===."
    if name in ("assert", "ok") and _is_always_true(values[0]):
        return "is always true. Assert the comparison itself."
    if name in ("assert", "ok") and is_value and values[1:] and values[1].type in _NO_MESSAGE:
        return "takes its second argument as a message. Use assert.deepStrictEqual."
    if name == "throws" and _is_called_too_soon(values[0], tree, found):
        return "makes the call before it can catch the error. Pass a function: assert.throws(() => ...)."
    return None


def _is_always_true(value: Node) -> bool:
    if field(value, "operator") == "||":
        last = part(value, "right")
        return last.type in ("number", "string") and text_of(last) not in ("0", "''", '""')
    makes_array = method_of(value) in ("map", "filter") and any(each.type in FUNCTIONS for each in arguments_of(value))
    return makes_array or value.type in _ALWAYS_TRUE


def _compares_identity(name: str, values: list[Node]) -> bool:
    is_operation = name in ("assert", "ok") and field(values[0], "operator") in ("===", "!==")
    is_shallow = name in ("equal", "strictEqual", "notEqual", "notStrictEqual")
    sides = values[0].named_children if is_operation else values[:2]
    return (is_operation or is_shallow) and any(side.type in ("array", "object") for side in sides)


def _is_called_too_soon(value: Node, tree: CheckTree, found: AssertionFinder) -> bool:
    """A call that is given a function, as in `once(boom)`, may well return one."""
    if not callee_of(value) or value not in found.uses_answer or method_of(value) == "bind":
        return False
    has_function = any(node.type in FUNCTIONS for node in walk(value))
    return not has_function and not used_in_javascript(value) & tree.functions.keys()
