"""A project's own interpreter, packages and test runner. Each language has a subclass of Toolchain."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from edgecoder.sandbox.base import Run

Status = Literal["passed", "failed", "timeout", "skipped"]
Lines = dict[str, set[int]]  # line numbers, by path
ToolFinding = tuple[str, int, str]  # a path, a line and a message

_FINDING = re.compile(r"^(?:\./)?(.+?\.\w+)(?::(\d+)(?::\d+)?|\((\d+),\d+\)): (?!note:)(.+)$", re.M)


def _findings_by_line(output: str) -> list[ToolFinding]:
    return [(path, int(line or other), text) for path, line, other, text in _FINDING.findall(output)]


@dataclass(frozen=True)
class ProjectTool:
    gate: Literal["format", "lint", "types"]
    command: str  # a formatter's is given one file's text on standard input
    settings: str  # matches the name of a file that configures it, or a line in a shared one
    takes_files: bool = True
    read_findings: Callable[[str], list[ToolFinding]] = _findings_by_line
    uses_stderr: bool = False  # for its findings

    @property
    def program(self) -> str:
        return self.command.split()[0]


class RepoFiles(Protocol):
    """The part of a repository's Index that a toolchain may read."""

    @property
    def paths(self) -> Collection[str]: ...
    def text(self, path: str) -> str: ...
    def is_test(self, path: str) -> bool: ...
    def is_product(self, path: str) -> bool: ...


@dataclass(frozen=True)
class Checkout:
    root: Path  # the user's repository, which is only read
    snapshot: Path  # our copy of it, into which a toolchain may link the installed packages
    paths: Collection[str]  # of the snapshot's regular files
    project: str  # the project's folder in the repository; empty for its root
    test_files: list[str]
    test_command: str | None  # the user's own, for the shell
    chosen_interpreter: str | None  # from --python
    active_interpreter: str | None  # the one on the user's PATH
    search_path: str  # the user's PATH, for what their --test-cmd names; may be empty


@dataclass(frozen=True)
class SuiteRequest:
    """One run of the tests. A runner may ignore `files` and `titles`, and run more."""

    repository: RepoFiles
    files: list[str]  # the test files to run, as arguments; none means all
    titles: list[str]  # the tests to run within them; none means all
    seconds: float  # for each test
    wants_coverage: bool
    copy: Path  # where the repository is during the run
    probes: Path
    reports: Path  # is read afterwards: *.jsonl in the probes' format, the other files by the toolchain
    tests: list[str] = field(default_factory=list)  # path::name of each, if no whole file is wanted; none means all
    left_out: Collection[str] = ()  # tests that hang


def through_probes(command: str, request: SuiteRequest, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return a shell command, and its variables, for which a probe stands in for the program of the same name."""
    folders = {"EDGECODER_PROBES": str(request.probes), "EDGECODER_REPORTS": str(request.reports)}
    return ["sh", "-c", f"PATH=$EDGECODER_PROBES:$PATH; {command}"], {**env, **folders}


@dataclass(frozen=True)
class ReportedTest:
    """The part of a TestOutcome that a runner's log tells."""

    test: str
    status: Status
    message: str = ""
    text: str = ""
    frames: list[tuple[str, int]] = field(default_factory=list)
    is_group: bool = False
    is_file: bool = False


@dataclass(frozen=True)
class CacheLayout:
    """A folder in which a compiler keeps its work between the runs of one job. The paths are within it."""

    variables: Mapping[str, str]  # environment variables, and the paths that they name
    links: Mapping[str, str] = field(default_factory=dict)  # a new cache starts with these, and with `files`
    files: Mapping[str, str] = field(default_factory=dict)
    most_mb: int = 10_000
    goes_by_time: bool = False  # whether the compiler tells a changed file by its time, and not by its content


@dataclass
class Coverage:
    lines: Lines = field(default_factory=dict)
    functions: dict[str, set[str]] = field(default_factory=dict)  # those that ran, where the lines are not known


@dataclass(frozen=True, kw_only=True)
class Toolchain(ABC):
    """It is found without running anything of the project's."""

    is_parsed: ClassVar[bool] = True  # whether the project's language has a parser here

    checkout: Checkout
    executable: str
    readable: tuple[str, ...]  # what the sandbox must be able to read
    tool_folders: tuple[str, ...]  # the start of the PATH
    project_tool_folders: tuple[str, ...] = ()  # within the project's copy; they go before `tool_folders`
    lent: tuple[str, ...] = ()  # our own modules, which are linked in beside the probes
    borrowed: tuple[str, ...] = ()  # files that git ignores, but that the copy needs
    aliases: Mapping[str, str] = field(default_factory=dict)  # names linked in beside the probes, to paths in the copy
    fences: Mapping[str, str] = field(default_factory=dict)  # files above the copy that end a search for settings
    cache: CacheLayout | None = None

    @abstractmethod
    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        """Return the command that runs the tests and reports each one, and its environment variables."""

    def build_command(self, changed: list[str]) -> list[str] | None:
        """Return a command that compiles these files, named from the project's folder, and runs nothing."""
        return None

    def module_file(self, module: str, importer: str, files: RepoFiles, goal: str, is_feature: bool) -> str | None:
        """Return where the repository has that module, or would have it. Return None for another project's."""
        return None

    def test_opening(self, test_path: str, path: str, name: str, files: RepoFiles) -> tuple[str, str]:
        """Return the imports and the first line for the workflow's new test of `name`, as Cart.total, in `path`."""
        return "", ""

    def usual_test_command(self, files: RepoFiles) -> str:
        """Return the command as a person would type it, to tell the agent."""
        return self.checkout.test_command or ""

    def has(self, tool: str) -> bool:
        return shutil.which(tool, path=os.pathsep.join(self.tool_folders)) is not None

    def arguments_for(self, tool: ProjectTool) -> list[str]:
        """Return what this project adds to the tool's command."""
        return []

    def environment(self, copy: Path, probes: Path) -> dict[str, str]:
        """Return the variables that every command needs."""
        return {}

    def own_packages(self, files: RepoFiles) -> set[str]:
        """Return the packages that the tests must import from the repository, and not from an installed copy."""
        return set()

    def is_stale(self, path: str) -> bool:
        """Tell whether this is a cache that the interpreter might run in place of the source."""
        return False

    def shadows(self, path: str, files: RepoFiles) -> bool:
        """Tell whether a new file at `path` would be loaded in place of one of `files`, or of an installed module."""
        return False

    def is_support(self, path: str, files: RepoFiles) -> bool | None:
        """Tell whether a file that is no test serves only the tests. With None, it is inferred from who loads it."""
        return None

    def runner_part(self, path: str, text: str) -> str:
        """Return the part of a settings file that is about running the tests."""
        return ""

    def is_loaded_by_runner(self, path: str, settings: str) -> bool:
        """Tell whether the test command and the `runner_part`s, joined as `settings`, make the runner load the file."""
        within = os.path.relpath(path, self.checkout.project or ".")
        return bool(re.search(rf"(?<![\w.-]){re.escape(within)}\b", settings))

    def shipped_part(self, path: str, old: bytes, new: bytes) -> bytes:
        """Return a runner's settings file as it was, with only those changes that belong to the product."""
        return old

    def read_report(self, report: str) -> Iterable[tuple[str, Status, str]]:
        """Yield each test's name, status and output from a *.report file. A malformed one may raise."""
        return ()

    def read_log(self, log: str, files: RepoFiles) -> Iterable[ReportedTest]:
        """Read a *.log file, which names tests but not their files. A malformed one may raise."""
        return ()

    def read_profile(self, text: str, files: RepoFiles) -> Lines:
        """Read a *.cover file, which has the lines that a whole run reached."""
        return {}

    def read_coverage(self, report: str, copy: Path, saved_lines: Callable[[str], list[str] | None]) -> Coverage:
        """Read a *.json file, which one process wrote."""
        return Coverage()

    def found_no_tests(self, run: Run) -> bool:
        """Tell whether the command failed only because the project has no tests."""
        return False

    def may_have_run_unreported(self, run: Run) -> bool:
        """Tell whether tests may have run although none was reported, as in a plain script."""
        return True

    def is_usage_error(self, exit_code: int | None) -> bool:
        return False
