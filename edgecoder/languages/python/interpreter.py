"""Finds the Python that runs a candidate: our own, or the one given by --python."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.sandbox.base import Interpreter, Runtime
from edgecoder.sandbox.process import tool_output
from edgecoder.sandbox.readable import needed_by

ENVIRONMENT = {"PYTHONUTF8": "1", "PYTHONHASHSEED": "0"}  # a fixed seed, so that a pass on one node is one on the next
_FLAGS = ("-s", "-B", "-u")
_PYTEST_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_DESCRIBE_PYTHON = """
import json, pkgutil, site, sys
folders = site.getsitepackages()
print(json.dumps([sys.executable, sys.prefix, sys.base_prefix, folders,
                  [module.name for module in pkgutil.iter_modules(folders)]]))
"""


async def _find(path: str | None) -> Runtime:
    return await _chosen_python(path) if path else _own_python()


def _own_python() -> Runtime:
    """It has only the standard library, so that every node judges a candidate alike."""
    executable = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    lent = pytest_modules()
    readable = needed_by(executable, sys.base_prefix, *(path for _, path in lent))
    return Runtime(executable, (*_FLAGS, "-S"), ENVIRONMENT, readable, lent_modules=lent)


async def _chosen_python(path: str) -> Runtime:
    try:
        described = await tool_output(path, "-I", "-c", _DESCRIBE_PYTHON)
        executable, prefix, base_prefix, folders, names = json.loads(described.splitlines()[-1])
    except (MissingError, ValueError, IndexError):
        raise not_python(path) from None
    lent = () if "pytest" in names else pytest_modules()
    extra = [os.path.dirname(executable), f"{prefix}/pyvenv.cfg"] if prefix != base_prefix else []
    readable = needed_by(executable, base_prefix, *extra, *folders, *(path for _, path in lent))
    return Runtime(executable, _FLAGS if folders else (*_FLAGS, "-S"), ENVIRONMENT, readable, frozenset(names), lent)


def not_python(path: str) -> InputError:
    return InputError(f"{path} is not a Python 3 interpreter. Pass one such as .venv/bin/python.")


def pytest_modules() -> tuple[tuple[str, str], ...]:
    specs = [find_spec(name) for name in _PYTEST_MODULES]
    return tuple(
        (spec.name, os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin)
        for spec in specs
        if spec and spec.origin
    )


INTERPRETER = Interpreter(
    name="python",
    find=_find,
    takes_path=True,
    probe=("probe.py", "try:\n    open(%s)\nexcept OSError:\n    print('confined')\n"),
    dockerfile=Path(__file__).with_name("Dockerfile"),
    base_image=lambda config: config.python_image,
    in_image=Runtime("python3", _FLAGS, ENVIRONMENT),
)
