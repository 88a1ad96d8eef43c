"""The host's interpreters, and the few folders that each needs to read."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.task import Language
from edgecoder.sandbox.base import Runtime
from edgecoder.sandbox.process import tool_output

SYSTEM_LIBRARIES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/nix/store"),
    *("/usr/share/zoneinfo", "/usr/share/nodejs", "/usr/share/icu"),
)
_PYTEST_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_DESCRIBE_PYTHON = """
import json, pkgutil, site, sys
folders = site.getsitepackages()
print(json.dumps([sys.executable, sys.prefix, sys.base_prefix, folders,
                  [module.name for module in pkgutil.iter_modules(folders)]]))
"""


async def host_runtime(language: Language, python: str | None) -> Runtime:
    if language == "javascript":
        return await _node()
    return await _chosen_python(python) if python else _own_python()


def _own_python() -> Runtime:
    """The standard library alone, so that every node judges a candidate alike."""
    executable = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    lent = pytest_modules()
    readable = needed_by(executable, sys.base_prefix, *(path for _, path in lent))
    return Runtime("python", executable, readable, lent_modules=lent)


async def _chosen_python(path: str) -> Runtime:
    try:
        described = await tool_output(path, "-I", "-c", _DESCRIBE_PYTHON)
        executable, prefix, base_prefix, folders, names = json.loads(described.splitlines()[-1])
    except (MissingError, ValueError, IndexError):
        raise InputError(f"{path} is not a Python 3 interpreter. Pass one such as .venv/bin/python.") from None
    lent = () if "pytest" in names else pytest_modules()
    extra = [os.path.dirname(executable), f"{prefix}/pyvenv.cfg"] if prefix != base_prefix else []
    readable = needed_by(executable, base_prefix, *extra, *folders, *(path for _, path in lent))
    return Runtime("python", executable, readable, tuple(folders), frozenset(names), lent)


async def _node() -> Runtime:
    found = shutil.which("node")
    if found is None:
        raise MissingError("Node.js is not installed. Install Node 18 or newer to check JavaScript")
    executable = os.path.realpath(found)
    if Path(executable).name != "node" or Path(executable).stat().st_size < 10_000:
        executable = (await tool_output(found, "-p", "process.execPath")).strip()  # a version manager's shim
    return Runtime("javascript", executable, needed_by(executable, str(Path(executable).parent.parent)))


def pytest_modules() -> tuple[tuple[str, str], ...]:
    specs = [find_spec(name) for name in _PYTEST_MODULES]
    return tuple(
        (spec.name, os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin)
        for spec in specs
        if spec and spec.origin
    )


def needed_by(executable: str, prefix: str, *more: str) -> tuple[str, ...]:
    # Never the whole prefix: it may be the home folder.
    libraries = [*SYSTEM_LIBRARIES, f"{prefix}/lib", f"{prefix}/lib64", f"{prefix}/share/zoneinfo"]
    return outermost([*libraries, *more, *_links(executable)])


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """Those that exist, less any that another holds."""
    kept: list[str] = []
    for path in sorted(set(filter(os.path.exists, paths)), key=len):
        if not any(Path(path).is_relative_to(folder) for folder in kept):
            kept.append(path)
    return tuple(kept)


def _links(path: str) -> list[str]:
    """Every step from a symbolic link to its file."""
    if not os.path.islink(path):
        return [path]
    return [path, *_links(os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path))))]
