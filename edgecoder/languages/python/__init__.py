"""Python."""

import ast
from pathlib import Path

import tree_sitter
import tree_sitter_python

from edgecoder.languages.interface import SolveLanguage, SolveSupport
from edgecoder.languages.names import NAMES
from edgecoder.languages.python import calls, checks, examples, gate, interpreter, known_imports, repo, syntax

_HERE = Path(__file__).parent
_HARNESS = ("run_checks", "tally", "pytest_run", "blame", "script_run", "stand_in", "values", "witness", "calls")

_SOLVE = SolveSupport(
    telltale="",
    assertion=r"assert[ .(]|with pytest\.raises\(",
    test_start=r"(?:async )?def test|class Test",
    stub_ending="\n    pass",
    stub_opening=syntax.stub_opening,
    read_suite=checks.read_suite,
    examples=examples.PythonExamples,
    outline=syntax.outline,
    fingerprint=lambda code: ast.dump(syntax.parse_python(code)),
    demo_starts=("\nif __name__", "\nprint(", "\nassert ", "\n# Example usage", "\n# Test case", "\n# Test the"),
    demo_names=frozenset({"print", "input", "assert", "__name__"}),
    test_modules=frozenset({"unittest", "pytest", "doctest", "timeit"}),
    missing_import=known_imports.missing_import,
    objections=gate.objections,
    interpreter=interpreter.INTERPRETER,
    is_required=True,
    script_name=lambda code: "main.py",
    harness=tuple(_HERE / f"harness/{name}.py" for name in _HARNESS),
    for_harness=lambda code: code,
    lacks_module="which the sandbox lacks. Pass --python with an interpreter that has it.",
    calls=calls.SYNTAX,
)

LANGUAGE = SolveLanguage(
    name="python",
    title=NAMES["python"].title,
    fence_tags=("python3",),
    endings=("py",),
    family_endings="py",
    grammar=tree_sitter.Language(tree_sitter_python.language()),
    comment="#",
    function_keyword="def",
    variable_keywords="",
    block_end="",
    solve=_SOLVE,
    repo=repo.REPO,
)
