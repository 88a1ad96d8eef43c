from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile
from edgecoder.core.errors import InputError
from edgecoder.core.task import EFFORTS, Options
from edgecoder.evaluate.ways import WAYS, listed_names, read_efforts, read_ways

_MOST_DELAY = 600

_Models = Annotated[list[str] | None, typer.Option(metavar="MODEL", help="This tier's recorded models, in order.")]
_Delay = Annotated[float | None, typer.Option(metavar="SECONDS", help="The time that each recorded reply takes.")]


def evaluate(
    file: Annotated[
        Path | None,
        typer.Argument(help="HumanEval, EvalPlus, or a batch with hidden_tests; plain or .gz. Default: built-in."),
    ] = None,
    way: Annotated[
        list[str] | None, typer.Option("--way", "--ways", metavar="NAME", help=f"Repeatable: {', '.join(WAYS)}.")
    ] = None,
    effort: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Compare with coordinator-once. Repeatable: {', '.join(EFFORTS)}."),
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="even|odd", help="Half of the tasks, by number.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="The first N tasks that can be scored.")] = None,
    with_checks: Annotated[bool, typer.Option("--with-checks", help="Only tasks with tests or examples.")] = False,
    no_replay: Annotated[bool, typer.Option("--no-replay", help="Use no generation that was kept.")] = False,
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Check and score with this interpreter and its packages.")
    ] = None,
    recorded: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use these recorded replies in place of models.")
    ] = None,
    edge: _Models = None,
    coordinator: _Models = None,
    edge_delay: _Delay = None,
    coordinator_delay: _Delay = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Shuffle the recorded samples.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For results. Default: eval/ in the home folder.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Score your models on a task set. They are asked once, in the loop, and as a mesh. Run it again to resume."""
    efforts = read_efforts(effort or ())
    ways, parity = read_ways(way or (), efforts), only and only.strip().lower()
    if parity not in (None, "even", "odd"):
        raise InputError(f"--only takes even or odd, not {only!r}.")
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    if not recorded and any(each is not None for each in (edge, coordinator, edge_delay, coordinator_delay, seed)):
        raise InputError("--edge, --coordinator, --seed and the delays are for recorded replies. Add --recorded FILE.")
    if not all(0 <= (delay or 0) <= _MOST_DELAY for delay in (edge_delay, coordinator_delay)):
        raise InputError(f"A delay must be from 0 to {_MOST_DELAY} seconds.")

    from edgecoder.cli.evaluate_recording import RecordingOptions
    from edgecoder.cli.evaluate_run import Evaluation

    recording = None
    if recorded:
        recording = RecordingOptions(
            recorded,
            {"edge": listed_names(edge or ()), "coordinator": listed_names(coordinator or ())},
            seed,
            {"edge": edge_delay or 0.0, "coordinator": coordinator_delay or 0.0},
        )
    options = Options(python=python, effort=efforts[0] if len(efforts) == 1 else None).anchored()
    Evaluation(file, ways, parity, limit, with_checks, not no_replay, out, config, options, recording).run(as_json)
