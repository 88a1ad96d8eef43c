"""A project's own settings. Whoever wrote the repository wrote them, so paths to bring need the user's consent."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.core.config import PROJECT_FILE, ProjectSettings, home, load_settings
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_state, write_state
from edgecoder.core.text import list_some
from edgecoder.repo.request import RepoRequest
from edgecoder.repo.workspace.project import PROJECT_MARKERS

_CONSENTS, _FORMAT = "consents.json", 1
_NAMES_TOLD = 5


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    settings: ProjectSettings

    @property
    def to_bring(self) -> dict[str, str]:
        """The listed paths that exist, each with where it leads. A link could otherwise be turned after consent."""
        paths = {listed: os.path.abspath(self.path.parent / listed) for listed in self.settings.bring}
        return {listed: os.path.realpath(path) for listed, path in paths.items() if os.path.exists(path)}

    @property
    def is_agreed(self) -> bool:
        return set(self.to_bring.values()) <= set(_consents().get(str(self.path), ()))

    def agree(self, targets: list[str]) -> None:
        write_state(home() / _CONSENTS, _FORMAT, {"bring": _consents() | {str(self.path): targets}})


def project_file_for(folder: str) -> ProjectFile | None:
    """Read the file of the project that holds the folder. It is the user's copy, and never one that a job changed."""
    start = Path(folder).resolve()
    for each in (start, *start.parents):
        if os.path.lexists(path := each / PROJECT_FILE):
            if path.is_symlink() or not path.is_file():
                raise InputError(f"{path} is not a plain file. Replace it with one.")
            return ProjectFile(path, load_settings(path, ProjectSettings))
        if any(os.path.lexists(each / name) for name in (".git", *PROJECT_MARKERS)):
            break
    return None


def with_project_file(request: RepoRequest, note: Callable[[str], None]) -> RepoRequest:
    """Fill in what no flag gave."""
    if (file := project_file_for(request.folder)) is None:
        return request
    if not request.test_command:  # the repository's own command may not reach the programs on the user's PATH
        request = replace(request, test_command=file.settings.test_command, search_path="")
    if request.bring or not file.settings.bring:
        return request
    present = list(file.to_bring)
    if absent := [listed for listed in file.settings.bring if listed not in present]:
        note(f"{PROJECT_FILE} lists {list_some(absent, _NAMES_TOLD)} to bring, but there is no such file or folder.")
    if file.is_agreed:
        return replace(request, bring=tuple(str(file.path.parent / listed) for listed in present))
    note(
        f"{PROJECT_FILE} asks to bring {list_some(present, _NAMES_TOLD)}, and you have not agreed, so the tests run "
        "without that. To agree, run the command in a terminal and answer yes. Or pass the paths with --bring."
    )
    return request


def _consents() -> dict[str, list[str]]:
    """By project file. A damaged record gives no consent, so the user is asked again."""
    try:
        found = read_state(home() / _CONSENTS, _FORMAT)["bring"]
        return {path: list(map(str, targets)) for path, targets in found.items()}
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return {}
