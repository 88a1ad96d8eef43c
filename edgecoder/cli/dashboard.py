"""`edgecoder dashboard`."""

import asyncio
import webbrowser
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, print_err, print_result


def dashboard(
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Open the running daemon's dashboard in a browser."""
    from edgecoder.core.config import home
    from edgecoder.core.errors import MissingError
    from edgecoder.node import client, locator

    if (daemon := locator.find_daemon(home())) is None:
        raise MissingError(client.NO_DAEMON)

    def link() -> str:
        return f"{daemon.url}/dashboard/#code={asyncio.run(client.call('sign-in', config, needs_daemon=True))}"

    url = link()
    print_result(as_json, {"url": url}, url)
    if not as_json:
        is_open = not no_open and webbrowser.open(link())
        print_err(f"{'It is open in your browser. ' * is_open}The link above works once, within five minutes.")
