"""`edgecoder chat`."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecoder.cli.common import AsJson, ConfigFile
from edgecoder.cli.consent import ask_to_bring
from edgecoder.cli.repository import Python, TestCommand
from edgecoder.core.errors import EdgeCoderError

if TYPE_CHECKING:
    from edgecoder.conversation.projects import NamedProject

_HISTORY = 10


def chat(
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project to begin on. Default: this folder's.")
    ] = None,
    python: Python = None,
    test_command: TestCommand = None,
    history: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=500, help="Earlier turns to show. Default: 10 in a terminal.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Say what you want, and be told when it is done."""
    from edgecoder.cli.chat_session import ChatSession

    terminal = _terminal_at(repo, python, test_command)
    is_typed = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    history = (_HISTORY if is_typed else 0) if history is None else history
    raise typer.Exit(asyncio.run(ChatSession(terminal, config, as_json, is_typed).run(history)))


def _terminal_at(repo: Path | None, python: str | None, test_command: str | None) -> "NamedProject":
    """An added project keeps the name and the settings that it was added with, unless a flag overrides them."""
    from edgecoder.conversation.projects import NamedProject, ProjectList
    from edgecoder.core.config import home
    from edgecoder.repo.workspace.git import open_repository
    from edgecoder.repo.workspace.project import project_folder_at

    folder = (repo or Path()).expanduser()
    try:
        folder = project_folder_at(folder, asyncio.run(open_repository(folder)).root)
    except EdgeCoderError:
        if repo:
            raise
        return replace(NamedProject.at(folder), name="")
    if added := ProjectList(home()).find(str(folder)):
        here = NamedProject.at(folder, added.name, python or added.python, test_command or added.test_command)
    else:
        here = NamedProject.at(folder, "", python, test_command)
    ask_to_bring(here.request("review", ""))
    return here
