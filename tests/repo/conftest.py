import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from edgecoder.core.errors import MissingError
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
    def __init__(self, folder: Path, files, commit=True):
        self.folder = folder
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


def run(node, repository, *arguments, python=sys.executable):
    more = [] if arguments[0] == "ask" or python is None else ["--python", str(python)]
    ran = node.cli(*arguments, "--repo", str(repository.folder), "--json", *more)
    assert ran.stdout, ran.stderr
    result = json.loads(ran.stdout)
    assert ran.returncode == (0 if result["verdict"] in ("verified", "ran") or result.get("citations") else 1)
    return result


def gates(result):
    return {gate["name"]: gate for gate in result["gates"]}


def bare_venv(folder):
    """With no packages, not even pytest. Returns its interpreter and its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


@pytest.fixture
async def repository(tmp_path, monkeypatch):
    need_program("git")
    try:
        await open_project_sandbox("auto")
    except MissingError as error:
        lacking(" ".join(str(error).split()))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return lambda files=CALC, name="project", commit=True: Repository(tmp_path / name, files, commit)
