import asyncio
import json
import os
import shutil
import subprocess
import venv
from functools import cache
from pathlib import Path

import pluggy
import pytest

from edgecoder.core.errors import MissingError
from edgecoder.languages.python import interpreter
from edgecoder.sandbox.project import open_project_sandbox
from tests.conftest import lacking, need_program
from tests.rig.scripted import fenced, in_turn

BUGGY = "def add(a, b):\n    return a - b\n"
RIGHT = "def add(a, b):\n    return a + b\n"
REST = "\n\ndef double(n):\n    return n * 2\n"
TESTS = (
    "from calc import add, double\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\n"
    "def test_double():\n    assert double(4) == 8\n"
)
CALC = {"calc.py": BUGGY + REST, "tests/test_calc.py": TESTS}
GOAL = "make test_add pass"
APPROVAL = json.dumps({"does_what_is_asked": "yes", "is_general": "yes", "is_safe": "yes", "fix_plan": ""})
OBJECTION = json.dumps({"does_what_is_asked": "yes", "is_general": "no", "is_safe": "yes", "fix_plan": "Use sum."})


class Repository:
    def __init__(self, folder: Path, files, python, commit=True):
        self.folder, self.python = folder, str(python)
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.write(files)
        if commit:
            self.commit()

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "core.quotePath=false"]
        return subprocess.check_output(["git", "-C", self.folder, *identity, *arguments]).decode("latin-1")

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message="Start"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def at(self, revision, path):
        return self.git("show", f"{revision}:{path}").encode("latin-1")

    @property
    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/edgecoder").split()

    def state(self):
        """All that a job must leave alone."""
        files = (path for path in self.folder.rglob("*") if ".git" not in path.parts and path.is_file())
        kept = [
            *files,
            self.folder / ".git/HEAD",
            *self.folder.glob(".git/index"),
            *self.folder.glob(".git/refs/heads/m*"),
        ]
        return {path: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in kept}


def fixer(*codes, judge=lambda prompt: APPROVAL, language="python"):
    """A script that gives these in turn when it is asked for code."""
    write = in_turn(*(fenced(code, language) for code in codes))
    return lambda prompt: judge(prompt) if "code reviewer" in prompt else write(prompt)


def run(node, repository, *arguments, python=""):
    """With None, the command finds an interpreter itself."""
    more = [] if arguments[0] == "ask" or python is None else ["--python", str(python or repository.python)]
    ran = node.cli(*arguments, "--repo", str(repository.folder), "--json", *more)
    assert ran.stdout, ran.stderr
    result = json.loads(ran.stdout)
    assert ran.returncode == (0 if result["verdict"] in ("verified", "ran") or result.get("citations") else 1)
    return result


def gates(result):
    return {gate["name"]: gate for gate in result["gates"]}


def bare_venv(folder):
    """With no packages, not even pytest. Returns its interpreter and its site-packages."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    # Collecting garbage would take a third of each short run.
    (packages / "no_collector.pth").write_text("import gc; gc.disable(); gc.collect = lambda generation=2: 0\n")
    return folder / "bin/python", packages


@cache
def project_python(folder):
    """It has pytest alone. Ours has plugins, which would triple the time of each run of a project's tests."""
    python, packages = bare_venv(folder)
    for _, path in interpreter.pytest_modules():
        copy = shutil.copytree if os.path.isdir(path) else shutil.copy
        copy(path, packages / os.path.basename(path))
    for record in Path(pluggy.__file__).parents[1].glob("pluggy-*-info"):  # it reads its own version there
        shutil.copytree(record, packages / record.name)
    (program := python.with_name("pytest")).write_text(f'#!/bin/sh\nexec "{python}" -P -m pytest "$@"\n')
    program.chmod(0o755)
    return python


@cache
def need_project_sandbox():
    need_program("git")
    try:
        asyncio.run(open_project_sandbox("auto"))
    except MissingError as error:
        lacking(" ".join(str(error).split()))


@pytest.fixture
def repository(tmp_path, tmp_path_factory, monkeypatch):
    need_project_sandbox()
    python = project_python(tmp_path_factory.getbasetemp() / "project-venv")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return lambda files=CALC, name="project", commit=True: Repository(tmp_path / name, files, python, commit)
