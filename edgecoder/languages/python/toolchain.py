"""Finds a Python project's own interpreter and packages, and runs its tests."""

import asyncio
import json
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.languages.python.installs import (
    PROJECT_MARKERS,
    are_alike,
    editable_folders,
    is_near_a_project,
    mapped_modules,
    twins_in,
)
from edgecoder.languages.python.interpreter import not_python
from edgecoder.languages.python.lending import lent_pytest
from edgecoder.languages.python.references import names_for
from edgecoder.languages.toolchain import Checkout, RepoFiles, SuiteRequest, Toolchain
from edgecoder.sandbox.base import Run
from edgecoder.sandbox.process import tool_output
from edgecoder.sandbox.readable import needed_by

_PYTEST_USAGE_ERROR, _NO_TESTS_COLLECTED = 4, 5
_VENVS = (".venv", "venv", "env", ".env")
# With -S, no .pth file runs.
_DESCRIBE = """
import json, site, sys
print(json.dumps([sys.executable, sys.base_prefix, sys.version_info[:2],
                  site.getsitepackages(), site.getusersitepackages()]))
"""
_BUILT = re.compile(r"^_*version_*\.py$|\.so$")
_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_test|conftest)\.py$")
_SETTINGS = (*PROJECT_MARKERS, ".pytest.ini", "pytest.toml", ".pytest.toml")


@dataclass(frozen=True, kw_only=True)
class PythonToolchain(Toolchain):
    import_roots: tuple[str, ...]  # in the repository; they go before anything installed
    installed: frozenset[str]  # the top-level modules that the environment has from elsewhere
    twins: frozenset[str]  # the repository's modules that the environment also has
    can_run_pytest: bool
    has_pytest_cov: bool

    def environment(self, copy: Path, probes: Path) -> dict[str, str]:
        path = os.pathsep.join(map(str, [probes, *(copy / root for root in self.import_roots)]))
        return {"PYTHONPATH": path}

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        env = {"PYTEST_PLUGINS": "edgecoder_pytest"}
        # Its tracer and ours would displace each other, and its threshold would then fail every run.
        added = ["--no-cov"] if self.has_pytest_cov else []
        if self.fences and not self._has_settings(request.repository):
            added.append(f"--rootdir={request.copy / self.checkout.project}")  # or it would be the fence's folder
        if added:
            env["PYTEST_ADDOPTS"] = shlex.join(added)
        if self.checkout.test_command:
            return ["sh", "-c", self.checkout.test_command], env
        if not self.can_run_pytest:
            return [self.executable, "-m", "edgecoder_runner", *(request.files or self._collected(request))], {}
        options = ["-q", "--tb=short", "--confcutdir", str(request.copy)]
        names = [os.path.basename(path) for path in self.checkout.test_files]
        if any(name.startswith("test") for name in names) and not any("test_" in n or "_test." in n for n in names):
            options += ["-o", "python_files=test*.py"]  # as unittest finds them
        return [self.executable, "-m", "pytest", *options, *request.files], env

    def usual_test_command(self, files: RepoFiles) -> str:
        return self.checkout.test_command or ("python -m pytest -q" if self.can_run_pytest else "python -m unittest")

    def _has_settings(self, files: RepoFiles) -> bool:
        paths = (os.path.join(folder, name) for folder in (self.checkout.project, "") for name in _SETTINGS)
        return any(
            path in files.paths and re.search(r"pytest\.\w+\n|^\[(?:tool.)?pytest", f"{path}\n{files.text(path)}", re.M)
            for path in paths
        )

    def _collected(self, request: SuiteRequest) -> list[str]:
        paths = (os.path.relpath(path, self.checkout.project or ".") for path in request.repository.paths)
        return [path for path in paths if _COLLECTED.search(path) and not path.startswith(".")]

    def own_packages(self, files: RepoFiles) -> set[str]:
        packages = {os.path.dirname(p) for p in files.paths if p.endswith("/__init__.py") and files.is_product(p)}
        outermost = (Path(folder) for folder in packages if os.path.dirname(folder) not in packages)
        own = {folder.name for folder in outermost if is_near_a_project(folder, self.checkout)}
        return {*own, *self.twins, *self.aliases} - sys.stdlib_module_names

    def runner_part(self, path: str, text: str) -> str:
        return "\n".join(re.findall(r"^\[(?:tool.)?pytest.*(?:\n(?!\[).*)*", text, re.M))

    def is_loaded_by_runner(self, path: str, settings: str) -> bool:
        """pytest's `-p` names a plugin, and Python's `-m` a module."""
        plugins = re.findall(r"""(?<![\w-])-[pm][\s"',]*([\w.]+)""", settings)
        is_plugin = not names_for(path, self.checkout.paths).isdisjoint(plugins)
        return is_plugin or super().is_loaded_by_runner(path, settings)

    def shipped_part(self, path: str, old: bytes, new: bytes) -> bytes:
        is_shipped = os.path.basename(path) == "pyproject.toml" and _unshipped(old) == _unshipped(new)
        return new if is_shipped else old

    def is_stale(self, path: str) -> bool:
        return "/__pycache__/" in f"/{path}"

    def shadows(self, path: str, files: RepoFiles) -> bool:
        folder, name = os.path.split(path.removesuffix("/__init__.py").removesuffix(".py"))
        # pytest puts the folders of the tests on the path too.
        roots = {*self.import_roots, *(os.path.dirname(test) or "." for test in self.checkout.test_files)}
        is_top_level = (folder or ".") in roots
        stems = [os.path.normpath(os.path.join(root, name)) for root in (roots if is_top_level else [folder])]
        is_taken = any(each in files.paths for stem in stems for each in (f"{stem}.py", f"{stem}/__init__.py"))
        return is_taken or (is_top_level and (name in self.installed or name in sys.stdlib_module_names))

    def found_no_tests(self, run: Run) -> bool:
        return run.exit_code == _NO_TESTS_COLLECTED

    def may_have_run_unreported(self, run: Run) -> bool:
        return bool(self.checkout.test_command) and not self.found_no_tests(run) and "Ran 0 tests" not in run.stderr

    def is_usage_error(self, exit_code: int | None) -> bool:
        return exit_code == _PYTEST_USAGE_ERROR

    def module_file(self, module: str, importer: str, files: RepoFiles, goal: str, is_feature: bool) -> str | None:
        parts = module.split(".")
        bases = [os.path.normpath(os.path.join(root, *parts)) for root in self.import_roots if not os.path.isabs(root)]
        if found := next(
            (p for base in bases for p in (f"{base}.py", f"{base}/__init__.py") if p in files.paths), None
        ):
            return found
        folders = {os.path.dirname(path) for path in files.paths if not files.is_test(path)}
        is_asked_for = re.search(rf"\b{re.escape(module)}\b" if is_feature else rf"\b{re.escape(module)}\.py\b", goal)
        fitting = (f"{base}.py" for base in bases if (os.path.dirname(base) in folders if parts[1:] else is_asked_for))
        return next(filter(files.is_product, fitting), None)

    def test_opening(self, test_path: str, path: str, name: str, files: RepoFiles) -> tuple[str, str]:
        roots = [root for root in self.import_roots if root == "." or path.startswith(f"{root}/")]
        module = os.path.relpath(path, max(roots, key=len, default=".")).removesuffix(".py").removesuffix("/__init__")
        line, own_name = f"from {module.replace('/', '.')} import {name.partition('.')[0]}\n\n\n", name.split(".")[-1]
        if "unittest" in (self.checkout.test_command or ""):
            return f"import unittest\n\n{line}", f"class Test(unittest.TestCase):\n    def test_{own_name}(self):"
        return line, f"def test_{own_name}():"


async def find_toolchain(checkout: Checkout) -> Toolchain:
    root, project = checkout.root, checkout.project
    path = checkout.chosen_interpreter or next(_own_venvs(checkout), None) or checkout.active_interpreter
    if path is None:
        raise MissingError("No Python was found for this project. Pass one with --python.")
    if Path(path).is_relative_to(root) and os.path.lexists(checkout.snapshot / Path(path).relative_to(root)):
        raise InputError(f"{path} is one of the repository's own files. Pass an installed interpreter with --python.")
    try:
        described = json.loads((await tool_output(path, "-I", "-S", "-c", _DESCRIBE)).splitlines()[-1])
        executable, base_prefix, version, system_packages, user_packages = described
    except (MissingError, ValueError, IndexError):
        raise not_python(path) from None
    if version < [3, 8]:
        raise MissingError(f"{path} is older than Python 3.8. Pass a newer one with --python.")
    prefix = Path(executable).parent.parent
    is_venv = (prefix / "pyvenv.cfg").is_file()
    packages = (
        [*prefix.glob("lib/python*/site-packages")] if is_venv else [*map(Path, [user_packages, *system_packages])]
    )
    linked = [entry.resolve() for folder in packages for entry in editable_folders(folder)]
    inside = [os.path.relpath(entry, root) for entry in linked if entry.is_relative_to(root)]
    twins = await asyncio.to_thread(twins_in, [*linked, *packages], checkout)
    # Another checkout of the project stays unreadable, so that no test can fall back on it.
    private = {*root.parents, *checkout.snapshot.parents, Path.home(), *(twin.location for twin in twins)}
    aliases = dict(_renamed_packages(packages, checkout))
    private |= {location.parent for folder in packages for name, location in mapped_modules(folder) if name in aliases}
    beside = [entry for entry in linked if not entry.is_relative_to(root) and entry not in private]
    has_pytest = any((folder / "pytest").is_dir() for folder in packages)
    lent = () if has_pytest else lent_pytest(tuple(version))
    tools = os.path.dirname(executable)
    readable = [tools, str(prefix / "pyvenv.cfg"), *map(str, (*packages, *beside)), *lent]
    installed = {entry.name.partition(".")[0] for folder in (*packages, *beside) for entry in folder.glob("*")}
    installed |= {os.path.basename(path).partition(".")[0] for path in lent}
    roots = [*inside, *(twin.import_root for twin in twins), os.path.join(project, "src"), project]
    roots = [folder for folder in map(os.path.normpath, roots) if (checkout.snapshot / folder).is_dir()]
    roots = [folder for folder in roots if folder == os.path.normpath(project) or not _is_package(checkout, folder)]
    if not is_venv:
        roots.append(user_packages)  # the sandbox has another home folder
    if "/bin/" in (checkout.test_command or ""):
        _link_venv(checkout, prefix)
    # pytest looks for settings in every folder above the copy, and fails on one that it can see but not read.
    has_strays = any(os.path.exists(folder / name) for folder in checkout.snapshot.parents for name in _SETTINGS)
    return PythonToolchain(
        checkout=checkout,
        executable=executable,
        readable=needed_by(executable, base_prefix, *readable),
        tool_folders=(tools,),
        lent=lent,
        borrowed=_built_files(checkout),
        aliases=aliases,
        fences={"pytest.ini": "[pytest]\n"} if has_strays else {},
        import_roots=tuple(dict.fromkeys(roots)),
        installed=frozenset(installed - {twin.module for twin in twins}),
        twins=frozenset(twin.module for twin in twins),
        can_run_pytest=has_pytest or bool(lent),
        has_pytest_cov=any((folder / "pytest_cov").is_dir() for folder in packages),
    )


def _unshipped(pyproject: bytes) -> object:
    """Return the tools' settings, without those that only describe the package."""
    try:
        tools = tomllib.loads(pyproject.decode("utf-8-sig")).get("tool", {})
        return {name: each for name, each in tools.items() if name not in ("setuptools", "poetry", "flit")}
    except (ValueError, AttributeError, RecursionError):
        return pyproject


def _renamed_packages(packages: list[Path], checkout: Checkout) -> Iterator[tuple[str, str]]:
    """`package_dir` can install the folder `lib` as `shop`, and no import path does that."""
    for name, location in (each for folder in packages for each in mapped_modules(folder)):
        if "." not in name and location.stem != name:
            tails = ("/".join(location.parts[at:]) for at in range(1, len(location.parts)))
            folder = next((tail for tail in tails if _is_package(checkout, tail)), None)
            if folder and _are_one_project(location, folder, checkout):
                yield name, folder


def _are_one_project(location: Path, folder: str, checkout: Checkout) -> bool:
    """Every project may have a `src`, so the other's settings must match ours too."""
    other = location.parents[folder.count("/")]
    names = [name for name in PROJECT_MARKERS if name in checkout.paths and os.path.isfile(other / name)]
    return other == checkout.root or any(are_alike(checkout.snapshot / name, other / name) for name in names)


def _link_venv(checkout: Checkout, venv: Path) -> None:
    """A test command may name the virtual environment, as in `.venv/bin/pytest`."""
    link = checkout.snapshot / os.path.relpath(venv, checkout.root)
    if venv.is_relative_to(checkout.root) and link.parent.is_dir() and not os.path.lexists(link):
        link.symlink_to(venv)


def _is_package(checkout: Checkout, folder: str) -> bool:
    return f"{folder}/__init__.py" in checkout.paths


def _own_venvs(checkout: Checkout) -> Iterator[str]:
    """A virtual environment that git tracks came with the repository, and is not the user's."""
    for venv in (Path(parent, name) for parent in (checkout.project, "") for name in _VENVS):
        python = checkout.root / venv / "bin" / "python"
        if python.exists() and not os.path.lexists(checkout.snapshot / venv):
            yield str(python)


def _built_files(checkout: Checkout) -> tuple[str, ...]:
    """A package cannot be imported without its compiled parts and its generated version, which git ignores."""
    root = checkout.root
    folders = [os.path.dirname(path) for path in checkout.paths if path.endswith("/__init__.py")]
    built = [f"{folder}/{name}" for folder in folders for name in os.listdir(root / folder) if _BUILT.search(name)]
    # A module that was compiled from Python would be imported in place of its source.
    built = [path for path in built if re.sub(r"\.[^/]*$", ".py", path) not in checkout.paths]
    return tuple(path for path in built if not os.path.lexists(checkout.snapshot / path))
