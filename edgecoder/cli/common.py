"""Options, input, output and node calls that the commands share."""

import asyncio
import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, ignore
from edgecoder.core.files import read_stream, read_text

ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Use this configuration file.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's id, or its first characters.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.", show_default=False)]

# Control characters, and the marks that make a terminal reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def group(summary: str) -> typer.Typer:
    """Make a group of commands. Its help is plain text, since loading rich would double the time of --help."""
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def call_node(name: str, config: Path | None, emit: Emit = ignore, needs_daemon: bool = False, **arguments: Any) -> Any:
    from edgecoder.node import client

    return asyncio.run(client.call(name, config, arguments, emit, needs_daemon=needs_daemon))


def escape_controls(text: str) -> str:
    """Text from a model, a peer or a program must not drive the terminal."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return escape_controls(" ".join(text.split()))


def write_out(text: str) -> None:
    """Write to standard output. The text is escaped only for a terminal, so that a pipe gets it exactly."""
    sys.stdout.write(escape_controls(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def print_out(text: str) -> None:
    print(escape_controls(text), flush=True)


def print_err(text: str) -> None:
    print(escape_controls(text), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    write_out(json.dumps(value) + "\n")


def print_result(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        print_out(text)


def read_input(path: Path | None, limit: int) -> str:
    """Read a file, or standard input if the path is `-` or None."""
    if path is not None and str(path) != "-":
        return read_text(path, limit)
    if path is None and sys.stdin.isatty():
        raise InputError("There is nothing to read. Name a file, or pipe text in.")
    return read_stream(sys.stdin.buffer, "Standard input", limit)


def table(rows: list[list[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(map(str.rstrip, lines))
