"""Real jest, vitest, mocha, prettier, eslint and tsc. They run only in the sandbox, which has no network."""

import json
import subprocess

import pytest

from tests.conftest import need_program
from tests.repo.conftest import fixer, gates, run
from tests.repo.test_projects import COMMONJS, JS, JS_RIGHT, JS_TESTS, REQUIRES
from tests.rig.engines import CACHE, cache_lock

PACKAGES = ["jest@29.7.0", "mocha@10.8.2", "prettier@3.3.3", "eslint@9.14.0", "typescript@5.6.3", "vitest@4"]


@pytest.fixture(scope="module")
def node_modules():
    need_program("node", "npm")
    folder = CACHE / "js-tools"
    with cache_lock("js-tools"):
        if not all((folder / "node_modules" / name.partition("@")[0]).exists() for name in PACKAGES):
            subprocess.run(["npm", "install", "-s", "--ignore-scripts", "--prefix", folder, *PACKAGES], check=True)
    return folder / "node_modules"


@pytest.fixture
def package(repository, node_modules):
    def make(files):
        repo = repository(files | {".gitignore": "node_modules\n"})
        (repo.folder / "node_modules").symlink_to(node_modules)
        return repo

    return make


@pytest.mark.parametrize("runner", ["jest --runInBand", "mocha --reporter dot"])
def test_each_test_of_another_runner_is_heard(cluster, package, runner):
    tests = REQUIRES + JS_TESTS + 'it("is about something else", () => assert.ok(false));\n'
    scripts = json.dumps({"scripts": {"test": "npm run unit", "unit": runner}})
    repo = package(COMMONJS | {"test/calc.test.js": tests, "package.json": scripts})
    node = cluster.add("laptop", small=fixer(JS_RIGHT, language="js"))
    result = run(node, repo, "fix", "make 'adds numbers' pass", python=None)
    assert (result["verdict"], result["places"][0]) == ("verified", "calc.js:5 add")
    assert gates(result)["suite"]["detail"].startswith("2 pass; 1 failed before too")
    repo.write({"calc.js": COMMONJS["calc.js"].replace("n * 2", "n * 3")})
    assert "doubles" in gates(run(node, repo, "review", python=None))["suite"]["detail"]


@pytest.mark.parametrize(("script", "backend"), [("vitest run", "bubblewrap"), ("vitest --coverage", "native")])
def test_a_failing_expect_in_vitest_is_a_failing_test(cluster, package, script, backend):
    tests = """import { expect, it } from "vitest";
import { add, double } from "../calc.js";
it("adds numbers", () => expect(add(2, 3)).toBe(5));
it("doubles", () => expect(double(4)).toBe(8));
it.skip("halves", () => {});
"""
    code, manifest = (
        JS.replace("function", "export function"),
        json.dumps({"type": "module", "scripts": {"test": script}}),
    )
    repo = package({"calc.js": code, "test/calc.test.js": tests, "package.json": manifest})
    node = cluster.add("laptop", small=fixer(JS_RIGHT, language="js"), sandbox={"backend": backend})
    result = run(node, repo, "fix", "make 'adds numbers' pass", python=None)
    assert (result["verdict"], result["places"][0]) == ("verified", "calc.js:5 add"), result["notes"]
    assert gates(result)["suite"]["detail"] == "2 pass; 1 skipped"
    repo.write({"calc.js": code.replace("a - b", "a + b")})
    result = run(node, repo, "review", python=None)
    assert (result["verdict"], gates(result)["suite"]["status"]) == ("ran", "passed")
    assert gates(result)["coverage"]["status"] == "skipped"  # which lines vitest runs is not seen


def test_the_formatter_the_linter_and_the_type_checker(cluster, package):
    options = {"allowJs": True, "checkJs": True, "types": [], "lib": ["es5"], "skipLibCheck": True}
    settings = {
        "package.json": "{}",
        ".prettierrc": "{}",
        "eslint.config.js": 'module.exports = [{ rules: { "no-unused-vars": "error" } }];\n',
        "tsconfig.json": json.dumps({"compilerOptions": options, "files": ["calc.js"]}),
    }
    repo = package(COMMONJS | settings)
    repo.write({"calc.js": COMMONJS["calc.js"].replace("return a - b;", "const unused = 'x'.size;\n  return a + b;")})
    found = gates(run(cluster.add("laptop"), repo, "review", python=None))
    assert found["format"]["detail"] == "prettier would change calc.js"
    assert found["lint"]["detail"] == "calc.js:6 'unused' is assigned a value but never used."
    assert found["types"]["detail"].startswith("calc.js:6 error TS2339")
