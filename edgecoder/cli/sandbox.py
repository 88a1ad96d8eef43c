"""`edgecoder sandbox run`."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgecoder.cli.common import AsJson, ConfigFile, group, print_err, print_json, read_input, write_out
from edgecoder.cli.solve import Python
from edgecoder.core.task import MAX_TASK_BYTES, Options, read_language
from edgecoder.languages.names import ANY_TITLE, DEFAULT_LANGUAGE, NAMES, language_named

app = group("The sandbox.")


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help=f"A program in {ANY_TITLE}, or - for standard input.")],
    backend: Annotated[
        Literal["auto", "bubblewrap", "docker", "native"] | None,
        typer.Option(case_sensitive=False, help="What isolates it. Default: as configured."),
    ] = None,
    gate: Annotated[
        Literal["standard", "strict", "off"] | None,
        typer.Option(case_sensitive=False, help="What is refused before the run. Default: as configured."),
    ] = None,
    lang: Annotated[str | None, typer.Option(metavar="|".join(NAMES), help="Default: by file ending.")] = None,
    python: Python = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Run a program as a candidate would be run."""
    from edgecoder.cli.display import Display
    from edgecoder.core.config import load_config
    from edgecoder.languages.script import run_script
    from edgecoder.sandbox.choose import Sandboxes

    language = read_language(lang) if lang else language_named(file.suffix) or DEFAULT_LANGUAGE
    code = read_input(file, MAX_TASK_BYTES)
    settings = load_config(config).sandbox
    sandboxes = Sandboxes(settings.model_copy(update={"backend": backend or settings.backend}))
    interpreter = Options(python=python).anchored().python
    with Display() as display:
        outcome = asyncio.run(run_script(sandboxes, code, language, gate or settings.gate, interpreter, display))
    if as_json:
        print_json(asdict(outcome))
    else:
        write_out(outcome.stdout)
        status = "" if outcome.exit_code is None else f"status {outcome.exit_code}, "
        summary = f"{outcome.outcome} ({outcome.backend}, {status}{outcome.seconds:.2f} s)"
        print_err("\n".join(filter(None, [outcome.stderr.rstrip("\n"), summary])))
    raise typer.Exit(0 if outcome.outcome == "ok" else 1)
