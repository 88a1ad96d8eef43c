"""Reads Python tests, and decides which statements and functions are checks."""

import ast
import textwrap
from collections.abc import Iterator
from typing import Any

from edgecoder.languages.checks import CheckSuite, TestSource, broken_test, nothing_asserted, reaching, short
from edgecoder.languages.python.check_names import read_names
from edgecoder.languages.python.check_rewrite import rewrite
from edgecoder.languages.python.syntax import loaded_names, parse_python
from edgecoder.languages.syntax import BadSyntax
from edgecoder.languages.wording import Wording

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_PYTEST_HOOKS = ("setup", "teardown", "asyncsetup", "asyncteardown", "__")
_EXPECTING_CALLS = {"raises", "warns", "fail"}
_EXAMPLE = "assert add(2, 3) == 5"


def read_suite(sources: list[TestSource], wording: Wording) -> CheckSuite:
    if not sources:
        return CheckSuite()
    body = [(source, statement) for source in sources for statement in _statements(source)]
    tests = _tests([statement for _, statement in body])
    body = [(source, statement) for source, statement in body if not _starts_tests(statement, tests)]
    module = ast.Module([statement for _, statement in body], [])
    helpers = {node.name: node for node in module.body if isinstance(node, _Definition)}
    asserting = reaching(
        {name for name, node in helpers.items() if _asserts(node)},
        {name: loaded_names(node) for name, node in helpers.items()},
    )

    def is_check(node: ast.stmt) -> bool:
        return not isinstance(node, _Definition) and (_asserts(node) or bool(loaded_names(node) & asserting))

    functions = [function for node in tests.values() for function in _test_functions(node)]
    if not functions and not any(map(is_check, module.body)):
        raise nothing_asserted("the tests", _EXAMPLE)
    useful = {source.name for source, node in body if is_check(node) or not _does_nothing(node)}
    for source in sources:
        if source.name not in useful:
            raise nothing_asserted(source.name, _EXAMPLE)
    _refuse_unreached(module, tests)

    names = read_names(module, wording)
    must_assert = {function.name for function in functions} - {f.name for f in functions if not _must_assert(f)}
    steps: list[dict[str, Any]] = []
    labels: list[str] = []
    prologue = ""
    for source, node in body:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            prologue += ast.unparse(node) + "\n"
        elif not (isinstance(node, ast.ImportFrom) and node.module in names.aliases and node.names[0].name == "*"):
            step: dict[str, Any] = {
                "check": len(labels) if is_check(node) else None,
                "label": short(ast.unparse(node)),
                "where": f"{source.name}, line {node.lineno}",
                "constants": _constants(node),
                "must_assert": _must_assert(node),
            }
            if step["check"] is not None:
                labels.append(step["label"])
            steps.append(step | {"source": prologue + rewrite(node)})
    orders = {"steps": steps, "aliases": sorted(names.aliases), "libraries": sorted(names.libraries)}
    orders |= {"collect": _collected(tests), "must_assert": sorted(must_assert)}
    return CheckSuite(names.targets, tuple(labels), len(functions), orders)


def _statements(source: TestSource) -> Iterator[ast.stmt]:
    try:
        tree = parse_python(textwrap.dedent(source.text), compiled=True)
    except BadSyntax as error:
        raise broken_test(f"{source.name}, {error}. Mend it, or name the language if it is not Python.") from None
    for node in ast.walk(tree):
        match node:
            case ast.Assert(test=ast.Tuple()):
                raise broken_test(f"{source.name}, line {node.lineno} asserts a tuple. Remove the parentheses.")
            case ast.Assert(test=ast.Call(), msg=ast.Constant(value=int() | float()) | ast.List()):
                raise broken_test(f"{source.name}, line {node.lineno} has a comma where == is meant.")
            case ast.Module() | ast.For() | ast.With() | ast.If():
                node.body = [_as_assertion(inner, returned=False) for inner in node.body]
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name.startswith("test"):
                node.body = [_as_assertion(inner, returned=True) for inner in node.body]
    for outer in tree.body:
        is_main = isinstance(outer, ast.If) and loaded_names(outer.test) == {"__name__"}
        yield from outer.body if isinstance(outer, ast.If) and is_main else [outer]


def _as_assertion(node: ast.stmt, returned: bool) -> ast.stmt:
    """A comparison whose value goes nowhere was meant as a check."""
    if isinstance(node, ast.Expr) or (returned and isinstance(node, ast.Return)):
        match node.value:
            case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.BoolOp(values=[*_, ast.Compare()]) as condition:
                return ast.copy_location(ast.Assert(condition, None), node)
    return node


def _does_nothing(node: ast.stmt) -> bool:
    """A lone `is_even(4)` or a doctest in a string does nothing. Set-up such as `stack.push(1)` does something."""
    return isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "func", None), ast.Attribute)


def _test_functions(node: ast.stmt) -> list[_Function]:
    if isinstance(node, ast.ClassDef):
        return [function for inner in node.body for function in _test_functions(inner)]
    if isinstance(node, _Function) and node.name.startswith("test"):
        return [] if any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list) else [node]
    return []


def _tests(body: list[ast.stmt]) -> dict[str, _Definition]:
    """Find the definitions that hold test functions, or inherit some."""
    calls = [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call)]
    given_arguments = {call.func.id for call in calls if call.args and isinstance(call.func, ast.Name)}
    tests: dict[str, _Definition] = {}
    for node in body:
        if not isinstance(node, _Definition) or node.name in given_arguments:
            continue
        inherits = isinstance(node, ast.ClassDef) and any(ast.unparse(base) in tests for base in node.bases)
        if inherits or _test_functions(node):
            if node.name in tests:
                raise broken_test(f"{node.name} is defined twice, so the first would never run. Rename one.")
            tests[node.name] = node
            _tests(node.body if isinstance(node, ast.ClassDef) else [])
    return tests


def _collected(tests: dict[str, _Definition]) -> list[str]:
    """List the tests for pytest to collect. A mixin is left out, since it runs through the classes that inherit it."""
    classes = [node for node in tests.values() if isinstance(node, ast.ClassDef)]
    bases = {ast.unparse(base) for node in classes for base in node.bases}
    mixins = {node.name for node in classes if node.name in bases and not node.bases and node.name[:4] != "Test"}
    return [name for name in tests if name not in mixins]


def _starts_tests(node: ast.stmt, tests: dict[str, _Definition]) -> bool:
    """The harness runs the tests itself, so `unittest.main()` and `test_add()` are dropped."""
    if not isinstance(node, ast.Expr | ast.Raise) or not tests:
        return False
    callees = [ast.unparse(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)]
    has_classes = any(isinstance(test, ast.ClassDef) for test in tests.values())
    return any(
        name in tests or name in ("unittest.main", "pytest.main") or (name == "main" and has_classes)
        for name in callees
    )


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def _asserts(node: ast.AST) -> bool:
    for inner in ast.walk(node):
        if isinstance(inner, ast.Assert) or _called(inner).startswith("assert") or _called(inner) in _EXPECTING_CALLS:
            return True
        if isinstance(inner, ast.Raise) and (
            not isinstance(node, _Definition) or "AssertionError" in loaded_names(inner)
        ):
            return True
    return False


def _must_assert(node: ast.stmt) -> bool:
    """Tell whether the check must reach an assertion to pass. A loop over an empty answer would reach none."""
    nodes = list(ast.walk(node))
    has_own = any(
        isinstance(n, ast.Assert) or (_called(n).startswith("assert") and isinstance(n.func, ast.Attribute))
        for n in nodes
        if isinstance(n, ast.Assert | ast.Call)
    )
    may_skip = any(
        isinstance(n, ast.If | ast.Raise)
        or _called(n) in _EXPECTING_CALLS
        or (isinstance(n, ast.Assert) and isinstance(n.test, ast.Constant))
        for n in nodes
    )
    return has_own and not may_skip


def _refuse_unreached(module: ast.Module, tests: dict[str, _Definition]) -> None:
    used = loaded_names(module) | {node.attr for node in ast.walk(module) if isinstance(node, ast.Attribute)}
    run = {id(function) for node in tests.values() for function in _test_functions(node)}
    bodies = [module.body, *(node.body for node in tests.values())]
    for node in (node for body in bodies for node in body):
        if not isinstance(node, _Function) or id(node) in run or node.decorator_list or node.name in used:
            continue
        if _asserts(node) and not node.name.lower().startswith(_PYTEST_HOOKS):
            raise broken_test(f"{node.name} holds assertions but is never called. Call it, or make it a test.")


def _constants(node: ast.stmt) -> list[str]:
    """List the expected values that do not depend on the answer. An error in one of them is the test's fault."""
    if not (isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare)):
        return []
    sides = [node.test.left, *node.test.comparators]
    pure = {"int", "float", "str", "list", "tuple", "dict", "set", "range"}
    return [ast.unparse(side) for side in sides if not isinstance(side, ast.Constant) and loaded_names(side) <= pure]
