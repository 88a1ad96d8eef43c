"""Go projects, with the real toolchain in the real sandbox. The model is scripted."""

import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from edgecoder.languages.go.modules import GoModules
from edgecoder.languages.go.toolchain import GoToolchain
from edgecoder.repo.workspace.build_cache import BuildCache
from edgecoder.repo.workspace.runner import CommandRunner
from edgecoder.repo.workspace.source import is_product
from tests.conftest import need_program
from tests.repo.agent_rig import DONE, ToolModel, edit, gate, reading, shell, write
from tests.repo.direct import baseline, notes, review

CALC = """package calc

const Factor = 2

func Add(a, b int) int {
	return a - b
}

func Double(n int) int {
	return n * Factor
}
"""
TESTS = """package calc

import "testing"

func TestAdd(t *testing.T) {
	t.Run("small numbers", func(t *testing.T) {
		if got := Add(2, 3); got != 5 {
			t.Errorf("got %d", got)
		}
	})
}

func TestDouble(t *testing.T) {
	if Double(4) != 8 {
		t.Fatal("wrong")
	}
}
"""
PROJECT = {"go.mod": "module example.com/m\n\ngo 1.21\n", "calc/calc.go": CALC, "calc/calc_test.go": TESTS}
MEND = edit("calc/calc.go", "a - b", "a+b")


@pytest.fixture
def go(monkeypatch):
    """Compiling the standard library takes 20 seconds, so each job starts with what earlier ones have built."""
    need_program("go")
    stash, furnish, run = Path(__file__).parents[2] / ".rig/go-cache", BuildCache._furnish, CommandRunner.run
    stash.mkdir(parents=True, exist_ok=True)

    def from_the_stash(cache):
        furnish(cache)
        copy_new(stash, cache.folder)

    async def and_stash(runner, label, *arguments, **more):
        ran = await run(runner, label, *arguments, **more)
        if label in ("baseline", "go"):
            copy_new(runner._cache.folder, stash)
        return ran

    monkeypatch.setattr(BuildCache, "_furnish", from_the_stash)
    monkeypatch.setattr(CommandRunner, "run", and_stash)


def copy_new(source, target):
    shutil.copytree(
        source, target, dirs_exist_ok=True, copy_function=lambda a, b: Path(b).exists() or shutil.copy(a, b)
    )


@pytest.mark.long
async def test_a_bug_is_verified_after_an_edited_test_and_a_build_error_are_refused(repository, go):
    cheat = edit("calc/calc_test.go", "got != 5", "got != -1")
    undo = edit("calc/calc_test.go", "got != -1", "got != 5")
    broken, typed = edit("calc/calc.go", "a - b", "a + c"), edit("calc/calc.go", "a + c", "a+b")
    model = ToolModel([cheat], DONE, [undo, broken], DONE, [typed, shell("go test ./...")])
    repo = repository(PROJECT)
    result = await model.fix(repo, "make TestAdd pass")
    opening = model.requests[0].messages[-1].content
    assert "calc/calc_test.go::TestAdd[small_numbers]" in opening and "got -1" in opening
    assert "calc/calc_test.go:8" in opening
    assert "calc/calc_test.go is part of the tests" in model.refusals[0]
    assert "calc.go:6:13: undefined: c" in model.refusals[1]
    assert "ok  \texample.com/m/calc" in model.results[-1]
    assert (result.verdict, result.language, result.places[0]) == ("verified", "go", "calc/calc.go:5 Add")
    assert repo.at(result.commit, "calc/calc.go").decode() == CALC.replace("a - b", "a + b")  # as gofmt has it
    assert gate(result, "coverage").detail == "1 of 1 changed statements ran"
    assert gate(result, "lint").detail == "go: no new findings"


@pytest.mark.long
async def test_a_feature_is_ran(repository, go):
    triple = edit("calc/calc.go", "func Double", "func Triple(n int) int {\n\treturn n * 3\n}\n\nfunc Double")
    test = package("calc", "TestTriple(t *testing.T) { if Triple(2) != 6 { t.Fail() } }")
    model = ToolModel([triple, write("calc/triple_test.go", test)], goal=reading("feature"))
    result = await model.fix(repository(PROJECT | {"calc/calc.go": CALC.replace("a - b", "a + b")}), "add Triple(n)")
    assert (result.verdict, result.model_tests) == ("ran", ["calc/triple_test.go"])
    assert gate(result, "new tests").detail.endswith("calc/triple_test.go::TestTriple")


def package(name, *functions):
    return f'package {name}\n\nimport "testing"\n\n' + "".join(f"func {each}\n" for each in functions)


@pytest.mark.long
def test_each_way_to_fail_in_a_workspace_is_told_under_the_users_own_command(repository, go):
    files = {f"m/{path}": text for path, text in PROJECT.items()} | {
        "go.work": "go 1.21\n\nuse (\n\t./m // the first\n\t./n\n)\n",
        "n/go.mod": "module example.com/n\n\ngo 1.21\n",
        "n/pod_spec.go": "package n\n\nfunc At(i int) int {\n\treturn []int{}[i]\n}\n",
        "n/n_test.go": package(
            "n",
            'TestLater(t *testing.T) { t.Skip("no database") }',
            "TestAt(t *testing.T) { At(1) }",
            "TestLast(t *testing.T) {}",
        ),
        "n/broken/broken_test.go": package("broken", "TestBroken(t *testing.T) { absent() }"),
    }
    run = baseline(repository(files), backend="native", test_command="go version && go test ./m/... ./n/...")
    assert {name: each.status for name, each in run.tests.items()} == {
        "m/calc/calc_test.go::TestAdd": "failed",
        "m/calc/calc_test.go::TestAdd[small_numbers]": "failed",
        "m/calc/calc_test.go::TestDouble": "passed",
        "n/n_test.go::TestLater": "skipped",
        "n/n_test.go::TestAt": "failed",
        "n/n_test.go::TestLast": "skipped",
        "n/broken/broken_test.go": "failed",
    }
    panic, broken = run.tests["n/n_test.go::TestAt"], run.tests["n/broken/broken_test.go"]
    assert "index out of range" in panic.message and panic.frames == [("n/n_test.go", 6), ("n/pod_spec.go", 4)]
    assert broken.is_group and "undefined: absent" in broken.message and broken.frames == [(broken.test, 5)]
    assert "no database" in run.tests["n/n_test.go::TestLater"].message
    assert run.tests["n/n_test.go::TestLast"].message == "TestAt ended the run first"
    assert {3, 6, 10} <= run.lines["m/calc/calc.go"]


@pytest.mark.long
def test_the_module_cache_is_used_and_a_review_tells_what_vet_finds(repository, go, tmp_path, monkeypatch):
    served = tmp_path / "proxy/example.com/two/@v"
    served.mkdir(parents=True)
    (served / "v1.0.0.mod").write_text("module example.com/two\n")
    with zipfile.ZipFile(served / "v1.0.0.zip", "w") as module:
        module.writestr("example.com/two@v1.0.0/two.go", "package two\n\nconst Two = 2\n")
    for name, value in {"MODCACHE": tmp_path / "modules", "FLAGS": "-modcacherw", "SUMDB": "off"}.items():
        monkeypatch.setenv(f"GO{name}", str(value))
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    calc = CALC.replace("a - b", "a + b").replace(
        "const Factor = 2", 'import "example.com/two"\n\nconst Factor = two.Two'
    )
    repo = repository(
        PROJECT | {"go.mod": PROJECT["go.mod"] + "\nrequire example.com/two v1.0.0\n", "calc/calc.go": calc}
    )
    subprocess.run(["go", "mod", "tidy"], cwd=repo.folder, check=True)
    repo.commit()
    result = review(repo, {"calc/calc.go": calc.replace("\treturn n *", "\tn = n\n\treturn n *")})
    assert gate(result, "suite").detail == "3 pass" and gate(result, "format").status == "passed"
    assert gate(result, "lint").detail == "calc/calc.go:12 self-assignment of n"
    shutil.rmtree(tmp_path / "modules")
    assert "The tests need example.com/two," in notes(review(repo, {}))


def test_a_missing_go_is_named(repository, tmp_path, monkeypatch):
    repo, which = repository(PROJECT), shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == "go" else which(name, **more))
    result = review(repo, {"calc/calc.go": CALC + "\n"})
    assert result.verdict == "unchecked" and "`go` is not on the node's PATH" in notes(result)


@pytest.mark.parametrize(
    ("path", "is_support"),
    [
        ("internal/testutil/equal.go", True),
        ("calc/mock_store.go", True),
        ("calc/check.go", True),
        ("vendor/example.com/assert/assert.go", True),
        ("latest/latest.go", False),
        ("cmd/contest/main.go", False),
        ("calc/calc.go", False),
    ],
)
def test_which_files_serve_only_the_tests(path, is_support):
    texts = {
        "calc/calc_test.go": 'import "m/internal/testutil"',
        "calc/check.go": 'import (\n\t"testing"\n)',
        "calc/calc.go": 'import "m/latest"',
    }
    files = SimpleNamespace(paths=[*texts, path], text=lambda each: texts.get(each, ""), is_product=is_product)
    found = {"checkout": None, "executable": "go", "readable": (), "tool_folders": (), "packages": [], "variables": {}}
    assert GoToolchain(modules=GoModules({"m": ""}), **found).is_support(path, files) is is_support
