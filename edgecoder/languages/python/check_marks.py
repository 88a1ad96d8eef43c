"""Decides what must be reached once a block of the tests has begun. The harness counts what really was."""

import ast
from collections.abc import Iterator
from functools import cache
from typing import Literal

from edgecoder.languages.checks import short
from edgecoder.languages.python.check_assertions import EXITS, AssertionSites, Try, jumps, prints
from edgecoder.languages.python.check_flow import Definition, Flow, Function, called_name, own_nodes

# A "helper" is kept for the checks' own later use, and a "callback" is given to the answer. A "search" is a loop
# that must find nothing, as in `not any(...)`. A "condition" is an `if` by which the answer can avoid assertions.
MarkKind = Literal["assertion", "loop", "search", "helper", "callback", "condition"]
Loop = ast.For | ast.AsyncFor | ast.While
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_WALKS = {"range", "len", "zip", "pairwise", "combinations", "enumerate", "reversed"}


def is_empty(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value=value):
            return not value and value is not False
        case ast.List(elts=[]) | ast.Tuple(elts=[]) | ast.Dict(keys=[]) | ast.Call(func=ast.Name(id="set"), args=[]):
            return True
    return False


def walked_variable(iterable: ast.expr) -> str | None:
    """A loop over `zip(r, r[1:])` or `range(len(r) - 1)` has looked at `r` if that has even one item."""
    nodes = list(ast.walk(iterable))
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - _WALKS - {"itertools"}
    is_walk = all(
        called_name(node) in _WALKS if isinstance(node, ast.Call) else isinstance(node.slice, ast.Slice)
        for node in nodes
        if isinstance(node, ast.Call | ast.Subscript)
    )
    is_direct = all(node.attr in _WALKS for node in nodes if isinstance(node, ast.Attribute))
    return names.pop() if len(names) == 1 and is_walk and is_direct and not isinstance(iterable, ast.Name) else None


class Marks:
    """A mark is a place that must be reached. Its goal is the place itself, or the function that it names."""

    def __init__(self, flow: Flow, assertions: AssertionSites) -> None:
        self._flow = flow
        self._assertions = assertions
        self._numbers: dict[ast.AST, int] = {}
        self._first_searches: dict[str, int] = {}
        self.table: list[tuple[MarkKind, int, str]] = []  # for each mark, its kind, its goal and its source
        self._sizes_stated = cache(self._find_sizes_stated)
        starts = (node for node in flow.nodes if isinstance(node, ast.Assign) and is_empty(node.value))
        self._own_lists = {flow.symbols.get(target) for node in starts for target in node.targets}

    def number(self, node: ast.AST) -> int:
        """Call it before the node is rewritten."""
        if node not in self._numbers:
            named = self._function_named(node)
            goal = self.number(named) if named else len(self.table)
            if state := self._state_searched(node):
                goal = self._first_searches.setdefault(state, goal)
            self._numbers[node] = len(self.table)
            self.table.append((self._kind(node), goal, self._source(node)))
        return self._numbers[node]

    def _state_searched(self, node: ast.AST) -> str | None:
        """`store.items()` may rightly be empty after a removal, if an earlier search of it found items."""
        if isinstance(node, ast.Call) and self.is_quantifier(node) and called_name(node) == "any":
            searched = self.iterable_of(node)
        elif isinstance(node, ast.comprehension):
            searched = node.iter
        else:
            return None
        is_state = isinstance(getattr(searched, "func", searched), ast.Attribute) and not getattr(searched, "args", ())
        return ast.unparse(searched) if is_state else None

    def owed(self, block: list[ast.stmt]) -> tuple[int, ...]:
        return tuple(self.number(node) for statement in block for node in self._certain(statement))

    def lets_off(self, node: ast.stmt) -> bool:
        """Tell whether a jump in this `if` excuses what follows. One that the answer brings about unseen does not."""
        if not isinstance(node, ast.If) or not (jumps(node.body) or jumps(node.orelse)):
            return False
        is_judged = node in self._assertions.holding or self.compares(node) is not None
        return is_judged or node.test not in self._flow.tainted

    def compares(self, node: ast.If) -> bool | None:
        """For `if got == want` or `if got != want`, return the condition's value when the two are equal."""
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as operator], comparators=[right]):
                if node.test in self._flow.tainted and not is_empty(left) and not is_empty(right):
                    return isinstance(operator, ast.Eq)
        return None

    def is_quantifier(self, node: ast.AST) -> bool:
        """Tell whether it is an `all(...)` or `not any(...)` that would be true of an empty answer."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) == 1):
            return False
        above, iterable = self._flow.parents[node], self.iterable_of(node)
        is_negated = isinstance(above, ast.UnaryOp) or called_name(above) == "assertFalse"
        if node.func.id != ("any" if is_negated else "all") or self.has_stated_size(iterable):
            return False
        asserted = self._flow.parents[above] if isinstance(above, ast.UnaryOp) else above
        is_count = called_name(iterable) == "range" and not walked_variable(iterable)
        return asserted in self._assertions.sites or (iterable in self._flow.tainted and not is_count)

    def searches_answer(self, node: ast.For | Comprehension) -> ast.For | ast.comprehension | None:
        """If the node picks items out of the answer for an assertion to count or deny, return its loop over them."""
        flow = self._flow
        if isinstance(node, ast.For):
            tests = (inner for inner in node.body if isinstance(inner, ast.If) and not all(map(prints, inner.body)))
            return node if any(inner.test in flow.tainted for inner in tests) and self._is_answers(node.iter) else None
        picks = any(loop.ifs for loop in node.generators) or called_name(flow.parents[node]) in ("all", "any")
        if not picks or any(map(prints, flow.ancestors(node))):
            return None
        return next((loop for loop in node.generators if not loop.is_async and self._is_answers(loop.iter)), None)

    def _is_answers(self, iterable: ast.expr) -> bool:
        is_count = called_name(iterable) == "range" and not walked_variable(iterable)
        is_own = not self._own_lists.isdisjoint(self._flow.symbols_in(iterable))
        return iterable in self._flow.tainted and not (is_count or is_own or self.has_stated_size(iterable))

    def expected_items(self, loop: ast.For | ast.comprehension) -> ast.Name | None:
        """For a loop over the answer's indexes that looks each up in `want`, return `want`."""
        flow = self._flow
        match loop.target, loop.iter:
            case (
                ast.Tuple(elts=[ast.Name(id=index), _]),
                ast.Call(func=ast.Name(id="enumerate"), args=[_], keywords=[]),
            ) | (ast.Name(id=index), ast.Call(func=ast.Name(id="range"), args=[ast.Call(func=ast.Name(id="len"))])) if (
                self._is_answers(loop.iter)
            ):
                for node in ast.walk(loop if isinstance(loop, ast.For) else flow.parents[loop]):
                    match node:
                        case ast.Subscript(value=ast.Name() as table, slice=ast.Name(id=name)) if name == index:
                            if table not in flow.tainted and flow.symbols[table] not in flow.inputs:
                                return table
        return None

    def avoidable(self, node: ast.If) -> str | None:
        """Name the one arm that asserts, if the answer can take the other and so be asked nothing."""
        arms = [arm for arm in ("body", "orelse") if self._assertions.holds(getattr(node, arm))]
        if len(arms) != 1 or self.compares(node) is not None or jumps(getattr(node, arms[0])):
            return None
        return None if called_name(getattr(getattr(node, arms[0])[-1], "value", None)) in EXITS else arms[0]

    def iterable_of(self, call: ast.Call) -> ast.expr:
        given = call.args[0]
        return given.generators[0].iter if isinstance(given, Comprehension) else given

    def has_stated_size(self, iterable: ast.expr) -> bool:
        """After `assert len(items) == count`, a loop over no items is what the checks expect."""
        *_, module = self._flow.ancestors(iterable)
        stated = self._sizes_stated(self._flow.function_of(iterable) or module)
        return any(ast.unparse(node) in stated for node in ast.walk(iterable) if node in self._flow.tainted)

    def _find_sizes_stated(self, scope: ast.AST) -> set[str]:
        stated: set[str] = set()
        for site in self._assertions.sites.intersection(own_nodes(scope)):
            match site.test if isinstance(site, ast.Assert) else site:
                case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                    sides = [left, right]
                case ast.Call(args=[left, right, *_]) as call if called_name(call).endswith("Equal"):
                    sides = [left, right]
                case _:
                    continue
            sides = [
                side.args[0] if isinstance(side, ast.Call) and called_name(side) == "len" and side.args else side
                for side in sides
            ]
            texts = [ast.unparse(side) if side in self._flow.tainted else "" for side in sides]
            if not all(texts):  # `r == sorted(r)` says nothing of its size
                stated.update(filter(None, texts))
        return stated

    def _certain(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the marks that running the node must reach, whichever way its conditions go."""
        assertions = self._assertions
        if node not in assertions.holding and not isinstance(node, ast.expr | ast.keyword | ast.withitem):
            return
        inside: list[ast.AST]
        match node:
            case ast.If(test=test) | ast.IfExp(test=test) | ast.BoolOp(values=[test, *_]) | ast.Match(subject=test):
                inside = [test]
            case ast.For(iter=test) | ast.AsyncFor(iter=test) | ast.While(test=test):
                inside = [test]
                if assertions.holds(node.body) and not self.has_stated_size(test):
                    yield node
            case ast.Try() | ast.TryStar():
                inside = [*node.finalbody]
                if self.awaits_error(node):
                    yield node
            case ast.With(items=items) | ast.AsyncWith(items=items):
                inside = [*items]
            case ast.Return(value=ast.Name() | ast.Lambda()):
                inside = []  # a decorator's wrapper, which runs only if the test does
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                inside = [node.generators[0].iter]
                if node in assertions.holding and not self.has_stated_size(node.generators[0].iter):
                    yield node
            case _:
                inside = list(ast.iter_child_nodes(node))
        is_condition = isinstance(node, ast.If) and node in assertions.guards
        if is_condition or node in assertions.sites or self._function_named(node) or self.is_quantifier(node):
            yield node
        for inner in inside:
            yield from self._certain(inner)

    def awaits_error(self, node: Try) -> bool:
        """A `try` that keeps no result, and asserts only in its handler, checks nothing unless the answer raises."""
        assertions = self._assertions
        if node in assertions.guards or node in assertions.expecting or node.orelse or assertions.holds(node.body):
            return False
        is_judged = any(assertions.holds(handler.body) for handler in node.handlers)
        return is_judged and isinstance(node.body[-1], ast.Expr)

    def _function_named(self, node: ast.AST) -> Function | None:
        if isinstance(node, ast.Name) and node in self._assertions.references:
            functions = self._flow.functions.get(self._flow.symbols[node], [])
            return functions[0] if len(functions) == 1 and self._assertions.holds(functions[0].body) else None
        return None

    def _kind(self, node: ast.AST) -> MarkKind:
        if isinstance(node, ast.comprehension) or (isinstance(node, ast.For) and not self._assertions.holds(node.body)):
            return "search"
        if isinstance(node, ast.If) and node not in self._assertions.guards:
            return "condition"
        if isinstance(node, Loop | Comprehension) or self.is_quantifier(node):
            return "search" if called_name(node) == "any" else "loop"
        is_called = getattr(self._flow.parents[node], "func", None) is node
        is_kept = isinstance(node, ast.Name) and not is_called
        if is_kept or any(isinstance(above, ast.Lambda) for above in self._flow.ancestors(node)):
            return "callback" if node in self._flow.given_to_answer else "helper"
        return "assertion"

    def _source(self, node: ast.AST) -> str:
        match node:
            case ast.For() | ast.AsyncFor():
                return short(f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}")
            case ast.While() | ast.If():
                return short(ast.unparse(node.test))
            case ast.Try() | ast.TryStar():
                return short(f"except {ast.unparse(node.handlers[0].type or ast.Name('BaseException'))}")
        return node.name if isinstance(node, Definition) else short(ast.unparse(node))
