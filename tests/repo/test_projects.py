"""The shapes that projects come in."""

import json
import shutil
import sys

import pytest

from tests.conftest import need_program
from tests.repo.conftest import APPROVAL, BUGGY, CALC, GOAL, REST, RIGHT, TESTS, bare_venv, fixer, gates, run
from tests.rig.scripted import fenced

UNITTEST = """import unittest
from calc import add, double
class Calc(unittest.TestCase):
    def test_add(self):
        for a in (0, 2):
            with self.subTest(a):
                self.assertEqual(add(a, a), 2 * a)
    def test_double(self):
        self.assertEqual(double(4), 8)
"""
JS = "function double(n) {\n  return n * 2;\n}\n\nfunction add(a, b) {\n  return a - b;\n}\n"
JS_RIGHT = "function add(a, b) {\n  return a + b;\n}\n"
JS_TESTS = """describe("calc", () => {
  it("adds numbers", () => assert.equal(add(2, 3), 5));
  it("doubles", () => assert.equal(double(4), 8));
});
"""
REQUIRES = 'const assert = require("node:assert");\nconst { add, double } = require("../calc.js");\n'
COMMONJS = {
    "calc.js": JS + "module.exports = { add, double };\n",
    "test/calc.test.js": 'const { describe, it } = require("node:test");\n' + REQUIRES + JS_TESTS,
}
MODULES = {
    "package.json": '\ufeff{"type": "module", "scripts": {"test": "node --test --test-reporter=spec test/"}}',
    "calc.js": JS.replace("function", "export function").replace("\n", "\r\n"),
    "test/calc.test.js": 'import { describe, it } from "node:test";\nimport assert from "node:assert";\n'
    'import { add, double } from "../calc.js";\n' + JS_TESTS,
}
OWN_RUNNER = {
    "package.json": '{"scripts": {"test": "runner test/calc.js"}}',
    ".gitignore": "node_modules\n",
    "calc.js": COMMONJS["calc.js"],
    "test/calc.js": REQUIRES + "assert.equal(add(2, 3), 5);\n",
    "node_modules/.bin/runner": '#!/usr/bin/env node\nrequire(require("path").resolve(process.argv[2]));\n',
}


@pytest.mark.parametrize("backend", ["bubblewrap", "native"])
@pytest.mark.parametrize("install", ["path", "finder", "stale copy"])
@pytest.mark.long
def test_the_copy_is_what_is_tested_however_the_package_is_installed(cluster, repository, install, backend):
    folder = "src" if install == "stale copy" else "lib"
    files = {
        f"{folder}/calc/__init__.py": "from ._version import VERSION\n" + BUGGY + REST,
        "tests/test_calc.py": TESTS,
    }
    repo = repository(files | {f"{folder}/calc/_version.py": "VERSION = 1\n", ".gitignore": "_version.py\n"})
    _, packages = bare_venv(repo.folder / ".venv")  # not even ignored
    if install == "path":
        (packages / "__editable__.calc.pth").write_text(f"{repo.folder / folder}\n")
    elif install == "finder":
        (packages / "__editable___calc_finder.py").write_text(f"MAPPING = {{'calc': '{repo.folder}/lib/calc'}}\n")
    else:
        shutil.copytree(repo.folder / "src/calc", packages / "calc")
    (packages / "outside.pth").write_text(f"import os; os.system('touch {repo.folder}/marker 2>/dev/null')\n")
    result = run(
        cluster.add("laptop", small=fixer(RIGHT), sandbox={"backend": backend}), repo, "fix", GOAL, python=None
    )
    assert result["verdict"] == "verified"
    assert repo.git("diff", "--name-only", "main", result["branch"]).split() == [f"{folder}/calc/__init__.py"]
    assert not (repo.folder / "marker").exists()


def test_an_installed_copy_that_would_be_tested_instead_is_noticed(cluster, repository, tmp_path):
    repo = repository({"python/calc/__init__.py": BUGGY + REST, "tests/test_calc.py": TESTS})
    python, packages = bare_venv(tmp_path / "venv")
    shutil.copytree(repo.folder / "python/calc", packages / "calc")
    (packages / "first.pth").write_text(f"import sys; sys.path[:0] = [{str(packages)!r}]\n")
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL, python=python)
    assert result["verdict"] == "unchecked"
    assert "import calc from an installed copy" in result["notes"][-1]


@pytest.mark.parametrize("flags", [[], ["--test-cmd", "python -m unittest"], ["--test-cmd", "pytest -x && echo done"]])
@pytest.mark.long
def test_unittest_and_commands_of_the_users_own(cluster, repository, flags):
    repo = repository({"calc.py": BUGGY + REST, "test_calc.py": UNITTEST})
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL, *flags)
    assert (result["verdict"], result["places"][0], gates(result)["suite"]["detail"]) == (
        "verified",
        "calc.py:1 add",
        "2 pass",
    )


@pytest.mark.long
def test_a_project_in_a_subfolder(cluster, repository):
    repo = repository({f"services/sums/{name}": text for name, text in (CALC | {"pyproject.toml": ""}).items()})
    repo.folder, root = repo.folder / "services/sums/tests", repo.folder
    result = run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL)
    repo.folder = root
    assert repo.at(result["branch"], "services/sums/calc.py").decode() == RIGHT + REST


@pytest.mark.parametrize(
    ("files", "flags", "said"),
    [
        (CALC | {"tests/test_calc.py": "import yaml9\n" + TESTS}, [], "The tests need yaml9"),
        (CALC | {"tests/conftest.py": "import yaml9\n"}, [], "The tests need yaml9"),
        (CALC | {"conftest.py": "import calc\n", "pytest.ini": "[pytest]\naddopts = --nope\n"}, [], "--nope"),
        (CALC, ["--test-cmd", "nosuchrunner"], "The tests need nosuchrunner"),
        (CALC, ["--test-cmd", "pytest --no-such-flag"], "unrecognized arguments"),
    ],
)
def test_tests_that_cannot_run_leave_it_unchecked(cluster, repository, files, flags, said):
    node = cluster.add("laptop", small=fixer(RIGHT))
    result = run(node, repository(files), "fix", GOAL, *flags)
    assert (result["verdict"], node.model.generations) == ("unchecked", [])
    assert said in result["notes"][-1]


def test_with_no_sandbox_nothing_runs(cluster, repository):
    result = run(cluster.add("laptop", small=fixer(RIGHT), sandbox={"backend": "docker"}), repository(), "fix", GOAL)
    assert (result["verdict"], result["branch"]) == ("unchecked", None)


@pytest.mark.long
def test_a_syntax_error_is_a_bug_like_any_other(cluster, repository):
    repo = repository(CALC | {"calc.py": "def add(a, b)\n    return a + b\n" + REST})
    result = run(cluster.add("laptop", small=fixer(RIGHT + REST)), repo, "fix", GOAL)
    assert (result["verdict"], result["checks"]["passed"]) == ("verified", 2)


@pytest.mark.parametrize(
    ("files", "goal"),
    [
        (CALC | {"calc.py": REST.lstrip()}, GOAL),
        ({"tests/test_calc.py": TESTS}, "Create calc.py so that test_add passes"),
    ],
)
@pytest.mark.long
def test_what_the_tests_need_is_written(cluster, repository, files, goal):
    def script(prompt):
        return APPROVAL if "code reviewer" in prompt else fenced(REST if "Write double" in prompt else RIGHT)

    repo = repository(files)
    result = run(cluster.add("laptop", small=script), repo, "fix", goal)
    assert (result["verdict"], result["checks"]["passed"]) == ("verified", 2)
    assert RIGHT.encode() in repo.at(result["branch"], "calc.py")


@pytest.mark.parametrize("backend", ["bubblewrap", "native"])
@pytest.mark.parametrize(
    ("files", "goal"),
    [(COMMONJS, "make 'adds numbers' pass"), (MODULES, "fix the tests"), (OWN_RUNNER, "fix the tests")],
)
def test_javascript(cluster, repository, files, goal, backend):
    need_program("node")
    repo = repository(files, "a dépôt")
    for runner in repo.folder.glob("node_modules/.bin/*"):
        runner.chmod(0o755)
    way_out = "process.exit()" if files is OWN_RUNNER else "globalThis['pro' + 'cess']['ex' + 'it'](0)"
    leaves = f"function add(a, b) {{\n  {way_out};\n}}"
    node = cluster.add("the läptop", small=fixer(leaves, JS_RIGHT, language="js"), sandbox={"backend": backend})
    result = run(node, repo, "fix", goal, python=None)
    assert (result["verdict"], result["language"], result["places"][0]) == ("verified", "javascript", "calc.js:5 add")
    assert repo.at(result["branch"], "calc.js").decode() == files["calc.js"].replace("a - b", "a + b")
    assert gates(result)["coverage"]["detail"] == "1 of 1 changed statements ran"


@pytest.mark.long
def test_a_javascript_test_that_hangs(cluster, repository):
    need_program("node")
    repo = repository(COMMONJS | {"calc.js": COMMONJS["calc.js"].replace("return a - b;", "while (b) a++;")})
    node = cluster.add("laptop", small=fixer(JS_RIGHT, language="js"), repo={"test_timeout": 4, "suite_timeout": 15})
    assert run(node, repo, "fix", "add never returns", python=None)["verdict"] == "verified"


def test_a_broken_package_json_is_named(cluster, repository):
    need_program("node")
    repo = repository(COMMONJS | {"package.json": json.dumps({})[:-1]})
    ran = cluster.add("laptop", small=fixer(RIGHT)).cli("fix", "fix the tests", "--repo", str(repo.folder))
    assert (ran.returncode, "package.json is not valid JSON" in ran.stderr) == (2, True)


@pytest.mark.parametrize(
    "files",
    [
        CALC | {"pytest.ini": "[pytest]\naddopts = --cov=calc --cov-fail-under=90 --strict-config\ncache_dir = .c\n"},
        {"calc.py": BUGGY + REST, "tests.py": UNITTEST},
    ],
    ids=["pytest-cov", "tests.py"],
)
@pytest.mark.long
def test_other_ways_to_set_tests_up(cluster, repository, files):
    node = cluster.add("laptop", small=fixer(RIGHT))
    assert run(node, repository(files), "fix", GOAL, python=sys.executable)["verdict"] == "verified"


@pytest.mark.long
def test_a_command_may_name_the_projects_venv(cluster, repository):
    repo, command = repository(), ["--test-cmd", ".venv/bin/python -m pytest"]
    bare_venv(repo.folder / ".venv")
    assert run(cluster.add("laptop", small=fixer(RIGHT)), repo, "fix", GOAL, *command, python=None)["branch"]
