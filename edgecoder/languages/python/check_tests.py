"""Reads the test functions and classes in Python tests. Which of them exist in the end is for pytest to say."""

import ast
from collections.abc import Iterator

from edgecoder.languages.checks import broken_test
from edgecoder.languages.python.check_flow import Definition, Function, own_nodes
from edgecoder.languages.python.syntax import loaded_names

Tests = dict[str, Definition]


def find_tests(body: list[ast.stmt]) -> Tests:
    """Find the definitions that hold test functions, or inherit some, under whatever `if` or `try` they stand."""
    helpers = given_arguments(body)
    tests: Tests = {}
    for statement in body:
        found: Tests = {}  # the arms of one `if` may define the same name
        for node in _definitions(statement):
            inherits = isinstance(node, ast.ClassDef) and any(ast.unparse(base) in tests for base in node.bases)
            if node.name not in helpers and (inherits or functions_of(node)):
                found[node.name] = node
                find_tests(node.body if isinstance(node, ast.ClassDef) else [])
        is_loop = isinstance(statement, ast.For | ast.While)
        for name in sorted(found):
            if is_loop and name in loaded_names(statement):
                del found[name]  # the loop keeps each one under another name
            elif is_loop:
                raise broken_test(f"{name} is defined in a loop, so only the last would run. Use parametrize.")
            elif name in tests:
                raise broken_test(f"{name} is defined twice, so the first would never run. Rename one.")
        tests |= found
    return tests


def given_arguments(body: list[ast.stmt]) -> set[str]:
    """A function that the tests call with arguments is a helper, whatever its name."""
    calls = [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return {call.func.id for call in calls if (call.args or call.keywords) and isinstance(call.func, ast.Name)}


def _definitions(statement: ast.stmt) -> list[Definition]:
    nodes = [statement] if isinstance(statement, Definition) else own_nodes(statement)
    return [node for node in nodes if isinstance(node, Definition)]


def functions_of(node: Definition) -> list[Function]:
    if isinstance(node, ast.ClassDef):
        return [function for inner in node.body for member in _definitions(inner) for function in functions_of(member)]
    is_fixture = any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)
    return [node] if node.name.startswith("test") and not is_fixture else []


def mixins(tests: Tests) -> Iterator[str]:
    """A mixin is not collected, since it runs through the classes that inherit it."""
    classes = [node for node in tests.values() if isinstance(node, ast.ClassDef)]
    bases = {ast.unparse(base) for node in classes for base in node.bases}
    return (node.name for node in classes if node.name in bases and not node.bases and node.name[:4] != "Test")


def without_test_starts(body: list[ast.stmt], tests: Tests) -> list[ast.stmt]:
    """The harness runs the tests itself, so `unittest.main()` and `test_add()` are dropped."""
    defined = {node.name for node in body if isinstance(node, Definition)}
    starters = {*tests, "unittest.main", "pytest.main"}
    if any(isinstance(test, ast.ClassDef) for test in tests.values()):
        starters |= {"main"} - defined

    def only_starts_tests(node: ast.stmt) -> bool:
        callees = {ast.unparse(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
        return bool(callees & starters) and not (callees - starters) & defined

    return [node for node in body if not (tests and isinstance(node, ast.Expr | ast.Raise) and only_starts_tests(node))]
