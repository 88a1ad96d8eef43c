"""The `edgecoder` command."""

import signal
import sys
from types import FrameType
from typing import Annotated

import typer

from edgecoder.cli import (
    agents,
    batch,
    chat,
    dashboard,
    diagnose,
    evaluate,
    insights,
    jobs,
    mesh,
    models,
    node,
    projects,
    repository,
    sandbox,
    setup,
    solve,
    usage,
    verify,
)
from edgecoder.cli.common import group, print_err, print_out
from edgecoder.cli.mcp.command import mcp
from edgecoder.cli.streams import open_standard_streams
from edgecoder.core.errors import EdgeCoderError, MissingError

app = group("Coding help that stays on your LAN, and runs its answers before it trusts them.")
for command in (
    solve.solve,
    batch.batch,
    repository.fix,
    repository.review,
    repository.ask,
    chat.chat,
    verify.verify,
    usage.usage,
    insights.insights,
    dashboard.dashboard,
    setup.setup,
    mcp,
    diagnose.doctor,
    diagnose.redact,
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
for commands in (node, mesh, jobs, projects, models, agents, sandbox):
    app.add_typer(commands.app, name=commands.__name__.rpartition(".")[2])


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print_out(f"edgecoder {version('edgecoder')}")
        raise typer.Exit


@app.callback()
def _options(
    show_version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the release.")] = False,
) -> None:
    # `kill` and a closed terminal should clean up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)


def main() -> None:
    open_standard_streams()
    try:
        app(prog_name="edgecoder")
    except EdgeCoderError as error:
        print_err(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        print_err(f"error: {error}. Check free space and permissions; EDGECODER_HOME moves this node's files.")
        sys.exit(MissingError.exit_status)
