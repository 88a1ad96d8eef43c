"""The product whole: installed, with real models, and under abuse."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import need_lan, need_program
from tests.real_parts import real_part

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_outside_the_checkout_with_a_real_model(cluster, tiny_model, tmp_path):
    real_part("the wheel")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    unpacked = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(unpacked)
    assert {path.name for path in unpacked.rglob("*")} >= {"Dockerfile", "run_checks.js", "py.typed"}
    node = cluster.add("laptop", models=[{"name": str(tiny_model)}])
    node.env["PYTHONPATH"] = str(unpacked)
    node.prelude = f"import sys; del sys.path[0]; import edgecoder; assert {str(unpacked)!r} in edgecoder.__file__"
    stub = 'def add(a, b):\n    """Return the sum of a and b.\n    >>> add(2, 3)\n    5\n    """\n'
    result = json.loads(node.cli("solve", stub, "--json").stdout)
    assert (result["verdict"], result["checks"]) == ("verified", {"passed": 1, "total": 1})


def script(name, *arguments):
    ran = subprocess.run(
        [sys.executable, "-m", f"scripts.{name}", *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.long
def test_real_ollama_escalates_across_a_lan(monkeypatch):
    need_program("ollama")
    need_lan()
    monkeypatch.undo()  # the script downloads its models
    assert "verified on the laptop" in script("demo_mesh", "--attempts", "1")


@pytest.mark.long
def test_a_short_chaos_run(sandboxed):
    real_part("chaos")
    need_lan()
    summary = json.loads(script("chaos", "--tasks", "80", "--nodes", "6", "--seconds", "240"))
    assert len(summary["faults"]) == 5 and summary["verified"] > 60


@pytest.mark.long
def test_a_short_run_of_kills(sandboxed):
    real_part("chaos")
    summary = json.loads(script("crash_jobs", "--jobs", "100", "--kills", "9"))
    assert summary["verified"] == 100 and summary["resumed"] > 0
