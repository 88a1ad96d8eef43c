"""Asks the project's own interpreter whether the changed files compile, and their new imports exist."""

import json
from dataclasses import dataclass

from edgecoder.core import codec
from edgecoder.core.task import Gate
from edgecoder.repo.gates.reading import gate_from_problems
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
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
        for each in sorted(_imports(file.new, change.after) - _imports(file.old, change.before))
        if not is_test(file.path)  # a test runner has its own ways to find modules
    ]
    probe = runner.probes / language.repo.loading_probe
    asked = json.dumps({"files": list(files), "imports": imports}).encode()
    words = [runner.toolchain.executable, str(probe)]
    run = await runner.run("syntax and imports", words, change.after.overlay, stdin=asked, seconds=_SECONDS)
    try:
        found = codec.load(_Findings, json.loads(last_line(run.stdout)))
    except (ValueError, RecursionError):
        cause = last_line(run.stderr) or "it ended the process"
        return Gate("syntax", "passed"), Gate("imports", "failed", f"loading the new imports failed: {cause}")
    broken = {
        files[given].path: problem
        for given, problem in found.broken.items()
        if given in files and not language.repo.needs_compiler(files[given].new.tree, problem)
    }
    absent = (
        f"{' has no '.join(filter(None, each[1:]))}{'' if each[2] else ' does not exist'}" for each in found.absent
    )
    return gate_from_problems("syntax", (f"{path}:{problem}" for path, problem in broken.items())), gate_from_problems(
        "imports", absent
    )


def _imports(source: SourceFile, index: Index) -> set[tuple[str, str]]:
    """Return each imported module, with a name in it or "". An import under `try` or `if` may fail, and is left out."""
    return set(source.language.repo.imports(source.tree, source.path, index.paths))
