"""The lines that each Python test runs are recorded in one way up to Python 3.11, and in another from 3.12."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.repo.direct import baseline

CODE = """import threading


def sign(n):
    if n < 0:
        return -1
    return 1


def counted(n):
    for at in range(n):
        yield at


def in_a_thread():
    thread = threading.Thread(target=sign, args=[-1])
    thread.start()
    thread.join()
"""
TESTS = """import calc


def test_first():
    assert calc.sign(1) == 1


def test_again():
    assert calc.sign(2) == 1


def test_generator():
    assert list(calc.counted(2)) == [0, 1]


def test_thread():
    assert calc.in_a_thread() is None
"""


def newer_python():
    folders = [*map(Path, os.get_exec_path()), *Path.home().glob(".pyenv/versions/*/bin")]
    for python in (path for folder in folders for path in folder.glob("python3.1[2-9]")):
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:  # a shim may lead nowhere
            return python
    return sys.executable if sys.version_info >= (3, 12) else pytest.skip("there is no Python 3.12 or newer")


@pytest.mark.parametrize("python", [lambda: None, newer_python], ids=["ours", "newer"])
def test_each_test_has_the_lines_that_it_ran(repository, python):
    run = baseline(repository({"calc.py": CODE, "test_calc.py": TESTS}), python=python())
    assert {each.own_name: each.lines["calc.py"] for each in run.passes} == {
        "test_first": {5, 7},
        "test_again": {5, 7},
        "test_generator": {11, 12},
        "test_thread": {5, 6, 16, 17, 18},
    }


def test_a_test_that_is_slow_only_when_traced_passes(repository):
    slow = "import sys\n\n\ndef test_slow():\n    while sys.gettrace():\n        pass\n"
    run = baseline(repository({"calc.py": CODE, "test_calc.py": slow + TESTS}), settings={"test_timeout": 3})
    assert not run.failures and run.tests["test_calc.py::test_first"].lines["calc.py"] == {5, 7}


@pytest.mark.parametrize("python", [lambda: None, newer_python], ids=["ours", "newer"])
def test_a_thread_that_never_ends_fails_the_run_without_using_up_the_suites_time(repository, python):
    stuck = "import threading\n\n\ndef test_stuck():\n    threading.Thread(target=threading.Event().wait).start()\n"
    run = baseline(repository({"test_calc.py": stuck}), python=python(), settings={"test_timeout": 2})
    assert [each.own_name for each in run.passes] == ["test_stuck"]
    assert [each.message for each in run.failures] == ["A thread was still running 2 s after the last test."]
