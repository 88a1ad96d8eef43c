"""Tests that need a server on loopback work in the sandbox, or the job names the cause."""

import socket

import pytest

from tests.repo.conftest import CALC, REST, RIGHT, TESTS
from tests.repo.direct import fix, notes

pytestmark = pytest.mark.long

MENDED = {"calc.py": RIGHT + REST}
CHECK = "    assert add(2, 3) == 5\n"
SERVES = """    import subprocess, sys, urllib.request
    command = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        port = server.stdout.readline().split()[5]
        page = urllib.request.urlopen(f"http://localhost:{port}/calc.py").read()
        server.kill()
    assert b"def add" in page
"""


def test_a_test_may_start_a_server_and_call_it_by_name(repository):
    repo = repository(CALC | {"tests/test_calc.py": TESTS.replace(CHECK, SERVES + CHECK)})
    assert fix(repo, MENDED, backend="bubblewrap").verdict == "verified"


def test_a_server_outside_the_sandbox_is_named_as_the_cause(repository):
    with socket.create_server(("127.0.0.1", 0)) as server:
        calls = f"    import socket\n    socket.create_connection({server.getsockname()}).close()\n"
        repo = repository(CALC | {"tests/test_calc.py": TESTS.replace(CHECK, calls + CHECK)})
        result = fix(repo, MENDED, backend="bubblewrap")
    assert (result.verdict, "must start it" in notes(result)) == ("unchecked", True)
