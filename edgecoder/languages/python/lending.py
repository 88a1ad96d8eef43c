"""Lends our own pytest to a project that has none."""

import os
import re
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from edgecoder.languages.python.interpreter import pytest_modules

_DISTRIBUTIONS = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")
_BACKPORTS = ("exceptiongroup", "tomli", "typing_extensions")  # pytest needs them before Python 3.11


def lent_pytest(version: tuple[int, ...]) -> tuple[str, ...]:
    """Return the paths of its modules, or none if they cannot run on that version of Python."""
    modules = dict(pytest_modules())
    backports = _BACKPORTS if version < (3, 11) else ()
    for name in backports:
        if not ((spec := find_spec(name)) and spec.origin):
            return ()
        modules[name] = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
    if any(version < _oldest_python(name) for name in (*_DISTRIBUTIONS, *backports)):
        return ()
    return (*modules.values(), *map(str, Path(modules["pluggy"]).parent.glob("pluggy-*-info")))  # it reads its version


def _oldest_python(distribution: str) -> tuple[int, ...]:
    needs = re.search(r">= *(\d+)\.(\d+)", str(metadata.metadata(distribution).json.get("requires_python")))
    return tuple(map(int, needs.groups())) if needs else ()
