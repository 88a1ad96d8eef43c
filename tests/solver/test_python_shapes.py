"""However a Python check is wrapped, a right answer passes it and a wrong one does not."""

import random
import textwrap

import pytest

from tests.solver.test_python_verdicts import ASYNC, CRASH, EMPTY, RIGHT, WRONG, verifier_for

ASSERTIONS = [
    "assert f(6) == [0, 2, 4]",
    "got = f(6)\nassert len(got) == 3 and got[1] == 2",
    "for x in f(6):\n    assert x % 2 == 0",
    "assert all(x % 2 == 0 for x in f(6))",
    "for a, b in zip(f(6), [0, 2, 4]):\n    assert a == b",
    "if f(6) != [0, 2, 4]:\n    raise AssertionError('wrong')",
    "if f(6) != [0, 2, 4]:\n    print('FAIL')",
    "got = f(6)\nif got == [0, 2, 4]:\n    pass\nelse:\n    assert False",
    "unittest.TestCase().assertEqual(f(6), [0, 2, 4])",
    "try:\n    f(-1)\n    assert False\nexcept ValueError:\n    pass",
]
# BODY is what is wrapped, and N keeps the names of one layer from those of another.
LAYERS = [
    "def helper_N():\n    BODY\nhelper_N()",
    "def helper_N(n):\n    BODY\nfor n_N in (1, 2):\n    helper_N(n_N)",
    "def helper_N(n):\n    BODY\n[helper_N(n) for n in range(1, 3)]",
    "def helper_N():\n    BODY\n(lambda: helper_N())()",
    "def helper_N():\n    BODY\ndef call_N(g):\n    g()\ncall_N(helper_N)",
    "class Checker_N:\n    def check_N(self):\n        BODY\nChecker_N().check_N()",
    "def steps_N():\n    BODY\n    yield\nfor _ in steps_N():\n    pass",
    "for _ in range(2):\n    BODY",
    "if sys.version_info >= (3,):\n    BODY",
    "if __name__ == '__main__':\n    BODY",
    "try:\n    BODY\nexcept Exception as error:\n    print(error)",
    "try:\n    BODY\nexcept:\n    pass",
    "try:\n    BODY\nfinally:\n    print('done')",
    "with contextlib.suppress(Exception):\n    BODY",
    "def helper_N():\n    BODY\nthread_N = threading.Thread(target=helper_N)\nthread_N.start()\nthread_N.join()",
    "def helper_N():\n    BODY\nwith ThreadPoolExecutor() as pool_N:\n    pool_N.submit(helper_N)",
]
OUTERMOST = [
    "BODY",
    "BODY",
    "def late():\n    BODY\natexit.register(late)",
    "def late():\n    BODY\nthreading.Thread(target=late).start()",
    "async def main():\n    await asyncio.sleep(0)\n    BODY\nasyncio.run(main())",
    "def test_it():\n    BODY",
    "async def test_it():\n    BODY",
    "@pytest.mark.parametrize('k', [1, 2])\ndef test_it(k):\n    BODY",
    "class Tests(unittest.TestCase):\n    def test_it(self):\n        with self.subTest():\n            BODY",
]


def wrapped(body, layer):
    before, after = layer.split("BODY")
    indent = before.rpartition("\n")[2]
    return before + textwrap.indent(body, indent).lstrip() + after


def checks_for(seed):
    chance = random.Random(seed)
    body = chance.choice(ASSERTIONS)
    for depth in range(chance.randint(1, 3)):
        body = wrapped(body, chance.choice(LAYERS).replace("_N", f"_{depth}"))
    # This one holds for the wrong answers too, and must not stand in for the others.
    beside = chance.choice(["", "assert callable(f)\n"])
    return f"from concurrent.futures import ThreadPoolExecutor\n{beside}{wrapped(body, chance.choice(OUTERMOST))}"


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 60))])
async def test_only_the_right_answer_passes(seed):
    checks = checks_for(seed)
    verifier = await verifier_for(checks)
    right = await verifier.judge(RIGHT)
    assert right.outcome == "passed", (checks, right)
    for code in (WRONG, CRASH, EMPTY, ASYNC):
        found = await verifier.judge(code)
        assert found.outcome in ("wrong_answer", "error"), (checks, code, found)
