"""What a job cannot reach, it names, with the cause."""

import json
import subprocess

import pytest

from edgecoder.repo.ask.excerpts import Leads
from edgecoder.repo.search.ranking import ranked_places
from tests.conftest import need_program
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, TESTS, bare_venv, run
from tests.repo.direct import fix, long, notes, review, work
from tests.repo.test_projects import COMMONJS, UNITTEST
from tests.repo.test_support import roles_in
from tests.rig.engines import CACHE, cache_lock
from tests.rig.scripted import in_turn

MENDED = {"calc.py": RIGHT + REST}
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def with_submodule(repository):
    tests = TESTS.replace("from calc", "from vendor.calc")
    repo, library = (
        repository({"tests/test_calc.py": tests, "app.py": ""}),
        repository({"calc.py": BUGGY + REST}, "lib"),
    )
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.folder), "vendor")
    repo.commit()
    return repo


@pytest.mark.parametrize("goal", ["fix add in vendor/calc.py", long(GOAL), long("the sums in vendor are wrong")])
def test_a_bug_in_a_submodule_is_said_to_be_there(repository, goal):
    result = fix(with_submodule(repository), {"app.py": "A = 1\n"}, goal)
    assert (result.verdict, "pass --repo vendor" in result.notes[-1]) == ("unchecked", True), result.notes


@pytest.mark.long
def test_a_submodule_that_is_not_checked_out_or_not_reviewed(repository):
    repo = with_submodule(repository)
    assert "Not reviewed: vendor is in the submodule" in notes(
        review(repo, {"app.py": "A = 1\n", "vendor/calc.py": RIGHT + REST})
    )
    repo.git("submodule", "deinit", "--force", "vendor")
    assert "git submodule update --init" in fix(repo, {"app.py": ""}).notes[-1]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"sums.py": BUGGY + "#" * 1_000_001}, "sums.py is over 1 MB"),
        ({"sums.py": BUGGY.encode("utf-16")}, "sums.py is binary, or not in UTF-8"),
        ({"sums.py": BUGGY, ".gitignore": "sums.py\n"}, "sums.py is ignored by git"),
        ({"sums.py": POINTER}, "sums.py is only a Git LFS pointer"),
        ({"sums.py": "def (:\n"}, "sums.py could not be parsed"),
        ({}, "sums.py is a link that leads out of the copy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_left_out_is_named_with_the_cause(repository, tmp_path, files, said):
    repo = repository({"notes.txt": ""} | files)
    if not files:
        (tmp_path / "other.py").write_text(BUGGY)
        (repo.folder / "sums.py").symlink_to(tmp_path / "other.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgecoder.repo.ask.command.leads_for", lambda *_: Leads([], []))  # there is no model to ask
        assert said in notes(work(repo, "ask", "What does sums.py do?"))


@pytest.mark.parametrize(
    ("question", "path"),
    [
        ("Where is add defined?", "calc.py"),
        ("where is ERROR defined", "codes.py"),
        ("Where is the function use?", "web/hooks.js"),
        ("Where is make implemented?", "web/hooks.js"),
        ("What does fix do?", "web/types.ts"),
        ("Where is find defined?", "codes.py"),
    ],
)
def test_a_name_is_found_however_common_the_word(repository, question, path):
    files = {f"a{n}.py": "def other():\n    add = 1\n    return add\n" for n in range(30)} | {
        "codes.py": "ERROR = 1\n\n\nclass Codes:\n    def find(self):\n        pass\n",
        "web/hooks.js": "export const use = () => 1;\nclass A {\n  make(a) {\n  }\n}\n",
        "web/types.ts": "export function fix(a: number) {}\n",
    }
    assert ranked_places(question, roles_in(repository(CALC | files)).index)[0].path == path


def test_ask_shows_the_model_a_function_with_a_common_name(cluster, repository):
    node = cluster.add("laptop", small=in_turn(json.dumps({"answer": "In calc.py.", "sources": ["calc.py:1"]})))
    assert run(node, repository(), "ask", "Where is add defined?")["citations"][0]["text"] == "def add(a, b):"


PTY = """    import os, pty, tty
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    os.write(ours, b"a")
    assert (os.isatty(theirs), os.read(theirs, 1)) == (True, b"a")
"""
LOOPBACK = """    import socket
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
"""
CHECKS = "    assert add(2, 3) == 5\n"


@pytest.mark.parametrize(
    ("body", "backend", "said"),
    [
        (PTY + LOOPBACK + CHECKS, "bubblewrap", None),
        (LOOPBACK + CHECKS, "native", "It needs a socket"),
        long(CHECKS + LOOPBACK, "native", "It needs a socket"),
        long(PTY + CHECKS, "native", "It needs a terminal"),
    ],
    ids=["both", "socket", "socket after the bug", "terminal"],
)
@pytest.mark.long
def test_a_terminal_and_a_loopback_socket_work_or_are_named_as_the_cause(repository, body, backend, said):
    repo = repository(CALC | {"tests/test_calc.py": TESTS.replace(CHECKS, body)})
    result = fix(repo, MENDED, backend=backend)
    assert (result.verdict, (said or "") in notes(result)) == ("unchecked" if said else "verified", True), result


@pytest.mark.long
def test_a_new_test_that_needs_a_socket_does_not_fail_a_review(repository):
    need_program("node")
    serves = 'require("node:test")("serves", (t, done) => {\n  const s = require("node:net").createServer();\n'
    serves += '  s.listen(0, "127.0.0.1", () => s.close(done));\n});\n'
    repo = repository({name: text.replace("a - b", "a + b") for name, text in COMMONJS.items()})
    result = review(repo, {"test/serve.test.js": serves}, backend="native")
    assert (result.verdict, "It needs a socket" in notes(result)) == ("unchecked", True)
    assert review(repo, {}, backend="bubblewrap").verdict == "verified"


@pytest.mark.parametrize("command", [None, long("python -m pytest")])
def test_settings_above_the_copy_are_not_the_projects(repository, tmp_path, command):
    (tmp_path / "pyproject.toml").write_text("[tool.pytest.ini_options]\naddopts = '--nope'\n")
    rooted = "def test_root(pytestconfig):\n    assert (pytestconfig.rootpath / 'calc.py').exists()\n"
    result = fix(
        repository(CALC | {"test_root.py": rooted}), MENDED, "fix the tests", backend="native", test_command=command
    )
    assert (result.verdict, result.checks.total) == ("verified", 1)


def old_python(version):
    need_program("micromamba")
    folder = CACHE / f"python{version}"
    with cache_lock(folder.name):
        if not (folder / "bin/python").exists():
            command = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", f"python={version}"]
            subprocess.run(command, check=True)
    return folder / "bin/python"


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.8", "3.9", "3.10"])
def test_an_old_python_with_no_pytest(repository, version):
    repo, python = repository(CALC | {"test_cases.py": UNITTEST}), old_python(version)
    result = fix(repo, MENDED, python=python)
    assert (result.verdict, result.checks.total) == ("verified", 2), result


def test_without_any_pytest_a_test_that_needs_it_is_unchecked(repository, tmp_path, monkeypatch):
    monkeypatch.setattr("edgecoder.languages.python.toolchain.lent_pytest", lambda version: ())
    repo = repository(CALC | {"tests/test_files.py": "def test_file(tmp_path):\n    pass\n", "test_cases.py": UNITTEST})
    python = bare_venv(tmp_path / "venv")[0]
    assert fix(repo, MENDED, python=python).verdict == "verified"
    assert "The tests need pytest" in fix(repo, MENDED, "make test_file pass", python=python).notes[-1]
