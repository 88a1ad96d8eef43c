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
from edgecoder.languages.registry import KNOWN_TITLES, LANGUAGES, language_of
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.source import is_test

PROJECT_MARKERS = [name for language in LANGUAGES.values() for name in language.repo.project_markers]


@dataclass(frozen=True)
class Project:
    folder: str  # within the repository; empty for its root
    language: Language
    test_files: list[str]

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
    code = [path for path in index.paths if path.startswith(prefix) and language_of(path)]
    tests = list(filter(is_test, code))
    commanded = (language for language in LANGUAGES.values() if re.search(language.repo.commands, test_command or ""))
    counts = (Counter(filter(None, map(language_of, paths))) for paths in (hints, tests, code))
    language = next(commanded, None) or next((count.most_common(1)[0][0] for count in counts if count), None)
    if language is None:
        raise InputError(f"{asked} has no files in {KNOWN_TITLES}. Name another folder with --repo.")
    return Project(prefix.rstrip("/"), language, [path for path in tests if language_of(path) == language])


def guidance_for(index: Index, path: str) -> str:
    """Join the text of each AGENTS.md above the file, the nearest first."""
    found = {name.lower(): name for name in index.paths if name.lower().endswith("agents.md")}
    names = (found.get(str(folder / "agents.md").lower()) for folder in Path(path).parents)
    texts = (re.sub(r"\n\s*\n", "\n", index.text(name)).strip() for name in names if name)
    return "\n".join(filter(None, texts))
