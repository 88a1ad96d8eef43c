"""The project's own interpreter and packages, found without running anything of the project's."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.languages.javascript.interpreter import find_node
from edgecoder.languages.python.interpreter import pytest_modules
from edgecoder.repo.workspace.snapshot import Snapshot, copy_files
from edgecoder.sandbox.process import tool_output
from edgecoder.sandbox.readable import needed_by

_VENVS = (".venv", "venv", "env", ".env")
# With -S, no .pth file runs.
_DESCRIBE = """
import json, site, sys
print(json.dumps([sys.executable, sys.base_prefix, sys.version_info[:2],
                  site.getsitepackages(), site.getusersitepackages()]))
"""
_BUILT = re.compile(r"^_*version_*\.py$|\.so$")


@dataclass(frozen=True)
class Toolchain:
    executable: str
    readable: tuple[str, ...]
    tool_folders: tuple[str, ...]
    version: tuple[int, ...] = ()
    import_roots: tuple[str, ...] = ()  # in the repository; they go before anything installed
    lent: tuple[str, ...] = ()  # pytest, for an interpreter that lacks it
    has_pytest_cov: bool = False

    def has(self, tool: str) -> bool:
        return shutil.which(tool, path=os.pathsep.join(self.tool_folders)) is not None


async def python_toolchain(snapshot: Snapshot, project: str, chosen: str | None, active: str | None) -> Toolchain:
    """`active` is the python3 on the user's PATH."""
    root = snapshot.git.root
    path = chosen or next(_own_venvs(snapshot, project), None) or active
    if path is None:
        raise MissingError("No Python was found for this project. Pass one with --python.")
    if Path(path).is_relative_to(root) and os.path.lexists(snapshot.folder / Path(path).relative_to(root)):
        raise InputError(f"{path} is one of the repository's own files. Pass an installed interpreter with --python.")
    try:
        described = json.loads((await tool_output(path, "-I", "-S", "-c", _DESCRIBE)).splitlines()[-1])
        executable, base_prefix, version, system_packages, user_packages = described
    except (MissingError, ValueError, IndexError):
        raise InputError(f"{path} is not a Python 3 interpreter. Pass one such as .venv/bin/python.") from None
    if version < [3, 8]:
        raise MissingError(f"{path} is older than Python 3.8. Pass a newer one with --python.")
    prefix = Path(executable).parent.parent
    is_venv = (prefix / "pyvenv.cfg").is_file()
    packages = [*prefix.glob("lib/python*/site-packages")] if is_venv else [Path(user_packages)]
    packages += map(Path, [] if is_venv else system_packages)
    linked = [entry.resolve() for folder in packages for entry in _editable_folders(folder)]
    inside = [os.path.relpath(entry, root) for entry in linked if entry.is_relative_to(root)]
    private = {*root.parents, *snapshot.folder.parents, Path.home()}
    beside = [entry for entry in linked if not entry.is_relative_to(root) and entry not in private]
    has_pytest = any((folder / "pytest").is_dir() for folder in packages)
    lent = () if has_pytest else _lent_pytest()
    tools = os.path.dirname(executable)
    readable = [tools, str(prefix / "pyvenv.cfg"), *map(str, (*packages, *beside)), *lent]
    roots = [*inside, os.path.join(project, "src"), project]
    roots = [folder for folder in map(os.path.normpath, roots) if (snapshot.folder / folder).is_dir()]
    roots = [folder for folder in roots if folder == os.path.normpath(project) or not _is_package(snapshot, folder)]
    _borrow_built_files(snapshot)
    roots += [] if is_venv else [user_packages]  # the sandbox has another home folder
    needed = needed_by(executable, base_prefix, *readable)
    has_cov = any((folder / "pytest_cov").is_dir() for folder in packages)
    return Toolchain(executable, needed, (tools,), tuple(version), tuple(dict.fromkeys(roots)), lent, has_cov)


def _lent_pytest() -> tuple[str, ...]:
    modules = dict(pytest_modules())
    return (*modules.values(), *map(str, Path(modules["pluggy"]).parent.glob("pluggy-*-info")))  # it reads its version


def link_venv(snapshot: Snapshot, toolchain: Toolchain) -> None:
    """For a test command that names it, as in `.venv/bin/pytest`."""
    venv = Path(toolchain.executable).parent.parent
    link = snapshot.folder / os.path.relpath(venv, snapshot.git.root)
    if venv.is_relative_to(snapshot.git.root) and link.parent.is_dir() and not os.path.lexists(link):
        link.symlink_to(venv)


def _is_package(snapshot: Snapshot, folder: str) -> bool:
    return f"{folder}/__init__.py" in snapshot.sizes


def _own_venvs(snapshot: Snapshot, project: str) -> Iterator[str]:
    """One that git tracks came with the repository, and is not the user's."""
    for venv in (Path(parent, name) for parent in (project, "") for name in _VENVS):
        python = snapshot.git.root / venv / "bin" / "python"
        if python.exists() and not os.path.lexists(snapshot.folder / venv):
            yield str(python)


def _editable_folders(packages: Path) -> Iterator[Path]:
    for note in packages.glob("*.pth"):
        for line in note.read_text(errors="replace").splitlines():
            if line.strip() and not line.startswith(("#", "import ")) and os.path.isdir(packages / line.strip()):
                yield packages / line.strip()
    for finder in packages.glob("__editable__*finder.py"):  # setuptools, for a layout that is not src
        mapping = re.search(r"^MAPPING\b.*", finder.read_text(errors="replace"), re.M)
        for name, location in re.findall(r"'([\w.]+)': '([^']+)'", mapping[0] if mapping else ""):
            yield Path(location).parents[name.count(".")]


def _borrow_built_files(snapshot: Snapshot) -> None:
    """A package cannot be imported without its compiled parts and its generated version, which git ignores."""
    root = snapshot.git.root
    folders = [os.path.dirname(path) for path in snapshot.sizes if path.endswith("/__init__.py")]
    built = [f"{folder}/{name}" for folder in folders for name in os.listdir(root / folder) if _BUILT.search(name)]
    copy_files(root, snapshot.folder, [path for path in built if not os.path.lexists(snapshot.folder / path)])


async def javascript_toolchain(snapshot: Snapshot, project: str) -> Toolchain:
    node = await find_node()
    version = (await tool_output(node.executable, "--version")).strip().lstrip("v")
    folders = [os.path.dirname(path) for path in snapshot.sizes if os.path.basename(path) == "package.json"]
    installed = _link_packages(snapshot, folders)
    tools = [str(snapshot.git.root / folder / "node_modules" / ".bin") for folder in (project, "")]
    tools = [*(folder for folder in tools if os.path.dirname(folder) in installed), os.path.dirname(node.executable)]
    readable = (*node.readable, *installed, *map(os.path.realpath, installed), tools[-1])
    return Toolchain(node.executable, readable, tuple(tools), tuple(map(int, re.findall(r"\d+", version)[:2])))


def _link_packages(snapshot: Snapshot, folders: Sequence[str]) -> list[str]:
    """One link for each package, so that a workspace's own packages lead to the copy."""
    root, installed = snapshot.git.root, []
    for folder in folders:
        modules, links = root / folder / "node_modules", snapshot.folder / folder / "node_modules"
        if not modules.is_dir() or os.path.lexists(links):
            continue
        installed.append(str(modules))
        for package in [*modules.glob("[!@.]*"), *modules.glob("@*/*"), *modules.glob(".bin")]:
            link, real = links / package.relative_to(modules), package.resolve()
            link.parent.mkdir(parents=True, exist_ok=True)
            is_own = real.is_relative_to(root) and "node_modules" not in real.relative_to(root).parts
            link.symlink_to(
                os.path.relpath(snapshot.folder / real.relative_to(root), link.parent) if is_own else package
            )
    return installed
