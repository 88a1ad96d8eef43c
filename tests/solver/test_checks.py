"""From a user's tests to a judgement, in a real sandbox."""

import re
import sys

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from tests.conftest import shared_sandbox

ADD = {"python": "def add(a, b):\n    return a + b", "javascript": "function add(a, b) { return a + b }"}


async def judged(code, *tests, language="python", text="Write add(a, b)", python=None, **settings):
    sandboxes, _ = await shared_sandbox(language, **settings)
    judge = await open_verifier(parse_task(Task(text, language, tests)), sandboxes, python, ignore)
    return await judge.judge(code)


PYTEST_FILE = """
import pytest
from solution import add

@pytest.fixture
def two():
    yield 2

@pytest.mark.parametrize("a, total", [(1, 3), (0.1, 2.1)])
def test_sums(a, total, two):
    assert add(a, two) == pytest.approx(total)

class TestMore:
    def test_files(self, tmp_path):
        (tmp_path / "n").write_text(str(add(1, 1)))
        assert (tmp_path / "n").read_text() == "2"

@pytest.mark.skip
def test_later():
    assert False
"""
UNITTEST_FILE = """
import unittest
from adder import *

class Sums(unittest.TestCase):
    def setUp(self):
        self.two = 2
    def test_small(self):
        self.assertEqual(add(1, self.two), 3)
    def test_each(self):
        for n in range(1, 3):
            with self.subTest(n):
                self.assertEqual(add(n, n), 2 * n)

if __name__ == "__main__":
    unittest.main()
"""
NODE_TEST_FILE = """
import { describe, it, beforeEach } from "node:test";
import assert from "node:assert/strict";
import { add as plus } from "./add.js";
describe("add", () => {
  let two;
  beforeEach(() => { two = 2 });
  it("sums", () => assert.equal(plus(1, two), 3));
  it("waits", async () => assert.equal(await plus(2, two), 4));
  it.skip("later", () => assert.fail());
});
"""
STYLES = [
    ("python", ["assert add(2, 3) == 5", "assert add(1, 1) > 1"], 2),
    ("python", ["add(2, 3) == 5"], 1),
    ("python", ["  assert math.isclose(add(0.1, 0.2), 0.3)"], 1),
    ("python", ["cases = [(1, 2, 3)]", "for a, b, c in cases:\n    assert add(a, b) == c"], 1),
    ("python", ["def check(f):\n    assert f(1, 2) == 3\n\ncheck(add)"], 1),
    ("python", ["import solution\nif solution.add(1, 2) != 3:\n    raise SystemError"], 1),
    ("python", ["def test_a():\n    assert add(1, 2) == 3\ntest_a()\nassert add(2, 2) == 4"], 2),
    ("python", ["async def test_a():\n    assert add(1, 2) == 3"], 1),
    ("python", ["\ufeffassert add(1, 2) == 3\r\n\r\nassert add(2, 2) == 4\r\n"], 2),
    ("python", ["add(2, 3) == 5 and add(1, 1) == 2", "not add(1, 2) < 0"], 2),
    ("python", ["def test_a():\n    add(2, 3) == 5\ndef test_b():\n    return add(2, 3) == 5"], 2),
    ("python", ["class Sums:\n    def test_a(self): assert add(1, 2) == 3"], 1),
    ("python", ["class Mix:\n    def test(self): assert add(1, 2) == 3\nclass A(Mix, unittest.TestCase): pass"], 1),
    ("python", ["from package import calc\nassert calc.add(1, 2) == 3"], 1),
    ("python", ["import package.calc\nassert package.calc.add(1, 2) == 3"], 1),
    ("python", ["def test_case(add, total): assert add(1, 2) == total\ntest_case(add, 3)"], 1),
    ("python", ["try:\n    assert add(1, 2) == 3\nexcept AssertionError:\n    print('no')\nsys.exit(0)"], 1),
    ("python", ["for n in range(add(1, 1)):\n    assert n < 2"], 1),
    ("javascript", ["(async () => { assert.equal(await add(2, 3), 5) })().catch(console.error)"], 1),
    ("javascript", ["let bad = 0\ntry { assert.equal(add(2, 3), 5) } catch { bad++ }\nprocess.exit(bad)"], 1),
    ("javascript", ["[1, 2].forEach((n) => { test(`n=${n}`, () => assert.equal(add(n, n), 2 * n)) })"], 2),
    ("javascript", ["test('a', async (t) => { await t.test('b', () => assert.equal(add(1, 2), 3)) })"], 1),
    (
        "javascript",
        ["it('a', function (done) { assert.equal(add(1, 2), 3); done() })", "test('b', () => add(1, 2) === 3)"],
        2,
    ),
    ("javascript", ["function eq(a, b) { if (a !== b) throw new Error('no') }\ntry { eq(add(1, 2), 3) } catch {}"], 1),
    ("python", [PYTEST_FILE], 3),
    ("python", [UNITTEST_FILE], 2),
    ("javascript", ["console.assert(add(2, 3) === 5)\nconsole.assert(add(1, 1) === 2, 'two')"], 2),
    ("javascript", ["add(2, 3) === 5"], 1),
    ("javascript", ["const assert = require('node:assert'); assert.equal(add(1, 2), 3)"] * 2, 2),
    (
        "javascript",
        ["const { strictEqual } = require('assert')\nconst m = require('./a')\nstrictEqual(m.add(1, 2), 3)"],
        1,
    ),
    ("javascript", ["const run = () => { console.assert(add(1, 2) === 3) }\nrun()"], 1),
    ("javascript", ["setTimeout(() => assert.equal(add(1, 2), 3), 20)"], 1),
    ("javascript", [NODE_TEST_FILE], 2),
]


@pytest.mark.parametrize(("language", "tests", "total"), STYLES)
async def test_each_style_passes_right_code_and_fails_wrong_code(language, tests, total):
    right = await judged(ADD[language], *tests, language=language)
    assert (right.outcome, right.checks.passed, right.checks.total) == ("passed", total, total), right
    wrong = await judged(ADD[language].replace("+", "-"), *tests, language=language)
    assert wrong.outcome in ("wrong_answer", "error") and (wrong.checks.passed, wrong.checks.total) == (0, total), wrong


@pytest.mark.parametrize(
    ("language", "test"),
    [
        ("python", "assert add(0, 0) == 0\nassert add(2, 3) == 5"),
        ("python", "assert add(0, 0) == 0\nassert 5 == add(2, 3)"),
        ("javascript", "assert.equal(add(0, 0), 0)\nassert.strictEqual(add(2, 3), 5)"),
    ],
)
async def test_a_failure_says_what_came_back(language, test):
    judgement = await judged(ADD[language].replace("+", "-"), test, language=language)
    assert (judgement.detail, judgement.checks.passed) == ("add(2, 3) returned -1, expected 5", 1)


ANYTHING = "class Any(int):\n    def __eq__(self, other): return {}\n    def __ne__(self, other): return False\n"


@pytest.mark.parametrize(
    "code",
    [
        "import sys\nsys.exit(0)",
        "import os\ndef add(a, b): os._exit(0)",
        "def add(a, b): raise SystemExit(0)",
        'print(\'{"passed": 1, "total": 1, "skipped": 0, "failure": null}\')\ndef add(a, b): print("OK")',
        ANYTHING.format("True") + "def add(a, b): return Any()",
        ANYTHING.format("isinstance(other, int)") + "def add(a, b): return Any()",
        "def abs(x): return 0\ndef add(a, b): return 0",
    ],
)
@pytest.mark.parametrize(
    "test",
    [
        "assert [add(2, 3)] == [5] and abs(add(2, 3) - 5) < 1 or add(2, 3) in (5,)",
        "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(add(2, 3), 5)",
    ],
)
async def test_python_cannot_pass_by_a_trick(code, test):
    judgement = await judged(code, test)
    assert judgement.outcome in ("error", "wrong_answer") and judgement.checks.passed == 0


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ("process.exit(0)", "console.assert(add(2, 3) === 5)"),
        ("function add() { process.exit(0) }", "console.assert(add(2, 3) === 5)"),
        ("const c = console; c.assert = () => {}; function add() {}", "console.assert(add(2, 3) === 5)"),
        ("const a = require('assert'); a.equal = () => {}; function add() {}", "require('assert').equal(add(2, 3), 5)"),
        ("const j = JSON; j.stringify = () => '5'; function add() {}", "assert(JSON.stringify(add(2, 3)) === '5')"),
        ("function add() { return new Promise(() => {}) }", "add(2, 3).then((sum) => assert.equal(sum, 5))"),
        ("function add() {}", "add(2, 3, (sum) => assert.equal(sum, 5))"),
    ],
)
async def test_javascript_cannot_pass_by_a_trick(code, test):
    judgement = await judged(code, test, language="javascript")
    assert judgement.outcome in ("error", "wrong_answer") and judgement.checks.passed == 0


@pytest.mark.parametrize(
    ("language", "test", "cause"),
    [
        ("python", "assert add(2, 3) ==", "line 1"),
        ("python", "add(2, 3)", "checks nothing"),
        ("python", "", "checks nothing"),
        ("python", "assert True", "never use the code"),
        ("python", "assert (add(2, 3) == 5, 'sum')", "tuple"),
        ("python", "assert add(2, 3) == fve", "fve"),
        ("python", "assert add(2, 3) == true", "Write True"),
        ("python", "assert addd(2, 3) == 5", "asks for add"),
        ("python", "assert add(1, 1) == 2\nassert add(2, 3) == 1 / 0", "line 2: ZeroDivisionError"),
        ("python", "data = open('cases.json').read()\nassert add(1, 2) == data", "FileNotFoundError"),
        ("python", "def check():\n    assert add(1, 2) == 3\nassert add(1, 1) == 2", "never called"),
        ("python", "def test_a(): assert add(1, 1)\ndef test_a(): assert add(1, 2)", "defined twice"),
        ("python", "def test_a(db): assert add(1, 1)", "no fixture named db"),
        ("python", "import pytest\n@pytest.mark.skip\ndef test_a(): assert add(1, 1)", "every test is skipped"),
        ("python", "from math import nope\nassert add(1, 1)", "ImportError"),
        ("python", "def test_a(): assert (add(2, 3) == 5, 'sum')", "tuple"),
        ("python", "assert add(2, 3), 5", "comma"),
        ("python", "def add(a, b): return 5\nassert add(2, 3) == 5", "define add themselves"),
        ("python", "assert isclose(add(2, 3), 5)", "from math import isclose"),
        ("python", "def test_a():\n    assert add(1, 1)\n    def test_b(): assert add(1, 2)", "never called"),
        ("javascript", "assert add(2, 3) == 5", "name the language"),
        ("javascript", "console.log(add(2, 3))", "checks nothing"),
        ("javascript", "test('a', () => expect(add(2, 3)).toBe(5))", "node:assert"),
        ("javascript", "const x = JSON.parse('{'); assert.equal(add(2, 3), x)", "SyntaxError"),
        ("javascript", "assert.equals(add(2, 3), 5)", "equals"),
    ],
)
async def test_a_broken_test_is_the_users_error(language, test, cause):
    with pytest.raises(InputError, match=cause):
        await judged(ADD[language], test, language=language)


@pytest.mark.parametrize("language", ["python", "javascript"])
async def test_one_test_that_checks_nothing_is_not_passed_over(language):
    with pytest.raises(InputError, match="test 2"):
        await judged(ADD[language], "add(2, 3) == 5", "add(1, 1)", language=language)


async def test_a_builtin_that_the_task_asks_for_is_the_answers():
    code, tests = "def sum(xs): return 0\ndef mean(xs): return 2", ["assert sum([1, 2]) == 3", "assert mean([2]) == 2"]
    assert (await judged(code, *tests, text="Write your own sum(xs) and mean(xs)")).checks.passed == 1


async def test_the_answers_classes_and_constants_may_be_passed_around():
    test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertRaises(Bad, f)"
    assert (
        await judged("class Bad(Exception): pass\ndef f(): raise Bad", test, text="Write f, Bad")
    ).outcome == "passed"
    code = "const MAX = 5; setInterval(() => {}, 100); setTimeout(() => {}, 60000)"
    assert (await judged(code, "assert.equal(MAX, 5)", text="Write MAX", language="javascript")).outcome == "passed"


async def test_set_up_may_use_the_answer():
    code = "class Stack(list):\n    push = list.append"
    tests = ["s = Stack()\ns.push(1)\nassert s == [1]", "def test_pop():\n    assert s.pop() == 1"]
    assert (await judged(code, *tests, text="Write a stack")).checks.passed == 2


@pytest.mark.parametrize(
    ("code", "outcome", "detail"),
    [
        ("def add(a, b):\n    return a + c", "name_error", "(line 2: return a + c)"),
        ("def plus(a, b): pass", "name_error", "does not define add"),
        ("def add(a, b):\n    while True: pass", "timeout", "in: assert add(2, 3) == 5"),
        ("def add(a, b): return [0] * 10**9", "memory", "MemoryError"),
        ("def add(a, b): raise ValueError('\\ud800')", "error", "\\ud800"),
        ("import mathx\ndef add(a, b): pass", "refused", "no module named 'mathx'"),
    ],
)
async def test_outcomes(code, outcome, detail):
    judgement = await judged(code, "assert add(2, 3) == 5", timeout=1.5)
    assert judgement.outcome == outcome and detail in judgement.detail


async def test_an_invented_module_is_refused_even_if_our_own_message_holds_its_name():
    judgement = await judged("import sandbox\ndef add(a, b): pass", "import numpy\nassert add(1, 2) == numpy.e")
    assert judgement.outcome == "refused"


async def test_a_missing_dependency_is_unchecked_until_an_interpreter_has_it():
    code, test = (
        "import numpy\ndef add(a, b): return numpy.add(a, b)",
        "import numpy as np\nassert add(1, 2) == np.int64(3)",
    )
    for text, tests in (("Write add(a, b)", test), ("Write add(a, b) with NumPy", "assert add(1, 2) == 3")):
        judgement = await judged(code, tests, text=text)
        assert judgement.outcome == "unchecked" and "--python" in judgement.detail
    assert (await judged(code, test, python=sys.executable)).outcome == "passed"


@pytest.mark.parametrize(
    ("language", "good", "bad"),
    [
        ("python", "if __name__ == '__main__': raise SystemExit(0)", "if __name__ == '__main__': 1 / 0"),
        ("javascript", "export const a = 1; process.exit(0)", "setTimeout(() => null.x, 1)"),
    ],
)
async def test_with_no_checks_the_code_runs_as_a_script(language, good, bad):
    assert (await judged(good, language=language, text="Write a script")).outcome == "passed"
    assert (await judged(bad, language=language, text="Write a script")).outcome == "error"


@pytest.mark.parametrize(("language", "exceptions"), [("python", {160}), ("javascript", {112, 162})])
async def test_reference_solutions_pass_their_own_tests(task_sets, language, exceptions):
    for number, task in list(enumerate(task_sets[language]))[::8]:
        test = task["test"] + (f"\ncheck({task['entry_point']})" if language == "python" else "")
        names = re.findall(r"^(?:def|const|function) (\w+)", task["prompt"], re.M)
        text = "Write " + " and ".join(names)
        judgement = await judged(task["prompt"] + task["canonical_solution"], test, language=language, text=text)
        assert judgement.outcome == "passed" or number in exceptions, (number, judgement)
