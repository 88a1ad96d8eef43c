"""What is tested is what is delivered: not another copy, and not a skipped or a flaky test."""

import json
import py_compile
import shutil

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.events import Logged
from tests.conftest import need_program
from tests.repo.conftest import BUGGY, CALC, GOAL, REST, RIGHT, TESTS, bare_venv, fixer, run
from tests.repo.direct import fix, gate, long, notes, review
from tests.repo.test_projects import COMMONJS

SOUND = CALC | {"calc.py": RIGHT + REST}
MENDED = {"calc.py": RIGHT + REST}
HOME = "packages/shop/src"
JS_RIGHT = COMMONJS["calc.js"].replace("a - b", "a + b")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("__editable__.calc.pth", "{}\n"),
        long("calc.pth", "import sys; sys.path.insert(0, '{}')\n"),
        long("calc.egg-link", "{}\n.\n"),
        long("__editable___calc_finder.py", "MAPPING: dict[str, str] = {{'calc': '{}/calc'}}\n"),
        long("_editable_impl_calc.py", "F.map_module('calc', '{}/calc/__init__.py')\n"),
        ("", "a plain install"),
    ],
)
def test_a_worktree_is_tested_and_not_the_checkout_that_is_installed(repository, tmp_path, name, text):
    path = f"{HOME}/calc/__init__.py"
    repo = repository({path: RIGHT + REST, "tests/test_calc.py": TESTS})
    python, packages = bare_venv(tmp_path / "venv")
    if name:
        (packages / name).write_text(text.format(repo.folder / HOME))
    else:
        shutil.copytree(repo.folder / HOME / "calc", packages / "calc")
    repo.git("worktree", "add", "-q", str(tmp_path / "worktree"))
    repo.folder = tmp_path / "worktree"
    repo.write({path: BUGGY + REST})
    result = fix(repo, {path: RIGHT + REST}, python=python)
    assert (result.verdict, "+    return a + b" in result.diff) == ("verified", True)


@pytest.mark.long
def test_a_namespace_package_and_a_folder_installed_under_another_name(repository, tmp_path):
    tests = TESTS.replace("from calc", "import sums\nfrom acme.calc")
    repo = repository({"a/b/acme/calc.py": BUGGY + REST, "lib/__init__.py": "", "tests/test_calc.py": tests})
    python, packages = bare_venv(tmp_path / "venv")
    (packages / "acme").mkdir()
    (packages / "acme/calc.py").write_text(RIGHT + REST)
    (packages / "__editable___sums_finder.py").write_text(f"MAPPING = {{'sums': '{repo.folder}/lib'}}\n")
    result = fix(repo, {"a/b/acme/calc.py": RIGHT + REST}, python=python)
    assert (result.verdict, bool(result.commit)) == ("verified", True)


@pytest.mark.long
def test_a_package_that_only_shares_a_name_is_left_alone(repository, tmp_path):
    tests = "import sums\nassert sums.IS_REAL\n" + TESTS
    repo = repository(CALC | {"tools/ci/sums.py": "A = 1\nB = 2\n", "tests/test_calc.py": tests})
    python, packages = bare_venv(tmp_path / "venv")
    (packages / "sums.py").write_text("IS_REAL = True\n")
    assert fix(repo, MENDED, python=python).verdict == "verified"


@pytest.mark.long
def test_stale_bytecode_is_not_run(repository):
    repo = repository(SOUND, commit=False)
    py_compile.compile(repo.folder / "calc.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    repo.commit()
    assert review(repo, {"calc.py": BUGGY + REST}).verdict == "failed"


@pytest.mark.parametrize("install", ["another checkout", long("a copy")])
def test_a_workspaces_own_package_leads_to_the_copy(repository, tmp_path, install):
    need_program("node")
    files = {
        "package.json": json.dumps({"dependencies": {"calc": "file:packages/calc"} if install == "a copy" else {}}),
        "packages/calc/package.json": '{"name": "calc"}',
        "packages/calc/index.js": COMMONJS["calc.js"],
        "test/calc.test.js": COMMONJS["test/calc.test.js"].replace("../calc.js", "calc"),
        ".gitignore": "node_modules\n",
    }
    repo, other = repository(files), repository(files | {"packages/calc/index.js": JS_RIGHT}, "main")
    (repo.folder / "node_modules").mkdir()
    if install == "a copy":
        shutil.copytree(other.folder / "packages/calc", repo.folder / "node_modules/calc")
    else:
        (repo.folder / "node_modules/calc").symlink_to(other.folder / "packages/calc")
    result = fix(repo, {"packages/calc/index.js": JS_RIGHT}, "make 'adds numbers' pass")
    assert (result.verdict, bool(result.commit)) == ("verified", True)


@pytest.mark.parametrize(
    ("ignored", "options", "verdict", "said"),
    [
        ("", {}, "unchecked", "dist/calc.js, which was built earlier, and not the source in src/"),
        long("dist\n", {}, "unchecked", "pass --bring dist"),
        long("dist\n", {"bring": ("dist",)}, "unchecked", "built earlier"),
        long("dist\n", {"test_command": "cp -r src dist && node --test"}, "verified", ""),
        long("", {"test_command": "cp src/* dist && node --test"}, "verified", ""),
    ],
)
def test_built_output_does_not_stand_in_for_its_source(repository, ignored, options, verdict, said):
    need_program("node")
    tests = COMMONJS["test/calc.test.js"].replace("../calc.js", "../dist/calc.js")
    files = {"src/calc.js": COMMONJS["calc.js"], "dist/calc.js": JS_RIGHT, "test/calc.test.js": tests}
    repo = repository(files | {".gitignore": ignored})
    result = fix(repo, {"src/calc.js": JS_RIGHT}, "mend add so that 'adds numbers' passes", **options)
    assert (result.verdict, said in notes(result)) == (verdict, True), result.notes


NEEDS_DATA = """import os, pytest
from calc import add
@pytest.mark.skipif(not os.path.exists("data/cases.txt"), reason="no cases")
def test_cases():
    assert str(add(7, 7)) == open("data/cases.txt").read()
"""
WITH_DATA = CALC | {"tests/test_data.py": NEEDS_DATA, ".gitignore": "data/\n", "data/cases.txt": "14"}


def test_a_skipped_test_is_named_with_its_reason_and_what_it_lacks(repository):
    result = fix(repository(WITH_DATA), MENDED)
    assert (result.verdict, gate(result, "suite").detail) == ("verified", "2 pass; 1 skipped")
    assert "tests/test_data.py::test_cases (no cases)" in notes(result)
    assert "pass --bring data" in notes(result)


@pytest.mark.parametrize(
    ("tests", "goal", "said"),
    [
        (NEEDS_DATA, "make test_add and test_cases pass", "pass --bring data"),
        long(NEEDS_DATA, "make test_cases pass", "(no cases) is skipped"),
        long("import pytest\npytest.importorskip('yaml9')\ndef test_cases(): pass\n", "make test_cases pass", "yaml9"),
        long(
            "import pytest\n@pytest.mark.xfail\ndef test_cases(): 1 / 0\n", "make test_cases pass", "expected to fail"
        ),
        long("def test_cases(): open('data/cases.txt')\n", "make test_cases pass", "pass --bring data"),
    ],
)
def test_a_target_that_cannot_run_is_never_a_pass(repository, tests, goal, said):
    result = fix(repository(WITH_DATA | {"tests/test_data.py": tests}), MENDED, goal)
    assert (result.verdict, said in result.notes[-1]) == ("unchecked", True), result.notes


def test_brought_files_reach_the_tests_but_no_model_and_no_commit(cluster, repository):
    private = "Mrs Ada Customer, 12 Hill Road"
    tests = "from calc import add\ndef test_add():\n    assert add(2, 3) == 5, open('data/a.txt').read()\n"
    files = {
        "tests/test_calc.py": tests + "    open('b')\n",
        ".gitignore": "data/\nb\n",
        "data/a.txt": private,
        "b": "",
    }
    repo, node = repository(CALC | files), cluster.add("laptop", small=fixer(RIGHT))
    result = run(node, repo, "fix", GOAL, "--bring", "data/", "--bring", str(repo.folder / "b"))
    assert result["verdict"] == "verified"
    assert repo.git("diff", "--name-only", "main", result["branch"]) == "calc.py\n"
    assert not any(private in each.prompt for each in node.model.generations)


@pytest.mark.long
def test_a_review_can_bring_a_folder_that_is_a_link(repository, tmp_path):
    repo = repository(SOUND | {"tests/test_data.py": NEEDS_DATA, ".gitignore": "data\n"})
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk/cases.txt").write_text("14")
    (repo.folder / "data").symlink_to(tmp_path / "disk")
    result = review(repo, {"calc.py": RIGHT.replace("a + b", "5") + REST}, bring=("data",))
    assert "test_cases" in gate(result, "suite").detail
    assert result.verdict == "failed"


@pytest.mark.parametrize(("path", "said"), [("gone", "does not exist"), ("..", "not one of"), (".git", "not one of")])
def test_only_what_is_in_the_repository_can_be_brought(repository, path, said):
    with pytest.raises(InputError, match=said):
        fix(repository(), MENDED, bring=(path,))


def with_weather(repo, tmp_path, after):
    """The tests can read a setting outside the repository, which changes once the run with this label has ended."""
    repo.python, packages = bare_venv(tmp_path / "venv")
    (packages / "weather.py").write_text("IS_FINE = False\n")

    def emit(event):
        if isinstance(event, Logged) and event.label == after:
            (packages / "weather.py").write_text("IS_FINE = True\n")

    return emit


@pytest.mark.parametrize(
    ("condition", "goal", "verdict"),
    [
        ("weather.IS_FINE", "make test_sky pass", "unchecked"),
        ("not weather.IS_FINE", GOAL, "verified"),
        long("weather.IS_FINE", "make the tests pass", "verified"),
    ],
)
@pytest.mark.long
def test_a_flaky_test_is_named_and_neither_proves_nor_sinks_a_change(repository, tmp_path, condition, goal, verdict):
    sky = f"import calc, weather\ndef test_sky():\n    calc.add(1, 1)\n    assert {condition}\n"
    repo = repository(CALC | {"tests/test_sky.py": sky})
    result = fix(repo, MENDED, goal, emit=with_weather(repo, tmp_path, "baseline"))
    assert (result.verdict, result.checks.total) == (verdict, verdict == "verified")
    assert "test_sky" in result.notes[-1]
    assert "flaky" in result.notes[-1].lower()


@pytest.mark.long
def test_a_review_does_not_blame_a_change_for_a_flaky_test(repository, tmp_path):
    repo = repository(CALC | {"tests/test_sky.py": "import weather\ndef test_sky():\n    assert not weather.IS_FINE\n"})
    result = review(repo, MENDED, emit=with_weather(repo, tmp_path, "before the change"))
    assert (result.verdict, gate(result, "suite").detail) == ("ran", "2 pass; flaky: tests/test_sky.py::test_sky")


@pytest.mark.long
def test_a_test_that_depends_on_an_earlier_one_is_not_taken_for_flaky(repository):
    tests = "import calc\nseen = []\ndef test_a():\n    seen.append(1)\n"
    tests += "def test_b():\n    assert seen and calc.double(2) == 4\n"
    result = fix(repository(CALC | {"tests/test_order.py": tests}), {"calc.py": RIGHT + REST.replace("n * 2", "8")})
    assert (result.verdict, "test_b" in gate(result, "suite").detail) == ("failed", True)
