"""`edgecoder batch`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.batch_file import MAX_BATCH_BYTES, read_batch
from edgecoder.cli.common import AsJson, ConfigFile, read_input
from edgecoder.cli.solve import Attempts, MaxSeconds, MaxSteps, MaxTokens, ModelName, NoEscalate, Python
from edgecoder.core.errors import InputError
from edgecoder.core.task import Budget, Options


def batch(
    file: Annotated[Path, typer.Argument(help="JSON Lines with id, task, language and tests; - for standard input.")],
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
    options = Options(
        model, attempts, not no_escalate, python, budget=Budget(max_steps, max_tokens, max_seconds)
    ).anchored()
    lines, problems = read_batch(read_input(file, MAX_BATCH_BYTES))
    if not lines and not problems:
        raise InputError(f"{file} has no tasks. Write one JSON object on each line.")

    from edgecoder.cli.batch_watch import BatchWatch
    from edgecoder.cli.display import Display

    with Display() as display:
        for problem in problems:
            display.line(problem, "red")
        watch = BatchWatch(lines, display, detach, Counter({"bad line": len(problems)}))
        if lines:
            watch.run(options, config)
        if not detach:
            watch.sum_up()
    tally = watch.tally
    raise typer.Exit(
        2 if tally["bad line"] else 3 if watch.lacking else 1 if tally["failed"] or tally["unchecked"] else 0
    )
