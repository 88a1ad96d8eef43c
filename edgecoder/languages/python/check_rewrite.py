"""Rewrites a test so that a failure explains itself, and a value equal to everything is caught."""

import ast

from edgecoder.languages.checks import short


def rewrite(statement: ast.stmt) -> str:
    """Changes the statement in place. `_edgecoder` is the harness's `Witness`."""
    return ast.unparse(_Rewriter().visit(statement))


def _witness(method: str, *arguments: ast.expr | str | bool) -> ast.expr:
    values = [given if isinstance(given, ast.expr) else ast.Constant(given) for given in arguments]
    return ast.Call(ast.Attribute(ast.Name("_edgecoder", ast.Load()), method, ast.Load()), values, [])


def _screened(value: ast.expr) -> ast.expr:
    return value if isinstance(value, ast.Constant | ast.Starred) else _witness("screen", value)


class _Rewriter(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        source = short(ast.unparse(node.test))
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
                flipped = isinstance(right, ast.Call) and not isinstance(left, ast.Call | ast.Name)
                subject = right if flipped else left
                verb = "returned" if isinstance(subject, ast.Call | ast.Await) else "was"
                told = f"{short(ast.unparse(subject))} {verb}"
                method = "equal" if isinstance(node.test.ops[0], ast.Eq) else "same"
                test = _witness(method, self.visit(left), self.visit(right), flipped)
                reason = _witness("mismatch", told, *filter(None, [node.msg]))
            case _:
                test = _witness("noted", self.visit(node.test))
                reason = _witness("untrue", source, *filter(None, [node.msg]))
        return ast.copy_location(ast.Assert(test, reason), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        return ast.Compare(_screened(node.left), node.ops, [_screened(value) for value in node.comparators])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr.startswith("assert"):
            node.args = [_screened(argument) for argument in node.args]
            return _witness("noted", node)
        return node
