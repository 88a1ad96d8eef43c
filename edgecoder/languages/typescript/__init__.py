"""TypeScript. `solve` erases its types and runs it as JavaScript.

Repositories share JavaScript's toolchain, since one project may hold both.
"""

from dataclasses import replace

import tree_sitter
import tree_sitter_typescript

from edgecoder.languages.interface import SolveLanguage, TypeChecker
from edgecoder.languages.javascript import LANGUAGE as JAVASCRIPT
from edgecoder.languages.names import NAMES
from edgecoder.languages.typescript import on_node, parsing, syntax, tsc, type_check

_SOLVE = replace(
    JAVASCRIPT.solve,
    telltale=r"^(?:export )?(?:(?:async )?function \w++(?:<\w|\(\w++\??: )|interface \w++ \{)",
    stub_opening=syntax.stub_opening,
    read_suite=on_node.read_suite,
    outline=syntax.outline,
    fingerprint=syntax.fingerprint,
    missing_import=on_node.missing_import,
    objections=on_node.objections,
    script_name=on_node.script_name,
    for_harness=on_node.as_javascript,
    lacks_module="but the sandbox has only Node's own modules, and no compiler. Run the code yourself.",
    type_checker=TypeChecker(find=tsc.find_tsc, errors=type_check.type_errors),
)

_JS = JAVASCRIPT.repo.outlining
_OUTLINING = replace(
    _JS,
    classes={*_JS.classes, "abstract_class_declaration"},
    holders={**_JS.holders, "public_field_definition": ("value",)},
    containers={*_JS.containers, "internal_module", "statement_block"},
    import_statement=rf"{_JS.import_statement}|export (?:type )?[{{*][^;]* from ",
)

LANGUAGE = SolveLanguage(
    name="typescript",
    title=NAMES["typescript"].title,
    fence_tags=(JAVASCRIPT.name, *JAVASCRIPT.endings),
    endings=("ts", "mts", "cts", "tsx"),
    family_endings=JAVASCRIPT.family_endings,
    grammar=parsing.GRAMMAR,
    dialects={"tsx": tree_sitter.Language(tree_sitter_typescript.language_tsx())},
    comment=JAVASCRIPT.comment,
    function_keyword=JAVASCRIPT.function_keyword,
    variable_keywords=f"{JAVASCRIPT.variable_keywords}|interface|type|enum",
    block_end=JAVASCRIPT.block_end,
    solve=_SOLVE,
    # Node cannot check these files. The types gate finds broken code and absent imports.
    repo=replace(JAVASCRIPT.repo, outlining=_OUTLINING, loading=None),
)
