"""Runs unittest's cases and plain test functions, on a Python that is too old for the pytest that we lend."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
import traceback
import unittest
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import edgecoder_recorder as recorder


def load(file: str) -> ModuleType:
    """As pytest does: the first folder above it that is not a package goes on the path."""
    folder, name = os.path.split(os.path.abspath(file)[: -len(".py")])
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    if folder not in sys.path:
        sys.path.insert(0, folder)
    module = importlib.import_module(name)
    if not os.path.samefile(module.__file__ or ".", file):
        raise ImportError(f"{file} has the name of another module, {module.__file__}")
    return module


def needs_pytest() -> ModuleNotFoundError:
    return ModuleNotFoundError("No module named 'pytest'")


def plain_tests(module: ModuleType) -> Iterator[tuple[str, Any, str]]:
    """Yield each test's name, with the module or class that has it, and its attribute."""
    for name, value in list(vars(module).items()):
        if name.startswith("test") and inspect.isfunction(value):
            yield name, module, name
        elif name.startswith("Test") and inspect.isclass(value) and not issubclass(value, unittest.TestCase):
            yield from ((f"{name}::{each}", value, each) for each in dir(value) if each.startswith("test"))


def call(owner: Any, attribute: str) -> None:
    holder = owner() if inspect.isclass(owner) else owner
    test = getattr(holder, attribute)
    has_fixtures = any(each.default is each.empty for each in inspect.signature(test).parameters.values())
    has_hooks = any(name.startswith(("setup_", "teardown_")) for name in dir(holder))
    if has_fixtures or has_hooks or inspect.iscoroutinefunction(test) or inspect.isgeneratorfunction(test):
        raise needs_pytest()
    test()


def is_wanted(test: str) -> bool:
    only = recorder.ORDERS["only"]
    return test not in recorder.ORDERS["left_out"] and (not only or test in only or test.partition("::")[0] in only)


def run_file(file: str) -> bool:
    path = recorder.relative(file)
    try:
        module = load(file)
    except unittest.SkipTest as skip:
        recorder.tell(test=path, status="skipped", is_group=True, message=str(skip))
        return True
    except BaseException as error:
        recorder.tell(test=path, status="failed", is_group=True, **recorder.failure(error, ""))
        traceback.print_exc()
        return False
    result = unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromModule(module))
    has_passed = result.wasSuccessful()
    for name, owner, attribute in plain_tests(module):
        if is_wanted(f"{path}::{name}"):
            recorder.begin(f"{path}::{name}")
            try:
                call(owner, attribute)
                recorder.end("passed", None)
            except unittest.SkipTest as skip:
                recorder.skip(str(skip))
            except BaseException as error:
                recorder.end("failed", error)
                traceback.print_exc()
                has_passed = False
    return has_passed


def main() -> int:
    if any(os.path.basename(file) == "conftest.py" for file in sys.argv[1:]):
        raise needs_pytest()
    results = [run_file(file) for file in sys.argv[1:]]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
