"""What a repository job needs to know about JavaScript."""

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from tree_sitter import Node

from edgecoder.languages.interface import Editing, LoadingProbe, Outlining, RepoSupport
from edgecoder.languages.javascript.references import files_for, is_typescript, names_for, references
from edgecoder.languages.javascript.syntax import required_module
from edgecoder.languages.javascript.toolchain import find_toolchain
from edgecoder.languages.syntax import is_guarded, line_of, text_of, walk
from edgecoder.languages.toolchain import ProjectTool, ToolFinding

_EXPORT = re.compile(r"^export (?:default )?")
_MEANT_EMPTY = re.compile(r"@\w*\.?(?:abstract|overload)|\bProtocol\b")


def _refit(old: list[str], code: str) -> str:
    if not (export := _EXPORT.match(old[0])):
        code = _EXPORT.sub("", code)
    elif not code.startswith("export "):
        code = export[0] + code
    is_in_object = old[-1].rstrip().endswith("},")
    return code.rstrip().rstrip(",;") + ",\n" if is_in_object else code


def _exported(code: str, name: str, text: str, path: str) -> str:
    code = code.removeprefix("export ")
    is_commonjs = re.search(r"\bexports\b", text) or path.endswith(".cjs")
    return f"{code}\nmodule.exports.{name} = {name};\n" if is_commonjs else f"export {code}"


def _may_be_empty(function: Node) -> bool:
    return text_of(function).startswith("constructor") or bool(_MEANT_EMPTY.search(text_of(function.parent)))


def _imports(root: Node, path: str, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Node cannot find a TypeScript file or an alias such as `@/sums`, so those are left to the tests."""
    for node in walk(root):
        if (module := required_module(node)) and not is_guarded(node) and not module.startswith(("@/", "~/")):
            files = files_for(os.path.join(os.path.dirname(path), module)) if module.startswith(".") else []
            if not any(is_typescript(each) for each in files if each in paths):
                yield module, ""


def _needs_compiler(root: Node, problem: str) -> bool:
    """Node cannot read JSX, nor a module that a bundler is meant to."""
    is_module = "outside a module" in problem or "token 'export'" in problem
    return not root.has_error and (is_module or any(node.type.startswith("jsx") for node in walk(root)))


def _test_name(stem: str, path: str, others: list[str]) -> str:
    return stem + (".spec" if any(".spec." in other for other in others) else ".test") + os.path.splitext(path)[1]


def _from_eslint(output: str) -> list[ToolFinding]:
    try:
        told = [(file["filePath"], message) for file in json.loads(output) for message in file["messages"]]
        return [(path, each["line"], each["message"]) for path, each in told if "line" in each]
    except (ValueError, LookupError, TypeError):
        return []


_DECLARATIONS = {"function_declaration", "method_definition"}
_VARIABLES = {"lexical_declaration", "variable_declaration"}

REPO = RepoSupport(
    outlining=Outlining(
        functions={
            *_DECLARATIONS,
            *("generator_function_declaration", "function_expression", "generator_function", "arrow_function"),
        },
        declarations=_DECLARATIONS,
        classes={"class_declaration", "class"},
        holders={
            "export_statement": ("declaration", "value"),
            "assignment_expression": ("right",),
            **dict.fromkeys(("variable_declarator", "pair", "field_definition"), ("value",)),
        },
        wrappers={*_VARIABLES, "expression_statement", "parenthesized_expression"},
        containers={"object", "if_statement", "else_clause", "try_statement"},
        bodies={"statement_block"},
        other_statements=_VARIABLES,
        untraced={"try_statement", "import_statement", "empty_statement"},
        strings={"string", "template_string"},
        name_noise=r"^(?:module\.)?exports\b\.?|\.prototype(?=\.)",
        body_start=lambda function, body: line_of(body) + 1,
        constructor="constructor",
        test_call=r"(?:\w+\.)?(?:it|test)(?:\.\w+)?",
        after_decorators="",
        main_guards=(),
        import_statement=r"import [^(]|(?:const|let|var) [^=]+= require\(",
        importing_line=r"import |.*\brequire\(",
    ),
    workflow=Editing(
        gap="\n",
        function_stops=("\n\nfunction ",),
        trivial_line=r"(?:let|var) \w+;?|\} else \{",
        builtin_names={"true", "false", "null", "undefined", "Math", "Number", "String", "typeof"},
        known_imports={},
        method_frames=(("class _ {\n", "\n}\n"), ("const _ = {\n", "\n}\n")),
        docstring_span=lambda lines: range(0),
        refit=_refit,
        drops_exports=lambda old, new: "exports" in old and "exports" not in new,
        exported=_exported,
        test_folder="test",
        test_name=_test_name,
        demo_line=r"console\.",
    ),
    project_markers=("package.json",),
    commands=r"\b(?:node|npm|npx|yarn|pnpm|bun|jest|mocha|vitest|tsc|tsx)\b",
    test_setup=r"(?:^|/)(?:[^/]*\.config|\.\w+rc|(?:jest|vitest)\.[^/]+|setupTests)\.[cm]?[jt]s$",
    dependency_lists=r"package\.json",
    generated_folders=("node_modules",),
    install_markers=(),
    declares_encoding=False,
    references=references,
    names_for=names_for,
    test_libraries=r"package:(?:node:test|(?:node:)?assert|chai|vitest|sinon|expect|nock|@(?:jest|testing-library))\b.*",
    runner_settings=r"(?:^|/)(?:package\.json|\.(?:mocha|babel|swc|npm|tap)rc[^/]*|[jt]sconfig[^/]*\.json"
    r"|(?:jest|vitest|babel)\.[^/]+\.json)$",
    find_toolchain=find_toolchain,
    probes=Path(__file__).with_name("probes"),
    covers_by_process=True,
    innermost_frame_last=False,
    no_module=r"Cannot find (?:module|package) '([^']+)'",
    no_name=(
        r"module '(?P<module>[^']+)' does not provide an export named '(?P<name>[\w$]+)'",
        r"(?P<name>[\w$]+) is not a (?:function|constructor)",
    ),
    imported_name=r"\{\s*([\w$]+)[^}]*\}[^\n]*/<stem>\b",
    standard_modules=(),
    environment={},
    chance=r"\b(?:random\w*|Date|performance|hrtime|setTimeout|setInterval|Worker|pid)\b",
    install_advice="Run `npm install`",
    tools=(
        ProjectTool("format", "prettier --stdin-filepath", r'^\.prettierrc|^prettier\.config\.|^\s*"prettier": *\{'),
        ProjectTool(
            "lint",
            "eslint --format=json",
            r'^\.eslintrc|^eslint\.config\.|^\s*"eslintConfig"',
            read_findings=_from_eslint,
        ),
        # Without -b, tsc checks nothing in a project that only refers to others.
        ProjectTool("types", "tsc -b --pretty false", r'"references": *\[\s*\{', takes_files=False),
        # Given files, tsc would ignore its tsconfig.json.
        ProjectTool("types", "tsc --noEmit --pretty false", r"^tsconfig\.json$", takes_files=False),
    ),
    settings_files=("package.json", "tsconfig.json"),
    loading=LoadingProbe(file="check_loading.cjs", imports=_imports, needs_compiler=_needs_compiler),
    signature_frame="function _{} {{}}",
    unwritten=r"throw new Error\(.*(?:not (?:yet )?implemented|todo).*",
    may_be_empty=_may_be_empty,
    steering=r"NODE_TEST_\w+|JEST_\w+|VITEST\w*|import\.meta\.vitest|node:test|process\.(?:exitCode|reallyExit|on)|process(?=\[)|require\.cache"
    r"|(?:node:)?assert(?:/strict)?(?=['\"])",
)
