"""The `agents` commands."""

import asyncio
import os
import shlex
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile, group, print_err, print_json, print_result, table, write_out
from edgecoder.core.errors import InputError, MissingError

app = group("Outside coding agents, and what agents have learned.")


@app.command("list")
def list_installed(as_json: AsJson = False, config: ConfigFile = None) -> None:
    """Show which outside agents are installed, and how to install the rest."""
    from edgecoder.core.config import load_config
    from edgecoder.repo.strategies.outside.installed import list_agents

    agents = asyncio.run(list_agents(os.environ.get("PATH", ""), load_config(config)))
    rows = [["AGENT", "VERSION", "TESTED WITH", "PROGRAM"]]
    for each in agents:
        version = each.version or ("unknown" if each.installed else "not installed")
        rows.append([each.name, version, each.tested or "", each.path or f"To install: {each.install}"])
    problems = [f"{each.name}: {each.problem}" for each in agents if each.problem]
    print_result(as_json, list(map(asdict, agents)), "\n".join([table(rows), *problems]))


@app.command()
def context(
    repo: Annotated[str, typer.Option(metavar="DIR|URL", help="The repository, or any folder in it.")] = ".",
    edit: Annotated[bool, typer.Option("--edit", help="Open it in $VISUAL or $EDITOR.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Empty it. A copy is kept beside it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print, edit or clear what agents have learned about a repository: its context.md."""
    from edgecoder.core.config import home
    from edgecoder.core.files import back_up
    from edgecoder.repo.project_context import ContextFile
    from edgecoder.repo.remote.clones import CLONES, clone_name_for
    from edgecoder.repo.remote.url import url_in
    from edgecoder.repo.workspace.git import open_repository

    if edit and clear:
        raise InputError("Choose --edit or --clear, and not both.")
    if url := url_in(repo):
        root = (home() / CLONES).resolve() / clone_name_for(url)
    else:
        root = asyncio.run(open_repository(Path(repo).expanduser())).root
    file = ContextFile.of(root, home())
    if clear and file.path.exists():
        print_err(f"Cleared. The old text is in {back_up(file.path)}")
        file.path.unlink()
    if edit:
        _open_in_editor(file.path)
    text = file.read()
    if as_json:
        print_json({"path": str(file.path), "text": text})
    elif not (edit or clear):
        write_out(text)
        print_err(f"That is {file.path}" if text else "It is empty. To add to it: edgecoder agents context --edit")


def _open_in_editor(path: Path) -> None:
    from edgecoder.core.files import write_private

    if not path.exists():
        write_private(path, "")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # As in git, the variable is a shell command, which may have arguments.
    if subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True, check=False).returncode:
        raise MissingError(f"The editor `{editor}` failed. Set EDITOR, or open {path} yourself.")
