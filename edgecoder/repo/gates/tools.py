"""The project's own formatter, linter and type checker. Only what a change adds counts against it."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from edgecoder.core.task import Gate
from edgecoder.languages.names import LanguageName
from edgecoder.repo.gates.reading import verdict
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import SourceFile
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.process import last_line


@dataclass(frozen=True)
class ProjectTool:
    gate: str
    language: LanguageName
    command: str  # a formatter's takes one file's name, and its text on standard input
    settings: str  # matches the name of a file that configures it, or a line in a shared one

    @property
    def program(self) -> str:
        return self.command.split()[0]


_RUFF = r"^\.?ruff\.toml$|^\[tool\.ruff[].]"
# For each gate, the first that the project configures.
TOOLS = (
    ProjectTool("format", "python", "black -q - --stdin-filename", r"^\[tool\.black]"),
    ProjectTool("format", "python", "ruff format --no-cache --force-exclude - --stdin-filename", _RUFF),
    ProjectTool("lint", "python", "ruff check --no-cache --no-fix --force-exclude --output-format=concise", _RUFF),
    ProjectTool("lint", "python", "flake8 --format=default", r"^\.flake8$|^\[flake8]"),
    ProjectTool("types", "python", "mypy --no-pretty --cache-dir=/dev/null", r"^\.?mypy\.ini$|^\[(?:tool\.)?mypy]"),
    ProjectTool(
        "format", "javascript", "prettier --stdin-filepath", r'^\.prettierrc|^prettier\.config\.|^\s*"prettier": *\{'
    ),
    ProjectTool("lint", "javascript", "eslint --format=json", r'^\.eslintrc|^eslint\.config\.|^\s*"eslintConfig"'),
    ProjectTool("types", "javascript", "tsc --noEmit --pretty false", r"^tsconfig\.json$"),
)
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_FINDING = re.compile(r"^(?:\./)?(.+?\.\w+)(?::(\d+)(?::\d+)?|\((\d+),\d+\)): (?!note:)(.+)$", re.M)

Finding = tuple[str, int, str]


@dataclass
class Tools:
    workspace: Workspace
    _before: dict[tuple[ProjectTool, tuple[str, ...]], list[Finding] | None] = field(default_factory=dict)
    _was_formatted: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        index, project = self.workspace.index, self.workspace.project
        folders = {project.folder, ""}
        own = [path for path in index.paths if path.rpartition("/")[0] in folders]
        names = [path.rpartition("/")[2] for path in own]
        settings = "\n".join([*names, *(index.text(path) for path in own if path.endswith(_SHARED_SETTINGS))])
        self._configured = [
            t for t in TOOLS if t.language == project.language and re.search(t.settings, settings, re.M)
        ]

    def _chosen(self, gate: str) -> ProjectTool | Gate:
        configured = [tool for tool in self._configured if tool.gate == gate]
        absent = f"{configured[0].program} is configured, but not installed" if configured else "the project has none"
        usable = (tool for tool in configured if self.workspace.runner.toolchain.has(tool.program))
        return next(usable, Gate(gate, "skipped", absent))

    async def format(self, change: Change) -> tuple[Gate, dict[str, bytes]]:
        """Also the formatted files. One that was not formatted before is left alone."""
        if isinstance(tool := self._chosen("format"), Gate):
            return tool, {}
        formatted: dict[str, bytes] = {}
        for file in (file for file in change.code if file.new.language == tool.language):
            if file.path not in self._was_formatted:
                self._was_formatted[file.path] = await self._formatted(tool, file.old, change.before) == file.old.text
            text = await self._formatted(tool, file.new, change.after) if self._was_formatted[file.path] else None
            if text and text != file.new.text:
                formatted[file.path] = file.new.rewritten(text)
        return verdict("format", (f"{tool.program} would change {path}" for path in formatted), tool.program), formatted

    async def _formatted(self, tool: ProjectTool, source: SourceFile, index: Index) -> str | None:
        words = [*tool.command.split(), self.workspace.runner.from_project(source.path)]
        run = await self.workspace.runner.run(tool.program, words, index.overlay, stdin=source.text.encode())
        return run.stdout.replace("\r\n", "\n") if run.outcome == "ok" else None

    async def check(self, gate: str, change: Change) -> Gate:
        if isinstance(tool := self._chosen(gate), Gate):
            return tool
        paths = tuple(file.path for file in change.code if file.new.language == tool.language)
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
            new += ["{}:{} {}".format(*finding)] * (known[_kind(finding)] < 0)
        return verdict(gate, new, f"{tool.program}: no new findings")

    async def _findings(
        self, tool: ProjectTool, paths: tuple[str, ...], index: Index
    ) -> tuple[list[Finding] | None, Run]:
        runner = self.workspace.runner
        given = [runner.from_project(path) for path in paths if path in index.paths]
        if not given:
            return [], Run("ok", None, 0, "", "", 0)
        # Given files, tsc would ignore its tsconfig.json.
        run = await runner.run(tool.program, [*tool.command.split(), *given * (tool.program != "tsc")], index.overlay)
        output = runner.relative(run.stdout)
        found = [(path, int(line or other), text) for path, line, other, text in _FINDING.findall(output)]
        found = _from_eslint(output) if tool.program == "eslint" else found
        return found if found or run.outcome == "ok" else None, run


def _kind(finding: Finding) -> tuple[str, str]:
    """The same, wherever the change has moved it."""
    return finding[0], re.sub(r"\d+", "", finding[2]) + "".join(re.findall(r"\b[A-Z]+\d+\b", finding[2]))


def _from_eslint(output: str) -> list[Finding]:
    try:
        told = [(file["filePath"], message) for file in json.loads(output) for message in file["messages"]]
        return [(path, each["line"], each["message"]) for path, each in told if "line" in each]
    except (ValueError, LookupError, TypeError):
        return []
