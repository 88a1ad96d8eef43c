"""Finds out whether the changed files compile, and their new imports exist.

The project's own interpreter or compiler is asked. Without one the grammar can only warn, since it may be out of date.
"""

import json
from dataclasses import dataclass
from typing import Literal

from edgecoder.core import codec
from edgecoder.core.task import Gate
from edgecoder.languages.interface import LoadingProbe
from edgecoder.languages.syntax import BadSyntax, parse_strictly
from edgecoder.repo.gates.reading import gate_from_problems
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.source import SourceFile, is_test
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.process import last_line

_SECONDS = 60
_MOST_QUOTED = 2000


@dataclass(frozen=True)
class _Findings:
    broken: dict[str, str]
    absent: list[tuple[str, str, str]]


async def syntax_and_imports(change: Change, workspace: Workspace) -> tuple[Gate, Gate]:
    runner = workspace.runner
    files = {runner.from_project(file.path): file for file in change.code if workspace.project.runs(file.path)}
    if probe := next(filter(None, (file.new.language.repo.loading for file in files.values())), None):
        probed = {given: file for given, file in files.items() if file.new.language.repo.loading}
        syntax, imports = await _probed(probe, probed, change, runner)
        rest = _parsed([file for file in files.values() if not file.new.language.repo.loading])
        return rest if syntax.status == "passed" and rest.status == "warning" else syntax, imports
    if files and (words := runner.toolchain.build_command(list(files))):
        return await _built(words, change, runner)
    return _parsed(change.code), Gate("imports", "skipped", "left to the tests")


def _parsed(files: list[FileChange]) -> Gate:
    for file in (file for file in files if not file.old.tree.has_error):
        try:
            parse_strictly(file.new.text, file.new.language.grammar)
        except BadSyntax as error:
            return Gate("syntax", "warning", f"{file.path}, {error}")
    return Gate("syntax", "passed") if files else Gate("syntax", "skipped", "left to the tests")


async def _built(words: list[str], change: Change, runner: CommandRunner) -> tuple[Gate, Gate]:
    run = await runner.run("syntax and imports", words, change.after.overlay)
    if run.outcome == "ok":
        return Gate("syntax", "passed"), Gate("imports", "passed")
    said = runner.brought.hidden_in(runner.relative(run.stdout) + run.stderr).strip()[:_MOST_QUOTED]
    before = await runner.run("the build, before the change", words, change.before.overlay)
    status: Literal["failed", "warning"] = "failed" if before.outcome == "ok" else "warning"
    detail = "it does not build" if before.outcome == "ok" else "it does not build, nor did it before"
    return Gate("syntax", status, f"{detail}: {said or run.outcome}"), Gate("imports", "skipped", "left to the build")


async def _probed(
    probe: LoadingProbe, files: dict[str, FileChange], change: Change, runner: CommandRunner
) -> tuple[Gate, Gate]:
    imports = [
        (given, *each)
        for given, file in files.items()
        for each in sorted(_imports(probe, file.new, change.after) - _imports(probe, file.old, change.before))
        if not is_test(file.path)  # a test runner has its own ways to find modules
    ]
    asked = json.dumps({"files": list(files), "imports": imports}).encode()
    words = [runner.toolchain.executable, str(runner.probes / probe.file)]
    run = await runner.run("syntax and imports", words, change.after.overlay, stdin=asked, seconds=_SECONDS)
    try:
        found = codec.load(_Findings, json.loads(last_line(run.stdout)))
    except (ValueError, RecursionError):
        cause = last_line(run.stderr) or "it ended the process"
        return Gate("syntax", "passed"), Gate("imports", "failed", f"loading the new imports failed: {cause}")
    broken = {
        files[given].path: problem
        for given, problem in found.broken.items()
        if given in files and not probe.needs_compiler(files[given].new.tree, problem)
    }
    absent = (
        f"{' has no '.join(filter(None, each[1:]))}{'' if each[2] else ' does not exist'}" for each in found.absent
    )
    return gate_from_problems("syntax", (f"{path}:{problem}" for path, problem in broken.items())), gate_from_problems(
        "imports", absent
    )


def _imports(probe: LoadingProbe, source: SourceFile, index: Index) -> set[tuple[str, str]]:
    """Return each imported module, with a name in it or "". An import under `try` or `if` may fail, and is left out."""
    return set(probe.imports(source.tree, source.path, index.paths))
