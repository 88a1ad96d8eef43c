"""Refuses the slips in Python tests that would let any answer pass, and that show without running them."""

import ast
from collections import Counter

from edgecoder.languages.checks import broken_test
from edgecoder.languages.python.check_assertions import AssertionSites, Jump, blocks_of
from edgecoder.languages.python.check_flow import Flow, Function, called_name, own_nodes
from edgecoder.languages.python.check_rewrite import is_lazy
from edgecoder.languages.python.syntax import loaded_names

_PYTEST_HOOKS = ("setup", "teardown", "asyncsetup", "asyncteardown", "pytest_", "runtest", "__")
_MOCK_ASSERTIONS = {"called_once", "called_with", "called_once_with", "not_called", "has_calls", "any_call"}


def refuse_empty_assertions(tree: ast.Module, source: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and (slip := _slip_in(node)):
            raise broken_test(f"{source}, line {node.lineno} {slip}")


def _slip_in(node: ast.stmt) -> str | None:
    match node:
        case ast.Assert(test=ast.Tuple()):
            return "asserts a tuple. Remove the parentheses."
        case ast.Assert(
            test=ast.Call(),
            msg=ast.Constant(value=int() | float())
            | ast.List()
            | ast.Tuple(elts=[ast.Constant(value=int() | float()), *_]),
        ):
            return "has a comma where == is meant."
        case ast.Assert(test=ast.GeneratorExp() | ast.ListComp(elt=ast.Compare())):
            return "asserts a comprehension, and not its items. Put all(...) around it."
        case ast.Assert(test=ast.BoolOp(op=ast.Or(), values=[ast.Compare(), *_, last])) if _is_true_literal(last):
            return "has a constant after `or`, so it is always true. Compare with each value, or use `in`."
        case ast.Assert(
            test=ast.Compare(left=left, comparators=[ast.Call(func=ast.Attribute(value=ast.List(), attr="sort"))])
        ) if called_name(left) == "sort":
            return "compares what sort() returns, which is always None. Use sorted(...)."
        case ast.Expr(value=ast.Call() as call) if called_name(call) == "approx":
            return "calls approx but compares nothing. Write: assert got == approx(want)."
        case ast.With(items=[ast.withitem(context_expr=manager, optional_vars=ast.Name(id=name))], body=[*_, last]) if (
            called_name(manager) in ("raises", "assertRaises") and name in loaded_names(last)
        ):
            return f"looks at {name} inside the block, which the exception leaves first. Move that below the block."
        case ast.Assert(test=ast.Lambda() | ast.JoinedStr() | ast.Constant(value=str())):
            return "asserts something that is always true. Assert a condition."
        case ast.Assert(test=ast.Call(func=ast.Attribute(attr=name)) | ast.Attribute(attr=name)):
            return (
                f"uses {name}, which a mock always makes true. Call assert_{name}."
                if name in _MOCK_ASSERTIONS
                else None
            )
        case ast.Expr(value=ast.Attribute(attr=name)) if name.startswith("assert"):
            return f"names {name} but does not call it. Add the parentheses."
        case ast.Expr(value=ast.Call(args=[_]) as call) if called_name(call) in ("assertRaises", "raises"):
            return (
                f"uses {called_name(call)} on nothing. Put `with` before it."
                if isinstance(call.func, ast.Attribute)
                else None
            )
        case ast.Expr(value=ast.Call(args=[ast.Call(), ast.Constant(value=int() | float()) | ast.List()]) as call):
            return "has assertTrue where assertEqual is meant." if called_name(call) == "assertTrue" else None
    return None


def _is_true_literal(node: ast.expr) -> bool:
    return bool(node.value) if isinstance(node, ast.Constant) else bool(getattr(node, "elts", None))


def refuse_unrun(flow: Flow, assertions: AssertionSites, tests: set[Function], test_classes: set[ast.AST]) -> None:
    """Refuse a function of the tests that nothing would ever run."""
    uses = Counter(flow.symbols[node] for node in flow.nodes if isinstance(node, ast.Name | ast.Attribute))
    _refuse_replaced(flow, assertions)
    for node in flow.nodes:
        for block in blocks_of(node):
            _refuse_after_jump(block, assertions)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            _refuse_miscalled(node, flow, assertions)
        match node:
            case ast.Assert(test=ast.Name() as name) if any(
                not each.decorator_list for each in flow.functions.get(flow.symbols[name], ())
            ):
                raise broken_test(f"line {node.lineno} asserts the function {name.id} without calling it. Call it.")
            case ast.Expr(value=ast.Call() as call) if call.func not in flow.tainted or isinstance(call.func, ast.Name):
                _refuse_discarded(flow.callees(call), assertions)
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node in tests:
                if any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in own_nodes(node)):
                    raise broken_test(f"{node.name} yields, so pytest would not run it. Use a loop or parametrize.")
            case ast.FunctionDef() | ast.AsyncFunctionDef() if assertions.holds(node.body) and not node.decorator_list:
                above = flow.parents[node]
                may_be_called = isinstance(above, ast.ClassDef) and above not in test_classes
                if not (may_be_called or uses[flow.symbols[node]] or node.name.lower().startswith(_PYTEST_HOOKS)):
                    raise broken_test(f"{node.name} holds assertions but is never called. Call it, or make it a test.")


def _refuse_after_jump(block: list[ast.stmt], assertions: AssertionSites) -> None:
    end = next((at for at, node in enumerate(block) if isinstance(node, Jump)), len(block))
    if assertions.holds(block[end + 1 :]):
        jump = type(block[end]).__name__.lower()
        raise broken_test(f"the assertions after the `{jump}` on line {block[end].lineno} can never run. Move them up.")


def _refuse_miscalled(call: ast.Call, flow: Flow, assertions: AssertionSites) -> None:
    match flow.callees(call):
        case [helper] if assertions.is_helper(helper) and not helper.decorator_list and not call.keywords:
            takes = helper.args
            most = len(takes.posonlyargs) + len(takes.args)
            is_wrong = len(call.args) < most - len(takes.defaults) or (len(call.args) > most and not takes.vararg)
            if is_wrong and not any(isinstance(argument, ast.Starred) for argument in call.args):
                raise broken_test(
                    f"line {call.lineno} gives {helper.name} the wrong number of arguments. Mend the call."
                )


def _refuse_discarded(callees: list[Function], assertions: AssertionSites) -> None:
    if not callees or any(function.decorator_list or not is_lazy(function) for function in callees):
        return
    name = callees[0].name
    if isinstance(callees[0], ast.AsyncFunctionDef):
        raise broken_test(f"{name}() is never awaited, so it does not run. Await it, or pass it to asyncio.run.")
    if assertions.is_helper(callees[0]):
        raise broken_test(f"{name}() makes a generator that is never iterated, so it does not run. Loop over it.")


def _refuse_replaced(flow: Flow, assertions: AssertionSites) -> None:
    unused: set[str] = set()
    module = flow.nodes[0]
    for statement in ast.iter_child_nodes(module):
        unused -= loaded_names(statement)
        if isinstance(statement, Function) and not statement.decorator_list:
            if statement.name in unused:
                raise broken_test(f"{statement.name} is defined twice, so the first would never run. Rename one.")
            if assertions.holds(statement.body):
                unused.add(statement.name)
