"""Decides which of the names in Python tests stand for the answer."""

import ast
import builtins
import symtable
import sys
from dataclasses import dataclass

from edgecoder.languages.checks import broken_test, choose_targets
from edgecoder.languages.python.known_imports import KNOWN_IMPORTS
from edgecoder.languages.python.syntax import loaded_names
from edgecoder.languages.wording import Wording

_BUILTINS = frozenset(dir(builtins)) | {"__file__", "_edgecoder", "exit", "quit"}
_LIBRARIES = sys.stdlib_module_names | {"pytest"}
_USUAL_MODULE_NAMES = {"solution", "main", "answer", "candidate"}
_TEST_TOOLS = {"pytest": "approx raises", "unittest": "TestCase", "unittest.mock": "ANY AsyncMock MagicMock Mock patch"}
_FORGOTTEN = KNOWN_IMPORTS | {
    name: f"from {module} import {name}" for module, names in _TEST_TOOLS.items() for name in names.split()
}


@dataclass(frozen=True)
class TestNames:
    targets: tuple[str, ...]
    aliases: set[str]  # module names that stand for the answer
    libraries: set[str]  # modules used without an import


def read_names(module: ast.Module, wording: Wording) -> TestNames:
    nodes = list(ast.walk(module))
    called = {n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)}
    members: dict[str, set[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
            members.setdefault(owner, set()).add(node.attr)
    taken = _imports(nodes, members, called)
    unbound = _unbound(module)
    libraries = (unbound & _LIBRARIES & members.keys()) - called
    undefined = unbound - _BUILTINS - libraries

    asked_for = set(wording.signatures)
    foreign = {name: names for name, names in taken.items() if name.partition(".")[0] not in _LIBRARIES}
    aliases = {name for name, names in foreign.items() if name in _USUAL_MODULE_NAMES or names & asked_for}
    if any("*" in names for name, names in taken.items() if name not in foreign):
        undefined &= wording.words  # the rest may come from `from math import *`
    if not aliases and not undefined:
        likely = {name for name, names in foreign.items() if names & wording.words} or set(foreign)
        aliases = likely if len(likely) == 1 else set()
    aliases |= {name for name, names in foreign.items() if "*" in names and not aliases}
    imported = {name for alias in aliases for name in foreign[alias]} - {"*"}

    for name in sorted((undefined & _FORGOTTEN.keys()) - wording.words):
        if (undefined | imported) & wording.words:
            raise broken_test(f"nothing defines {name}. Add `{_FORGOTTEN[name]}`, or ask for {name} in the task.")
    # An assertion about nothing but `sum` is about the `sum` that the task asks for.
    asserted = [loaded_names(node) for node in nodes if isinstance(node, ast.Assert)]
    shadowed = {node.name for node in module.body if isinstance(node, ast.FunctionDef)} & asked_for
    for names in asserted:
        if names & shadowed and names - shadowed <= _BUILTINS:
            raise broken_test(
                f"the tests define {min(names & shadowed)} themselves. Remove it, so that the answer's is used."
            )
    own = {name for names in asserted if names <= _BUILTINS for name in names} if imported or undefined else unbound
    imported |= own & unbound & called & asked_for
    return TestNames(choose_targets(undefined, called, imported, wording), aliases, libraries)


def _dotted(node: ast.expr, depth: int = 6) -> str | None:
    if isinstance(node, ast.Attribute) and depth and (owner := _dotted(node.value, depth - 1)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _imports(nodes: list[ast.AST], members: dict[str, set[str]], called: set[str]) -> dict[str, set[str]]:
    """Map each imported module to the names taken from it."""
    taken: dict[str, set[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                taken.setdefault(alias.name, set()).update(members.get(alias.asname or alias.name, ()))
        elif isinstance(node, ast.ImportFrom):
            node.module, node.level = ("solution" if node.level else node.module), 0
            for alias in node.names:
                local = alias.asname or alias.name
                if local in members and local not in called and alias.name.islower():  # `from package import module`
                    taken.setdefault(f"{node.module}.{alias.name}", set()).update(members[local])
                else:
                    taken.setdefault(str(node.module), set()).add(alias.name)
    return taken


def _unbound(module: ast.Module) -> set[str]:
    """Find the names that are looked up globally and that nothing there binds."""
    top = symtable.symtable(ast.unparse(module), "tests", "exec")
    used: set[str] = set()
    bound: set[str] = set()
    waiting = [top]
    while waiting:
        table = waiting.pop()
        waiting += table.get_children()
        for symbol in table.get_symbols():
            if table is top or symbol.is_global():
                (bound if symbol.is_assigned() or symbol.is_imported() else used).add(symbol.get_name())
    return (used - bound) & loaded_names(module)
