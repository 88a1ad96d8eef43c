"""A Go repository's modules, and the folders and files that its import paths stand for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edgecoder.languages.toolchain import Checkout, RepoFiles

_TEST_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.M)
_USES = re.compile(r"^\s*use\s*(?:\(([^)]*)\)|(.+))", re.M)


@dataclass(frozen=True)
class GoModules:
    folders: Mapping[str, str]  # by module path

    def path_of(self, imported: str) -> str | None:
        """Return where the repository has a package, or a file that is named with its package."""
        module = max((each for each in self.folders if f"{imported}/".startswith(f"{each}/")), key=len, default=None)
        if module is None:
            return None
        return "/".join(filter(None, [self.folders[module], imported[len(module) + 1 :]]))

    def import_of(self, folder: str) -> str:
        around = [each for each, own in self.folders.items() if not own or f"{folder}/".startswith(f"{own}/")]
        module = max(around, key=lambda each: len(self.folders[each]), default="")
        return os.path.normpath(os.path.join(module, os.path.relpath(folder or ".", self.folders.get(module) or ".")))


def modules_in(checkout: Checkout) -> GoModules:
    paths = [path for path in checkout.paths if os.path.basename(path) == "go.mod"]
    paths = sorted((path for path in paths if "testdata" not in path.split("/")), key=len, reverse=True)
    named = ((_MODULE.search(_without_comments(checkout.snapshot / path)), path) for path in paths)
    return GoModules({found[1]: os.path.dirname(path) for found, path in named if found})


def all_packages(checkout: Checkout) -> list[str]:
    """Return the patterns for the project's packages. In a workspace, `./...` does not reach the modules."""
    work = os.path.join(checkout.project, "go.work")
    uses = _USES.findall(_without_comments(checkout.snapshot / work)) if work in checkout.paths else []
    folders = [os.path.normpath(word.strip('"')) for block, line in uses for word in (block or line).split()]
    return [os.path.join(".", folder, "...").replace("././", "./") for folder in folders] or ["./..."]


def tests_by_folder(files: RepoFiles) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in files.paths:
        if path.endswith("_test.go"):
            found.setdefault(os.path.dirname(path), []).append(path)
    return found


def tests_in(text: str) -> list[str]:
    return [name for name in _TEST_FUNCTION.findall(text) if name != "TestMain"]


def _without_comments(file: Path) -> str:
    return re.sub(r"//.*", "", file.read_text(encoding="utf-8-sig", errors="replace"))
