"""Everything that a job needs in order to run one repository's code."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from edgecoder.core.config import Config
from edgecoder.core.events import Emit
from edgecoder.languages.other import command_toolchain
from edgecoder.languages.toolchain import Checkout
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.brought import bring
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestRun
from edgecoder.repo.workspace.project import Project
from edgecoder.repo.workspace.roles import Roles
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.snapshot import copy_files
from edgecoder.repo.workspace.suite import ProjectSuite
from edgecoder.sandbox.project import open_project_sandbox


@dataclass
class Workspace:
    index: Index
    project: Project
    runner: CommandRunner
    suite: ProjectSuite
    roles: Roles  # of the files as they were before any change

    def learn_roles(self, before: Index, baseline: TestRun, named: Collection[str] = ()) -> None:
        """The tests' titles tell what they are about, and so do the files that the goal names."""
        self.roles = Roles(before, self.runner.toolchain, baseline.tests, named)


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
        search_path=request.search_path,
    )
    support = project.language.repo if project.language else None
    toolchain = await support.find_toolchain(checkout) if support else command_toolchain(checkout)
    copy_files(snapshot.git.root, snapshot.folder, toolchain.borrowed)
    brought = await asyncio.to_thread(bring, request.bring, snapshot, request.folder)
    runner = CommandRunner(
        sandbox, snapshot, toolchain, support.probes if support else None, project.folder, config.repo, emit, brought
    )
    suite = ProjectSuite(runner, project, request.test_command)
    return Workspace(index, project, runner, suite, Roles(index, toolchain, ()))
