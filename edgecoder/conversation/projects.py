"""The repositories that the user has added from the command line. The dashboard may start jobs on these alone."""

from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.files import read_state, write_state
from edgecoder.core.task import Options
from edgecoder.repo.request import Command, RepoRequest

_FORMAT = 1


@dataclass(frozen=True)
class NamedProject:
    """It holds what a command would take from its terminal, since a daemon has another PATH."""

    name: str
    folder: str
    python: str | None = None
    test_command: str | None = None
    active_python: str | None = None
    search_path: str = ""

    @staticmethod
    def at(folder: Path, name: str = "", python: str | None = None, test_command: str | None = None) -> "NamedProject":
        """Call this in the user's own process."""
        request = RepoRequest("review", "", str(folder.resolve()), test_command).anchored()
        python = Options(python=python).anchored().python
        name = name or Path(request.folder).name
        return NamedProject(name, request.folder, python, test_command, request.active_python, request.search_path)

    def request(self, command: Command, text: str) -> RepoRequest:
        request = RepoRequest(command, text, self.folder, self.test_command, may_widen=command == "fix")
        return replace(request, active_python=self.active_python, search_path=self.search_path)


@dataclass(frozen=True)
class ProjectList:
    home: Path

    @property
    def _path(self) -> Path:
        return self.home / "projects.json"

    def all(self) -> list[NamedProject]:
        """In the order that they were added."""
        try:
            return codec.load(list[NamedProject], read_state(self._path, _FORMAT).get("projects"))
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise InputError(f"{self._path} is damaged ({error}). Delete it, and add the projects again.") from None

    def find(self, name_or_folder: str) -> NamedProject | None:
        wanted = name_or_folder.strip()
        return next((each for each in self.all() if wanted.lower() == each.name.lower() or wanted == each.folder), None)

    def add(self, project: NamedProject) -> None:
        """A folder that was added before gets the new name and settings."""
        if not project.name.isprintable() or len(project.name) > 100:
            raise InputError("A project's name is up to 100 printable characters. Choose one with --name.")
        with self._lock():
            if (other := self.find(project.name)) and other.folder != project.folder:
                raise InputError(f"{other.folder} is called {other.name} already. Choose another name with --name.")
            self._write([*(each for each in self.all() if each.folder != project.folder), project])

    def remove(self, name_or_folder: str) -> NamedProject:
        with self._lock():
            if not (found := self.find(name_or_folder) or self.find(str(Path(name_or_folder).resolve()))):
                raise InputError(f"There is no project {name_or_folder!r}. `edgecoder projects list` shows them.")
            self._write([each for each in self.all() if each != found])
        return found

    def _lock(self) -> FileLock:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(f"{self._path}.lock")

    def _write(self, projects: list[NamedProject]) -> None:
        write_state(self._path, _FORMAT, {"projects": codec.dump(projects)})
