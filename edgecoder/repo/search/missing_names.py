"""Reads what a failure says is missing: a function that has yet to be written, or a package that is not installed."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from edgecoder.languages.registry import LANGUAGES, in_any_language, language_of
from edgecoder.repo.goal import Goal
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_product
from edgecoder.repo.workspace.workspace import Workspace

_NO_MODULE = re.compile(
    in_any_language(lambda language: language.repo.no_module) + r"|(?P<command>\S+): (?:command )?not found"
)
_NO_NAME = [pattern for language in LANGUAGES.values() for pattern in language.repo.no_name]
_DEPENDENCY_LISTS = re.compile(rf"(?:^|/){in_any_language(lambda language: language.repo.dependency_lists)}$")
_STANDARD_MODULES = {name for language in LANGUAGES.values() for name in language.repo.standard_modules}


def missing_package(failures: Sequence[TestOutcome], goal: Goal, workspace: Workspace) -> str | None:
    """Name a package without which none of these tests can run. A misspelt import in the code does not count."""
    index, found = workspace.index, [_NO_MODULE.search(failure.message) for failure in failures]
    for failure, match in zip(failures, found, strict=True) if all(found) else ():
        name = next(filter(None, match.groups())) if match else ""
        if _file_for(name, failure, goal, workspace) or name.startswith("."):
            continue
        top = name if "/" in name else name.partition(".")[0]
        declared = "".join(index.text(path) for path in index.paths if _DEPENDENCY_LISTS.search(path)).lower()
        by_code = any(path in index.paths and is_product(path) for path, _ in failure.frames)
        is_declared = re.search(rf"{re.escape(top.lower()).replace('_', '[-_]')}\b", declared)
        if is_declared or not by_code or not difflib.get_close_matches(top, _STANDARD_MODULES, n=1, cutoff=0.8):
            return top
    return None


def place_to_add(failure: TestOutcome, goal: Goal, workspace: Workspace, index: Index) -> Place | None:
    if missing := _NO_MODULE.search(failure.message):
        module = "" if missing["command"] else next(filter(None, missing.groups()))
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
    lines, guards = (source.lines, source.language.repo.outlining.main_guards) if source else ([], ())
    main = next((at for at, line in enumerate(lines) if line.startswith(guards)), len(lines))
    while 0 < main < len(lines) and not lines[main - 1].strip():
        main -= 1
    return Place(path, name, "new", main + 1, main)


def _taken_from(module: str, test: str) -> list[str]:
    is_file = "/" in module and language_of(module)
    stem = re.escape(re.split(r"[./]", module.rpartition(".")[0] if is_file else module)[-1])
    imported = in_any_language(lambda language: language.repo.imported_name).replace("<stem>", stem)
    forms = rf"{imported}|\b{stem}\.(\w+)\("
    return [next(filter(None, groups)) for groups in re.findall(forms, test)]


def _file_for(module: str, failure: TestOutcome, goal: Goal, workspace: Workspace) -> str | None:
    is_feature = goal.intent == "feature"
    return workspace.runner.toolchain.module_file(module, failure.path, workspace.index, goal.text, is_feature)
