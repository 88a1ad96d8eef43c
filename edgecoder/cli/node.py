import asyncio
import platform
import time
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, call_node, group, print_err, print_result
from edgecoder.cli.members import members_text
from edgecoder.core.errors import EdgeCoderError, InputError, MissingError

app = group("The daemon.")
_STOP_SECONDS = 20


@app.command()
def start(
    background: Annotated[
        bool, typer.Option("--background", help="Return once it answers, and leave it running.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Run the daemon, here or in the background."""
    if background:
        _start_in_background(as_json, config)
    elif as_json:
        raise InputError("In the foreground there is no result to print. Add --background, or leave out --json.")
    else:
        _start_in_foreground(config)


def _start_in_background(as_json: bool, config: Path | None) -> None:
    from edgecoder.core.config import home
    from edgecoder.node.background import start_in_background

    daemon = start_in_background(home(), config)
    print_err(daemon.said)
    text = (
        f"The daemon is running in the background at {daemon.url}, as process {daemon.pid}.\n"
        f"Its log is {daemon.log}. Stop it with `edgecoder node stop`."
    )
    print_result(as_json, {"pid": daemon.pid, "url": daemon.url, "log": str(daemon.log)}, text)


def _start_in_foreground(config: Path | None) -> None:
    from edgecoder.cli.display import Display
    from edgecoder.core.config import config_path, home, load_config
    from edgecoder.node.daemon import run_daemon

    with Display(with_clock=True) as display:
        asyncio.run(run_daemon(load_config(config), config_path(config), home(), display))


@app.command()
def status(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show this node and its peers."""
    node = call_node("status", config, needs_daemon=True)
    where = f", at {', '.join(node['addresses'])}" if node["addresses"] else ""
    heading = f"{node['name']} is running EdgeCoder {node['release']}{where}."
    print_result(as_json, node, f"{heading}\n{members_text(node, with_own=True)}")


@app.command()
def stop(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Stop the daemon, and wait until it has."""
    from edgecoder.core.config import home
    from edgecoder.node import locator

    call_node("stop", config, needs_daemon=True)
    deadline = time.monotonic() + _STOP_SECONDS
    while locator.is_running(home()):
        if time.monotonic() > deadline:
            raise EdgeCoderError(f"The daemon has not stopped after {_STOP_SECONDS} s. Look at its output.")
        time.sleep(0.05)
    print_result(as_json, {"stopped": True}, "Stopped.")


@app.command()
def install_service(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Run the daemon as a service. Writes a systemd user unit or a launchd agent."""
    from edgecoder.core.config import home, load_config
    from edgecoder.core.files import replace_after_backup
    from edgecoder.node.service_file import service_file

    load_config(config)
    service = service_file(platform.system(), home(), config)
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    data, backup = service.text.encode(), None
    try:
        if not service.path.exists() or service.path.read_bytes() != data:
            backup = replace_after_backup(service.path, data)
    except OSError as error:
        raise MissingError(
            f"Cannot write {service.path}: {error.strerror}. It is as it was. Mend that, and run this again."
        ) from None
    text = f"Wrote {service.path}." + (f" The earlier one is now {backup.name}." if backup else "")
    text += f"\nStart it, now and at each login, with:\n  {service.enable}"
    print_result(as_json, {"path": str(service.path), "enable": service.enable}, text)


@app.command()
def new_identity(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Take a new key and forget the mesh. The old key is not revoked: this is for a copied home folder."""
    from edgecoder.core.config import home
    from edgecoder.mesh.membership.state import forget_mesh, own_identity
    from edgecoder.node import locator

    if locator.find_daemon(home()):
        id = call_node("new-identity", config)
    else:  # no node is built for this, since the old files may be too damaged to start one
        forget_mesh(home())
        id = own_identity(home()).id
    print_result(as_json, {"id": id}, f"This node is now {id[:12]}, in no mesh. Join with `edgecoder mesh join CODE`.")
