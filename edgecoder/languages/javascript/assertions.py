"""Finds the places in JavaScript checks that assert.

These are calls of node:assert, uses of helpers, and guards: conditions that stand before a failure, such as a throw.
This only says where to listen. What was reached, and what held, is counted when the checks run.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from tree_sitter import Node

from edgecoder.languages.checks import reaching
from edgecoder.languages.javascript.syntax import javascript_declarations, required_module, used_in_javascript
from edgecoder.languages.javascript.tree import FUNCTIONS, LOOPS, CheckTree, arguments_of, callee_of, method_of, part
from edgecoder.languages.syntax import field, statements, text_of, walk

TESTS = frozenset({"test", "it"})
REGISTRARS = TESTS | {"describe", "suite", "before", "after", "beforeEach", "afterEach"}

_COMPARISONS = {"===", "==", "!==", "!=", "<", ">", "<=", ">=", "!", "instanceof"}
_CALLS_BACK = {"setTimeout", "setImmediate", "setInterval", "queueMicrotask", "Promise", "process.on", "process.once"}
_METHODS_THAT_CALL_BACK = {"forEach", "map", "flatMap", "every", "reduce", "then", "catch", "finally", "nextTick"}
_METHODS_THAT_CALL_BACK |= {"all", "allSettled", "race", "entries", "values", "doesNotThrow", "doesNotReject"}
_PARTS_OF_A_CHOICE = {"else_clause", "switch_case", "switch_default", "switch_body"}
_MARKS_FAILURE = r"\bFAIL(?:ED|URE)?\b|[✗✘✖❌]"
_TELLS_OF_FAILURE = r"^\W*(?:fail(?:ed|ure)?|not ok|wrong|mismatch)\b|\b(?:test|case|assertion)s?\b.{0,80}\bfailed\b"
_TELLS_OF_NO_ERROR = r"should have (?:thrown|raised|rejected)|should(?: not|n.?t) (?:reach|get here)"
_SAYS_FAILED = re.compile(f"{_MARKS_FAILURE}|(?i:{_TELLS_OF_FAILURE}|{_TELLS_OF_NO_ERROR})")
_SAYS_DIFFERENT = re.compile(r"(?i)\b(?:expected|wanted|should be|instead of|incorrect|error)\b")
_SAYS_PASSED = re.compile(r"(?i)\bpass|as expected|correctly|\b(?:no|0) (?:tests? )?fail")
_COUNTS_FAILURES = re.compile(r"(?i)fail|bad|wrong|mismatch|ok$|passed")
_SAYS_UNEXPECTED = re.compile(r"(?i)should|expect|must")


class Rigour(IntEnum):
    NONE = 0
    THROWS = 1  # a home-made assertion, or else a stand-in that fails on purpose
    ASSERTS = 2


class AssertionFinder:
    def __init__(self, tree: CheckTree, targets: tuple[str, ...]) -> None:
        self._tree = tree
        self.sites: dict[Node, Rigour] = {}  # assertions, guards, and uses of helpers that hold either
        self.holds: dict[Node, Rigour] = defaultdict(lambda: Rigour.NONE)  # the sites and what is around them
        self.guards: set[Node] = set()
        self.bare: set[Node] = set()  # comparisons that stand alone as statements
        self.failures: dict[Node, Rigour] = {}  # what a right answer never reaches
        self.holds_failure: set[Node] = set()
        self.registrations: set[Node] = set()  # calls of node:test, and uses of helpers that make them
        self.registers: set[Node] = set()
        self._asserters = self._aliases("assert", {"assert"})
        self._registrars = self._aliases("test", set(REGISTRARS))
        self._answers = reaching(set(targets), tree.made_from) | {"_edgecoder"}
        self.uses_answer = tree.around(n for name in self._answers for n in tree.mentions.get(name, ()))
        self._handed: dict[Node, bool] = {}
        for node in tree.nodes:
            parent = tree.parent.get(node)
            if parent is not None:
                is_given = node.type == "arguments" and self._is_foreign(parent)
                self._handed[node] = is_given or (self._handed.get(parent, False) and not self.is_test_body(node))
        for node in tree.nodes:
            self._read(node)
        self._last_judged = {
            name: max(places)
            for name, mentions in tree.mentions.items()
            if (places := [mention.start_byte for mention in mentions if self._is_judged(mention)])
        }
        for node in tree.nodes:
            # Such as `if (sum !== 5) failures++`, with an assertion about `failures` to come.
            name = _changed_name(node)
            if _COUNTS_FAILURES.search(name) and name in self._last_judged and (guard := self._guard_of(node)):
                self._add_guard(guard, Rigour.THROWS)

    def _aliases(self, module: str, provided: set[str]) -> set[str]:
        """Return the names that stand for one of Node's modules, or for a part of it."""
        names = provided - self._tree.functions.keys()
        for node in self._tree.nodes:
            if node.type not in ("import_statement", "lexical_declaration", "variable_declaration"):
                continue
            for name, value in javascript_declarations(node).items():
                while value and value.type in ("member_expression", "await_expression"):
                    value = value.named_children[0]
                origin = (required_module(value or node) or "").removeprefix("node:").partition("/")[0]
                if origin == module or (value and value.type == "identifier" and text_of(value) in names):
                    names.add(name)
        return names - {"mock", "AssertionError", "CallTracker"}

    def is_assertion(self, node: Node) -> bool:
        callee = callee_of(node) if node.type == "call_expression" else ""
        is_known = re.split(r"[.\[]", callee)[0] in self._asserters or callee == "_edgecoder.example"
        return is_known or bool(re.match(r"console\.assert$|\w+\.assert\.\w+$|require\(.(?:node:)?assert\b", callee))

    def is_registration(self, node: Node) -> bool:
        first, *rest = callee_of(node).split(".")
        if first in self._registrars:
            return set(rest) <= REGISTRARS | {"skip", "todo", "only"}
        return rest == ["test"] and any(value.type in FUNCTIONS for value in arguments_of(node))

    def is_test_body(self, node: Node) -> bool:
        call = self._tree.call_taking(node) if node.type in FUNCTIONS else None
        return call is not None and self.is_registration(call)

    def is_handed_over(self, node: Node) -> bool:
        """Tell whether it is in the arguments of a function that may be the answer's."""
        return self._handed.get(node, False)

    def calls_answer(self, call: Node) -> bool:
        return self._is_foreign(call) and part(call, "function") in self.uses_answer

    def _is_foreign(self, call: Node) -> bool:
        callee = callee_of(call)
        if callee in _CALLS_BACK or callee in self._tree.functions or method_of(call) in _METHODS_THAT_CALL_BACK:
            return False
        return not self.is_registration(call)

    def is_judge(self, function: Node) -> bool:
        """Tell whether an exception that cuts the function short is a failure. A stand-in may throw on purpose."""
        strength = self.holds[part(function, "body")]
        is_about_answer = function in self.uses_answer and not self.is_handed_over(function)
        return strength == Rigour.ASSERTS or (strength == Rigour.THROWS and is_about_answer)

    def is_given_answer(self, function: Node) -> bool:
        """Tell whether the checks call the helper with something of the answer's, at first or second hand."""
        seen, waiting = {function}, [function]
        while waiting:
            helper = waiting.pop()
            for use in self._tree.uses_of(helper) if helper in self._tree.name_of else ():
                if self.is_handed_over(use):
                    continue
                if use in self.uses_answer:
                    return True
                callers = {above for above in self._tree.upwards(use) if above in self._tree.name_of} - seen
                seen |= callers
                waiting += callers
        return False

    def is_due_once_made(self, function: Node) -> bool:
        """Tell whether the function's assertions are part of the code around it, as a callback's are."""
        if function in self._tree.name_of or self.is_test_body(function):
            return False
        if self.is_judge(function):
            return True
        if self._tree.call_taking(function) is None:
            return False
        return not self.is_handed_over(function) or self._tests_its_parameters(function)

    def _tests_its_parameters(self, function: Node) -> bool:
        parameters = used_in_javascript(function.child_by_field_name("parameter") or part(function, "parameters"))
        tested = (_condition(node) or node for node in walk(function) if node in self.sites)
        return any(parameters & used_in_javascript(node) for node in tested)

    def decides(self, node: Node) -> bool:
        """Tell whether the node is in an assertion's arguments, or in a guard's condition."""
        for above in self._tree.upwards(node):
            parent = self._tree.parent.get(above)
            if above in self.bare or (above != node and self.is_assertion(above)):
                return True
            if parent in self.guards and above == _condition(parent):
                return True
            if above.type.endswith(("_statement", "_declaration")):
                return False
        return False

    def _is_judged(self, mention: Node) -> bool:
        within = self._tree.up_to_function(mention)
        return self.decides(mention) or any(n in self.sites and n not in self.guards for n in within)

    def is_kept_to_judge(self, node: Node) -> bool:
        """Tell whether the node's value is kept in a variable for a later assertion."""
        parent = self._tree.parent[node]
        return parent.type == "variable_declarator" and field(parent, "name") in self._last_judged

    def examines(self, handler: Node) -> bool:
        """Tell whether the handler judges an exception, or notes it for later, and does not just drop it."""
        for node in walk(handler):
            if node in self.sites and not re.search("AssertionError|ERR_ASSERTION", field(node, "condition")):
                return True
            if self._last_judged.get(_changed_name(node), 0) > handler.end_byte:
                return True
        return False

    def counts_its_calls(self, callback: Node) -> bool:
        """Tell whether the callback notes each call for a later assertion, which may be that there was none."""
        if not self.is_handed_over(callback) or self._tree.parent[callback].type != "arguments":
            return False
        function = self._tree.functions.get(text_of(callback)) if callback.type == "identifier" else callback
        if function is None or function.type not in FUNCTIONS or not self.holds[part(function, "body")]:
            return False
        steps = (step for step in statements(part(function, "body")) if step.type == "expression_statement")
        names = (_changed_name(step.named_children[0]) for step in steps)
        return any(self._last_judged.get(n, 0) > function.end_byte and not _COUNTS_FAILURES.search(n) for n in names)

    def _read(self, node: Node) -> None:
        if strength := self._as_failure(node):
            self._add_failure(node, strength)
        elif self.is_registration(node):
            self._add_registration(node)
        elif self.is_assertion(node) or self._as_status(node) is not None:
            self._add_site(node, Rigour.ASSERTS)
        elif self._stands_alone(node) and _is_comparison(node):
            self.bare.add(node)
            self._add_site(node, Rigour.ASSERTS)

    def _stands_alone(self, node: Node) -> bool:
        """Tell whether the node is a whole statement, or what a test returns."""
        parent = self._tree.parent.get(node)
        if parent is None or parent.type not in ("expression_statement", "return_statement", "arrow_function"):
            return False
        function = self._tree.function_around(node)
        return parent.type == "expression_statement" or (function is not None and self.is_test_body(function))

    def _as_status(self, node: Node) -> Node | None:
        """Return the exit status that the node sets, unless that is plainly 0."""
        status = None
        if callee_of(node) == "process.exit":
            status = next(iter(arguments_of(node)), None)
        elif node.type == "assignment_expression" and field(node, "left") == "process.exitCode":
            status = part(node, "right")
        return None if status is None or text_of(status) == "0" else status

    def _as_failure(self, node: Node) -> Rigour:
        if node.type == "throw_statement":
            return Rigour.ASSERTS if self._throws_to_fail(node) else Rigour.THROWS
        if (status := self._as_status(node)) is not None:
            is_failure = status.type in ("number", "unary_expression")
        elif self.is_assertion(node):
            name, first = callee_of(node).rpartition(".")[2], next(iter(arguments_of(node)), None)
            is_false = name in ("assert", "ok") and first is not None and first.type == "false"
            is_failure = name == "fail" or is_false or (name == "ifError" and self._tree.is_in_error_handler(node))
        elif callee_of(node) in ("done", "reject") and arguments_of(node):
            return Rigour.THROWS
        else:
            is_failure = self.announces_failure(node)
        return Rigour.ASSERTS if is_failure else Rigour.NONE

    def announces_failure(self, node: Node) -> bool:
        """Tell whether it is a text such as "FAIL", which is printed only under some condition."""
        if node.type not in ("string", "template_string"):
            return False
        words = " ".join(text_of(child) for child in node.named_children if child.type == "string_fragment")
        is_total = any("fail" in name.lower() for name in used_in_javascript(node))
        says_failed = _SAYS_FAILED.search(words) or (_SAYS_DIFFERENT.search(words) and self._follows_mismatch(node))
        if is_total or not says_failed or _SAYS_PASSED.search(words):
            return False
        within = list(self._tree.up_to_function(node))
        call = next((above for above in within if above.type == "call_expression"), None)
        if call is None or not re.match(r"console\.(?:log|error|warn)$|process\.std", callee_of(call)):
            return False
        guard = self._guard_of(node)
        may_be_stand_in = self.is_handed_over(call) and not re.search(_MARKS_FAILURE, words)
        return guard is not None and guard.type not in LOOPS and not may_be_stand_in

    def _follows_mismatch(self, node: Node) -> bool:
        """Tell whether the nearest `if` reaches the node only when two values differ."""
        branch = next(filter(self._tree.is_branch, self._tree.up_to_function(node)), None)
        if branch is None:
            return False
        choice = self._tree.parent[branch]
        is_else = choice.type == "else_clause"
        choice = self._tree.parent[choice] if is_else else choice
        if choice.type != "if_statement":
            return False
        condition = part(choice, "condition").named_children[0]
        if field(condition, "operator") == "!":
            return not is_else and part(condition, "argument").type == "call_expression"
        return field(condition, "operator") in (("===", "==") if is_else else ("!==", "!="))

    def _throws_to_fail(self, throw: Node) -> bool:
        """Recognise `try { f(-1); throw ... }` and `f(-1).then(() => { throw ... })`, which catch their own throw."""
        if self.is_handed_over(throw):
            return False
        for above in self._tree.up_to_function(throw):
            parent = self._tree.parent.get(above)
            if parent and parent.type == "try_statement" and above == part(parent, "body"):
                return above in self.uses_answer and statements(above)[0] != throw
        function = self._tree.function_around(throw)
        call = self._tree.call_taking(function) if function else None
        is_first = call is not None and method_of(call) == "then" and arguments_of(call)[0] == function
        return is_first and bool(_SAYS_UNEXPECTED.search(text_of(throw)))

    def _guard_of(self, failure: Node) -> Node | None:
        """Find the condition that decides whether the failure is reached."""
        for node in self._tree.up_to_function(failure):
            parent = self._tree.parent.get(node)
            if node in self._tree.after_jump:
                return self._tree.after_jump[node]
            if parent and (self._tree.is_branch(node) or parent.type in (*LOOPS, "try_statement")):
                while parent.type in _PARTS_OF_A_CHOICE or self._is_else_if(parent):
                    parent = self._tree.parent[parent]
                return parent
        return None

    def _is_else_if(self, node: Node) -> bool:
        return node.type == "if_statement" and self._tree.parent[node].type == "else_clause"

    def _add_failure(self, node: Node, strength: Rigour) -> None:
        if node in self.failures:
            return
        self.failures[node] = strength
        self.holds_failure.update(self._tree.up_to_function(node))
        function = self._tree.function_around(node)
        if guard := self._guard_of(node):
            self._add_guard(guard, strength)
        elif function in self._tree.name_of:
            for use in self._uses_of(function, strength):
                if use.type == "call_expression" and not self.is_handed_over(use):
                    self._add_failure(use, strength)
                elif strength == Rigour.ASSERTS and (call := self._tree.call_taking(use)) and self.calls_answer(call):
                    self._add_guard(call, strength)
        elif function and strength == Rigour.ASSERTS and (call := self._tree.call_taking(function)):
            is_handler = self.is_test_body(function) or self._tree.is_error_handler(function)
            if not is_handler:  # the check is that this callback is never called
                self._add_guard(call, strength)

    def _add_guard(self, guard: Node, strength: Rigour) -> None:
        self.guards.add(guard)
        self._add_site(guard, strength)

    def _add_site(self, site: Node, strength: Rigour) -> None:
        self.sites[site] = max(strength, self.sites.get(site, strength))
        for node in self._tree.upwards(site):
            if self.holds[node] >= strength:
                return
            if node.type in FUNCTIONS and node != site:
                if node in self._tree.name_of:
                    self.holds[node] = strength
                    self._add_helper(node, strength)
                    return
                if not self.is_due_once_made(node):
                    return
            self.holds[node] = strength

    def _add_helper(self, function: Node, strength: Rigour) -> None:
        is_firm = self.is_judge(function)
        is_callback = self._tests_its_parameters(function)
        for use in self._uses_of(function, strength):
            is_called = use.type in ("call_expression", "new_expression")
            is_called_back = self._tree.call_taking(use) and (is_callback or not self.is_handed_over(use))
            if is_firm or is_called or is_called_back:
                self._add_site(use, strength)

    def _uses_of(self, function: Node, strength: Rigour) -> Iterator[Node]:
        """A method that only throws may belong to a stand-in, and share its name with one of the answer's."""
        for use in self._tree.uses_of(function):
            callee = use.child_by_field_name("function")
            owner = callee.child_by_field_name("object") if callee else None
            if strength == Rigour.ASSERTS or owner is None or not self._may_be_answers(owner):
                yield use

    def _may_be_answers(self, value: Node) -> bool:
        is_own = self._tree.is_own(value) or {callee_of(value), text_of(value)} & self._tree.functions.keys()
        return value in self.uses_answer and not is_own

    def _add_registration(self, site: Node) -> None:
        self.registrations.add(site)
        for node in self._tree.upwards(site):
            if node in self.registers:
                return
            self.registers.add(node)
            if node in self._tree.name_of:
                for use in self._tree.uses_of(node):
                    self._add_registration(use)
                return


def _is_comparison(expression: Node) -> bool:
    while expression.type == "parenthesized_expression" or field(expression, "operator") in ("&&", "||"):
        expression = expression.named_children[-1]
    is_operation = expression.type in ("binary_expression", "unary_expression")
    is_called_at_once = text_of(expression).startswith(("!function", "!async"))
    return is_operation and field(expression, "operator") in _COMPARISONS and not is_called_at_once


def _condition(guard: Node) -> Node | None:
    return guard.child_by_field_name("left" if guard.type == "binary_expression" else "condition")


def _changed_name(node: Node) -> str:
    if node.type in ("assignment_expression", "augmented_assignment_expression", "update_expression"):
        return field(node, "left") or field(node, "argument")
    return callee_of(node).removesuffix(".push") if method_of(node) == "push" else ""
