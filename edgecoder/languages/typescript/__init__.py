"""TypeScript, for repositories. It shares JavaScript's toolchain, since one project may hold both."""

from dataclasses import replace

import tree_sitter
import tree_sitter_typescript

from edgecoder.languages.interface import Language
from edgecoder.languages.javascript import LANGUAGE as JAVASCRIPT

_JS = JAVASCRIPT.repo.outlining
_OUTLINING = replace(
    _JS,
    classes={*_JS.classes, "abstract_class_declaration"},
    holders={**_JS.holders, "public_field_definition": ("value",)},
    containers={*_JS.containers, "internal_module", "statement_block"},
    import_statement=rf"{_JS.import_statement}|export (?:type )?[{{*][^;]* from ",
)

LANGUAGE = Language(
    name="typescript",
    title="TypeScript",
    fence_tags=(JAVASCRIPT.name, *JAVASCRIPT.endings),
    endings=("ts", "mts", "cts", "tsx"),
    family_endings=JAVASCRIPT.family_endings,
    grammar=tree_sitter.Language(tree_sitter_typescript.language_typescript()),
    dialects={"tsx": tree_sitter.Language(tree_sitter_typescript.language_tsx())},
    comment=JAVASCRIPT.comment,
    function_keyword=JAVASCRIPT.function_keyword,
    variable_keywords=f"{JAVASCRIPT.variable_keywords}|interface|type|enum",
    block_end=JAVASCRIPT.block_end,
    # Node cannot check these files. The types gate finds broken code and absent imports.
    repo=replace(JAVASCRIPT.repo, outlining=_OUTLINING, loading=None),
)
