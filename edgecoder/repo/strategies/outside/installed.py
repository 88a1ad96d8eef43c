"""Which outside agents this machine has, and whether a job can run one."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edgecoder.core.agents import AgentName
from edgecoder.core.config import Config
from edgecoder.core.errors import MissingError
from edgecoder.repo.strategies.outside.catalog import AgentRecipe, recipes
from edgecoder.repo.strategies.outside.programs import (
    InstalledProgram,
    find_program,
    needed_by_command,
    with_users_home,
)
from edgecoder.sandbox.base import Limits, environment
from edgecoder.sandbox.process import last_line
from edgecoder.sandbox.project import SYSTEM_PATH, Command, ProjectSandbox, open_agent_sandbox, system_shell

_VERSION_LIMITS = Limits(seconds=60, memory_mb=2048, tasks=64, disk_mb=512)


@dataclass(frozen=True)
class InstalledAgent:
    name: AgentName
    recipe: AgentRecipe
    words: tuple[str, ...]  # the recipe's arguments follow them
    readable: tuple[str, ...]
    on_path: Mapping[str, InstalledProgram] = field(default_factory=dict)  # what a shell command calls by name


def find_agent(name: AgentName, command: str | None, search_path: str, config: Config) -> InstalledAgent:
    """`search_path` is the user's PATH. Raises MissingError."""
    more = config.agents.readable
    if name == "command":
        assert command
        command = with_users_home(command)
        on_path, readable = needed_by_command(command, search_path)
        recipe = AgentRecipe(reads_agents_md=False)
        return InstalledAgent(name, recipe, (system_shell(), "-c", command), (*readable, *more), on_path)
    recipe = recipes()[name]
    if (program := find_program(recipe.program, search_path)) is None:
        raise MissingError(
            f"{name} is not installed: there is no `{recipe.program}` on the PATH. Run: {recipe.install}"
        )
    return InstalledAgent(name, recipe, program.words, (*program.readable, *more))


@dataclass(frozen=True)
class AgentListing:
    name: str
    installed: bool
    version: str | None
    path: str | None
    tested: str | None
    install: str
    problem: str | None  # why it cannot run here, although it is installed


async def list_agents(search_path: str, config: Config) -> list[AgentListing]:
    """Each is asked for its version in the sandbox, which also shows that it can start there."""
    try:
        sandbox: ProjectSandbox | MissingError = await open_agent_sandbox(config.sandbox.backend)
    except MissingError as error:
        sandbox = error

    async def listing(name: str, recipe: AgentRecipe) -> AgentListing:
        program, version, problem = find_program(recipe.program, search_path), None, None
        if program and isinstance(sandbox, MissingError):
            problem = str(sandbox)
        elif program and isinstance(sandbox, ProjectSandbox):
            version, problem = await _version_of(program, config.agents.readable, sandbox)
        path = program.path if program else None
        return AgentListing(name, program is not None, version, path, recipe.tested, recipe.install, problem)

    return list(await asyncio.gather(*(listing(name, recipe) for name, recipe in recipes().items())))


async def _version_of(
    program: InstalledProgram, more: tuple[str, ...], sandbox: ProjectSandbox
) -> tuple[str | None, str | None]:
    with tempfile.TemporaryDirectory(prefix="edgecoder-") as folder:
        area = Path(folder).resolve()
        env = environment(str(area), {"PATH": os.pathsep.join(SYSTEM_PATH)})
        command = Command([*program.words, "--version"], area, env, area, area, (*program.readable, *more))
        run = await sandbox.run(command, _VERSION_LIMITS)
    if run.outcome == "ok" and (found := re.search(r"\d+\.\d+[\w.+-]{0,40}", run.stdout)):
        return found[0], None
    said = last_line(run.stderr or run.stdout)[:300]
    return None, f"It does not start in the sandbox: {said}. If it needs other folders, list them in [agents] readable."
