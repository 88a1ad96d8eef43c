"""Rewrites tests so that they tell the harness's `Witness`, named `_edgecoder`, what they reach and what fails."""

import ast
from copy import copy
from typing import Any, TypeVar

from edgecoder.languages.checks import short
from edgecoder.languages.python.check_assertions import (
    EXITS,
    AssertionSites,
    Try,
    catches_any_error,
    jumps,
    prints,
    says_failed,
    welcomes_error,
)
from edgecoder.languages.python.check_flow import Flow, Function, called_name, own_nodes
from edgecoder.languages.python.check_marks import Comprehension, Loop, Marks, walked_variable
from edgecoder.languages.python.check_unheeded import unheeded_comparisons
from edgecoder.languages.python.syntax import loaded_names

_Node = TypeVar("_Node", bound=ast.AST)
_TESTS_TRUTH = ("assertTrue", "assertFalse")
_WANTS_A_VALUE = ("assertIsNotNone", "assertNotEqual", "assertNotIn", "assertIsNot")


def _witness(method: str, *arguments: Any) -> ast.expr:
    values = [given if isinstance(given, ast.expr) else ast.Constant(given) for given in arguments]
    return ast.Call(ast.Attribute(ast.Name("_edgecoder", ast.Load()), method, ast.Load()), values, [])


def _tell(method: str, *arguments: Any) -> ast.stmt:
    return ast.Expr(_witness(method, *arguments))


def _within(manager: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return ast.With([ast.withitem(manager)], body, lineno=0)


def _wrapped(method: str, value: ast.expr) -> ast.expr:
    return value if isinstance(value, ast.Constant | ast.Starred) else _witness(method, value)


def is_lazy(function: Function) -> bool:
    """Tell whether calling the function runs none of it."""
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function))
    return yields or isinstance(function, ast.AsyncFunctionDef)


class Rewriter:
    """It builds new nodes and changes none, since the analyses know each node by its identity."""

    def __init__(self, flow: Flow, assertions: AssertionSites, marks: Marks) -> None:
        self._flow = flow
        self._assertions = assertions
        self._marks = marks
        self._unheeded = unheeded_comparisons(flow, assertions)
        self._lazy = {
            node for node in flow.nodes if isinstance(node, Function) and assertions.holds(node.body) and is_lazy(node)
        }

    def source(self, statement: ast.stmt) -> str:
        return ast.unparse(ast.Module(self._block([statement]), []))

    def _block(self, block: list[ast.stmt], watched: int = 0, is_strict: bool = False) -> list[ast.stmt]:
        """An exception in the first `watched` statements cuts assertions off, so it is kept even if it is caught."""
        written: list[list[ast.stmt]] = []
        start = 0
        for at, node in enumerate(block):
            written.append(self._statement(node, block[at + 1 :] if isinstance(node, Try) else []))
            if node is block[-1] or self._marks.lets_off(node):
                if owed := self._marks.owed(block[start : at + 1]):
                    written[start].insert(0, _tell("owe", *owed))
                start = at + 1
        first, rest = ([new for group in part for new in group] for part in (written[:watched], written[watched:]))
        if not first:
            return rest
        is_endless = any(isinstance(node, ast.While | ast.AsyncFor) for node in block[:watched])
        return [_within(_witness("watch", self._marks.owed(block), is_strict, is_endless), first), *rest]

    def _to_last_assertion(self, block: list[ast.stmt]) -> int:
        return max((at + 1 for at, node in enumerate(block) if node in self._assertions.holding), default=0)

    def _watched(self, block: list[ast.stmt]) -> list[ast.stmt]:
        return self._block(block, self._to_last_assertion(block))

    def _statement(self, node: ast.stmt, following: list[ast.stmt]) -> list[ast.stmt]:
        before: list[ast.stmt] = []
        if node in self._assertions.failures and not isinstance(node, ast.Assert):
            above = self._flow.parents[node]
            reason = f", under: if {ast.unparse(above.test)}" if isinstance(above, ast.If) else ""
            before.append(_tell("failed", f"the checks reached: {short(ast.unparse(node))}{short(reason)}"))
        match node:
            case ast.Assert():
                new = self._assert(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                new = self._function(node)
            case ast.If():
                new = self._if(node)
            case ast.For() | ast.AsyncFor() | ast.While():
                new = self._loop(node)
            case ast.Try() | ast.TryStar():
                new = self._try(node, following)
            case ast.With() | ast.AsyncWith():
                new = self._with(node)
            case ast.Match() if node in self._assertions.guards:
                subject = _witness("judged", self._marks.number(node), self._expression(node.subject))
                new = self._copy(node, subject=subject)
            case ast.Return(value=ast.expr() as value) if value in self._flow.tainted and self._is_in_a_test(node):
                new = self._copy(
                    node, value=_witness("heeded", short(ast.unparse(node)), self._expression(value), True)
                )
            case ast.Match() if node in self._assertions.holding and node.subject in self._flow.tainted:
                before.append(_tell("branch", self._marks.number(node)))
                new = self._copy(node)
            case ast.Raise(exc=ast.expr() as raised) if not before and not self._is_guarded(node):
                new = self._copy(node, exc=_witness("meant", self._expression(raised)))
            case _:
                new = self._copy(node)
        return [*before, new]

    def _is_in_a_test(self, node: ast.stmt) -> bool:
        function = self._flow.function_of(node)
        return function is not None and function.name.startswith("test") and not function.decorator_list

    def _is_guarded(self, node: ast.stmt) -> bool:
        above = self._flow.parents[node]
        return above in self._assertions.guards or not self._assertions.guards.isdisjoint(getattr(above, "body", ()))

    def _copy(self, node: _Node, **given: Any) -> _Node:
        new = copy(node)
        for field, value in ast.iter_fields(node):
            setattr(new, field, given[field] if field in given else self._part(value))
        return new

    def _part(self, value: Any) -> Any:
        if isinstance(value, list):
            return self._block(value) if value and isinstance(value[0], ast.stmt) else list(map(self._part, value))
        if isinstance(value, ast.expr):
            return self._expression(value)
        return self._copy(value) if isinstance(value, ast.AST) and value._fields else value

    def _assert(self, node: ast.Assert) -> ast.stmt:
        message = [self._expression(node.msg)] if node.msg else []
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.Is() as operator], comparators=[right]):
                flipped = isinstance(right, ast.Call) and not isinstance(left, ast.Call | ast.Name)
                subject = right if flipped else left
                verb = "returned" if isinstance(subject, ast.Call | ast.Await) else "was"
                method = "equal" if isinstance(operator, ast.Eq) else "same"
                test = _witness(method, self._expression(left), self._expression(right), flipped)
                reason = _witness("mismatch", f"{short(ast.unparse(subject))} {verb}", *message)
            case _:
                test = self._truth(node.test)
                reason = _witness("untrue", short(ast.unparse(node.test)), *message)
        return ast.Assert(_witness("judged", self._marks.number(node), test), reason)

    def _function(self, node: Function) -> ast.stmt:
        documented = 0 if ast.get_docstring(node) is None else 1
        body = self._watched(node.body[documented:])
        if self._assertions.holds(node.body):
            body.insert(0, _tell("begin", self._marks.number(node)))
        return self._copy(node, body=[*node.body[:documented], *body])

    def _if(self, node: ast.If) -> ast.stmt:
        marks, assertions = self._marks, self._assertions
        if node in assertions.guards:
            return self._copy(node, test=_witness("judged", marks.number(node), self._truth(node.test)))
        if node.test not in self._flow.tainted:
            return self._copy(node)
        test = self._truth(node.test)
        # It may keep an assertion from being reached, or skip the test.
        skips = any("skip" in called_name(inner).lower() for inner in own_nodes(node))
        if node in assertions.holding or jumps(node.body) or jumps(node.orelse) or skips:
            test = _witness("branch", marks.number(node), test, None if skips else marks.compares(node))
        if arm := marks.avoidable(node):
            entered = [_tell("reach", marks.number(node)), *self._block(getattr(node, arm))]
            return self._copy(node, test=_witness("owing", marks.number(node), test), **{arm: entered})
        return self._copy(node, test=test)

    def _loop(self, node: Loop) -> ast.stmt:
        if not self._assertions.holds(node.body):
            if isinstance(node, ast.For) and self._marks.searches_answer(node):
                return self._copy(node, iter=self._iterable(node, node.iter))
            return self._copy(node)
        number = self._marks.number(node)
        body = [_tell("reach", number), *self._block(node.body)]
        if isinstance(node, ast.For):
            return self._copy(node, iter=self._items(node, node), body=body)
        return self._copy(node, body=body)

    def _items(self, marked: ast.AST, loop: ast.For | ast.comprehension) -> ast.expr:
        if isinstance(loop, ast.comprehension) and loop.is_async:
            return _witness("each_awaited", self._marks.number(marked), self._expression(loop.iter))
        items = self._iterable(marked, loop.iter)
        if table := self._marks.expected_items(loop):
            later = ast.Lambda(ast.arguments([], [], None, [], [], None, []), table)  # the loop itself may set it
            return _witness("indexing", table.id, items, later)
        return items

    def _iterable(self, loop: ast.AST, iterable: ast.expr) -> ast.expr:
        number = self._marks.number(loop)
        if self._marks.has_stated_size(iterable):
            return _witness("judged", number, self._expression(iterable))
        variable = walked_variable(iterable)
        walked = ast.Name(variable, ast.Load()) if variable else ()
        return _witness("each", number, self._zipped(iterable), walked, isinstance(loop, ast.Call))

    def _zipped(self, iterable: ast.expr) -> ast.expr:
        match iterable:
            case ast.Call(func=ast.Name(id="enumerate" | "list"), args=[inner, *rest]):
                return self._copy(iterable, args=[self._zipped(inner), *self._part(rest)])
            case ast.Call(func=ast.Name(id="zip"), args=[_, _, *_] as given, keywords=[]):
                if not any(isinstance(argument, ast.Starred) for argument in given):
                    roles = tuple(map(self._role, given))
                    return _witness("paired", short(ast.unparse(iterable)), roles, *self._part(given))
        return self._expression(iterable)

    def _role(self, zipped: ast.expr) -> str:
        """Say what an argument of `zip` is: the answer's, a part of that, what it was given, or what is expected."""
        if zipped in self._flow.tainted:
            return "part" if any(isinstance(node, ast.Slice) for node in ast.walk(zipped)) else "answer"
        return "input" if self._flow.symbols_in(zipped) & self._flow.inputs else "expected"

    def _try(self, node: Try, following: list[ast.stmt]) -> ast.stmt:
        assertions = self._assertions
        is_expecting = node in assertions.expecting
        leaves = any(jumps(handler.body) for handler in node.handlers)
        if is_expecting:  # the last statement before the failure is the one that should raise
            watched = self._to_last_assertion([each for each in node.body if each not in assertions.failures][:-1])
        elif assertions.holds(node.orelse) or (leaves and assertions.holds(following)) or self._loses_a_case(node):
            watched = len(node.body)
        else:
            watched = self._to_last_assertion(node.body)
        body = self._block(node.body, watched, is_expecting)
        if node in assertions.guards and not assertions.holds(node.body):
            body.append(_tell("judged", self._marks.number(node), True))
        handlers = [
            self._copy(handler, body=[self._caught(node, handler), *self._block(handler.body)])
            for handler in node.handlers
        ]
        if welcomes_error(node) and node.body[0] in self._flow.tainted and node not in assertions.holding:
            body.insert(0, _tell("owe", self._marks.number(node)))
        if any(assertions.holds(handler.body) for handler in node.handlers):
            body.insert(0, _tell("branch", self._marks.number(node)))
        return self._copy(node, body=body, handlers=handlers)

    def _loses_a_case(self, node: Try) -> bool:
        """Tell whether an exception would cut off a comparison of the answer, and leave no record of that."""
        handling = [inner for handler in node.handlers for inner in handler.body]
        if not handling or not all(prints(inner) or isinstance(inner, ast.Pass | ast.Continue) for inner in handling):
            return False
        inside = (inner for statement in node.body for inner in own_nodes(statement))
        return any(isinstance(inner, ast.Compare) and inner in self._flow.tainted for inner in inside)

    def _caught(self, node: Try, handler: ast.ExceptHandler) -> ast.stmt:
        """Tell the witness what the handler makes of an exception that cut assertions off."""
        complains = any(prints(inner) and says_failed(inner) for inner in handler.body)
        if node in self._assertions.expecting:
            treatment = "expected"
        elif self._assertions.holds(handler.body):
            treatment = "examined"
        elif catches_any_error(handler.type) or complains:
            treatment = "swallowed"
        else:
            treatment = "ends" if isinstance(handler.body[-1], ast.Break) else "tolerated"
        return _tell("caught", self._marks.number(node), treatment)

    def _with(self, node: ast.With | ast.AsyncWith) -> ast.stmt:
        """Which manager it is shows only at run time, since `pytest.raises(...)` can be a test's parameter."""
        if isinstance(node, ast.AsyncWith):
            return self._copy(node, body=self._watched(node.body))
        items = []
        for item in node.items:
            wants_failure = "AssertionError" in loaded_names(item)
            manager = _witness("context", self._expression(item.context_expr), wants_failure)
            items.append(self._copy(item, context_expr=manager))
        return self._copy(node, items=items, body=self._watched(node.body))

    def _truth(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.BoolOp(values=values):
                return self._copy(node, values=list(map(self._truth, values)))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._copy(node, operand=self._truth(operand))
            case ast.Compare(left=left, comparators=others) if node not in self._unheeded:
                operands = [_wrapped("compared", self._expression(value)) for value in (left, *others)]
                return self._copy(node, left=operands[0], comparators=operands[1:])
        return _wrapped("truth", self._expression(node))

    def _expression(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Compare(left=ast.Name(id="__name__"), comparators=[ast.Constant(value="__main__")]):
                return self._copy(node, left=ast.Constant("__main__"))
            case ast.Compare(left=left, comparators=others):
                operands = [_wrapped("screen", self._expression(value)) for value in (left, *others)]
                new = self._copy(node, left=operands[0], comparators=operands[1:])
                if node in self._unheeded:
                    return _witness("heeded", short(ast.unparse(node)), new, isinstance(node.ops[0], ast.Eq))
                return new
            case ast.Call():
                return self._call(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._over(node, node) if node in self._assertions.holding else self._searching(node)
            case ast.IfExp(test=test) if test in self._flow.tainted:
                return self._copy(node, test=self._truth(test))
        return self._copy(node)

    def _over(self, loop: ast.AST, node: Comprehension) -> ast.expr:
        first, *rest = node.generators
        others = self._watched_search(node, rest)
        return self._copy(node, generators=[self._copy(first, iter=self._items(loop, first)), *others])

    def _searching(self, node: Comprehension) -> ast.expr:
        return self._copy(node, generators=self._watched_search(node, node.generators))

    def _watched_search(self, node: Comprehension, loops: list[ast.comprehension]) -> list[ast.comprehension]:
        search = self._marks.searches_answer(node)
        return [
            self._copy(loop, iter=self._items(loop, loop)) if loop is search else self._copy(loop) for loop in loops
        ]

    def _call(self, node: ast.Call) -> ast.expr:
        flow, name = self._flow, called_name(node)
        if node in self._assertions.sites:
            return self._asserting_call(node, name)
        if name == "main" and ast.unparse(node.func) == "pytest.main":
            return ast.Constant(0)  # the harness runs pytest itself
        match node:
            case ast.Call(func=ast.Name(id="all" | "any" | "bool"), args=[_]) if node.func not in flow.tainted:
                return self._copy(node, args=[self._tested_argument(node, name)])
        callees = flow.callees(node)
        if len(callees) == 1 and callees[0] in self._lazy and node not in flow.given_to_answer:
            return _witness("made", self._marks.number(callees[0]), self._copy(node))
        return self._copy(node)

    def _tested_argument(self, call: ast.Call, name: str) -> ast.expr:
        given = call.args[0]
        if name == "bool":
            return self._truth(given)
        if not self._marks.is_quantifier(call):
            return _witness("truths", self._expression(given))
        return _witness(
            "truths", self._over(call, given) if isinstance(given, Comprehension) else self._iterable(call, given)
        )

    def _asserting_call(self, node: ast.Call, name: str) -> ast.expr:
        number = self._marks.number(node)
        if name in EXITS:
            return self._copy(node, args=[_witness("status", number, self._expression(node.args[0]))])
        if name == "testmod":
            return _witness(
                "doctested", number, self._copy(node), not any(map(self._flow.tainted.__contains__, node.args))
            )
        method = "compared" if name in _WANTS_A_VALUE else "screen"
        arguments = [
            self._truth(argument) if at == 0 and name in _TESTS_TRUTH else _wrapped(method, self._expression(argument))
            for at, argument in enumerate(node.args)
        ]
        return self._copy(node, func=_witness("asserting", number, self._expression(node.func)), args=arguments)
