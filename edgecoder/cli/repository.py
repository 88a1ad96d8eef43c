"""The commands that work on a repository: `fix`, `review` and `ask`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar, get_args

import typer

from edgecoder.cli.cloning import in_folder
from edgecoder.cli.common import AsJson, ConfigFile, call_node, print_result, read_input
from edgecoder.cli.consent import ask_to_bring
from edgecoder.cli.continuing import Follows, config_for, with_given
from edgecoder.cli.repo_result import print_repo_result
from edgecoder.cli.solve import MaxSeconds, MaxSteps, MaxTokens, ModelName, NoEscalate
from edgecoder.core.agents import NAMED_AGENTS, AgentName
from edgecoder.core.errors import InputError
from edgecoder.core.task import Options
from edgecoder.core.text import plural
from edgecoder.repo.request import MAX_GOAL_BYTES, SEVERITIES, Command, Mode, RepoRequest, Severity

Repo = Annotated[str, typer.Option(metavar="DIR|URL", help="The repository, a project's folder in it, or a URL.")]
TestCommand = Annotated[str | None, typer.Option("--test-cmd", metavar="CMD", help="Run the tests with this.")]
Python = Annotated[str | None, typer.Option(metavar="PATH", help="The project's interpreter. Default: its .venv.")]
Bring = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="An ignored file or folder that the tests need. Repeatable.")
]
T = TypeVar("T")


def fix(
    context: typer.Context,
    goal: Annotated[str, typer.Argument(help="What to change, or - for standard input.", show_default=False)] = "",
    follows: Follows = None,
    detach: Annotated[bool, typer.Option("--detach", help="Leave it to the daemon, and print the job.")] = False,
    repo: Repo = ".",
    test_command: TestCommand = None,
    python: Python = None,
    bring: Bring = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", metavar="PATH", help="Look here first. Repeatable.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option(
            "--agent",
            metavar="NAME",
            help=f"Who writes the change: {', '.join(NAMED_AGENTS)}. Default: auto. Repeat it, and the best wins.",
        ),
    ] = None,
    agent_command: Annotated[
        str | None, typer.Option("--agent-cmd", metavar="CMD", help="Any other agent, as a shell command.")
    ] = None,
    mode: Annotated[
        str,
        typer.Option(
            show_default=False,
            metavar="mechanic|genius",
            help="Small and local first, or larger and on a coordinator. Default: mechanic, then genius if needed.",
        ),
    ] = "mechanic",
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
    text = _argument_or_stdin(goal)
    if follows is None:
        request, options = RepoRequest("fix", text, ".", may_widen=True), Options()
    else:
        request, options, config = _sequel("fix", follows, text, config)
    request = with_given(
        request,
        test_command=test_command,
        bring=tuple(bring) if bring else None,
        files=tuple(files) if files else None,
    )
    if agents or agent_command is not None:
        named: list[AgentName] = [_one_of(NAMED_AGENTS, typed, "agent") for typed in agents or ()]
        first, *others = named if agent_command is None else [*named, "command"]
        request = replace(request, agent=first, other_agents=tuple(others), agent_command=agent_command)
    if _is_typed(context, "mode"):
        request = replace(request, mode=_one_of(get_args(Mode), mode, "mode"), may_widen=False)
    budget = with_given(options.budget, steps=max_steps, tokens=max_tokens, seconds=max_seconds)
    escalate = options.escalate and not no_escalate
    options = with_given(options, model=model, attempts=attempts, escalate=escalate, python=python, budget=budget)
    with in_folder(request, repo if _is_typed(context, "repo") else None) as request:
        (_detach if detach else _run)(request, options, as_json, config)


def _sequel(command: Command, follows: str, text: str, config: Path | None) -> tuple[RepoRequest, Options, Path | None]:
    from edgecoder.core.config import home
    from edgecoder.jobs.continuing import sequel_to
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        sequel = sequel_to(tx, follows, text, command)
    return sequel.request, sequel.options, config_for(config, Path(sequel.settings))


def _is_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def review(
    revision: Annotated[
        str, typer.Argument(metavar="[REV]", help="What changed since REV, or in A..B. Default: what is uncommitted.")
    ] = "",
    goal: Annotated[
        str, typer.Option(metavar="TEXT", help="What the change is meant to do, or - for standard input.")
    ] = "",
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="low|medium|high", help="Exit with status 1 on a finding this severe, or more."),
    ] = None,
    repo: Repo = ".",
    test_command: TestCommand = None,
    python: Python = None,
    bring: Bring = None,
    model: ModelName = None,
    no_escalate: NoEscalate = False,
    max_steps: MaxSteps = None,
    max_seconds: MaxSeconds = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Run the gates on your own change, and look for bugs in it."""
    least = None if fail_on is None else _one_of(SEVERITIES, fail_on, "severity")
    request = RepoRequest(
        "review", revision, ".", test_command, bring=tuple(bring or ()), goal=_argument_or_stdin(goal)
    )
    options = Options(model, None, not no_escalate, python)
    options = replace(options, budget=with_given(options.budget, steps=max_steps, seconds=max_seconds))
    with in_folder(request, repo) as request:
        _run(request, options, as_json, config, least)


def ask(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="A question, or - for standard input.")],
    follows: Follows = None,
    repo: Repo = ".",
    model: ModelName = None,
    no_escalate: NoEscalate = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Answer a question about a repository, citing lines that exist."""
    text = _argument_or_stdin(question)
    if follows is None:
        request, options = RepoRequest("ask", text, "."), Options()
    else:
        request, options, config = _sequel("ask", follows, text, config)
    options = with_given(options, model=model, escalate=options.escalate and not no_escalate)
    with in_folder(request, repo if _is_typed(context, "repo") else None) as request:
        _run(request, options, as_json, config)


def _one_of(names: tuple[T, ...], typed: str, what: str) -> T:
    for name in names:
        if name == typed.strip().lower():
            return name
    raise InputError(f"Unknown {what} {typed!r}. Use {', '.join(map(str, names[:-1]))} or {names[-1]}.")


def _argument_or_stdin(text: str) -> str:
    return read_input(Path("-"), MAX_GOAL_BYTES) if text == "-" else text


def _run(
    request: RepoRequest, options: Options, as_json: bool, config: Path | None, fail_on: Severity | None = None
) -> None:
    from edgecoder.cli.display import Display

    ask_to_bring(request)
    with Display() as display:
        result = call_node("repository", config, display, request=request, options=options.anchored())
        status = print_repo_result(result, as_json, display)
        failing = SEVERITIES[SEVERITIES.index(fail_on) :] if fail_on else ()
        if count := sum(finding["severity"] in failing for finding in result.get("findings", ())):
            display.line(f"--fail-on {fail_on} fails this review, for {plural(count, 'finding')}.")
        raise typer.Exit(1 if count else status)


def _detach(request: RepoRequest, options: Options, as_json: bool, config: Path | None) -> None:
    ask_to_bring(request)
    job = call_node("detach", config, needs_daemon=True, request=request, options=options.anchored())
    short = job["id"][:12]
    print_result(as_json, job, f"Job {short} is with the daemon. To get its result: edgecoder jobs wait {short}")
