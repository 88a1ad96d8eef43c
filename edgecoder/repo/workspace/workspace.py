"""Everything that a job needs in order to run one repository's code."""

from dataclasses import dataclass

from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.suite import ProjectSuite
from edgecoder.repo.workspace.toolchain import javascript_toolchain, link_venv, python_toolchain
from edgecoder.sandbox.project import open_project_sandbox


@dataclass(frozen=True)
class Workspace:
    index: Index
    project: Project
    runner: CommandRunner
    suite: ProjectSuite


async def open_workspace(
    index: Index, project: Project, request: RepoRequest, python: str | None, config: Config, emit: Emit
) -> Workspace:
    """Raises MissingError if nothing can be run."""
    snapshot = index.snapshot
    sandbox = await open_project_sandbox(config.sandbox.backend)
    if project.language == "python":
        toolchain = await python_toolchain(snapshot, project.folder, python, request.active_python)
        if "/bin/" in (request.test_command or ""):
            link_venv(snapshot, toolchain)
    else:
        toolchain = await javascript_toolchain(snapshot, project.folder)
    runner = CommandRunner(sandbox, snapshot, toolchain, project.folder, config.repo, emit)
    return Workspace(index, project, runner, ProjectSuite(runner, project, request.test_command))
