import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import ConfigFile, print_err
from edgecoder.cli.solve import ModelName, NoEscalate, Python
from edgecoder.core.errors import InputError
from edgecoder.core.task import Options


def mcp(
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Work only in this folder. Default: any that a call names.")
    ] = None,
    python: Python = None,
    model: ModelName = None,
    no_escalate: NoEscalate = False,
    config: ConfigFile = None,
) -> None:
    """Serve MCP on standard input and output. An editor starts this: see `setup --mcp`."""
    options = Options(model, escalate=not no_escalate, python=python).anchored()
    folder = repo.expanduser().resolve() if repo else None
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --repo one, or leave it out.")
    if sys.stdin.isatty():
        print_err("This waits for an editor's MCP messages. To add it to one, use `edgecoder setup EDITOR --mcp`.")

    from edgecoder.cli.mcp.server import serve  # the library takes a second to import
    from edgecoder.cli.mcp.tools import McpHandlers

    asyncio.run(serve(McpHandlers(config, options, folder)))
