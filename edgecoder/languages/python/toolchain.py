"""Finds a Python project's own interpreter and packages, and runs its tests."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edgecoder.core.errors import InputError, MissingError
from edgecoder.languages.python.interpreter import not_python, pytest_modules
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


@dataclass(frozen=True, kw_only=True)
class PythonToolchain(Toolchain):
    import_roots: tuple[str, ...]  # in the repository; they go before anything installed
    has_pytest_cov: bool

    def environment(self, copy: Path, probes: Path) -> dict[str, str]:
        path = os.pathsep.join(map(str, [probes, *(copy / root for root in self.import_roots)]))
        return {"PYTHONPATH": path}

    def test_command(self, request: SuiteRequest) -> tuple[list[str], dict[str, str]]:
        env = {"PYTEST_PLUGINS": "edgecoder_pytest"}
        if self.has_pytest_cov:
            # Its tracer and ours would displace each other, and its threshold would then fail every run.
            env["PYTEST_ADDOPTS"] = "--no-cov"
        if self.checkout.test_command:
            return ["sh", "-c", self.checkout.test_command], env
        options = ["-q", "--tb=short", "--confcutdir", str(request.copy)]
        names = [os.path.basename(path) for path in self.checkout.test_files]
        if any(name.startswith("test") for name in names) and not any("test_" in n or "_test." in n for n in names):
            options += ["-o", "python_files=test*.py"]  # as unittest finds them
        return [self.executable, "-m", "pytest", *options, *request.files], env

    def own_packages(self, files: RepoFiles) -> set[str]:
        packages = {os.path.dirname(p) for p in files.paths if p.endswith("/__init__.py") and files.is_product(p)}
        outermost = (Path(folder) for folder in packages if os.path.dirname(folder) not in packages)
        return {folder.name for folder in outermost if len(folder.parts) <= 2 and "vendor" not in str(folder)}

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
    linked = [entry.resolve() for folder in packages for entry in _editable_folders(folder)]
    inside = [os.path.relpath(entry, root) for entry in linked if entry.is_relative_to(root)]
    private = {*root.parents, *checkout.snapshot.parents, Path.home()}
    beside = [entry for entry in linked if not entry.is_relative_to(root) and entry not in private]
    has_pytest = any((folder / "pytest").is_dir() for folder in packages)
    lent = () if has_pytest else _lent_pytest()
    tools = os.path.dirname(executable)
    readable = [tools, str(prefix / "pyvenv.cfg"), *map(str, (*packages, *beside)), *lent]
    roots = [*inside, os.path.join(project, "src"), project]
    roots = [folder for folder in map(os.path.normpath, roots) if (checkout.snapshot / folder).is_dir()]
    roots = [folder for folder in roots if folder == os.path.normpath(project) or not _is_package(checkout, folder)]
    if not is_venv:
        roots.append(user_packages)  # the sandbox has another home folder
    if "/bin/" in (checkout.test_command or ""):
        _link_venv(checkout, prefix)
    return PythonToolchain(
        checkout=checkout,
        executable=executable,
        readable=needed_by(executable, base_prefix, *readable),
        tool_folders=(tools,),
        lent=lent,
        borrowed=_built_files(checkout),
        import_roots=tuple(dict.fromkeys(roots)),
        has_pytest_cov=any((folder / "pytest_cov").is_dir() for folder in packages),
    )


def _lent_pytest() -> tuple[str, ...]:
    modules = dict(pytest_modules())
    return (*modules.values(), *map(str, Path(modules["pluggy"]).parent.glob("pluggy-*-info")))  # it reads its version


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


def _editable_folders(packages: Path) -> Iterator[Path]:
    for note in packages.glob("*.pth"):
        for line in note.read_text(errors="replace").splitlines():
            if line.strip() and not line.startswith(("#", "import ")) and os.path.isdir(packages / line.strip()):
                yield packages / line.strip()
    for finder in packages.glob("__editable__*finder.py"):  # setuptools, for a layout that is not src
        mapping = re.search(r"^MAPPING\b.*", finder.read_text(errors="replace"), re.M)
        for name, location in re.findall(r"'([\w.]+)': '([^']+)'", mapping[0] if mapping else ""):
            yield Path(location).parents[name.count(".")]


def _built_files(checkout: Checkout) -> tuple[str, ...]:
    """A package cannot be imported without its compiled parts and its generated version, which git ignores."""
    root = checkout.root
    folders = [os.path.dirname(path) for path in checkout.paths if path.endswith("/__init__.py")]
    built = [f"{folder}/{name}" for folder in folders for name in os.listdir(root / folder) if _BUILT.search(name)]
    return tuple(path for path in built if not os.path.lexists(checkout.snapshot / path))
