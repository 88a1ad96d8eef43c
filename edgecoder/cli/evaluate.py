from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile
from edgecoder.core.errors import InputError
from edgecoder.evaluate.ways import WAYS, read_ways


def evaluate(
    file: Annotated[
        Path | None,
        typer.Argument(help="HumanEval's format, or a batch with hidden_tests; plain or .gz. Default: built-in tasks."),
    ] = None,
    way: Annotated[
        list[str] | None, typer.Option("--way", "--ways", metavar="NAME", help=f"Repeatable: {', '.join(WAYS)}.")
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="even|odd", help="Half of the tasks, by number.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="The first N tasks that can be scored.")] = None,
    with_checks: Annotated[bool, typer.Option("--with-checks", help="Only tasks with tests or examples.")] = False,
    no_replay: Annotated[bool, typer.Option("--no-replay", help="Use no generation that was kept.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For results. Default: eval/ in the home folder.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Score your models on a task set. They are asked once, in the loop, and as a mesh. Run it again to resume."""
    ways, parity = read_ways(way or ()), only and only.strip().lower()
    if parity not in (None, "even", "odd"):
        raise InputError(f"--only takes even or odd, not {only!r}.")
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")

    from edgecoder.cli.evaluate_run import Evaluation

    Evaluation(file, ways, parity, limit, with_checks, not no_replay, out, config).run(as_json)
