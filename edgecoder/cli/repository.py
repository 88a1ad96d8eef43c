"""The commands that work on a repository: `fix`, `review` and `ask`."""

from pathlib import Path
from typing import Annotated, TypeVar, get_args

import typer

from edgecoder.cli.common import AsJson, ConfigFile, call_node, read_input
from edgecoder.cli.repo_result import print_repo_result
from edgecoder.cli.solve import MaxSeconds, MaxSteps, MaxTokens, ModelName, NoEscalate
from edgecoder.core.errors import InputError
from edgecoder.core.task import Budget, Options
from edgecoder.repo.request import MAX_GOAL_BYTES, AgentName, Mode, RepoRequest

Repo = Annotated[Path, typer.Option(metavar="DIR", help="The repository, or a project's folder in it.")]
TestCommand = Annotated[str | None, typer.Option("--test-cmd", metavar="CMD", help="Run the tests with this.")]
Python = Annotated[str | None, typer.Option(metavar="PATH", help="The project's interpreter. Default: its .venv.")]
Bring = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="An ignored file or folder that the tests need. Repeatable.")
]
T = TypeVar("T")


def fix(
    goal: Annotated[str, typer.Argument(help="What to change, or - for standard input.")],
    repo: Repo = Path("."),
    test_command: TestCommand = None,
    python: Python = None,
    bring: Bring = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", metavar="PATH", help="Look here first. Repeatable.")
    ] = None,
    agent: Annotated[
        str, typer.Option(metavar="auto|workflow|builtin", help="The fixed workflow, or the agent with tools.")
    ] = "auto",
    mode: Annotated[
        str | None,
        typer.Option(
            metavar="mechanic|genius",
            help="Small and local first, or larger and on a coordinator. Default: mechanic, then genius if needed.",
        ),
    ] = None,
    model: ModelName = None,
    attempts: Annotated[int | None, typer.Option(metavar="N", help="Attempts before escalating.")] = None,
    no_escalate: NoEscalate = False,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Change a git repository, on a new branch. Its own tests are the judge."""
    request = RepoRequest(
        "fix",
        _argument_or_stdin(goal),
        str(repo),
        test_command,
        "mechanic" if mode is None else _one_of(get_args(Mode), mode, "mode"),
        bring=tuple(bring or ()),
        agent=_one_of(get_args(AgentName), agent, "agent"),
        files=tuple(files or ()),
        may_widen=mode is None,
    )
    budget = Budget(max_steps, max_tokens, max_seconds)
    _run(request, Options(model, attempts, not no_escalate, python, budget=budget), as_json, config)


def review(
    revision: Annotated[
        str, typer.Argument(metavar="[REV]", help="What changed since REV, or in A..B. Default: what is uncommitted.")
    ] = "",
    repo: Repo = Path("."),
    test_command: TestCommand = None,
    python: Python = None,
    bring: Bring = None,
    model: ModelName = None,
    no_escalate: NoEscalate = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Run the gates and the judge on your own change."""
    request = RepoRequest("review", revision, str(repo), test_command, bring=tuple(bring or ()))
    _run(request, Options(model, None, not no_escalate, python), as_json, config)


def ask(
    question: Annotated[str, typer.Argument(help="A question, or - for standard input.")],
    repo: Repo = Path("."),
    model: ModelName = None,
    no_escalate: NoEscalate = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Answer a question about a repository, citing lines that exist."""
    request = RepoRequest("ask", _argument_or_stdin(question), str(repo))
    _run(request, Options(model, None, not no_escalate), as_json, config)


def _one_of(names: tuple[T, ...], typed: str, what: str) -> T:
    for name in names:
        if name == typed.strip().lower():
            return name
    raise InputError(f"Unknown {what} {typed!r}. Use {', '.join(map(str, names[:-1]))} or {names[-1]}.")


def _argument_or_stdin(text: str) -> str:
    return read_input(Path("-"), MAX_GOAL_BYTES) if text == "-" else text


def _run(request: RepoRequest, options: Options, as_json: bool, config: Path | None) -> None:
    from edgecoder.cli.display import Display

    with Display() as display:
        result = call_node("repository", config, display, request=request.anchored(), options=options.anchored())
        raise typer.Exit(print_repo_result(result, as_json, display))
