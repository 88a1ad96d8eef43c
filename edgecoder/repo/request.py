"""What a user asks of a repository, and the result that comes back."""

import os
import shutil
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from edgecoder.core.agents import AgentName as AgentName
from edgecoder.core.errors import InputError
from edgecoder.core.task import Gate, Result, Source, Usage

MAX_GOAL_BYTES = 100_000

Command = Literal["fix", "review", "ask"]
Mode = Literal["mechanic", "genius"]
Intent = Literal["fix", "feature", "refactor", "tests", "docs", "review", "question"]
Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
# shown: a test passes on the old code and fails on the new. fails: a test fails on code that has no old version.
# differs: the old and the new function give other results for one input.
Proof = Literal["shown", "fails", "differs"]


@dataclass(frozen=True)
class Allowance:
    steps: int
    files: int | None = None
    lines: int | None = None


ALLOWANCES: dict[Mode, Allowance] = {"mechanic": Allowance(20, files=5, lines=200), "genius": Allowance(100)}


@dataclass(frozen=True)
class ChainLink:
    """An earlier job that met its goal. It has no commit if the goal was met already."""

    goal: str
    summary: str
    branch: str | None
    commit: str | None
    is_question: bool = False  # `goal` is then the question, and `summary` its answer


@dataclass(frozen=True)
class Unfinished:
    """The best change of a job that failed."""

    edits: dict[str, tuple[str | None, str | None]]  # as in `Kept`
    findings: tuple[str, ...]  # of the gates that it failed
    summary: str


@dataclass(frozen=True)
class Chain:
    """The jobs that a `fix --continue` goes on from."""

    follows: str  # the id of the last one
    links: tuple[ChainLink, ...] = ()
    base: str | None = None  # as in the last commit's Result
    unfinished: Unfinished | None = None


@dataclass(frozen=True)
class RepoRequest:
    command: Command
    text: str  # the goal, the question, or the revision to review
    folder: str
    test_command: str | None = None
    mode: Mode = "mechanic"
    active_python: str | None = None
    bring: tuple[str, ...] = ()  # ignored paths that the tests need; they are never shown or committed
    agent: AgentName = "auto"
    files: tuple[str, ...] = ()  # where to look first
    may_widen: bool = False  # the user chose no mode, so the job may move on to genius mode
    search_path: str = ""  # the user's PATH
    chain: Chain | None = None
    other_agents: tuple[AgentName, ...] = ()  # each works on a copy of its own, as `agent` does, and the best wins
    agent_command: str | None = None  # the shell command of the agent that is named "command"
    goal: str = ""  # what a change that is reviewed is meant to do

    def __post_init__(self) -> None:
        try:
            texts = (self.text, self.goal, self.folder, self.test_command, self.agent_command, *self.bring, *self.files)
            size = len("".join(filter(None, texts)).encode())
        except UnicodeEncodeError:
            raise InputError("The request, or its folder's name, is not valid Unicode. Use UTF-8.") from None
        if size > MAX_GOAL_BYTES:
            raise InputError("The request is over the limit of 100 KB. Pass only the part that matters.")
        if self.command != "review" and not self.text.strip():
            example = 'fix "make test_parse_dates pass"' if self.command == "fix" else 'ask "Where are dates parsed?"'
            raise InputError(f"Say what you want, as in: edgecoder {example}")
        if self.test_command is not None and not self.test_command.strip():
            raise InputError("The test command is empty. Give one, or leave --test-cmd out.")
        has_command = bool(self.agent_command and self.agent_command.strip() and "\0" not in self.agent_command)
        if "command" in self.agents and not has_command:
            raise InputError(
                "--agent-cmd needs a shell command, as in: --agent-cmd 'my-agent \"$EDGECODER_TASK_FILE\"'"
            )
        if not all(path.strip() and "\0" not in path for path in self.bring):
            raise InputError("--bring needs a path, as in: --bring tests/data")
        if not all(path.strip() and "\0" not in path for path in self.files):
            raise InputError("--file needs a path, as in: --file src/dates.py")

    @property
    def agents(self) -> tuple[AgentName, ...]:
        """A command that was given is always run. It takes the place of `auto` if no other agent was named."""
        named: list[AgentName] = [self.agent, *self.other_agents]
        if self.agent_command is not None:
            named = ["command"] if named == ["auto"] else [*named, "command"]
        return tuple(dict.fromkeys(named))

    def anchored(self) -> "RepoRequest":
        """Makes its paths absolute, since a daemon has another working folder and another PATH."""
        python = shutil.which("python3")
        folder = os.path.abspath(os.path.expanduser(self.folder))
        search = self.search_path or os.environ.get("PATH", "")
        bring, files = (tuple(_anchored(path, folder) for path in paths) for paths in (self.bring, self.files))
        python = self.active_python or (python and os.path.abspath(python))
        return replace(self, folder=folder, search_path=search, active_python=python, bring=bring, files=files)


def _anchored(path: str, folder: str) -> str:
    """A path is from the repository's folder or, if it is not there, from the working folder."""
    path = os.path.expanduser(path)
    inside = os.path.join(folder, path)
    return os.path.abspath(path if os.path.exists(path) and not os.path.exists(inside) else inside)


@dataclass(frozen=True)
class ReviewFinding:
    path: str
    line: int  # in the file as the change leaves it
    severity: Severity
    text: str
    proof: Proof | None = None
    test: str = ""  # the source of the test that is the proof
    test_path: str = ""  # where it lay in the private copy
    failure: str = ""  # what it said on the new code


@dataclass(frozen=True)
class RepoResult(Result):
    """The result of a fix or a review. `code` is what the model wrote, and `diff` is the change that it makes."""

    intent: Intent = "fix"
    branch: str | None = None
    commit: str | None = None
    take: str | None = None  # the command that brings the change into the working tree
    diff: str = ""
    gates: list[Gate] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # where the fault was looked for, the likeliest first
    model_tests: list[str] = field(default_factory=list)
    question: str | None = None  # for the user, before the job can go on
    scores: dict[str, float] = field(default_factory=dict)
    agent: AgentName | None = None  # what wrote the change
    summary: str = ""  # the agent's last words, which count for nothing in the verdict
    edited_tests: list[str] = field(default_factory=list)  # files of existing tests, or of their support
    base: str | None = None  # the commit that the whole change starts from, if that is not the commit's parent
    findings: list[ReviewFinding] = field(default_factory=list)  # of a review, the most severe first
    unread: list[str] = field(default_factory=list)  # changed files of which no model reviewed all


@dataclass(frozen=True)
class Citation:
    path: str
    line: int
    text: str  # that line, as the file has it


@dataclass(frozen=True)
class Answer:
    id: str
    answer: str
    citations: list[Citation]
    solved_by: Source | None
    usage: Usage
    notes: list[str]
    escalated: bool = False
    intent: Literal["question"] = "question"
    verdict: None = None  # nothing was run
    follows: str | None = None
