"""The `projects` commands."""

import asyncio
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgecoder.cli.common import AsJson, group, print_result, table
from edgecoder.cli.consent import ask_to_bring
from edgecoder.cli.repository import Python, TestCommand
from edgecoder.core.errors import InputError

if TYPE_CHECKING:
    from edgecoder.conversation.projects import NamedProject, ProjectList

app = group("The repositories that the dashboard may work on.")


def _list() -> "ProjectList":
    from edgecoder.conversation.projects import ProjectList
    from edgecoder.core.config import home

    return ProjectList(home())


def _shown(project: "NamedProject") -> dict[str, str | None]:
    return {name: value for name, value in vars(project).items() if name not in ("active_python", "search_path")}


@app.command()
def add(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A repository, or a project's folder in one.")
    ] = Path(),
    name: Annotated[str, typer.Option(help="What to call it. Default: the folder's name.", show_default=False)] = "",
    python: Python = None,
    test_command: TestCommand = None,
    as_json: AsJson = False,
) -> None:
    """Let the dashboard start jobs on a repository, and the conversation switch to it by name."""
    from edgecoder.conversation.projects import NamedProject
    from edgecoder.repo.workspace.git import open_repository

    asyncio.run(open_repository(folder, has_flag=False))
    project = NamedProject.at(folder, name.strip(), python, test_command)
    if project.python and not shutil.which(project.python):
        raise InputError(f"{python} is not a program. Give --python the project's interpreter.")
    ask_to_bring(project.request("review", ""))
    earlier = _list().find(project.folder)
    _list().add(project)
    added = f"Added {project.name}, in place of {earlier.name} and its settings" if earlier else f"Added {project.name}"
    print_result(as_json, _shown(project), f"{added}. The dashboard can now start jobs on {project.folder}.")


@app.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """Show the projects that have been added."""
    projects = _list().all()
    rows = [["NAME", "FOLDER"], *([each.name, each.folder] for each in projects)]
    text = table(rows) if projects else "No project has been added. Run `edgecoder projects add` in one."
    print_result(as_json, list(map(_shown, projects)), text)


@app.command()
def remove(name: Annotated[str, typer.Argument(help="Its name or its folder.")], as_json: AsJson = False) -> None:
    """Take a project off the list. Its files and its jobs stay."""
    project = _list().remove(name)
    print_result(as_json, _shown(project), f"Removed {project.name}.")
