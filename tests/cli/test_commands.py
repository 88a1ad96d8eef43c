"""The command line, as a user meets it."""

import json
import plistlib
import socket
import subprocess

import pytest

from edgecoder.cli.batch_file import read_batch
from edgecoder.core.errors import InputError
from edgecoder.node.service_file import service_file
from tests.conftest import need_sandbox
from tests.rig.node import SMALL
from tests.rig.scripted import fenced, in_turn
from tests.solver.test_cascade import RIGHT, TEST, wrong

CODE = "def add(a, b):\n    return a + b\n"


@pytest.fixture
def laptop(cluster):
    return cluster.add("laptop", in_turn(RIGHT))


@pytest.mark.usefixtures("fresh_interpreters")
def test_standard_output_holds_the_code_alone(laptop):
    ran = laptop.cli("solve", "-", "--test", TEST, stdin="Write add(a, b)")
    assert (ran.returncode, ran.stdout) == (0, CODE)
    assert "attempt 1 on laptop" in ran.stderr and "verified: 1 of 1 check passed" in ran.stderr


async def test_files_as_windows_saves_them_and_language_by_ending(laptop, tmp_path):
    await need_sandbox("javascript")
    laptop.model.script = in_turn("\n  return a + b;\n}\n```")
    stub, tests, out = tmp_path / "add.JS", tmp_path / "add.test.js", tmp_path / "out.js"
    stub.write_bytes(b"\xef\xbb\xbf// add(1, 1) -> 2\r\nfunction add(a, b) {\r\n\r\n")
    tests.write_bytes(b"\xef\xbb\xbf\r\nconsole.assert(add(2, 3) === 5);\r\n")
    ran = laptop.cli("solve", "--file", str(stub), "--tests", str(tests), "--out", str(out))
    assert "2 of 2 checks" in ran.stderr and out.read_text().endswith("function add(a, b) {\n  return a + b;\n}\n")
    tests.write_text("console.assert(true)", encoding="utf-16")
    assert "Save it as UTF-8" in laptop.cli("solve", "--file", str(stub), "--tests", str(tests)).stderr


@pytest.mark.parametrize(
    ("task", "language"),
    [("Write a JS function f", "javascript"), ("Count the .js files", "python"), ("Port this JS to Python", "python")],
)
def test_a_task_can_name_its_language(task, language):
    (line,), _ = read_batch(json.dumps({"task": task}))
    assert line.task.language == language


def test_an_answer_in_another_language_gets_a_hint(laptop):
    laptop.model.script = in_turn(fenced("fn add(a: i32, b: i32) -> i32 { a + b }"))
    ran = laptop.cli("solve", "Write add(a, b) in Rust", "--test", TEST, "--attempts", "2")
    assert "Nothing parsed as python" in ran.stderr and "javascript, typescript." in ran.stderr


def test_a_mistyped_model_is_answered_with_the_real_ones(laptop):
    assert f"Choose from {SMALL}" in laptop.cli("solve", "x", "--model", "absent").stderr


@pytest.mark.parametrize("group", ["", "node", "mesh", "jobs", "models", "sandbox"])
def test_no_line_of_help_is_cut_short(laptop, group):
    commands = laptop.cli(*group.split(), "--help").stdout.partition("Commands:")[2]
    assert commands and "..." not in commands


def test_a_failed_answer_does_not_replace_a_file(laptop, tmp_path):
    laptop.model.script = wrong()
    (out := tmp_path / "mine.py").write_text("mine")
    ran = laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--attempts", "1", "--out", str(out))
    assert (ran.returncode, out.read_text()) == (1, "mine") and "def add" in ran.stdout


def test_a_models_text_cannot_drive_the_terminal(laptop):
    laptop.model.script = in_turn(fenced("def add(a, b): raise ValueError('\\x1b[2J[bold]')"))
    ran = laptop.cli("solve", "Write add(a, b)", "--test", TEST, "--attempts", "1")
    assert "\x1b" not in ran.stderr and "ValueError: \\x1b[2J[bold]" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["solve"], 2, "Say what to write"),
        (["solve", "x", "--lang", "rust"], 2, "python, javascript, typescript"),
        (["solve", "x", "--attempts", "0"], 2, "from 1 to 50"),
        (["solve", "x", "--test", "assert f("], 2, "check is broken"),
        (["solve", "--file", "/no/such/file"], 2, "Check the path"),
        (["solve", "--file", "/dev/zero"], 2, "limit of 1 MB"),
        (["solve", "x", "--out", "/no/such/folder/a.py"], 2, "folder that exists"),
        (["solve", "x", "--python", "/bin/true"], 2, "not a Python 3 interpreter"),
        (["solve", "x", "--model", "big:cloud"], 2, "cloud model"),
        (["solve", "x", "--model", "absent"], 3, "Cannot use absent"),
        (["mesh", "invite"], 3, "edgecoder node start"),
        (["node", "status"], 3, "edgecoder node start"),
    ],
)
def test_exit_statuses(laptop, arguments, status, advice):
    ran = laptop.cli(*arguments)
    assert (ran.returncode, ran.stdout) == (status, "") and advice in ran.stderr


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_the_daemon_starts_once_is_used_and_stops(laptop):
    laptop.start()
    assert laptop.cli("node", "start").returncode == 2
    laptop.cli("solve", "Write add(a, b)")
    assert json.loads(laptop.cli("node", "status", "--json").stdout)["model_details"][0]["tokens_per_second"]
    assert laptop.cli("node", "stop").returncode == 0 == laptop.process.wait(10)


@pytest.mark.usefixtures("fresh_interpreters")
def test_doctor_gives_a_remedy_for_each_fault(cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        node = cluster.add("node", in_turn(RIGHT), api={"port": taken.getsockname()[1]}, sandbox={"backend": "docker"})
        node.model.close()
        ran = node.cli("doctor", "--json")
    faults = [check for check in json.loads(ran.stdout)["checks"] if check["status"] != "ok"]
    assert ran.returncode == 3 and {check["name"] for check in faults} == {"engine", "sandbox", "ports", "peers"}
    assert all(check["remedy"] for check in faults)


@pytest.mark.usefixtures("fresh_interpreters")
@pytest.mark.long
def test_sandbox_run_and_redact(laptop):
    def run(code, *flags):
        return json.loads(laptop.cli("sandbox", "run", "-", "--json", *flags, stdin=code).stdout)

    assert run("print(6 * 7)").items() >= {"outcome": "ok", "exit_code": 0, "stdout": "42\n"}.items()
    assert [run("eval('1')", "--gate", gate)["outcome"] for gate in ("standard", "off")] == ["refused", "ok"]
    assert run("def", "--gate", "off")["outcome"] == "syntax_error"
    assert laptop.cli("redact", stdin="password = 'hunter22'\n").stdout == "password = '__SECRET_1__'\n"


def test_batch_lines():
    good = '\ufeff{"ID": "a", "Task": "x", "Language": "JS", "tests": null, "owner": "me"}\n\n'
    bad = ['{"task": "x", "test": "y"}', '{"id": "a", "task": "x"}', "[" * 100_000, '{"task": 5}', '"text"']
    lines, problems = read_batch(good + "\n".join(bad))
    assert [(line.id, line.task.language) for line in lines] == [("a", "javascript")]
    assert [problem.split(":")[0] for problem in problems] == [f"line {number}" for number in range(3, 8)]
    assert "Did you mean 'tests'" in problems[0]
    with pytest.raises(InputError, match="one JSON array"):
        read_batch('[\n{"task": "x"},\n{"task": "y"}\n]')


def test_service_files(laptop, tmp_path):
    laptop.env["XDG_CONFIG_HOME"] = laptop.env["HOME"] = str(tmp_path)
    written = json.loads(laptop.cli("node", "install-service", "--json").stdout)
    assert written["path"].startswith(str(tmp_path))
    awkward = tmp_path / 'a "b" 100% $c'
    unit = service_file("Linux", awkward, awkward).text
    assert 'a \\"b\\" 100%% $c"\n' in unit and 'a \\"b\\" 100%% $$c"\n' in unit
    agent = plistlib.loads(service_file("Darwin", awkward, None).text.encode())
    assert agent["EnvironmentVariables"]["EDGECODER_HOME"] == str(awkward)
    assert subprocess.run([*agent["ProgramArguments"], "--help"], capture_output=True).returncode == 0
