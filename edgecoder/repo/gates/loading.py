"""Whether the changed files compile, and their new imports exist, by the project's own interpreter."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from edgecoder.core import codec
from edgecoder.core.task import Gate
from edgecoder.languages.javascript.syntax import required_module
from edgecoder.languages.syntax import field, text_of, walk
from edgecoder.repo.gates.reading import verdict
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import parse
from edgecoder.repo.workspace.source import SourceFile, is_test
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.process import last_line

_SECONDS = 60


@dataclass(frozen=True)
class _Findings:
    broken: dict[str, str]
    absent: list[tuple[str, str, str]]


async def syntax_and_imports(change: Change, workspace: Workspace) -> tuple[Gate, Gate]:
    runner, language = workspace.runner, workspace.project.language
    files = {runner.from_project(file.path): file for file in change.code if file.new.language == language}
    imports = [
        (given, *each)
        for given, file in files.items()
        for each in sorted(set(_imports(file.new, change.after)) - set(_imports(file.old, change.before)))
        if not is_test(file.path)  # a test runner has its own ways to find modules
    ]
    probe = runner.probes / ("check_loading.py" if language == "python" else "check_loading.cjs")
    asked = json.dumps({"files": list(files), "imports": imports}).encode()
    words = [runner.toolchain.executable, str(probe)]
    run = await runner.run("syntax and imports", words, change.after.overlay, stdin=asked, seconds=_SECONDS)
    try:
        found = codec.load(_Findings, json.loads(last_line(run.stdout)))
    except (ValueError, RecursionError):
        cause = last_line(run.stderr) or "it ended the process"
        return Gate("syntax", "passed"), Gate("imports", "failed", f"loading the new imports failed: {cause}")
    # Node cannot read JSX, nor a module that a bundler is meant to.
    broken = {
        files[given].path: problem
        for given, problem in found.broken.items()
        if given in files and (language == "python" or not _needs_a_compiler(files[given].new, problem))
    }
    absent = (
        f"{' has no '.join(filter(None, each[1:]))}{'' if each[2] else ' does not exist'}" for each in found.absent
    )
    return verdict("syntax", (f"{path}:{problem}" for path, problem in broken.items())), verdict("imports", absent)


def _needs_a_compiler(source: SourceFile, problem: str) -> bool:
    root = parse(source.text, "javascript")
    is_module = "outside a module" in problem or "token 'export'" in problem
    return not root.has_error and (is_module or any(node.type.startswith("jsx") for node in walk(root)))


def _imports(source: SourceFile, index: Index) -> Iterator[tuple[str, str]]:
    """Each a module, and a name in it or none. One under `try` or `if` may rightly be absent."""
    for node in walk(parse(source.text, source.language)):
        if source.language == "javascript":
            if (module := required_module(node)) and not _is_guarded(node):
                yield module, ""
        elif node.type in ("import_statement", "import_from_statement") and not _is_guarded(node):
            names = [field(each, "name") or text_of(each) for each in node.children_by_field_name("name")]
            if node.type == "import_statement":
                yield from ((name, "") for name in names if not _is_beside(name, source, index))
            elif not _is_beside(module := _absolute(field(node, "module_name"), source.path, index), source, index):
                yield from ((module, name) for name in names or [""])


def _is_beside(module: str, source: SourceFile, index: Index) -> bool:
    """A script imports its neighbours by their bare names."""
    folder = os.path.dirname(source.path)
    is_script = folder and f"{folder}/__init__.py" not in index.paths
    return not module or bool(is_script and f"{folder}/{module}.py" in index.paths)


def _is_guarded(node: Node) -> bool:
    around = node.parent
    while around and around.type not in ("try_statement", "if_statement", "function_definition"):
        around = around.parent
    return around is not None and around.type != "function_definition"


def _absolute(module: str, path: str, index: Index) -> str:
    name = module.lstrip(".")
    if name == module:
        return module
    folder, package = os.path.dirname(path), list[str]()
    while f"{folder}/__init__.py" in index.paths:
        folder, part = os.path.split(folder)
        package.insert(0, part)
    package = package[: max(0, len(package) + 1 - (len(module) - len(name)))]
    return ".".join(filter(None, [*package, name])) if package else ""
