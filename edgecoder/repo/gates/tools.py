"""The project's own formatter, linter and type checker. Only what a change adds counts against it."""

import re
from collections import Counter
from dataclasses import dataclass, field

from edgecoder.core.task import Gate
from edgecoder.languages.toolchain import ProjectTool, ToolFinding
from edgecoder.repo.gates.reading import gate_from_problems
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.process import last_line


@dataclass
class Tools:
    workspace: Workspace
    _before: dict[tuple[ProjectTool, tuple[str, ...]], list[ToolFinding] | None] = field(default_factory=dict)
    _was_formatted: dict[str, bool] = field(default_factory=dict)
    _configured: list[ProjectTool] = field(default_factory=list)

    def __post_init__(self) -> None:
        index, project = self.workspace.index, self.workspace.project
        if project.language is None:
            return
        support = project.language.repo
        folders = {project.folder, ""}
        own = [path for path in index.paths if path.rpartition("/")[0] in folders]
        names = [path.rpartition("/")[2] for path in own]
        settings = "\n".join([*names, *(index.text(path) for path in own if path.endswith(support.settings_files))])
        self._configured = [tool for tool in support.tools if re.search(tool.settings, settings, re.M)]

    def _chosen(self, gate: str) -> ProjectTool | Gate:
        configured = [tool for tool in self._configured if tool.gate == gate]
        absent = f"{configured[0].program} is configured, but not installed" if configured else "the project has none"
        usable = (tool for tool in configured if self.workspace.runner.toolchain.has(tool.program))
        return next(usable, Gate(gate, "skipped", absent))

    async def format(self, change: Change) -> tuple[Gate, dict[str, bytes]]:
        """Return the gate and the formatted files. A file that was not formatted before is left alone."""
        if isinstance(tool := self._chosen("format"), Gate):
            return tool, {}
        formatted: dict[str, bytes] = {}
        for file in (file for file in change.code if self.workspace.project.runs(file.path)):
            if file.path not in self._was_formatted:
                self._was_formatted[file.path] = (
                    file.is_created or await self._formatted(tool, file.old, change.before) == file.old.text
                )
            text = await self._formatted(tool, file.new, change.after) if self._was_formatted[file.path] else None
            if text and text != file.new.text:
                formatted[file.path] = file.new.rewritten(text)
        return gate_from_problems(
            "format", (f"{tool.program} would change {path}" for path in formatted), tool.program
        ), formatted

    async def _formatted(self, tool: ProjectTool, source: SourceFile, index: Index) -> str | None:
        words = self._words(tool, [self.workspace.runner.from_project(source.path)])
        run = await self.workspace.runner.run(tool.program, words, index.overlay, stdin=source.text.encode())
        return run.stdout.replace("\r\n", "\n") if run.outcome == "ok" else None

    async def check(self, gate: str, change: Change) -> Gate:
        if isinstance(tool := self._chosen(gate), Gate):
            return tool
        paths = tuple(file.path for file in change.code if self.workspace.project.runs(file.path))
        if not paths:
            return Gate(gate, "skipped", "no code has changed")
        after, run = await self._findings(tool, paths, change.after)
        if after and (tool, paths) not in self._before:
            self._before[tool, paths] = (await self._findings(tool, paths, change.before))[0]
        if after is None:
            return Gate(gate, "warning", f"{tool.program} could not run: {last_line(run.stderr or run.stdout)[:200]}")
        known = Counter(map(_kind, self._before.get((tool, paths)) or ()))
        added = {(file.path, line) for file in change.files for line in file.added}
        new = []
        for finding in sorted(after, key=lambda each: (self.workspace.project.path(each[0]), each[1]) in added):
            known[_kind(finding)] -= 1
            if known[_kind(finding)] < 0:
                new.append(self.workspace.runner.brought.hidden_in("{}:{} {}".format(*finding)))
        return gate_from_problems(gate, new, f"{tool.program}: no new findings")

    async def _findings(
        self, tool: ProjectTool, paths: tuple[str, ...], index: Index
    ) -> tuple[list[ToolFinding] | None, Run]:
        runner = self.workspace.runner
        given = [runner.from_project(path) for path in paths if path in index.paths]
        if not given:
            return [], Run("ok", None, 0, "", "", 0)
        run = await runner.run(tool.program, self._words(tool, given), index.overlay)
        found = tool.read_findings(run.stderr if tool.uses_stderr else runner.relative(run.stdout))
        return found if found or run.outcome == "ok" else None, run

    def _words(self, tool: ProjectTool, files: list[str]) -> list[str]:
        own = self.workspace.runner.toolchain.arguments_for(tool)
        return [*tool.command.split(), *own, *(files if tool.takes_files else [])]


def _kind(finding: ToolFinding) -> tuple[str, str]:
    """Identify a finding without its numbers, so that it stays the same when the change moves it."""
    return finding[0], re.sub(r"\d+", "", finding[2]) + "".join(re.findall(r"\b[A-Z]+\d+\b", finding[2]))
