"""What kind of project a repository holds: its folder, its language, its tests and its AGENTS.md."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.config import PROJECT_FILE
from edgecoder.core.errors import InputError
from edgecoder.languages.interface import Language
from edgecoder.languages.names import ResultLanguageName
from edgecoder.languages.registry import KNOWN_TITLES, LANGUAGES, language_of
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_code, is_test, is_unparsed

PROJECT_MARKERS = [name for language in LANGUAGES.values() for name in language.repo.project_markers]


@dataclass(frozen=True)
class Project:
    folder: str  # within the repository; empty for its root
    language: Language | None  # None if it has no parser here
    test_files: list[str]

    @property
    def language_name(self) -> ResultLanguageName:
        return self.language.name if self.language else "other"

    def runs(self, path: str) -> bool:
        """Tell whether the file is code that the project's toolchain knows."""
        return bool(self.language and self.language.goes_with(language_of(path)))

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def find_project(index: Index, asked: Path, test_command: str | None, hints: Iterable[str]) -> Project:
    """`hints` are the files that the goal or the diff is about."""
    within = Path(os.path.relpath(asked.resolve(), index.snapshot.git.root))

    def is_marked(folder: Path) -> bool:
        has_own_file = (index.snapshot.git.root / folder / PROJECT_FILE).is_file()  # it may be ignored
        return has_own_file or any(str(folder / name) in index.paths for name in PROJECT_MARKERS)

    folder = str(next(filter(is_marked, (within, *within.parents)), "."))
    prefix = "" if folder == "." else f"{folder}/"
    code = [path for path in index.paths if path.startswith(prefix) and is_code(path)]
    tests = list(filter(is_test, code))
    language = _language_for(test_command or "", list(hints), tests, code)
    if language is None and not test_command:
        raise InputError(
            f"The project in {asked} is in none of these languages: {KNOWN_TITLES}. Give the command that runs its "
            'tests, as in --test-cmd "make test", or name another folder with --repo.'
        )
    own = [path for path in tests if language is None or language.goes_with(language_of(path))]
    return Project(prefix.rstrip("/"), language, own)


def project_folder_at(folder: Path, root: Path) -> Path:
    """Return the folder of the project that holds this one, in the repository at `root`."""
    inside = (each for each in (folder.resolve(), *folder.resolve().parents) if each.is_relative_to(root))
    return next(
        (each for each in inside if any((each / name).is_file() for name in (PROJECT_FILE, *PROJECT_MARKERS))), root
    )


def _language_for(command: str, hints: list[str], tests: list[str], code: list[str]) -> Language | None:
    commanded = next((each for each in LANGUAGES.values() if re.search(each.repo.commands, command)), None)
    is_about_parsed = any(map(language_of, hints)) and not command
    # A few scripts do not make a C project a Python one. Tests that are written in Python do.
    is_unparsed_project = _is_mostly_unparsed(code) and (not tests or _is_mostly_unparsed(tests))
    if is_unparsed_project and not (commanded or is_about_parsed):
        return None
    for paths in (hints, tests, code):
        found = filter(None, map(language_of, paths))
        if count := Counter(each.name for each in found if commanded is None or each.goes_with(commanded)):
            return LANGUAGES[count.most_common(1)[0][0]]
    return commanded


def _is_mostly_unparsed(paths: list[str]) -> bool:
    return 2 * sum(map(is_unparsed, paths)) > len(paths)


def guidance_for(index: Index, path: str) -> str:
    """Join the text of each AGENTS.md above the file, the nearest first."""
    found = {name.lower(): name for name in index.paths if name.lower().endswith("agents.md")}
    names = (found.get(str(folder / "agents.md").lower()) for folder in Path(path).parents)
    texts = (re.sub(r"\n\s*\n", "\n", index.text(name)).strip() for name in names if name)
    return "\n".join(filter(None, texts))
