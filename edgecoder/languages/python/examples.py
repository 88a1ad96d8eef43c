"""Writes a task's examples as Python assertions."""

import ast
import re
from contextlib import suppress
from typing import ClassVar

from edgecoder.languages.examples import COMMON_FUNCTIONS, ExampleChecks
from edgecoder.languages.python.syntax import bound_in_python, loaded_names, parse_python
from edgecoder.languages.syntax import BadSyntax


class PythonExamples(ExampleChecks):
    spellings: ClassVar = {"true": "True", "false": "False", "null": "None", "none": "None"}

    def __init__(self, names: set[str]) -> None:
        super().__init__(names)
        self.script: list[str] = []  # doctests that depend on each other, in order
        self.variables: set[str] = set()
        self.has_checks = False

    def source(self) -> str:
        return "\n".join([*self.lines, *(self.script if self.has_checks else [])])

    def are_literals(self, arguments: str) -> bool:
        with suppress(BadSyntax, ValueError, TypeError, RecursionError):
            match parse_python(f"f({arguments}\n)", compiled=True).body:
                case [ast.Expr(value=ast.Call(func=ast.Name(), args=given, keywords=named))]:
                    values = [*given, *(keyword.value for keyword in named)]
                    elided = any(isinstance(n, ast.Constant) and n.value is ... for v in values for n in ast.walk(v))
                    for value in values:
                        ast.literal_eval(value)
                    return not elided
        return False

    def assertion(self, call: str, expected: str) -> str:
        if re.search(r"\d\.\d", expected):
            expected = f"_edgecoder.about({expected})"
        return f"assert ({call}) == ({expected})"

    def add_doctest(self, source: str, want: list[str]) -> bool:
        try:
            tree = parse_python(source, compiled=True)
        except BadSyntax:
            return False
        own = bound_in_python(tree)
        outside = loaded_names(tree) - own - self.variables - (COMMON_FUNCTIONS - self.names)
        if not all(self.may_call(name) and f"{name}(" in source for name in outside):
            return False
        is_lone_call = len(tree.body) == 1 and bool(outside) and not own and not loaded_names(tree) & self.variables
        line: str | None
        if not want:
            is_check = source.startswith("assert")
            line = source if is_check or not is_lone_call else None
        else:
            is_check = True
            is_expression = len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
            line = self._expectation(ast.unparse(tree), want) if is_expression else None
        if line is None:
            return False
        self.variables |= own
        if is_check and is_lone_call:
            self.lines[line] = None
        else:
            self.script.append(line)
            self.has_checks |= is_check
        return True

    def _expectation(self, source: str, want: list[str]) -> str | None:
        if want[0].startswith("Traceback"):
            raised = re.match(r"(?:\w+\.)*(\w+)(?::|$)", want[-1])
            return f"assert _edgecoder.raised(lambda: {source}) == {raised[1]!r}" if raised else None
        if source.startswith("print("):
            return f"assert _edgecoder.printed(lambda: {source}) == {want!r}"
        if re.fullmatch(r"[A-Za-z]\w*\(.+\)", want[0]) and len(want) == 1:
            return f"assert repr({source}) == {want[0]!r}"
        return self.expecting(source, want)
