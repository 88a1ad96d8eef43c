"""Finds where an environment has the repository's own code, so that the copy can be imported in its place."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from edgecoder.languages.toolchain import Checkout

PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_NOT_THE_PROJECT = re.compile(
    r"(?:^|/)_*(?:vendor\w*|third_?party|extern\w*|examples?|docs?|tests?|fixtures?|stubs?|build|dist)/"
)
_MOST_COMPARED = 20


@dataclass(frozen=True)
class Twin:
    """A module that is both in the repository and installed."""

    module: str
    import_root: str  # the repository's folder that holds it
    location: Path  # the installed folder that holds it


def editable_folders(packages: Path) -> Iterator[Path]:
    """Yield the folders that editable installs put on the import path. Nothing of theirs is run."""
    for note in (*packages.glob("*.pth"), *packages.glob("*.egg-link")):
        for line in map(str.strip, note.read_text(errors="replace").splitlines()):
            if line.startswith("import "):
                yield from map(Path, filter(os.path.isdir, re.findall(r"""path\.\w+\((?:\d, *)?['"](/[^'"]+)""", line)))
            elif line.strip(".") and not line.startswith("#") and os.path.isdir(packages / line):
                yield packages / line
    yield from (location.parents[name.count(".")] for name, location in mapped_modules(packages))


def mapped_modules(packages: Path) -> Iterator[tuple[str, Path]]:
    """Yield each module that an editable install's finder maps to a folder or a file."""
    for finder in packages.glob("_*editable*.py"):  # setuptools, hatchling, PDM and scikit-build
        for name, location in re.findall(r"'([\w.]+)'[:,] '(/[^']+)'", finder.read_text(errors="replace")):
            if name.count(".") < location.removesuffix("/__init__.py").count("/"):
                yield name, Path(location.removesuffix("/__init__.py"))


def twins_in(locations: Iterable[Path], checkout: Checkout) -> list[Twin]:
    """An unrelated package can have the same name, so a twin lies where a project keeps its code, or looks alike."""
    holders: dict[str, list[Path]] = {}
    for location in filter(os.path.isdir, locations):
        for name in os.listdir(location) if os.access(location, os.R_OK) else ():
            holders.setdefault(name, []).append(location)
    found: dict[Twin, None] = {}
    compared = Counter[Twin]()
    for path in sorted((path for path in checkout.paths if path.endswith(".py")), key=lambda path: path.count("/")):
        parts = path.split("/")
        for at, part in enumerate(parts):
            root, within = "/".join(parts[:at]), "/".join(parts[at:])
            if part not in holders or _NOT_THE_PROJECT.search("/".join(parts[: at + 1]) + "/"):
                continue
            if part in ("setup.py", "conftest.py", "__init__.py") or f"{root}/__init__.py" in checkout.paths:
                continue
            for location in (each for each in holders[part] if os.path.isfile(each / within)):
                twin = Twin(_outermost(parts, at, checkout), root or ".", location)
                compared[twin] += 1
                if twin in found or compared[twin] > _MOST_COMPARED:
                    continue
                if _is_home(root, checkout) or are_alike(checkout.snapshot / path, location / within):
                    found[twin] = None
    return list(found)


def _outermost(parts: list[str], start: int, checkout: Checkout) -> str:
    """A namespace package is shared with other projects, so the name goes on to the first real one."""
    ends = (end for end in range(start + 1, len(parts)) if "/".join([*parts[:end], "__init__.py"]) in checkout.paths)
    return ".".join(parts[start : next(ends, len(parts))]).removesuffix(".py")


def is_near_a_project(package: Path, checkout: Checkout) -> bool:
    """Tell whether the package is in a project's folder, or one folder down."""
    is_near = len(package.parts) <= 2 or any(_is_project(str(folder), checkout) for folder in package.parents[:2])
    return is_near and not _NOT_THE_PROJECT.search(f"{package}/")


def _is_project(folder: str, checkout: Checkout) -> bool:
    return any(os.path.join(folder, name) in checkout.paths for name in PROJECT_MARKERS)


def _is_home(folder: str, checkout: Checkout) -> bool:
    return _is_project(folder, checkout) or os.path.basename(folder) in ("", "src", "lib", "python")


def are_alike(ours: Path, theirs: Path) -> bool:
    if not os.access(theirs, os.R_OK):
        return False
    own, other = ({*map(bytes.strip, file.read_bytes().splitlines())} - {b""} for file in (ours, theirs))
    return len(own) > 1 and 2 * len(own & other) >= len(own)
