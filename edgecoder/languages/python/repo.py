"""What a repository job needs to know about Python."""

import builtins
import keyword
import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from tree_sitter import Node

from edgecoder.languages.interface import Editing, LoadingProbe, Outlining, RepoSupport
from edgecoder.languages.python.installs import PROJECT_MARKERS
from edgecoder.languages.python.interpreter import ENVIRONMENT
from edgecoder.languages.python.known_imports import KNOWN_IMPORTS
from edgecoder.languages.python.references import names_for, references
from edgecoder.languages.python.toolchain import find_toolchain
from edgecoder.languages.syntax import field, is_docstring, is_guarded, last_line_of, statements, text_of, walk
from edgecoder.languages.toolchain import ProjectTool

_RUFF = r"^\.?ruff\.toml$|^\[tool\.ruff[].]"
_DOCSTRING = re.compile(r"""\s*[rRuU]?["']""")
_MEANT_EMPTY = re.compile(r"@\w*\.?(?:abstract|overload)|\bProtocol\b")


def _body_start(function: Node, body: Node) -> int:
    inside = statements(body)
    if inside and is_docstring(inside[0]):
        return last_line_of(inside[0]) + 1
    return last_line_of(next(child for child in function.children if child.type == ":")) + 1


def _docstring_span(lines: list[str]) -> range:
    header = next((at for at, line in enumerate(lines) if re.search(r":\s*(?:#.*)?$", line)), len(lines))
    first = next((at for at in range(header + 1, len(lines)) if _DOCSTRING.match(lines[at])), len(lines))
    return range(first, len(lines))


def _with_decorators(old: list[str], code: str) -> str:
    if code.lstrip().startswith("@"):
        return code
    return "".join(old[: next(at for at, line in enumerate(old) if re.match(r"\s*(?:async\s+)?def\b", line))]) + code


def _may_be_empty(function: Node) -> bool:
    around = function.parent
    owner = around.parent if around and around.type == "block" else around
    return bool(_MEANT_EMPTY.search(text_of(owner).partition("def ")[0]))


def _imports(root: Node, path: str, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    for node in walk(root):
        if node.type in ("import_statement", "import_from_statement") and not is_guarded(node, "function_definition"):
            names = [field(each, "name") or text_of(each) for each in node.children_by_field_name("name")]
            if node.type == "import_statement":
                yield from ((name, "") for name in names if not _is_beside(name, path, paths))
            elif not _is_beside(module := _absolute(field(node, "module_name"), path, paths), path, paths):
                yield from ((module, name) for name in names or [""])


def _is_beside(module: str, path: str, paths: Collection[str]) -> bool:
    """A script imports its neighbours by their bare names."""
    folder = os.path.dirname(path)
    is_script = folder and f"{folder}/__init__.py" not in paths
    return not module or bool(is_script and f"{folder}/{module}.py" in paths)


def _absolute(module: str, path: str, paths: Collection[str]) -> str:
    name = module.lstrip(".")
    if name == module:
        return module
    folder, package = os.path.dirname(path), list[str]()
    while f"{folder}/__init__.py" in paths:
        folder, part = os.path.split(folder)
        package.insert(0, part)
    package = package[: max(0, len(package) + 1 - (len(module) - len(name)))]
    return ".".join(filter(None, [*package, name])) if package else ""


REPO = RepoSupport(
    outlining=Outlining(
        functions={"function_definition"},
        declarations={"function_definition"},
        classes={"class_definition"},
        holders={"decorated_definition": ("definition",), "pair": ("value",)},
        wrappers={"expression_statement", "parenthesized_expression"},
        containers={"if_statement", "else_clause", "try_statement", "block"},
        bodies={"block", "function_definition", "class_definition", "decorated_definition"},
        other_statements={"elif_clause"},
        untraced={"global_statement", "nonlocal_statement", "try_statement", "import_statement"},
        strings={"string"},
        name_noise="",
        body_start=_body_start,
        constructor="__init__",
        test_call="",
        after_decorators="(?:async )?def ",
        main_guards=("if __name__",),
        import_statement=r"(?:from [\w.]+ )?import [^(]",
        importing_line="import |from ",
    ),
    workflow=Editing(
        gap="\n\n",
        function_stops=("\n{indent}def ", "\n\n\n", "\n\n#"),
        trivial_line="else:|try:|finally:|pass",
        builtin_names={*dir(builtins), *keyword.kwlist},
        known_imports=KNOWN_IMPORTS,
        method_frames=(),
        docstring_span=_docstring_span,
        refit=_with_decorators,
        drops_exports=lambda old, new: False,
        exported=lambda code, name, text, path: code,
        test_folder="tests",
        test_name=lambda stem, path, others: f"test_{stem}.py",
        demo_line=r"if __name__|print\(",
    ),
    project_markers=PROJECT_MARKERS,
    commands=r"\b(?:python[\d.]*|pytest|unittest)\b",
    test_setup=r"^setup\.py$|(?:^|/)(?:noxfile|(?:site|user)customize)\.py$",
    dependency_lists=r"pyproject\.toml|setup\.(?:py|cfg)|[^/]*requirements[^/]*\.txt",
    generated_folders=("__pycache__",),
    install_markers=("pyvenv.cfg",),
    declares_encoding=True,
    references=references,
    names_for=names_for,
    test_libraries=r"_?pytest\w*|unittest|mock|hypothesis|factory|faker|freezegun|hamcrest|\w+\.testing",
    runner_settings=r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|pyproject\.toml|(?:setup|unittest)\.cfg|tox\.ini|pyvenv\.cfg)$"
    r"|\.(?:pth|pyc|so)$|\.(?:dist|egg)-info/",
    find_toolchain=find_toolchain,
    probes=Path(__file__).with_name("probes"),
    covers_by_process=False,
    innermost_frame_last=True,
    no_module=r"No module named '?([\w.]+)",
    no_name=(
        r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'",
        r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
        r"'(?P<owner>\w+)' (?:object )?has no attribute '(?P<name>\w+)'",
    ),
    imported_name=r"<stem> import \(?\s*(\w+)",
    standard_modules=sys.stdlib_module_names,
    environment=ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"},
    chance=r"\b(?:random|secrets|urandom|uuid[14]|time|now|today|utcnow|threading|concurrent|multiprocessing|asyncio"
    r"|getpid|hypothesis)\b",
    install_advice="Install it, or pass --python with an interpreter that has it",
    tools=(
        ProjectTool("format", "black -q - --stdin-filename", r"^\[tool\.black]"),
        ProjectTool("format", "ruff format --no-cache --force-exclude - --stdin-filename", _RUFF),
        ProjectTool("lint", "ruff check --no-cache --no-fix --force-exclude --output-format=concise", _RUFF),
        ProjectTool("lint", "flake8 --format=default", r"^\.flake8$|^\[flake8]"),
        ProjectTool("types", "mypy --no-pretty --cache-dir=/dev/null", r"^\.?mypy\.ini$|^\[(?:tool\.)?mypy]"),
    ),
    settings_files=("pyproject.toml", "setup.cfg", "tox.ini"),
    loading=LoadingProbe(file="check_loading.py", imports=_imports, needs_compiler=lambda root, problem: False),
    signature_frame="def _{}: pass",
    unwritten=r"pass|\.\.\.|raise NotImplemented.*",
    may_be_empty=_may_be_empty,
    steering=r"_?pytest|unittest|SkipTest|PYTEST_\w+|os\._exit|sys\.(?:modules|settrace|_getframe)"
    r"|inspect\.(?:stack|currentframe)|builtins|atexit",
)
