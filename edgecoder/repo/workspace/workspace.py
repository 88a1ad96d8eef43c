"""Everything that a job needs in order to run one repository's code."""

from dataclasses import dataclass

from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.languages.toolchain import Checkout
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.snapshot import copy_files
from edgecoder.repo.workspace.suite import ProjectSuite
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
    checkout = Checkout(
        root=snapshot.git.root,
        snapshot=snapshot.folder,
        paths=snapshot.sizes,
        project=project.folder,
        test_files=project.test_files,
        test_command=request.test_command,
        chosen_interpreter=python,
        active_interpreter=request.active_python,
    )
    toolchain = await project.language.repo.find_toolchain(checkout)
    copy_files(snapshot.git.root, snapshot.folder, toolchain.borrowed)
    runner = CommandRunner(
        sandbox, snapshot, toolchain, project.language.repo.probes, project.folder, config.repo, emit
    )
    return Workspace(index, project, runner, ProjectSuite(runner, project, request.test_command))
