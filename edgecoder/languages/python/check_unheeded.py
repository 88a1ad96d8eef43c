"""Finds the comparisons of the answer that no assertion depends on, such as `print(f(2) == 4)`.

A difference found by one of them may be a wrong answer or may be expected, so it leaves the answer unchecked.
"""

import ast

from edgecoder.languages.python.check_assertions import AssertionSites, prints
from edgecoder.languages.python.check_flow import Flow, called_name


def unheeded_comparisons(flow: Flow, assertions: AssertionSites) -> set[ast.AST]:
    printed = {inner for node in flow.nodes if prints(node) for inner in ast.walk(node)}
    unused = printed | set(map(_discarded, flow.nodes))
    heeded = {
        symbol
        for node, symbol in flow.symbols.items()
        if isinstance(getattr(node, "ctx", None), ast.Load) and node not in unused
    }

    def only_reports(node: ast.AST) -> bool:
        match node:
            case (
                ast.Assign(targets=[ast.Name() as kept])
                | ast.AugAssign(target=ast.Name() as kept)
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name() as kept, attr="append")))
            ):
                return flow.symbols[kept] not in heeded and flow.symbols[kept] not in flow.inputs
        return prints(node) or isinstance(node, ast.Pass) or called_name(getattr(node, "value", None)) == "warn"

    def goes_nowhere(node: ast.AST) -> bool:
        match above := flow.parents[node]:
            case ast.If(body=body, orelse=orelse):
                return above not in assertions.holding and all(map(only_reports, [*body, *orelse]))
            case ast.Return():
                function = flow.function_of(above)
                if function is None or function.decorator_list or function.name.startswith("__"):
                    return False  # it may be called without being named
                return flow.symbols[function] not in heeded and not isinstance(flow.parents[function], ast.ClassDef)
            case ast.Call():
                return node in printed or only_reports(flow.parents[above])
        return node in printed or only_reports(above)

    return {node for node in flow.nodes if _is_equality(node) and node in flow.tainted and goes_nowhere(node)}


def _is_equality(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq)


def _discarded(node: ast.AST) -> ast.AST | None:
    """Return the list that a statement only adds to, or the function whose result it drops."""
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=used, attr="append") | used)):
            return used
    return None
