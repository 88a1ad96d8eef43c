"""Who is speaking, which project they are on, and what they may touch."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.conversation.history import DASHBOARD, RecentTalk
from edgecoder.conversation.projects import NamedProject, ProjectList
from edgecoder.core.errors import InputError
from edgecoder.repo.workspace.git import open_repository

_HOW_TO_ADD = "To add one, run `edgecoder projects add` in its folder."


@dataclass(frozen=True)
class Speaker:
    """A terminal has the user's own rights. A page has only the dashboard's key, and so only the added projects."""

    is_dashboard: bool
    project: NamedProject | None
    added: list[NamedProject]
    terminal: NamedProject | None  # where the terminal is, which need not be a repository

    @staticmethod
    def of(name: str, terminal: NamedProject | None, talk: RecentTalk, projects: ProjectList) -> "Speaker":
        added, chosen = projects.all(), talk.project_of(name)
        if name != DASHBOARD:
            here = terminal if terminal and terminal.name else None
            return Speaker(False, chosen or here, added, terminal)
        # The list is read again, since the project may have been changed or removed.
        same = [each for each in added if chosen and each.folder == chosen.folder]
        return Speaker(True, next(iter(same if chosen else added[-1:]), None), added, None)

    @property
    def names(self) -> set[str]:
        return {each.name.lower() for each in (*self.added, self.terminal) if each and each.name}

    @property
    def choices(self) -> str:
        if not self.added:
            return _HOW_TO_ADD if self.is_dashboard else f'Say "switch to" and its path. {_HOW_TO_ADD}'
        return f'Say "switch to" and one of these: {", ".join(each.name for each in self.added)}.'

    def require_project(self) -> NamedProject:
        if self.project is None:
            raise InputError(f"That needs a project, and none is chosen. {self.choices}")
        return self.project

    def require_right_to(self, folder: str) -> None:
        if self.is_dashboard and not any(each.folder == folder for each in self.added):
            raise InputError(f"{folder} is not one of the dashboard's projects. {_HOW_TO_ADD}")

    async def find(self, typed: str) -> NamedProject:
        for each in (*self.added, self.terminal):
            if each and each.name and (typed.lower() == each.name.lower() or typed.rstrip("/") == each.folder):
                return each
        if self.terminal and typed and "\0" not in typed:
            folder = Path(os.path.realpath(Path(self.terminal.folder, os.path.expanduser(typed))))
            if os.path.isdir(folder):
                await open_repository(folder, has_flag=False)
                plain = replace(self.terminal, name=folder.name, folder=str(folder), python=None, test_command=None)
                return next((each for each in self.added if each.folder == plain.folder), plain)
        unknown = f"There is no project called {typed}." if typed else "Which project?"
        raise InputError(f"{unknown} {self.choices}")
