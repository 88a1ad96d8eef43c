"""Finds the places in JavaScript checks that can pass an answer without testing it, or fail one by their own slip."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from edgecoder.languages.checks import reaching
from edgecoder.languages.javascript.assertions import AssertionFinder
from edgecoder.languages.javascript.syntax import pattern_names, used_in_javascript
from edgecoder.languages.javascript.tree import FUNCTIONS, CheckTree, arguments_of, callee_of, method_of, part
from edgecoder.languages.spelling import possible_misspellings
from edgecoder.languages.syntax import field, statements, text_of, walk
from edgecoder.languages.wording import Wording

_WALKS = ("forEach", "every", "map")
_EMPTY = ("0", "[]", "{}", "''", '""', "null", "undefined")
_LIBRARIES = {"JSON", "Math", "Object", "Array", "Number", "String", "Promise", "console"}
_BUILT_IN_MEMBERS = set(
    re.findall(
        r"\S+",
        """charAt code concat delete endsWith entries every fill filter find findIndex flat flatMap forEach getTime
        hasOwnProperty includes indexOf join keys length match message name push reduce replace reverse shift size slice
        some sort splice split startsWith substring then toFixed toISOString toLowerCase toString toUpperCase trim
        value values""",
    )
)
_SAYS_AS_EXPECTED = re.compile(r"(?i)\b(?:ok|pass(?:ed)?|as expected|correctly)\b|[✓✔✅]")


def _parameters(function: Node) -> list[Node]:
    lone = function.child_by_field_name("parameter")
    return [lone] if lone else statements(part(function, "parameters"))


class Doubts:
    def __init__(self, tree: CheckTree, found: AssertionFinder, targets: tuple[str, ...], wording: Wording) -> None:
        self._tree, self._found, self._targets, self._words = tree, found, targets, wording.words
        sources = defaultdict(set, {name: set(used) for name, used in tree.made_from.items()})
        for pattern, value in (pair for node in tree.nodes for pair in self._transfers(node)):
            for name in pattern_names(pattern):
                sources[name] |= used_in_javascript(value)
        derived = reaching(set(targets), sources)
        self._from_answer = found.uses_answer | tree.around(n for name in derived for n in tree.mentions.get(name, ()))
        read = {name[1:] for name in tree.mentions if name.startswith(".")}
        keys = {text_of(node) for node in tree.nodes if node.type.endswith("property_identifier")}
        self._misspellings = possible_misspellings(read, keys, _BUILT_IN_MEMBERS | wording.words)
        owners = (part(node, "object") for node in reversed(tree.nodes) if node.type == "member_expression")
        self._first_uses = {text_of(owner): owner.start_byte for owner in owners}
        self._called = set(map(method_of, tree.nodes))

    def _transfers(self, node: Node) -> Iterator[tuple[Node, Node]]:
        """Yield the parameters and loop variables that the node gives a value to, each with that value."""
        if node.type == "for_in_statement":
            yield part(node, "left"), part(node, "right")
        elif (helper := self._tree.functions.get(callee_of(node))) and helper.type in FUNCTIONS:
            yield from zip(_parameters(helper), arguments_of(node), strict=False)
        elif method_of(node) in ("then", *_WALKS):
            for callback in (value for value in arguments_of(node)[:1] if value.type in FUNCTIONS):
                yield from ((first, part(part(node, "function"), "object")) for first in _parameters(callback)[:1])

    def only_names_answer(self) -> bool:
        """Tell whether the checks do no more than see that the answer's names exist, as `assert(f)` does."""
        uses = [self._tree.parent[mention] for name in self._targets for mention in self._tree.mentions.get(name, ())]
        is_member = any(f".{name}" in self._tree.mentions for name in self._targets)
        return bool(uses) and not is_member and all(map(self._only_looks, uses))

    def _only_looks(self, use: Node) -> bool:
        if use.type == "arguments":
            call = self._tree.parent[use]
            return self._found.is_assertion(call) and not re.search("(?i)throw|reject", callee_of(call))
        return use.type in ("unary_expression", "binary_expression") and field(use, "operator") not in ("||", "??")

    def has_empty_input(self, node: Node) -> bool:
        calls = (inner for inner in walk(node) if callee_of(inner) in self._targets)
        return any(text_of(value) in _EMPTY for call in calls for value in arguments_of(call)[:1])

    def is_search(self, call: Node) -> bool:
        """Tell whether it looks through the answer for something that an assertion then counts or denies."""
        if method_of(call) not in ("some", "filter", "find", "findIndex") or self.has_empty_input(call):
            return False
        searched = part(part(call, "function"), "object")
        is_judged = self._found.decides(call) or self._found.is_kept_to_judge(call)
        is_first = method_of(searched) not in ("filter", "slice")
        return is_judged and is_first and searched in self._from_answer and not self._is_seen_elsewhere(searched)

    def _is_seen_elsewhere(self, searched: Node) -> bool:
        """`store.items()` may rightly be empty after a removal, if the checks have looked at it before."""
        is_state = searched.type == "member_expression" or (bool(method_of(searched)) and not arguments_of(searched))
        return is_state and self._first_uses[text_of(searched)] < searched.start_byte

    def avoidable(self, node: Node) -> tuple[Node, Node] | None:
        """If the answer can steer the run past assertions here, return the deciding code and what it may avoid."""
        holds = self._found.holds
        if node in self._found.guards:
            return None
        if node.type == "try_statement":
            return self._awaited_error(node)
        if node.type == "binary_expression" and field(node, "operator") == "&&":
            left, right = part(node, "left"), part(node, "right")
            return (left, right) if holds[right] and not holds[left] and self._steers(left) else None
        if node.type != "if_statement" or not self._steers(part(node, "condition").named_children[0]):
            return None
        arms = [
            part(node, "consequence"),
            *(arm.named_children[-1] for arm in node.children_by_field_name("alternative")),
        ]
        asserting = [arm for arm in arms if holds[arm]]
        later = [each for each in self._following(node) if holds[each]] if node in self._tree.jumps else []
        if len(asserting) == 1 and not later and "process.exit" not in text_of(asserting[0]):
            return part(node, "condition"), asserting[0]
        return (part(node, "condition"), later[0]) if later and not asserting else None

    def _following(self, node: Node) -> list[Node]:
        block = self._tree.parent[node]
        is_block = block.type in ("program", "statement_block")
        later = [each for each in statements(block) if each.start_byte > node.start_byte] if is_block else []
        return [each for each in later if each.type not in FUNCTIONS]

    def _steers(self, condition: Node) -> bool:
        """`if (got !== want) ...` does not: it has checked the answer if it finds the two equal."""
        is_equality = field(condition, "operator") in ("===", "==", "!==", "!=")
        is_typeof = any(field(side, "operator") == "typeof" for side in condition.named_children)
        compares = (
            is_equality and not is_typeof and not any(text_of(side) in _EMPTY for side in condition.named_children)
        )
        return condition in self._from_answer and not compares

    def _awaited_error(self, node: Node) -> tuple[Node, Node] | None:
        """Recognise `try { f(-1) } catch { console.log("ok") }`, which says nothing if there is no error."""
        body, handler = part(node, "body"), node.child_by_field_name("handler")
        if handler is None or self._found.holds[node] or body not in self._from_answer or len(statements(body)) != 1:
            return None
        texts = (text_of(inner) for inner in walk(handler) if inner.type == "string_fragment")
        steps = statements(part(handler, "body"))
        return (statements(body)[0], steps[0]) if any(map(_SAYS_AS_EXPECTED.search, texts)) else None

    def neighbours_walked(self, loop: Node) -> Node | None:
        """For a loop that compares each item of a list with the next, return the list. One item gives it no turns."""
        if loop.type != "for_statement":
            return None
        head = field(loop, "initializer") + field(loop, "condition")
        lists = [part(node, "object") for node in walk(part(loop, "condition")) if field(node, "property") == "length"]
        return lists[0] if lists and re.search(r"(?:=\s*|[-+]\s*)1\b", head) else None

    def is_expected_item(self, node: Node) -> bool:
        """Tell whether it is `want[i]` in a loop over another list, which a short answer would end too soon."""
        if node.type != "subscript_expression" or not self._found.decides(node):
            return False
        table, index = part(node, "object"), field(node, "index")
        if table.type != "identifier" or table in self._from_answer or self._is_an_input(text_of(table)):
            return False
        for above in self._tree.upwards(node):
            call = self._tree.call_taking(above) if above.type in FUNCTIONS else None
            if call and method_of(call) in _WALKS and index in map(text_of, _parameters(above)[1:2]):
                return part(part(call, "function"), "object") in self._from_answer
            if above.type == "for_statement" and field(above, "condition").replace(" ", "").startswith(f"{index}<"):
                return part(above, "condition") in self._from_answer and not self.neighbours_walked(above)
        return False

    def _is_an_input(self, name: str) -> bool:
        calls = (self._tree.call_taking(mention) for mention in self._tree.mentions[name])
        return any(call and self._found.calls_answer(call) for call in calls)

    def is_never_called(self, node: Node) -> bool:
        """Tell whether it is `stack.isEmpty` in `assert(stack.isEmpty)`, where that may be a method."""
        call = self._tree.call_taking(node) if node.type == "member_expression" else None
        if call is None or callee_of(call).rpartition(".")[2] not in ("assert", "ok") or arguments_of(call)[0] != node:
            return False
        return node in self._from_answer and field(node, "property") not in {*self._called, "then", "catch", "next"}

    def meant_instead(self, node: Node) -> list[str] | None:
        """If a property may be misspelt, return what may be meant. The list is empty if any absence is a slip."""
        if node.type != "member_expression":
            return None
        owner, name, above = part(node, "object"), field(node, "property"), self._tree.parent[node]
        if owner.type in ("super", "meta_property") or name.startswith("#") or "?." in text_of(owner):
            return None
        head = next(
            each for each in self._tree.upwards(node) if each.type not in ("member_expression", "subscript_expression")
        )
        if head.type == "new_expression":  # a call put in there would be what is constructed
            return None
        if above.type == "assignment_expression" and part(above, "left") == node:
            return None
        is_called = above.type == "call_expression" and above.child_by_field_name("optional_chain") is None
        if is_called and name not in self._words and (text_of(owner) in _LIBRARIES or self._is_context(owner)):
            return []
        return self._misspellings.get(name)

    def _is_context(self, name: Node) -> bool:
        function = self._tree.function_around(name)
        if function is None or not self._found.is_test_body(function):
            return False
        return text_of(name) in map(text_of, _parameters(function)[:1])
