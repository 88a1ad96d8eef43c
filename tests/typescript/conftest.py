import os
import shutil
from pathlib import Path

import pytest

from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from tests.conftest import lacking, need_program, shared_sandbox
from tests.rig.clients import InstallError, installed

QUICK = {"effort": "quick"}
RIGHT = "export function add(a: number, b: number): number {\n  return a + b;\n}\n"
TEST = "const sum: number = add(2, 3);\nassert.strictEqual(sum, 5);"


@pytest.fixture(autouse=True)
def no_tsc(monkeypatch, tmp_path):
    """Hides the machine's own tsc, which may be in the same folder as node."""
    need_program("node")
    programs = tmp_path / "programs"
    programs.mkdir()
    for found in filter(None, map(shutil.which, ("node", "bwrap", "npm", "sh"))):
        (programs / Path(found).name).symlink_to(found)
    others = [folder for folder in os.get_exec_path() if not shutil.which("tsc", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), *others]))


def put_on_path(monkeypatch, name):
    need_program("npm")
    try:
        program = installed(name)
    except InstallError as error:
        lacking(str(error))
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    return program


async def verifier_for(*tests, text="Write add(a, b)", **config):
    sandboxes, _ = await shared_sandbox("typescript", **config)
    return await open_verifier(parse_task(Task(text, "typescript", tests)), sandboxes, None, ignore)
