"""Reads Python tests into the steps that the harness runs, and decides which of them are checks."""

import ast
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from edgecoder.languages.checks import CheckSuite, TestSource, broken_test, nothing_asserted, short
from edgecoder.languages.python.check_assertions import AssertionSites, blocks_of, prints, says_failed
from edgecoder.languages.python.check_facts import facts_for_harness, mocked
from edgecoder.languages.python.check_flow import Flow, Function, called_name, own_nodes
from edgecoder.languages.python.check_marks import Marks, is_empty
from edgecoder.languages.python.check_names import read_names
from edgecoder.languages.python.check_rewrite import Rewriter
from edgecoder.languages.python.check_slips import refuse_empty_assertions, refuse_unrun
from edgecoder.languages.python.check_tests import (
    find_tests,
    functions_of,
    given_arguments,
    mixins,
    without_test_starts,
)
from edgecoder.languages.python.syntax import loaded_names, parse_python
from edgecoder.languages.syntax import BadSyntax
from edgecoder.languages.wording import Wording

_EXAMPLE = "assert add(2, 3) == 5"
_COMPARING_CALLS = ("isinstance", "isclose", "allclose", "array_equal")
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def read_suite(sources: list[TestSource], wording: Wording) -> CheckSuite:
    if not sources:
        return CheckSuite()
    origin = {statement: source.name for source in sources for statement in _statements(source)}
    tests = find_tests(list(origin))
    module = ast.Module(without_test_starts(list(origin), tests), [])
    if not any(isinstance(node, ast.Name | ast.Assert) for node in ast.walk(module)):
        raise nothing_asserted("the tests", _EXAMPLE)
    names = read_names(ast.Module([*module.body, *_doctests(module)], []), wording)
    flow = Flow(module, names.targets, names.aliases)
    assertions = AssertionSites(flow, wording.words)
    functions = {function for node in tests.values() for function in functions_of(node)}
    refuse_unrun(flow, assertions, functions, set(tests.values()))

    def is_check(node: ast.stmt) -> bool:
        return node in assertions.holding or node in assertions.failures

    if not assertions.direct and not any(called_name(node) == "raises" for node in flow.nodes):
        raise nothing_asserted("the tests", _EXAMPLE)
    if not functions and not any(map(is_check, module.body)):
        raise nothing_asserted("the tests", _EXAMPLE)
    useful = {origin[node] for node in module.body if is_check(node) or not _does_nothing(node)}
    for source in sources:
        if source.name not in useful:
            raise nothing_asserted(source.name, _EXAMPLE)

    marks = Marks(flow, assertions)
    rewriter = Rewriter(flow, assertions, marks)
    steps: list[dict[str, Any]] = []
    labels: list[str] = []
    prologue = ""
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            prologue += ast.unparse(node) + "\n"
        elif not (isinstance(node, ast.ImportFrom) and node.module in names.aliases and node.names[0].name == "*"):
            step: dict[str, Any] = {
                "check": len(labels) if is_check(node) else None,
                "label": short(ast.unparse(node)),
                "where": f"{origin[node]}, line {node.lineno}",
                "constants": _constants(node),
                "source": prologue + rewriter.source(node),
                **_about(node, flow, assertions),
            }
            if step["check"] is not None:
                labels.append(step["label"])
            steps.append(step)
    orders = {
        "steps": steps,
        "marks": marks.table,
        "aliases": sorted(names.aliases),
        "libraries": sorted(names.libraries),
        "tests": sorted(tests.keys() - set(mixins(tests))),
        "not_tests": sorted({*names.targets, *given_arguments(module.body), *mixins(tests)}),
        "functions": {function.name: _about(function, flow, assertions) for function in functions},
        "hands_off": any(_is_handed_off(node, flow) for node in assertions.references | assertions.sites),
        **facts_for_harness(flow, names.targets, wording),
    }
    return CheckSuite(names.targets, tuple(labels), len(functions), orders, mocked(flow))


def _about(node: ast.stmt, flow: Flow, assertions: AssertionSites) -> dict[str, bool]:
    """Describe a statement or a test function, for the harness to judge one that reaches no assertion."""
    nodes = list(own_nodes(node))
    own = [inner for inner in nodes if inner in assertions.references or inner in assertions.sites]
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    skips = [inner for inner in getattr(node, "decorator_list", ()) if "skip" in called_name(inner)]
    return {
        "asserts": assertions.is_helper(node) if isinstance(node, Function) else node in assertions.holding,
        "may_defer": not isinstance(node, Function) and node not in assertions.direct,
        "only_hands_off": is_assignment and all(_is_handed_off(inner, flow) for inner in own),
        "has_empty_input": any(
            is_empty(argument)
            for call in nodes
            if isinstance(call, ast.Call) and (call.func in flow.tainted or flow.callees(call))
            for argument in call.args[:1]
        ),
        "answer_may_skip": not flow.tainted.isdisjoint(skips),
    }


def _is_handed_off(node: ast.AST, flow: Flow) -> bool:
    """Tell whether a helper or an assertion is passed on to run later, as to a thread."""
    if any(isinstance(above, ast.Lambda) for above in flow.ancestors(node)):
        return True
    call = flow.parents[node]
    is_called = isinstance(call, ast.Call) and call.func is node and bool(flow.callees(call))
    return isinstance(node, ast.Name | ast.Attribute) and not is_called


def _statements(source: TestSource) -> Iterator[ast.stmt]:
    try:
        tree = parse_python(textwrap.dedent(source.text), compiled=True)
    except BadSyntax as error:
        raise broken_test(f"{source.name}, {error}. Mend it, or name the language if it is not Python.") from None
    refuse_empty_assertions(tree, source.name)
    for node in ast.walk(tree):
        is_test = isinstance(node, Function) and node.name.startswith("test")
        for block in blocks_of(node):
            block[:] = [_as_assertion(inner, returned=is_test) for inner in block]
    for outer in tree.body:
        is_main = isinstance(outer, ast.If) and ast.unparse(outer.test) in _MAIN_GUARDS
        yield from outer.body if isinstance(outer, ast.If) and is_main else [outer]


def _as_assertion(node: ast.stmt, returned: bool) -> ast.stmt:
    """A comparison whose value goes nowhere, or only chooses between "PASS" and "FAIL", was meant as a check."""
    if isinstance(node, ast.Expr) or (returned and isinstance(node, ast.Return)):
        match node.value:
            case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.BoolOp(values=[*_, ast.Compare()]) as condition:
                return ast.copy_location(ast.Assert(condition, None), node)
    if isinstance(node, ast.Expr) and called_name(node.value) in _COMPARING_CALLS:
        return ast.copy_location(ast.Assert(node.value, None), node)
    for choice in ast.walk(node) if prints(node) else ():
        if isinstance(choice, ast.IfExp) and says_failed(choice.body) != says_failed(choice.orelse):
            test = ast.UnaryOp(ast.Not(), choice.test) if says_failed(choice.body) else choice.test
            return ast.copy_location(ast.Assert(test, None), node)
    return node


def _doctests(module: ast.Module) -> Iterator[ast.stmt]:
    """Yield the examples that `doctest.testmod()` would run, for the names that they use."""
    nodes = list(ast.walk(module))
    if any(called_name(node) == "testmod" for node in nodes):
        import doctest  # it is slow to load

        for node in nodes:
            if isinstance(node, ast.Expr) and isinstance(text := getattr(node.value, "value", None), str):
                with suppress(BadSyntax, ValueError):  # doctest will report it
                    for example in doctest.DocTestParser().get_examples(text):
                        yield from parse_python(example.source, compiled=True).body


def _does_nothing(node: ast.stmt) -> bool:
    """A lone `is_even(4)` or a doctest in a string does nothing. Set-up such as `stack.push(1)` does something."""
    return isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "func", None), ast.Attribute)


def _constants(node: ast.stmt) -> list[str]:
    """List the expected values that do not depend on the answer. An error in one of them is the test's fault."""
    if not (isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare)):
        return []
    sides = [node.test.left, *node.test.comparators]
    pure = {"int", "float", "str", "list", "tuple", "dict", "set", "range"}
    return [ast.unparse(side) for side in sides if not isinstance(side, ast.Constant) and loaded_names(side) <= pure]
