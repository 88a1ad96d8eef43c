"""Rewrites JavaScript checks so that the harness hears what they do. harness/listeners.js has what is called here.

A mark is a number that is counted each time the run passes its place. Passing one mark can make others due.
"""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any

from tree_sitter import Node

from edgecoder.languages.checks import short
from edgecoder.languages.javascript.assertions import AssertionFinder, Rigour
from edgecoder.languages.javascript.check_doubts import Doubts
from edgecoder.languages.javascript.syntax import used_in_javascript
from edgecoder.languages.javascript.tree import (
    BLOCKS,
    FUNCTIONS,
    LOOPS,
    CheckTree,
    arguments_of,
    callee_of,
    method_of,
    part,
)
from edgecoder.languages.syntax import field, statements, text_of, walk

_PREDICATE_METHODS = {"every", "some", "filter", "find", "findIndex"}
_LITERALS = {"number", "string", "true", "false"}
_AROUND_PRINTED = {"arguments", "parenthesized_expression", "template_substitution", "template_string"}
_SAYS_HOW_LONG = re.compile(r"\.(?:length|size)\s*(?:[=!]=|,|\|\|)")
_CATCH = " catch (_error) { _span.threw(_error); throw _error } finally { _span.close() } }"


def label_of(node: Node) -> str:
    return short(text_of(node)[:1000].rstrip(";"))


class Rewrite:
    def __init__(
        self, tree: CheckTree, found: AssertionFinder, doubts: Doubts, targets: tuple[str, ...], settings: set[str]
    ) -> None:
        """`settings` are the names whose values no answer can affect."""
        self._tree, self._found, self._targets, self._settings = tree, found, targets, settings
        self._doubts = doubts
        self._wraps: dict[Node, list[tuple[str, str]]] = defaultdict(list)  # the innermost comes first
        self._replaced: dict[Node, str] = {}
        self.marks: list[dict[str, Any]] = []
        self._mark_at: dict[Node, int] = {}
        self._helper_marks: dict[str, int] = {}
        self._credits: dict[Node, list[int]] = defaultdict(list)  # for each top-level statement
        self._counted: set[Node] = set()
        self._is_optional = cache(self._may_never_run)  # every site inside a node asks about it
        for node in tree.nodes:
            self._watch_values(node)
        for node in tree.nodes:
            self._count(node)
        for node in tree.nodes:
            self._watch_doubts(node)
        for node in tree.nodes:
            if node.type == "try_statement":
                self._watch_try(node)
            elif node.type in FUNCTIONS:
                self._watch_function(node)
            if tree.is_error_handler(node) and method_of(tree.parent[tree.parent[node]]) in ("then", "catch"):
                self._wrap(node, f"_edgecoder.handler({json.dumps(self._found.examines(node))}, ", ")")
                self._watch_chain(tree.parent[tree.parent[node]])

    def credits(self, statement: Node) -> list[int]:
        """Return the marks that show the statement's assertions to have run, whoever ran them."""
        return self._credits.get(statement, [])

    def replace(self, node: Node, text: str) -> None:
        self._replaced[node] = text

    def text(self, root: Node) -> str:
        source, parts, done = root.text or b"", [], root.start_byte
        waiting = [(root, False)]
        while waiting:
            node, is_leaving = waiting.pop()
            wraps = self._wraps.get(node, ())
            if wraps or node in self._replaced:
                at = node.end_byte if is_leaving else node.start_byte
                parts.append(source[done - root.start_byte : at - root.start_byte].decode())
                parts += [after for _, after in wraps] if is_leaving else [before for before, _ in reversed(wraps)]
                done = at
            if is_leaving:
                continue
            waiting.append((node, True))
            if node in self._replaced:
                parts.append(self._replaced[node])
                done = node.end_byte
            else:
                waiting += [(child, False) for child in reversed(node.named_children)]
        return "".join(parts) + source[done - root.start_byte :].decode()

    def _wrap(self, node: Node, before: str, after: str) -> None:
        self._wraps[node].append((before, after))

    def _new_mark(self, node: Node) -> int:
        self.marks.append({"source": label_of(node), "makesDue": []})
        return len(self.marks) - 1

    def _mark(self, node: Node) -> int:
        """Return the mark that is passed just before the node runs."""
        while self._tree.parent[node].type == "labeled_statement":
            node = self._tree.parent[node]
        if node not in self._mark_at:
            mark = self._mark_at[node] = self._new_mark(node)
            if self._tree.parent[node].type in BLOCKS:
                self._wrap(node, f";_edgecoder.pass({mark}); ", "")
            elif node.type.endswith(("_statement", "_block")):
                self._wrap(node, f"{{ _edgecoder.pass({mark}); ", " }")
            else:
                self._wrap(node, f"_edgecoder.at(_edgecoder.pass({mark}), (", "))")
        return self._mark_at[node]

    def _helper_mark(self, name: str, node: Node) -> int:
        if name not in self._helper_marks:
            self._helper_marks[name] = self._new_mark(node)
        return self._helper_marks[name]

    def _watch_values(self, node: Node) -> None:
        if node.type == "call_expression" and callee_of(node) in self._targets:
            label = label_of(node) if node.end_byte - node.start_byte < 1000 else "a long call"
            self._wrap(node, f"_edgecoder.saw({json.dumps(label)}, ", ")")
        if node.type == "import":
            self.replace(node, "_edgecoder.import")
        elif node.type == "call_expression" and callee_of(node).rpartition(".")[2] == "createRequire":
            self.replace(node, "_edgecoder.require")
        elif node.type == "meta_property" and text_of(node) == "import.meta":
            self.replace(node, "_edgecoder.meta")
        elif node.type == "identifier" and self._tree.parent[node].type == "await_expression":
            self._wrap(node, "_edgecoder.awaited(", ")")
        if self._is_tested(node):
            self._wrap(node, "_edgecoder.truth(", ")")
        if self._is_printed_comparison(node):
            self._wrap(node, f"_edgecoder.printed({json.dumps(label_of(node))}, ", ")")
        if method_of(node) in _PREDICATE_METHODS and (values := arguments_of(node)):
            self._watch_predicate(node, values[0])

    def _watch_doubts(self, node: Node) -> None:
        doubts = self._doubts
        if (meant := doubts.meant_instead(node)) is not None:
            name = json.dumps(field(node, "property"))
            self._wrap(part(node, "object"), f"_edgecoder.spelt({name}, {json.dumps(meant)}, ", ")")
        if doubts.is_never_called(node):
            self._wrap(node, f"_edgecoder.uncalled({json.dumps(label_of(node))}, ", ")")
        if doubts.is_expected_item(node) and not any(map(self._is_optional, list(self._tree.upwards(node))[:-1])):
            name, index = field(node, "object"), field(node, "index")
            self._wrap(part(node, "object"), f"_edgecoder.indexed({json.dumps(name)}, {index}, ", ")")
        if avoidable := doubts.avoidable(node):
            decider, avoided = avoidable
            is_error = node.type == "try_statement"
            doubt = "no error was thrown by" if is_error else "no assertion was reached, because of this condition:"
            self.marks[self._mark(node)]["avoids"] = [self._mark(avoided), f"{doubt} {label_of(decider)}"]

    def _is_printed_comparison(self, node: Node) -> bool:
        if node.type != "binary_expression" or field(node, "operator") not in ("===", "=="):
            return False
        above = (each for each in self._tree.upwards(self._tree.parent[node]) if each.type not in _AROUND_PRINTED)
        return node in self._found.uses_answer and callee_of(next(above)) == "console.log"

    def _is_tested(self, node: Node) -> bool:
        """Tell whether the node is taken as true or false on the way to a verdict, where any promise would do."""
        is_call = node.type == "call_expression" and callee_of(node) in self._targets
        if not is_call and not (node.type in ("call_expression", "identifier") and self._found.decides(node)):
            return False
        outer, parent = node, self._tree.parent[node]
        while parent.type == "parenthesized_expression":
            outer, parent = parent, self._tree.parent[parent]
        operator = field(parent, "operator")
        if operator in ("!=", "!=="):
            return any(side.type in _LITERALS for side in parent.named_children)
        if operator in ("&&", "||"):  # `p && p.then` asks whether it is a promise
            return not re.search(r"\.then\b|\bPromise\b", text_of(parent))
        is_cast = parent.type == "arguments" and callee_of(self._tree.parent[parent]) == "Boolean"
        return operator == "!" or is_cast or outer == parent.child_by_field_name("condition")

    def _watch_predicate(self, call: Node, predicate: Node) -> None:
        if predicate.type == "spread_element":
            return
        mark = None
        # `every` is true of an empty answer, which a loop of assertions would not accept.
        if method_of(call) == "every" and (self._found.decides(call) or self._found.is_kept_to_judge(call)):
            beside = self._tree.parent[call]
            if not (beside.type == "binary_expression" and _SAYS_HOW_LONG.search(text_of(beside))):
                mark = self._new_mark(call)
                self._make_due(call, mark)
                self._note_loop(call, mark)
        elif self._doubts.is_search(call):
            mark = self._new_mark(call)
            self._make_due(call, mark)
            self.marks[mark]["mayBeEmpty"] = True
        self._wrap(predicate, f"_edgecoder.predicate({json.dumps(mark)}, ", ")")

    def _count(self, node: Node) -> None:
        found = self._found
        if found.failures.get(node) == Rigour.ASSERTS and node.type == "throw_statement":
            self._wrap(node.named_children[0], "_edgecoder.failed(", ")")
        elif node in found.failures and found.announces_failure(node):
            self._wrap(node, "_edgecoder.announced(", ")")
        elif node in found.failures and callee_of(node) == "reject" and self._judges_here(node):
            self._wrap(arguments_of(node)[0], "_edgecoder.rejecting(", ")")
        self._watch_skip(node)
        if node in found.bare:
            self._wrap(node, "_edgecoder.holds(", ")")
        if node.type == "if_statement" and node not in found.guards:
            self._watch_setting(node)
        if found.counts_its_calls(node):  # a later assertion judges the call that is given this callback
            self.marks[self._mark(self._tree.parent[self._tree.parent[node]])]["asserts"] = True
        if node not in found.sites and node not in found.registrations:
            return
        is_passed_on = node.type in ("identifier", "shorthand_property_identifier", "member_expression")
        if is_passed_on:
            name = "." + field(node, "property") if node.type == "member_expression" else text_of(node)
            mark = self._helper_mark(name, node)
        else:
            mark = self._mark(node)
        is_helper = is_passed_on or node.type in ("call_expression", "new_expression")
        if node in found.guards or (node in found.sites and (not is_helper or callee_of(node) == "process.exit")):
            self.marks[mark]["asserts"] = True
        self._make_due(node, mark)
        if not is_passed_on or found.is_handed_over(node) or self._tree.parent[node].type != "arguments":
            *_, statement, _ = self._tree.upwards(node)
            self._credits[statement].append(mark)

    def _watch_skip(self, node: Node) -> None:
        """An answer must not pass by making a test skip itself."""
        found = self._found
        if node.type == "pair" and field(node, "key") in ("skip", "todo") and node in found.uses_answer:
            call = self._tree.call_taking(self._tree.parent[node])
            if call and found.is_registration(call):
                self._wrap(part(node, "value"), "_edgecoder.skipping(", ")")
        elif method_of(node) in ("skip", "todo") and not found.calls_answer(node):
            deciders = self._tree.deciders(node)
            if any(decider in found.uses_answer for decider in deciders):
                self._wrap(node, "_edgecoder.at(_edgecoder.skipping(true), ", ")")

    def _watch_setting(self, choice: Node) -> None:
        """A check that turns itself off, whatever the answer is, counts as skipped."""
        condition, body = part(choice, "condition"), part(choice, "consequence")
        is_off_when = not self._found.holds[body]
        is_switch = body in self._tree.jumps if is_off_when else choice.child_by_field_name("alternative") is None
        if is_switch and used_in_javascript(condition) <= self._settings:
            self._wrap(condition, f"(_edgecoder.setting({json.dumps(is_off_when)}, ", "))")

    def _make_due(self, site: Node, mark: int) -> None:
        """Make the mark due from the point at which nothing but a loop or a callback stands before its site."""
        tree = self._tree
        for node in tree.upwards(site):
            parent = tree.parent[node]
            if self._is_optional(node):
                return
            if parent.type in FUNCTIONS and not self._found.is_due_once_made(parent):
                start = self._entry_mark(parent)
            elif parent.type == "program" or tree.is_branch(node) or node in tree.after_jump:
                start = self._mark(node)
            else:
                if parent.type in FUNCTIONS:
                    self._count_calls(parent)
                if parent.type in LOOPS or method_of(parent) == "forEach":
                    self._note_loop(parent, mark)
                continue
            if start != mark:
                self.marks[start]["makesDue"].append(mark)
            return

    def _note_loop(self, loop: Node, mark: int) -> None:
        """Tell the harness when the loop may rightly never reach the mark."""
        head = loop.child_by_field_name("right") or loop.child_by_field_name("function")
        self.marks[mark]["isInLoop"] = True
        if head and self._doubts.has_empty_input(head):
            self.marks[mark]["mayBeEmpty"] = True
        if walked := self._doubts.neighbours_walked(loop):
            self._wrap(walked, f"_edgecoder.walked({mark}, ", ")")

    def _entry_mark(self, function: Node) -> int:
        if function not in self._mark_at:
            self._mark_at[function] = self._new_mark(function)
        return self._mark_at[function]

    def _count_calls(self, callback: Node) -> None:
        """In a loop, one call of a callback does not show that each case had its own."""
        call = self._tree.call_taking(callback)
        if call is None or callback in self._counted or not self._found.is_judge(callback):
            return
        self._counted.add(callback)
        is_then = method_of(call) == "then" and arguments_of(call)[0] == callback and not self._may_reject(call)
        if is_then or self._found.calls_answer(call):
            made = self._new_mark(call)
            self._wrap(callback, f"_edgecoder.at(_edgecoder.pass({made}), ", ")")
            self.marks[made] |= {"calls": self._entry_mark(callback), "isPromised": is_then}

    def _may_reject(self, call: Node) -> bool:
        """Tell whether a handler further along the chain of promises is ready to accept an error."""
        for link in self._tree.up_to_function(call):
            handlers = [value for value in arguments_of(link) if self._tree.is_error_handler(value)]
            if any(map(self._found.examines, handlers)):
                return True
        return False

    def _may_never_run(self, node: Node) -> bool:
        """Tell whether a right answer may never run the node, even though no condition stands before it."""
        found, parent = self._found, self._tree.parent[node]
        if parent.type == "try_statement":
            handler, body = parent.child_by_field_name("handler"), part(parent, "body")
            if node == body:
                return handler is not None and self._found.examines(handler)
            return node == handler and bool(found.holds[body])
        if self._tree.is_error_handler(node):
            call = self._tree.parent[parent]
            before = [part(call, "function"), *(value for value in arguments_of(call) if value != node)]
            return method_of(call) in ("on", "once") or any(found.holds[each] for each in before)
        if parent.type == "arguments" and method_of(self._tree.parent[parent]) in ("throws", "rejects"):
            return True
        if found.counts_its_calls(node):
            return True
        if parent.type in BLOCKS and (node.type in LOOPS or node.type == "expression_statement"):
            return self._follows_check_of_length(node)
        return False

    def _follows_check_of_length(self, statement: Node) -> bool:
        """A loop may rightly be empty if the assertion just before it says how long the answer is."""
        before = statement.prev_named_sibling
        is_loop = statement.type in LOOPS or re.search(r"\.(?:forEach|every|some|filter|find)\(", text_of(statement))
        if not (is_loop and before and self._found.holds[before]):
            return False
        measured = (text_of(value) for node in walk(before) if (value := self._measured(node)))
        return any(re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", text_of(statement)) for name in measured)

    def _measured(self, node: Node) -> Node | None:
        """Return the value whose length the node compares, if it does."""
        if re.search(r"(?:\.|^)deep(?:Strict)?Equal$", callee_of(node)):
            return next(iter(arguments_of(node)), None)
        if node.type != "member_expression" or field(node, "property") not in ("length", "size"):
            return None
        beside = self._tree.parent[node]
        is_compared = beside.type == "arguments" or field(beside, "operator") in ("===", "==", "!==", "!=", "||")
        return part(node, "object") if is_compared else None

    def _watch_try(self, node: Node) -> None:
        body, handler = part(node, "body"), node.child_by_field_name("handler")
        if handler is not None and self._found.examines(handler):
            self._wrap(body, "{ try ", " catch (_error) { _edgecoder.expected(_error); throw _error } }")
        elif self._found.holds[body] and self._judges_here(body):
            self._wrap_span(body, "")
        elif handler is not None:
            skips = handler in self._tree.jumps and self._asserts_after(node)
            self._wrap(
                body, "{ try ", f" catch (_error) {{ _edgecoder.dropped(_error, {int(skips)}); throw _error }} }}"
            )

    def _watch_chain(self, call: Node) -> None:
        """Checks that are ready for a promise to go either way are not met by one that never settles."""
        if self._found.holds[call] == Rigour.ASSERTS:
            self._wrap(call, "_edgecoder.settling(", ")")

    def _judges_here(self, body: Node) -> bool:
        function = self._tree.function_around(body)
        is_firm = self._found.holds[body] == Rigour.ASSERTS
        return is_firm or function is None or self._found.is_judge(function) or self._found.is_given_answer(function)

    def _asserts_after(self, statement: Node) -> bool:
        later = statements(self._tree.parent[statement])
        return any(self._found.holds[node] for node in later if node.start_byte > statement.start_byte)

    def _watch_function(self, function: Node) -> None:
        body, name = part(function, "body"), self._tree.name_of.get(function)
        marks = [self._mark_at.get(function), self._helper_marks.get(name or "")]
        entry = "".join(f"_edgecoder.pass({mark}); " for mark in marks if mark is not None)
        is_generator = any(child.type == "*" for child in function.children)
        is_span = self._found.is_judge(function) and not is_generator
        if body.type != "statement_block" and (entry or is_span):
            self._wrap(body, "{ return (", ") }")
        if is_span:
            self._wrap_span(body, entry)
        elif entry:
            self._wrap(body, f"{{ {entry}", " }")

    def _wrap_span(self, body: Node, entry: str) -> None:
        """A span must get past its last assertion. An exception or an endless wait before that is a failure."""
        self._wrap(body, f"{{ {entry}const _span = _edgecoder.span(); try ", _CATCH)
        if body.type == "statement_block":
            asserting = [statement for statement in statements(body) if self._found.holds[statement]]
            if asserting:
                self._wrap(asserting[-1], "", "\n;_span.close();")
