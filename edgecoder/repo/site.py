"""Everything that a job needs in order to run one repository's code."""

from dataclasses import dataclass

from edgecoder.config import Config
from edgecoder.events import Emit
from edgecoder.repo.bench import Bench
from edgecoder.repo.index import Index
from edgecoder.repo.project import Project
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.suite import Suite
from edgecoder.repo.toolchain import javascript_toolchain, link_venv, python_toolchain
from edgecoder.sandbox.project import open_project_sandbox


@dataclass(frozen=True)
class Site:
    index: Index
    project: Project
    bench: Bench
    suite: Suite


async def open_site(
    index: Index, project: Project, request: RepoRequest, python: str | None, config: Config, emit: Emit
) -> Site:
    """Raises MissingError if nothing can be run."""
    snapshot = index.snapshot
    sandbox = await open_project_sandbox(config.sandbox.backend)
    if project.language == "python":
        toolchain = await python_toolchain(snapshot, project.folder, python, request.active_python)
        if "/bin/" in (request.test_command or ""):
            link_venv(snapshot, toolchain)
    else:
        toolchain = await javascript_toolchain(snapshot, project.folder)
    bench = Bench(sandbox, snapshot, toolchain, project.folder, config.repo, emit)
    return Site(index, project, bench, Suite(bench, project, request.test_command))
