"""`edgecoder solve`."""

import os
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, print_err, print_json, read_input, write_out
from edgecoder.cli.continuing import Follows, config_for, with_given
from edgecoder.cli.streams import OutputError
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.files import replace_file
from edgecoder.core.task import EFFORTS, MAX_TASK_BYTES, Options, Result, Task, Verdict, language_for, read_language
from edgecoder.languages.names import NAMES, LanguageName, language_named

ModelName = Annotated[str | None, typer.Option(metavar="NAME", help="Start with this model.")]
Attempts = Annotated[int | None, typer.Option(metavar="N", help="Attempts for each tier.")]
NoEscalate = Annotated[bool, typer.Option("--no-escalate", help="Send nothing to a peer, and never escalate.")]
Python = Annotated[str | None, typer.Option(metavar="PATH", help="Check with this interpreter and its packages.")]
MaxSteps = Annotated[int | None, typer.Option(metavar="N", help="A task's budget of generations, on all nodes.")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="A task's budget of generated tokens.")]
MaxSeconds = Annotated[float | None, typer.Option(metavar="N", help="A task's budget of time.")]
EffortName = Annotated[
    str | None, typer.Option(metavar="|".join(EFFORTS), help="How far to seek a second opinion. Default: balanced.")
]


def solve(
    task: Annotated[str | None, typer.Argument(help="What to write, or - for standard input.")] = None,
    file: Annotated[Path | None, typer.Option(metavar="PATH", help="A description or a stub.")] = None,
    lang: Annotated[
        str | None, typer.Option(metavar="|".join(NAMES), help="Default: by the files, or the task.")
    ] = None,
    test: Annotated[list[str] | None, typer.Option(metavar="CODE", help="A check. Repeatable.")] = None,
    tests: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A file of checks.")] = None,
    follows: Follows = None,
    effort: EffortName = None,
    model: ModelName = None,
    attempts: Attempts = None,
    no_escalate: NoEscalate = False,
    split: Annotated[bool, typer.Option("--split", help="Have a coordinator divide the task.")] = False,
    python: Python = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the code here.")] = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Solve one task, and run the answer against your checks. Task and checks may be up to 1 MB."""
    if task is None and file is None and follows is None:
        raise InputError('Say what to write, as in: edgecoder solve "Write add(a, b)" --test "assert add(2, 3) == 5"')
    said = read_input(Path("-"), MAX_TASK_BYTES) if task == "-" else task or ""
    checks = [*(test or ()), *(read_input(path, MAX_TASK_BYTES) for path in tests or ())]
    if follows is None:
        endings = (language_named(path.suffix) for path in (file, *(tests or ()), out) if path)
        language = language_for(said, lang or next(filter(None, endings), None))
        wanted, options = Task(_with_file(said, file, language), language, checks), Options()
    else:
        wish = f"{said}\n\n{read_input(file, MAX_TASK_BYTES)}" if file else said
        wanted, options, config = _sequel(follows, wish, checks, lang, config)
    options = with_given(
        options,
        model=model,
        attempts=attempts,
        escalate=options.escalate and not no_escalate,
        python=python,
        split=options.split or split,
        budget=with_given(options.budget, steps=max_steps, tokens=max_tokens, seconds=max_seconds),
        effort=effort,
    ).anchored()
    if out and not _is_writable(out):
        raise InputError(f"Cannot write to {out}. Name a file in a folder that exists, and that you may write to.")

    from edgecoder.cli.display import Display
    from edgecoder.cli.solve_run import SolveRun

    with Display() as display:
        run = SolveRun.start(wanted, options, display, config, out)
        try:
            if not as_json:
                run.settle_disputes()
        finally:  # Ctrl-C at the question must not lose the answer
            result = run.result
            try:
                failure = _deliver(result, out, run.plain if as_json else None)
            except (OutputError, BrokenPipeError):
                failure = "Cannot write the answer to standard output, which is full or closed."
            run.report()
            if failure:
                raise MissingError(f"{failure} To get it again: edgecoder jobs export {result.id[:12]} --results")
    raise typer.Exit(0 if result.verdict in (Verdict.VERIFIED, Verdict.RAN) else 1)


def _sequel(
    follows: str, wish: str, checks: list[str], lang: str | None, config: Path | None
) -> tuple[Task, Options, Path | None]:
    from edgecoder.core.config import home
    from edgecoder.jobs.continuing_task import finished_task
    from edgecoder.jobs.ledger import reading

    with reading(home()) as tx:
        earlier = finished_task(tx, follows)
    task, options = earlier.sequel(wish, checks, read_language(lang) if lang else None)
    return task, options, config_for(config, earlier.settings)


def _with_file(said: str, file: Path | None, language: LanguageName) -> str:
    if file is None:
        return said
    if said and language_named(file.suffix):  # as a comment, so that a stub is still a stub
        from edgecoder.languages.solvable import SOLVABLE

        said = textwrap.indent(said, f"{SOLVABLE[language].comment} ")
    return "\n\n".join(filter(None, [said, read_input(file, MAX_TASK_BYTES)]))


def _deliver(result: Result, out: Path | None, json: object | None) -> str | None:
    """Return why `out` could not be written, if it could not. Standard output then gets the code."""
    is_saved, failure = False, None
    if out and _is_standard_output(out):
        write_out(result.code)
        is_saved = True
    elif out:
        try:
            is_saved = _save(result, out)
        except OSError as error:
            failure = f"Cannot write to {out}: {error.strerror}. It is as it was, and the code is on standard output."
    if json:
        print_json(json)
    elif not is_saved:
        write_out(result.code)
    return failure


def _is_writable(out: Path) -> bool:
    if os.path.exists(out):
        return not out.is_dir() and os.access(out, os.W_OK)
    target = Path(os.path.realpath(out))
    return not os.path.lexists(target) and target.parent.is_dir() and os.access(target.parent, os.W_OK)


def _is_standard_output(out: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(out.stat(), os.fstat(sys.stdout.fileno()))
    return False


def _save(result: Result, out: Path) -> bool:
    if not result.code:
        return False
    if out.is_file() and out.stat().st_size and result.verdict in (Verdict.FAILED, Verdict.UNCHECKED):
        print_err(f"{out} is left as it was, since this answer did not pass.")
        return False
    replace_file(out, result.code.encode())
    return True
