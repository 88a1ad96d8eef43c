"""Finds the assertions in Python tests, in all the forms that people give them.

An *assertion* holds or fails where it stands. A *failure* is a statement that a right answer never reaches, such as
`assert False`. A *guard* is the `if`, `match` or `try` that decides whether one is reached, and so is an assertion too.
"""

import ast
import re
from collections.abc import Collection, Iterator

from edgecoder.languages.checks import reaching
from edgecoder.languages.python.check_flow import Definition, Flow, called_name, own_nodes
from edgecoder.languages.python.syntax import loaded_names

Try = ast.Try | ast.TryStar
Jump = ast.Return | ast.Continue | ast.Break
_EXPECTING = ("raises", "warns")
EXITS = ("exit", "quit")
_ANY_ERROR = {"Exception", "BaseException", "AssertionError"}
_PRINTS = re.compile(r"p?print|write|print_exc|error|warning|exception")
_SAYS_FAILED = re.compile(
    r"FAIL|[✗❌]|^\W*+(?i:fail|wrong|mismatch|incorrect|not ok|error|expected|should)"
    r"|(?i:\b(?:test|case|check)\b.{0,40}fail)"
)
_SAYS_AS_EXPECTED = re.compile(r"(?i)\b(?:ok|pass(?:ed)?|as expected|correctly)\b|[✓✔✅]")


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, field, None), list) and block:
            yield block


def jumps(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], Jump)


def catches_any_error(caught: ast.AST | None) -> bool:
    return caught is None or bool(loaded_names(caught) & _ANY_ERROR)


def prints(node: ast.AST) -> bool:
    return bool(_PRINTS.fullmatch(called_name(getattr(node, "value", None)))) and isinstance(node, ast.Expr)


def says_failed(node: ast.AST) -> bool:
    texts = [inner.value for inner in ast.walk(node) if isinstance(inner, ast.Constant)]
    return any(isinstance(text, str) and bool(_SAYS_FAILED.search(text)) for text in texts)


def welcomes_error(node: Try) -> bool:
    """Recognise `try: f(-1)` with `except ValueError: print("ok")`, which says nothing if there is no error."""
    printed = (inner for handler in node.handlers for step in handler.body if prints(step) for inner in ast.walk(step))
    is_welcome = any(
        isinstance(inner, ast.Constant) and _SAYS_AS_EXPECTED.search(str(inner.value)) for inner in printed
    )
    return is_welcome and len(node.body) == 1 and isinstance(node.body[0], ast.Expr) and not node.orelse


class AssertionSites:
    def __init__(self, flow: Flow, asked_for: Collection[str]) -> None:
        self._flow = flow
        self._asked_for = asked_for
        self._always_fail = {
            symbol
            for symbol, functions in flow.functions.items()
            if any(map(self._is_plain_failure, functions[0].body))
            and not any(isinstance(node, ast.Return) for node in own_nodes(functions[0]))
        }
        self.failures: set[ast.AST] = {node for node in flow.nodes if self._is_failure(node)}
        self.guards: set[ast.AST] = set()
        self.expecting: set[ast.AST] = set()  # each `try` that fails unless something is raised in it
        for node in flow.nodes:
            for block in blocks_of(node):
                self._find_guards(block)
        self.sites = {node for node in flow.nodes if self._is_assertion(node)}

        direct = flow.around(self.sites | self.guards | self.expecting)
        definitions = [node for node in flow.nodes if isinstance(node, Definition)]
        uses = {str(id(node)): self._used_by(node) for node in definitions}
        for node in definitions:
            uses.setdefault(flow.symbols[node], set()).add(str(id(node)))
        self._helpers = reaching({str(id(node)) for node in definitions if direct.intersection(node.body)}, uses)
        self.references = {node for node in flow.nodes if self._names_a_helper(node)}
        self.direct = direct  # whatever has an assertion in it
        self.holding = direct | flow.around(self.references)  # and whatever has one in a helper that it names

    def is_helper(self, node: ast.AST) -> bool:
        """Tell whether it is a function or class that asserts, itself or through others."""
        return str(id(node)) in self._helpers

    def holds(self, block: list[ast.stmt]) -> bool:
        return not self.holding.isdisjoint(block)

    def _used_by(self, definition: Definition) -> set[str]:
        nodes = list(own_nodes(definition))[1:]
        used = {self._flow.symbols[node] for node in nodes if self._may_name_a_helper(node)}
        members = nodes if isinstance(definition, ast.ClassDef) else []
        return used | {str(id(node)) for node in members if isinstance(node, Definition)}

    def _names_a_helper(self, node: ast.AST) -> bool:
        return self._may_name_a_helper(node) and self._flow.symbols[node] in self._helpers

    def _may_name_a_helper(self, node: ast.AST) -> bool:
        match node:
            case ast.Attribute(value=owner, ctx=ast.Load()):
                return owner not in self._flow.tainted and self._flow.symbols.get(owner) not in self._flow.imported
        return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)

    def _is_assertion(self, node: ast.AST) -> bool:
        flow, name = self._flow, called_name(node)
        if not isinstance(node, ast.Call):
            return isinstance(node, ast.Assert) and node not in self.failures
        if flow.callees(node) or flow.parents[node] in self.failures:
            return False
        if node.func in flow.tainted and (isinstance(node.func, ast.Name) or name in self._asked_for):
            return False  # the answer's own `assert_sorted`
        if name in EXITS:
            return bool(node.args) and not isinstance(node.args[0], ast.Constant)
        if name in _EXPECTING:
            return len(node.args) > 1 or isinstance(flow.parents[node], ast.withitem)
        return name.startswith("assert") or name == "testmod"

    def _is_plain_failure(self, node: ast.AST) -> bool:
        match node:
            case ast.Assert(test=ast.Constant(value=value)):
                return not value
            case ast.Raise(exc=ast.expr() as raised):
                return "AssertionError" in loaded_names(raised)
            case ast.Expr(value=ast.Call(func=function, args=arguments) as call) if function not in self._flow.tainted:
                is_false = bool(arguments) and isinstance(arguments[0], ast.Constant) and not arguments[0].value
                is_fail = called_name(call) == "fail" and not self._flow.callees(call)
                return is_fail or (called_name(call) == "assertTrue" and is_false)
        return False

    def _is_failure(self, node: ast.AST) -> bool:
        match node:
            case ast.Return(value=ast.Constant(value=False)):
                function = self._flow.function_of(node)
                return function is not None and function.name.startswith("test")
            case ast.Expr(value=ast.Call(func=callee)) if self._flow.symbols.get(callee) in self._always_fail:
                return True
        return self._is_plain_failure(node)

    def _stops(self, node: ast.stmt) -> bool:
        """Tell whether it raises or exits badly. That is a failure only where the answer decides on it."""
        match node:
            case ast.Raise(exc=ast.expr() as raised):
                return "Skip" not in ast.unparse(raised) and ast.unparse(raised) != "SystemExit(0)"
            case ast.Expr(value=ast.Call(args=[ast.Constant(value=status)]) as call):
                return called_name(call) in EXITS and bool(status)
        return False

    def _find_guards(self, block: list[ast.stmt]) -> None:
        ends_badly = False  # a later statement of the block is a failure
        for node in reversed(block):
            if isinstance(node, ast.If):
                self._read_if(node, ends_badly)
            elif isinstance(node, Try):
                self._read_try(node, ends_badly)
            elif isinstance(node, ast.Match) and node.subject in self._flow.tainted:
                if any(inner in self.failures or self._stops(inner) for case in node.cases for inner in case.body):
                    self.guards.add(node)
            elif isinstance(node, ast.For | ast.While):
                searches = [inner for inner in node.body if isinstance(inner, ast.If) and jumps(inner.body)]
                if ends_badly or any(inner in self.failures or self._stops(inner) for inner in node.orelse):
                    self.guards.update(search for search in searches if search.test in self._flow.tainted)
            ends_badly |= node in self.failures or self._stops(node)

    def _read_if(self, node: ast.If, ends_badly: bool) -> None:
        arms = [*node.body, *node.orelse]
        is_about_answer = node.test in self._flow.tainted
        if is_about_answer:
            self.failures.update(inner for inner in arms if prints(inner) and says_failed(inner))
        may_stop = is_about_answer or self._flow.function_of(node) is None
        fails = any(inner in self.failures or (may_stop and self._stops(inner)) for inner in arms)
        if fails or (is_about_answer and ends_badly and jumps(node.body)):
            self.guards.add(node)
            while isinstance(above := self._flow.parents[node], ast.If) and above.orelse == [node]:  # an `elif`
                self.guards.add(node := above)

    def _read_try(self, node: Try, ends_badly: bool) -> None:
        if self._flow.tainted.isdisjoint(node.body):
            afterwards = []
        else:
            named = {name for handler in node.handlers if handler.type for name in loaded_names(handler.type)}
            afterwards = [
                inner
                for inner in (*node.body[1:][-1:], *node.orelse)
                if (prints(inner) and says_failed(inner))
                or (self._stops(inner) and not loaded_names(inner) & (named - _ANY_ERROR))
            ]
        self.failures.update(afterwards)
        leaves = any(jumps(handler.body) for handler in node.handlers)
        if (ends_badly and leaves) or not self.failures.isdisjoint([node.body[-1], *node.orelse]):
            self.expecting.add(node)
        elif any(inner in self.failures for handler in node.handlers for inner in handler.body):
            self.guards.add(node)
