from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.batch_file import MAX_BATCH_BYTES, read_batch
from edgecoder.cli.common import AsJson, ConfigFile, read_input
from edgecoder.cli.solve import Attempts, EffortName, MaxSeconds, MaxSteps, MaxTokens, ModelName, NoEscalate, Python
from edgecoder.core.errors import InputError
from edgecoder.core.task import Budget, Options, read_effort


def batch(
    file: Annotated[Path, typer.Argument(help="JSON Lines with id, task, language and tests; - for standard input.")],
    effort: EffortName = None,
    model: ModelName = None,
    attempts: Attempts = None,
    no_escalate: NoEscalate = False,
    python: Python = None,
    max_steps: MaxSteps = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
    detach: Annotated[bool, typer.Option("--detach", help="Leave it to the daemon, and print the job.")] = False,
    as_json: AsJson = True,
    config: ConfigFile = None,
) -> None:
    """Solve many tasks across the mesh. Prints one Result a line, as each ends. The file may be up to 30 MB."""
    budget = Budget(max_steps, max_tokens, max_seconds)
    chosen = None if effort is None else read_effort(effort)
    options = Options(model, attempts, not no_escalate, python, budget=budget, effort=chosen).anchored()
    lines, problems = read_batch(read_input(file, MAX_BATCH_BYTES))
    if not lines and not problems:
        raise InputError(f"{file} has no tasks. Write one JSON object on each line.")

    from edgecoder.cli.batch_watch import BatchWatch
    from edgecoder.cli.display import Display

    with Display() as display:
        watch = BatchWatch(lines, display, detach)
        for problem in problems:
            watch.reject_line(problem)
        if lines:
            watch.run(options, config)
        if not detach:
            watch.print_summary()
    raise typer.Exit(watch.exit_status)
