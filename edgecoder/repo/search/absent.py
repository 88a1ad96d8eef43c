"""What a failure says is missing: a function that has yet to be written, or a package that is not installed."""

import difflib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from edgecoder.repo.goal import Goal
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_product, is_test
from edgecoder.repo.workspace.workspace import Workspace

_NO_MODULE = re.compile(
    r"No module named '?([\w.]+)|Cannot find (?:module|package) '([^']+)'|(\S+): (?:command )?not found"
)
_NO_NAME = (
    r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'",
    r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"module '(?P<module>[^']+)' does not provide an export named '(?P<name>[\w$]+)'",
    r"'(?P<owner>\w+)' (?:object )?has no attribute '(?P<name>\w+)'",
    r"(?P<name>[\w$]+) is not a (?:function|constructor)",
)
_LISTS_OF_NEEDS = re.compile(r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|[^/]*requirements[^/]*\.txt|package\.json)$")


def missing_package(failures: Sequence[TestOutcome], goal: Goal, workspace: Workspace) -> str | None:
    """One without which none of these can run. A misspelt import in the code is a bug, not a missing package."""
    index, found = workspace.index, [_NO_MODULE.search(failure.message) for failure in failures]
    for failure, match in zip(failures, found, strict=True) if all(found) else ():
        name = next(filter(None, match.groups())) if match else ""
        if _file_for(name, failure, goal, workspace) or name.startswith("."):
            continue
        top = name.partition(".")[0]
        declared = "".join(index.text(path) for path in index.paths if _LISTS_OF_NEEDS.search(path)).lower()
        by_code = any(path in index.paths and is_product(path) for path, _ in failure.frames)
        is_declared = re.search(rf"{re.escape(top.lower()).replace('_', '[-_]')}\b", declared)
        if is_declared or not by_code or not _resembles_standard(top):
            return top
    return None


def _resembles_standard(name: str) -> bool:
    return bool(difflib.get_close_matches(name, sys.stdlib_module_names, n=1, cutoff=0.8))


def place_to_add(failure: TestOutcome, goal: Goal, workspace: Workspace, index: Index) -> Place | None:
    if missing := _NO_MODULE.search(failure.message):
        module = missing[1] or missing[2] or ""
        path, names = _file_for(module, failure, goal, workspace), _taken_from(module, index.text(failure.path))
        name = next(iter(names), goal.new_name)
        return Place(path, name, "new", 1, 0) if path and name and path not in index.paths else None
    found = next(filter(None, (re.search(pattern, failure.message) for pattern in _NO_NAME)), None)
    said = found.groupdict() if found else {}
    if not found or not re.search(rf"\b{re.escape(said['name'])}\b", index.text(failure.path) + goal.text):
        return None
    name, owner = said["name"], said.get("owner")
    if owner or ("module" not in said and f".{name}(" in index.text(failure.path)):
        classes = [owner] if owner else re.findall(r"\bnew ([A-Z][\w$]*)", index.text(failure.path))
        for declared in (place for each in classes for place in index.defining(each)):
            members = [each for each in index.places(declared.path) if each.name.startswith(f"{declared.name}.")]
            if members and f".{name}(" in index.text(failure.path) and name not in (each.own_name for each in members):
                return replace(members[-1], name=f"{declared.name}.{name}", kind="new", start=members[-1].end + 1)
        if owner:
            return None
    modules = [said["module"]] if "module" in said else re.findall(r"""["'](\.[^"']*)["']""", index.text(failure.path))
    paths = [path for module in modules if (path := _file_for(module, failure, goal, workspace)) in index.paths]
    is_written = any(place.own_name == name for path in paths for place in index.places(path))
    return at_the_end(paths[0], name, index) if paths and not is_written else None


def at_the_end(path: str, name: str, index: Index) -> Place:
    source = index.source(path)
    lines = source.lines if source else []
    main = next((at for at, line in enumerate(lines) if line.startswith("if __name__")), len(lines))
    while 0 < main < len(lines) and not lines[main - 1].strip():
        main -= 1
    return Place(path, name, "new", main + 1, main)


def _taken_from(module: str, test: str) -> list[str]:
    stem = re.escape(re.split(r"[./]", re.sub(r"\.[cm]?js$", "", module))[-1])
    forms = rf"{stem} import \(?\s*(\w+)|\{{\s*([\w$]+)[^}}]*\}}[^\n]*/{stem}\b|\b{stem}\.(\w+)\("
    return [next(filter(None, groups)) for groups in re.findall(forms, test)]


def _file_for(module: str, failure: TestOutcome, goal: Goal, workspace: Workspace) -> str | None:
    """Where the repository has that module, or would have it. None for another project's."""
    paths = workspace.index.paths
    if workspace.project.language == "javascript":
        near = os.path.join(os.path.dirname(failure.path), module) if module.startswith(".") else module
        base = os.path.normpath(near)
        choices = [os.path.normpath(base + ending) for ending in ("", ".js", ".mjs", ".cjs", "/index.js")]
        is_ours = (module.startswith(".") or is_product(module)) and not base.startswith(("..", "/"))
        path = next((each for each in choices if each in paths), base if is_product(base) else f"{base}.js")
        return path if is_ours and is_product(path) else None
    parts = module.split(".")
    roots = [root for root in workspace.runner.toolchain.import_roots if not os.path.isabs(root)]
    bases = [os.path.normpath(os.path.join(root, *parts)) for root in roots]
    if found := next((p for base in bases for p in (f"{base}.py", f"{base}/__init__.py") if p in paths), None):
        return found
    folders = {os.path.dirname(path) for path in paths if not is_test(path)}
    is_asked_for = re.search(rf"\b{re.escape(module)}\.py\b", goal.text) or (
        re.search(rf"\b{re.escape(module)}\b", goal.text) and goal.intent == "feature"
    )
    fitting = (f"{base}.py" for base in bases if (os.path.dirname(base) in folders if parts[1:] else is_asked_for))
    return next(filter(is_product, fitting), None)
