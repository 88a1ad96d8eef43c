"""TypeScript projects, with real vitest, jest, mocha and tsc. The models are scripted."""

import json

import pytest

from edgecoder.languages.javascript.runners import spelt_out
from edgecoder.repo.workspace.outline import places_in
from edgecoder.repo.workspace.source import SourceFile
from tests.repo.agent_rig import DONE, ToolModel, edit, gate
from tests.repo.conftest import fixer, gates, run
from tests.repo.test_javascript_tools import node_modules, package  # noqa: F401

GOAL = "make 'adds numbers' pass"
RIGHT = "export function add(a: number, b: number): number {\n  return a + b;\n}\n"
CALC = RIGHT.replace("+", "-") + "\nexport const double = (n: number): number => n * 2;\n"
TESTS = 'it("adds numbers", () => same(add(2, 3), 5));\nit("doubles", () => same(double(4), 8));\n'
SAME = "export function same(a, b) {\n  if (a !== b) throw new Error(`expected ${b}, not ${a}`);\n}\n"
OPTIONS = {"strict": True, "types": [], "lib": ["es5"], "skipLibCheck": True}


def project(script, imports="", **manifest):
    imports += 'import { add, double } from "../src/calc";\nimport { same } from "../assertions.js";\n'
    return {
        "package.json": json.dumps({"scripts": {"test": script}} | manifest),
        "src/calc.ts": CALC,
        "assertions.js": SAME,
        "test/calc.test.ts": imports + TESTS,
    }


VITEST = project("pnpm exec vitest run", 'import { it } from "vitest";\n', type="module")


@pytest.mark.long
async def test_the_agent_is_held_to_the_types_and_to_a_helper_in_javascript(package):  # noqa: F811
    settings = {
        "tsconfig.json": json.dumps({"files": [], "references": [{"path": "./src"}]}),
        "src/tsconfig.json": json.dumps({"compilerOptions": OPTIONS | {"composite": True}}),
    }
    bend, restore = edit("assertions.js", "a !== b", "false"), edit("assertions.js", "false", "a !== b")
    untyped = edit("src/calc.ts", "a - b", "a + b || 'none'")
    model = ToolModel([bend], DONE, [restore, untyped], DONE, [edit("src/calc.ts", " || 'none'", "")])
    result = await model.fix(package(VITEST | settings), GOAL)
    assert "assertions.js is part of the tests" in model.refusals[0] and "TS2322" in model.refusals[1]
    assert (result.verdict, result.language, gate(result, "suite").detail) == ("verified", "typescript", "2 pass")


@pytest.mark.long
def test_the_workflow_mends_a_function_under_jest(cluster, package):  # noqa: F811
    compiler = (
        'const ts = require("typescript");\n'
        "exports.process = (text) => ({ code: ts.transpile(text, { module: 'commonjs', target: 'es2020' }) });\n"
    )
    files = project("jest --runInBand", jest={"transform": {r"\.[jt]s$": "./compile.js"}}) | {"compile.js": compiler}
    repo = package(files)
    result = run(cluster.add("laptop", small=fixer(RIGHT, language="ts")), repo, "fix", GOAL, python=None)
    assert (result["verdict"], result["places"][0]) == ("verified", "src/calc.ts:1 add"), result["notes"]
    assert gates(result)["suite"]["detail"] == "2 pass"
    assert repo.at(result["commit"], "src/calc.ts").decode() == CALC.replace("a - b", "a + b")


@pytest.mark.long
async def test_vitest_can_check_types(package):  # noqa: F811
    files = project("vitest run --typecheck.only", type="module") | {
        "tsconfig.json": json.dumps({"compilerOptions": OPTIONS | {"module": "preserve"}, "include": ["src"]}),
        "src/calc.test-d.ts": 'import { it } from "vitest";\nimport { add } from "./calc";\n'
        'it("gives a number", () => {\n  add(1, 2).toFixed();\n});\n',
    }
    result = await ToolModel().fix(package(files), "make the tests pass")
    assert result.question and result.question.startswith("Every test passes"), result.notes


@pytest.mark.parametrize(
    ("path", "code", "names"),
    [
        ("a.ts", "interface A {}\nexport const f = <T>(x: unknown) => <T>x;\n", ["A", "f"]),
        ("a.tsx", "export function Title({ a }: Props) {\n  return <h1>{a}</h1>;\n}\n", ["Title"]),
        ("a.mts", "abstract class A {\n  private f = () => 1;\n  g<T>(a: T): void {}\n}\n", ["A", "A.f", "A.g"]),
        ("a.cts", "export namespace N {\n  export function f(): void {}\n}\n", ["f"]),
    ],
)
def test_its_definitions_are_found(path, code, names):
    source = SourceFile(path, code)
    assert [place.name for place in places_in(source) if place.name] == names and not source.tree.has_error


@pytest.mark.parametrize(
    "script", ["pnpm lint && pnpm vitest", "yarn run lint && yarn vitest", "npm run lint && pnpm exec vitest"]
)
def test_a_script_needs_no_package_manager(script):
    assert spelt_out({"test": script, "lint": "eslint ."}, None) == "eslint . && vitest"
