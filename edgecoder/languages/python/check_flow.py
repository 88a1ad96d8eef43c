"""Resolves the names in Python tests, and finds which expressions may hold something that the answer made."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from edgecoder.languages.checks import reaching

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Walk the node, but not the definitions inside it."""
    waiting = [node]
    while waiting:
        yield (current := waiting.pop())
        if current is node or not isinstance(current, Definition):
            waiting += ast.iter_child_nodes(current)


def called_name(node: ast.AST | None) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


class Flow:
    """A symbol is a variable together with its scope. All attributes and methods of one name share a symbol."""

    def __init__(self, module: ast.Module, targets: Collection[str], aliases: Collection[str]) -> None:
        self.nodes = list(ast.walk(module))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.symbols: dict[ast.AST, str] = {}
        self._resolve(module, {})
        self.functions: dict[str, list[Function]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, Function):
                self.functions[self.symbols[node]].append(node)
        self.imported = {self.symbols[node] for node in self.nodes if isinstance(node, ast.alias)}

        sources: dict[str, set[str]] = defaultdict(set)
        for node in self.nodes:
            for receiver, value in self._transfers(node):
                sources[receiver] |= self.symbols_in(value)
        self.from_answer = reaching({*targets, *self._imported_from(aliases)}, sources)
        self.tainted = self.around(node for node, symbol in self.symbols.items() if symbol in self.from_answer)
        self.given_to_answer = {
            inner
            for call in self.nodes
            if isinstance(call, ast.Call) and call.func in self.tainted and not self.callees(call)
            for argument in (*call.args, *call.keywords)
            for inner in ast.walk(argument)
        }
        self.inputs = {self.symbols[node] for node in self.given_to_answer if isinstance(node, ast.Name)}

    def around(self, nodes: Iterable[ast.AST]) -> set[ast.AST]:
        """Return the nodes and all that enclose them, within their own function or class."""
        found: set[ast.AST] = set()
        for node in nodes:
            while node in self.parents and node not in found and not isinstance(node, Definition):
                found.add(node)
                node = self.parents[node]
        return found

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def function_of(self, node: ast.AST) -> Function | None:
        return next((above for above in self.ancestors(node) if isinstance(above, Function)), None)

    def symbols_in(self, node: ast.AST) -> set[str]:
        return {self.symbols[inner] for inner in own_nodes(node) if isinstance(inner, ast.Name | ast.Attribute)}

    def callees(self, call: ast.Call) -> list[Function]:
        """List the tests' own functions that the call may run. A method is known only by its name."""
        match call.func:
            case ast.Attribute(value=ast.Name() as owner) if self.symbols[owner] in self.imported:
                return []
        return self.functions.get(self.symbols.get(call.func, ""), [])

    def _resolve(self, scope: ast.AST, outer: dict[str, str]) -> None:
        nodes = [node for node in own_nodes(scope) if node is not scope]
        visible = outer
        if isinstance(scope, Function):
            shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
            visible = outer | {name: f"{id(scope)}:{name}" for name in set(map(_bound, nodes)) - shared}
        for node in nodes:
            if isinstance(node, ast.Attribute):
                self.symbols[node] = f".{node.attr}"
            elif name := node.id if isinstance(node, ast.Name) else _bound(node):
                is_member = isinstance(scope, ast.ClassDef) and isinstance(node, Definition)
                self.symbols[node] = f".{name}" if is_member else visible.get(name, name)
            if isinstance(node, Definition):
                self._resolve(node, visible)

    def _imported_from(self, aliases: Collection[str]) -> Iterator[str]:
        packages = {alias.partition(".")[0] for alias in aliases}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if (getattr(node, "module", None) or alias.name).partition(".")[0] in packages:
                        yield self.symbols[alias]

    def _transfers(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        """Yield each symbol that the node gives a value to, with the expression that the value comes from."""
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((symbol, value) for target in targets for symbol in self._stored_in(target))
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
                | ast.AsyncFor(target=target, iter=value)
                | ast.comprehension(target=target, iter=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                yield from ((symbol, value) for symbol in self._stored_in(target))
            case ast.Return(value=ast.expr() as value) | ast.Yield(value=ast.expr() as value):
                if function := self.function_of(node):
                    yield self.symbols[function], value
            case ast.arg(arg=name) if any(function.decorator_list for function in self.functions.get(name, ())):
                fixture = ast.Name(name)
                self.symbols[fixture] = name
                yield self.symbols[node], fixture
            case ast.Call():
                yield from self._passed(node)

    def _passed(self, call: ast.Call) -> Iterator[tuple[str, ast.AST]]:
        callees = self.callees(call)
        for function in callees:
            parameters = [*function.args.posonlyargs, *function.args.args]
            if isinstance(call.func, ast.Attribute) and parameters and parameters[0].arg in ("self", "cls"):
                del parameters[0]
            yield from zip(map(self.symbols.__getitem__, parameters), call.args, strict=False)
            yield from ((f"{id(function)}:{keyword.arg}", keyword.value) for keyword in call.keywords)
        if callees or not isinstance(self.parents[call], ast.Expr) or called_name(call).startswith("assert"):
            return
        # The call is made for its effect: `found.append(f(1))`, or `sort_in_place(items)`.
        for argument in call.args:
            yield from ((symbol, call.func) for symbol in self._stored_in(argument))
            if isinstance(call.func, ast.Attribute):
                yield from ((symbol, argument) for symbol in self._stored_in(call.func.value) - self.imported)

    def _stored_in(self, target: ast.AST) -> set[str]:
        match target:
            case ast.Name() | ast.Attribute():
                return {self.symbols[target]}
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return {symbol for part in parts for symbol in self._stored_in(part)}
            case ast.Subscript(value=whole) | ast.Starred(value=whole):
                return self._stored_in(whole)
        return set()


def _bound(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.alias(name=name, asname=alias):
            return alias or name.partition(".")[0]
    return ""
