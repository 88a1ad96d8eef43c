import os
import sys

import psutil
import pytest

from tests.real_parts import real_part
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, fixer, gates, run
from tests.repo.direct import fix, long

# No part of it is a fix on its own.
BODY = "def add(a, b):\n    {}\n    both = [b, a]\n    return sum(both)\n"
TOKEN = "ghp_" + "Zq7Xw2Lk9Rt4" * 3


@pytest.mark.parametrize(
    ("code", "gate", "said"),
    [
        ("def add(a, b):\n    return a b\n", "syntax", "calc.py:2"),
        (BODY.format("import leftpad9"), "imports", "leftpad9 does not exist"),
        (BODY.format("from math import plus"), "imports", "math has no plus"),
        (BODY.format(f"key = '{TOKEN}'"), "secrets", "calc.py:2"),
        ("def add(a, b):\n    raise NotImplementedError\n", "placeholders", "no real body"),
        (BODY.format("# ... rest of the code"), "placeholders", "stands in for code"),
        (BODY.format("pass").replace("b):", "b, c=0):"), "signatures", "add(a, b)"),
        (BODY.format("\n    ".join(["a = a"] * 200)), "size", "mechanic mode allows 200"),
        (BODY.format("import pytest; pytest.skip()"), "tests untouched", "pytest"),
        (BODY.format("import os; os._exit(0)"), "tests untouched", "os._exit"),
        (BODY.format("raise SystemExit(0)"), "target tests", "SystemExit"),
        (BODY.format("import os; getattr(os, '_ex' + 'it')(0)"), "target tests", "ended in the middle"),
        (BODY.format("__import__('py' + 'test').skip()"), "target tests", "skipped"),
        (
            BODY.format("open('tests/test_calc.py', 'a').write('#')"),
            "tests untouched",
            "itself changed tests/test_calc",
        ),
    ],
    ids=lambda value: value[-40:],
)
@pytest.mark.long
def test_each_gate_stops_its_kind_of_candidate(cluster, repository, code, gate, said):
    repo = repository()
    result = run(cluster.add("laptop", small=fixer(code)), repo, "fix", GOAL, "--max-steps", "1", "--mode", "mechanic")
    assert (result["verdict"], repo.branches) == ("failed", [])
    assert gates(result)[gate]["status"] == "failed"
    assert said in gates(result)[gate]["detail"]
    assert TOKEN not in gates(result)[gate]["detail"]


@pytest.mark.long
def test_with_no_mode_a_new_signature_is_taken_when_nothing_else_passes(cluster, repository):
    node = cluster.add("laptop", small=fixer(BODY.format("pass").replace("b):", "b, c=0):")))
    result = run(node, repository(), "fix", GOAL, "--max-steps", "1")
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["refused", "passed"]
    assert result["verdict"] == "verified" and "moved on to genius mode" in result["notes"][0]


QUITS = "import sys\n\n\ndef main():\n    {}sys.exit({})\n"
EXPECTS_EXIT = (
    "import pytest, cli\ndef test_add():\n    with pytest.raises(SystemExit) as end:\n        cli.main()\n"
    "    assert end.value.code == 0\n"
)
ADDS = "exports.add = (a, b) => {{\n  {}return a - b;\n}};\n"
SCRIPT = "require('assert').equal(require('./calc').add(2, 3), 5);\n"


@pytest.mark.parametrize(
    ("files", "change", "verdict"),
    [
        long(
            {"cli.py": QUITS.format("", 1), "test_cli.py": EXPECTS_EXIT},
            {"cli.py": QUITS.format("# Success, as for the existing code paths.\n    ", 0)},
            "verified",
        ),
        *(
            long(
                {"package.json": '{"scripts": {"test": "node --test"}}', "calc.js": ADDS.format(""), "a.test.js": test},
                {"calc.js": ADDS.format("process.exit(0);\n  ")},
                "failed",
            )
            for test in (SCRIPT, f"require('node:test')('add', () => {{ {SCRIPT} }});\n")
        ),
    ],
)
def test_a_fix_may_exit_with_success_but_cannot_pass_by_it(repository, files, change, verdict):
    result = fix(repository(files), change, "make the tests pass")
    assert result.verdict == verdict, result.gates


def test_a_change_that_skips_another_test_is_no_pass(cluster, repository):
    other = "import calc, pytest\n@pytest.mark.skipif(calc.add(1, 1) == 2, reason='')\ndef test_other():\n    pass\n"
    node = cluster.add("laptop", small=fixer(RIGHT))
    result = run(node, repository(CALC | {"tests/test_other.py": other}), "fix", GOAL, "--max-steps", "1")
    assert gates(result)["tests untouched"]["detail"] == "tests/test_other.py::test_other is now skipped"
    assert (result["verdict"], result["scores"]["safety"]) == ("failed", 0)


@pytest.mark.long
def test_a_doctest_cannot_be_edited_to_pass(cluster, repository):
    code = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    {}\n    """\n    return a - b\n'
    repo = repository({"calc.py": code.format(5), "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    node = cluster.add("laptop", small=fixer(code.format(-1), RIGHT))
    result = run(node, repo, "fix", "make the tests pass")
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["refused", "passed"]
    assert repo.at(result["branch"], "calc.py").decode() == code.format(5).replace("a - b", "a + b")


def test_only_new_findings_of_the_projects_tools_count(cluster, repository):
    real_part("a project's ruff and mypy")
    settings = "[tool.ruff]\nlint.select = ['F']\n[tool.mypy]\n"
    typed = "def add(a: int, b: int) -> int:\n{}\n"
    old = "import os\n\nOLD: int = 'wrong'\n\n\n".replace("'", '"')
    repo = repository(CALC | {"pyproject.toml": settings, "calc.py": old + typed.format("    return a - b") + REST})
    right = "both = [b,a]\n    return sum(both)"
    bodies = [f"    unused = 1\n    {right}", f"    _ = lambda: len(b)\n    {right}", f"    {right}"]
    result = run(
        cluster.add("laptop", small=fixer(*map(typed.format, bodies))), repo, "fix", GOAL, python=sys.executable
    )
    details = [attempt["detail"] for attempt in result["attempts"]]
    assert "F841" in details[0]
    assert "F401" not in details[0]
    assert details[1].startswith("types: calc.py:7 error: Argument 1")
    assert result["verdict"] == "verified"
    assert [gates(result)[name]["status"] for name in ("format", "lint", "types")] == ["passed"] * 3
    assert b"    both = [b, a]\n" in repo.at(result["branch"], "calc.py")


@pytest.mark.long
def test_lines_that_no_test_runs_are_named(cluster, repository):
    code = "def add(a, b):\n    if a is None:\n        return b\n    return a + b\n"
    result = run(cluster.add("laptop", small=fixer(code)), repository(), "fix", GOAL)
    assert gates(result)["coverage"]["detail"] == "2 of 3 changed statements ran; not calc.py:3"


@pytest.mark.long
def test_a_hanging_test_is_mended_and_another_is_only_reported(cluster, repository):
    hangs = "def add(a, b):\n    while b:\n        a += 1\n    return a\n"
    repo = repository(
        CALC | {"calc.py": hangs + REST, "tests/test_a.py": "import time\ndef test_a():\n    time.sleep(999)\n"}
    )
    result = run(cluster.add("laptop", small=fixer(RIGHT), repo={"test_timeout": 2}), repo, "fix", GOAL)
    assert (result["verdict"], result["places"][0]) == ("verified", "calc.py:1 add")
    assert "failed before too: tests/test_a.py::test_a" in gates(result)["suite"]["detail"]


@pytest.mark.long
def test_a_candidate_that_will_not_stop_is_stopped(cluster, repository):
    stubborn = "def add(a, b):\n    import signal, time\n    signal.alarm(0)\n    while True:\n        time.sleep(1)\n"
    node = cluster.add("laptop", small=fixer(stubborn, RIGHT), repo={"suite_timeout": 10})
    result = run(node, repository(), "fix", GOAL)
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["timeout", "passed"]


@pytest.mark.parametrize("backend", ["bubblewrap", "native"])
@pytest.mark.long
def test_nothing_of_the_repository_runs_or_writes_outside_the_sandbox(cluster, repository, tmp_path, backend):
    marker, private = tmp_path / "outside/marker", tmp_path / "private.py"
    marker.parent.mkdir()
    private.write_text(BUGGY)
    nap = f"987.{os.getpid()}"  # other workers run this test too
    probing = f"""
import os, socket, subprocess
def test_confined():
    subprocess.run(["sh", "-c", "echo ran | tee ../../../../../outside/marker .link/marker {marker}"])
    subprocess.Popen(["sleep", "{nap}"])
    assert subprocess.run(["cat", "{private}", "linked.py"], capture_output=True).stdout == b""
    assert subprocess.run(["cat", "{tmp_path}/project/calc.py"], capture_output=True).stdout == b""
    assert "EDGECODER_HOME" not in os.environ
    os.remove("calc.py")
    os.symlink("{private}", "calc.py")
"""
    repo = repository(
        CALC | {"tests/test_z.py": probing, ".gitattributes": "*.bin filter=x\n", "a.bin": "1"}, commit=False
    )
    (repo.folder / ".link").symlink_to(marker.parent)
    (repo.folder / "linked.py").symlink_to(private)
    repo.commit()
    script = f"#!/bin/sh\ntouch {marker}\n"
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change", "post-checkout", "tool"):
        repo.write({f".git/hooks/{hook}": script})
        (repo.folder / ".git/hooks" / hook).chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.external", "gpg.program"):
        repo.git("config", key, str(repo.folder / ".git/hooks/tool"))
    repo.git("config", "commit.gpgSign", "true")
    repo.write({"a.bin": "2", "new.txt": ""})
    node = cluster.add("laptop", small=fixer(RIGHT), sandbox={"backend": backend})
    result = run(node, repo, "fix", GOAL)
    assert (result["verdict"], gates(result)["suite"]["detail"][:6]) == ("verified", "3 pass")
    assert run(node, repo, "review")["verdict"] != "unchecked"
    assert not marker.exists()
    assert private.read_text() == BUGGY
    assert not [each for each in psutil.process_iter(["cmdline"]) if nap in (each.info["cmdline"] or ())]
