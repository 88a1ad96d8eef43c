"""JavaScript, on Node.js."""

from pathlib import Path

from edgecoder.languages.interface import SolveLanguage, SolveSupport
from edgecoder.languages.javascript import calls, checks, examples, gate, interpreter, modules, repo, syntax
from edgecoder.languages.names import NAMES

_HERE = Path(__file__).parent
_HARNESS = ("run_checks", "answer", "assertions", "calls", "explain", "listeners", "node_test", "program", "tally")

_SOLVE = SolveSupport(
    telltale=r"^(?:function|const) \w++ ?[(=]|\bassert\.\w|console\.assert|===",
    assertion=r"assert[.(]|console\.assert\(",
    test_start=r"(?:test|it|describe)\(",
    stub_ending="\n}",
    stub_opening=lambda code: code[: code.rindex("}")].rstrip(),
    read_suite=checks.read_suite,
    examples=examples.JavaScriptExamples,
    outline=syntax.outline,
    fingerprint=syntax.fingerprint,
    demo_starts=("\nconsole.log(", "\nconsole.assert(", "\n// Example usage", "\n// Test case", "\n// Test the"),
    demo_names=frozenset({"console", "assert"}),
    test_modules=frozenset(),
    missing_import=modules.missing_import,
    objections=gate.objections,
    interpreter=interpreter.INTERPRETER,
    is_required=False,
    script_name=syntax.script_name,
    harness=tuple(_HERE / f"harness/{name}.js" for name in _HARNESS),
    for_harness=lambda code: code,
    lacks_module="but the sandbox has only Node's own modules. Run the code yourself.",
    calls=calls.SYNTAX,
)

LANGUAGE = SolveLanguage(
    name="javascript",
    title=NAMES["javascript"].title,
    fence_tags=("node", "jsx"),
    endings=("js", "mjs", "cjs", "jsx"),
    family_endings="[cm]?[jt]sx?",
    grammar=syntax.GRAMMAR,
    comment="//",
    function_keyword="function",
    variable_keywords="const|let|var",
    block_end="\n}",
    solve=_SOLVE,
    repo=repo.REPO,
)
