import webbrowser
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, call_node, print_err, print_result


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
        return f"{daemon.url}/dashboard/#code={call_node('sign-in', config, needs_daemon=True)}"

    url = link()
    print_result(as_json, {"url": url}, url)
    if not as_json:
        opened = "It is open in your browser. " if not no_open and webbrowser.open(link()) else ""
        print_err(f"{opened}The link above works once, within five minutes.")
