"""A Python check passes only if its assertions were reached and held. All of it runs in a real sandbox."""

import threading

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.core.task import Task
from edgecoder.languages import gate
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from tests.conftest import shared_sandbox

TEXT = "Write f(n)"
RIGHT = "def f(n):\n    if n < 0: raise ValueError('negative')\n    return list(range(0, n, 2))"
WRONG = "def f(n): return list(range(1, n, 2))"
CRASH = "def f(n): return n + ''"
CRASH_ONCE = RIGHT.replace("n < 0", "n < 0 or 1 / (n - 6) == 9")
EMPTY = "def f(n): return []"
SHORT = RIGHT + "[:-1]"
ASYNC = "async def f(n): return False"
LAZY = "def f(n): yield from ()"
FAILED = ("wrong_answer", "error", "name_error")


async def verifier_for(checks, text=TEXT):
    sandboxes, _ = await shared_sandbox()
    return await open_verifier(parse_task(Task(text, "python", [checks] if checks else [])), sandboxes, None, ignore)


CHECK = "def check():\n    assert f(4) == [0, 2]\n"
EACH = "def check(xs):\n    for x in xs: assert x % 2 == 0\n"
LATER = "async def check():\n    got = f(4)\n    await asyncio.sleep(0)\n    assert got == [0, 2]\n"
CASES = "[(4, [0, 2]), (6, [0, 2, 4])]"
SWALLOWING = [
    (
        "def check(n, want):\n    try:\n        assert f(n) == want\n    except Exception:\n        print('oops')\n"
        "check(4, [0, 2])\ncheck(2, [0])",
        [CRASH, WRONG],
    ),
    (f"for n, want in {CASES}:\n    try: got = f(n)\n    except: continue\n    assert got == want", [CRASH_ONCE]),
    (f"for n, w in {CASES}:\n    try: got = f(n)\n    except Exception: pass\n    else: assert got == w", [CRASH_ONCE]),
    (f"for n, want in {CASES}:\n    with contextlib.suppress(Exception): assert f(n) == want", [CRASH_ONCE, WRONG]),
    (f"def check(n, w):\n    try: assert f(n) == w\n    finally: return\nfor c in {CASES}: check(*c)", [CRASH_ONCE]),
    (f"ok = []\nfor n, w in {CASES}:\n    try: ok.append(f(n) == w)\n    except: pass\nassert all(ok)", [CRASH_ONCE]),
    (CHECK + "try: check()\nexcept BaseException: pass", [CRASH, WRONG]),
    (CHECK + "bad = 0\nfor t in [check]:\n    try: t()\n    except Exception: bad += 1\nprint(bad)", [CRASH, WRONG]),
    ("try: assert f(4) == [0, 2]\nexcept TypeError as e: print('FAIL', e)", [CRASH]),
    ("t = unittest.TestCase()\ntry: t.assertEqual(f(4), [0, 2])\nexcept AssertionError: pass", [WRONG]),
    (
        "def quiet(g):\n    def run():\n        try: g()\n        except Exception: pass\n    return run\n"
        "@quiet\n" + CHECK + "check()",
        [CRASH, WRONG],
    ),
]
EXPECTING = [
    ("try:\n    f(-1)\n    assert False\nexcept ValueError: pass", [WRONG, CRASH]),
    ("try:\n    f(-1)\n    assert False\nexcept Exception: pass", [WRONG]),
    ("try:\n    f(-1)\n    raise Exception('no error')\nexcept Exception: pass", [WRONG]),
    ("try:\n    f(-1)\n    print('FAIL: no error')\nexcept ValueError: print('ok')", [WRONG]),
    ("try: f(-1)\nexcept ValueError: pass\nelse: raise AssertionError", [WRONG]),
    ("try: f(-1)\nexcept ValueError as e: assert 'neg' in str(e)\nassert f(0) == []", [WRONG]),
    ("raised = False\ntry: f(-1)\nexcept ValueError: raised = True\nassert raised", [WRONG]),
    ("def check():\n    try: f(-1)\n    except ValueError: return\n    assert False\ncheck()", [WRONG]),
    ("try: f(1)\nexcept Exception: assert False", [CRASH]),
    ("try:\n    assert f(6)\n    f(-1)\n    assert False\nexcept Exception: pass", [CRASH_ONCE]),
    ("for n, w in [(2, [0]), (-1, 0)]:\n    try: assert f(n) == w\n    except ValueError: assert w == 0", [WRONG]),
    ("t = unittest.TestCase()\nwith t.assertRaises(ValueError):\n    f(-1)\n    assert False", [WRONG]),
    ("def check(n): assert f(n)\nunittest.TestCase().assertRaises(ValueError, check, -1)", [WRONG]),
    (EACH + "with unittest.TestCase().assertRaises(AssertionError): check([1])\ncheck(f(4))", [WRONG]),
    (
        "it = iter(f(4))\nwhile True:\n    try: x = next(it)\n    except StopIteration: break\n    assert x in (0, 2)",
        [WRONG],
    ),
]
LOOPING = [
    (EACH + "check(f(10))", [EMPTY, WRONG, LAZY]),
    (EACH + "check(f(10))\ncheck(f(0))", [EMPTY]),
    ("r = f(10)\nassert isinstance(r, list)\nfor x in r:\n    if x % 2: raise ValueError(x)", [EMPTY, WRONG]),
    ("def check(r):\n    assert r is not None\n    for x in r: assert x % 2 == 0\ncheck(f(4))", [EMPTY]),
    ("def even(x): assert x % 2 == 0\n[even(x) for x in f(4)]", [EMPTY, WRONG]),
    ("def even(x): assert x % 2 == 0\nlist(map(even, f(4)))", [WRONG]),
    ("assert all(x % 2 == 0 for x in f(10))", [EMPTY, WRONG]),
    ("r = f(4)\nassert isinstance(r, list) and all([x % 2 == 0 for x in r])", [EMPTY]),
    ("def ok(r): return all(x % 2 == 0 for x in r)\nassert ok(f(4))", [EMPTY, WRONG]),
    ("for got, want in zip(f(6), [0, 2, 4]): assert got == want", [EMPTY, SHORT]),
    ("assert all(a == b for a, b in zip(f(6), range(0, 6, 2)))", [SHORT]),
    ("def same(got, want):\n    for a, b in zip(got, want): assert a == b\nsame(f(6), [0, 2, 4])", [SHORT]),
    ("for got, want in zip(f(60), [0, 2]): assert got == want", [WRONG]),
    ("def up(r):\n    for a, b in zip(r, r[1:]): assert a < b\nup(f(6))\nup(f(1))", [EMPTY]),
    ("r = f(1)\nassert all(r[i] < r[i + 1] for i in range(len(r) - 1))", [EMPTY]),
    ("r = f(4)\nwhile r: assert r.pop() % 2 == 0", [EMPTY]),
    ("def check(n, k):\n    r = f(n)\n    assert len(r) == k\n    for x in r: assert x < n\ncheck(1 - 1, 0)", [CRASH]),
    ("def check():\n    r = f(4)\n    if not r: return\n    assert r[0] == 0\ncheck()", [EMPTY, WRONG]),
    ("for n in range(4):\n    if n == 0: continue\n    assert f(n)[0] == 0", [WRONG]),
    ("for x in f(4):\n    if x == 2: break\nelse: assert False", [EMPTY, WRONG]),
]
LATE = [
    (CHECK + "threading.Thread(target=check).start()", [WRONG, CRASH]),
    (CHECK + "t = threading.Thread(target=check)\nt.start()\nt.join()", [WRONG, CRASH]),
    (CHECK + "threading.Timer(0.01, check).start()", [WRONG]),
    (CHECK + "from concurrent.futures import ThreadPoolExecutor as P\npool = P()\npool.submit(check)", [WRONG, CRASH]),
    (CHECK + "atexit.register(check)", [WRONG, CRASH]),
    (LATER + "async def main(): await asyncio.gather(check(), return_exceptions=True)\nasyncio.run(main())", [CRASH]),
    (LATER + "job = check()\nasyncio.run(job)", [WRONG]),
    ("def checks():\n    assert f(2) == [0]\n    yield\nlist(checks())", [WRONG]),
]
HOME_MADE = [
    ("if f(4) != [0, 2]: print('FAIL')", [WRONG]),
    ("got = f(4)\nif got == [0, 2]: print('ok')\nelse: print(f'Test 1 failed: {got}')", [WRONG]),
    ("print('PASS' if f(4) == [0, 2] else 'FAIL')", [WRONG]),
    ("match f(4):\n    case [0, 2]: pass\n    case _: assert False", [WRONG]),
    ("if f(4) != [0, 2]: sys.exit(1)", [WRONG]),
    ("if f(4) != [0, 2]: assert False", [WRONG]),
    ("got = f(4)\nif got != [0, 2]: assert got == [2, 0]", [WRONG]),
    ("def eq(a, b):\n    if a != b: raise ValueError(a)\ntry: eq(f(4), [0, 2])\nexcept Exception: pass", [WRONG]),
    ("def die(): raise AssertionError\nif f(4) != [0, 2]: die()", [WRONG]),
    ("def eq(a, b):\n    if a == b: return\n    raise AssertionError\neq(f(4), [0, 2])", [WRONG]),
    (f"bad = 0\nfor n, want in {CASES}:\n    if f(n) != want: bad += 1\nsys.exit(1 if bad else 0)", [WRONG]),
    ("def main():\n    assert f(2) == [0]\n    sys.exit(0)\nif __name__ == '__main__': main()", [WRONG]),
    ("try:\n    if __name__ == '__main__': assert f(2) == [0]\nfinally: pass", [WRONG]),
    ("if f(4): assert f(4)[0] == 0\nelse: assert f(4) is None", [WRONG, EMPTY]),
    ("class C:\n    def same(self, a, b): assert a == b\nc = C()\nc.same(f(2), [0])", [WRONG]),
    ("t = unittest.TestCase()\nsame = lambda a, b: t.assertEqual(a, b)\nsame(f(2), [0])", [WRONG]),
    ("from unittest.mock import Mock\nm = Mock()\nm(f(2))\nm.assert_called_once_with([0])", [WRONG]),
    ('"""\n>>> f(4)\n[0, 2]\n"""\nimport doctest\ndoctest.testmod()', [WRONG]),
]
TRUTH = [
    ("assert f(2)", [ASYNC, LAZY]),
    ("assert f(2) and f(4) == f(4) or False", [ASYNC]),
    ("assert f(2) is not None", [ASYNC]),
    ("assert all(f(n) for n in (2, 4))", [ASYNC, LAZY]),
    ("assert bool(f(2)) == True", [ASYNC]),
    ("if not f(2): raise AssertionError", [ASYNC]),
    ("unittest.TestCase().assertTrue(f(2))", [ASYNC]),
]
PYTEST = [
    ("def test_a(): assert f(0) == []\nif sys.version_info >= (3, 8):\n    def test_b(): assert f(2) == [0]", [WRONG]),
    ("def make(n):\n    def run(): assert f(n) == [0]\n    return run\nglobals()['test_two'] = make(2)", [WRONG]),
    ("def test_a():\n    if f(2) != [0]: return False", [WRONG]),
    (
        "@pytest.mark.parametrize('n', [0, 4])\ndef test_a(n):\n    for x in f(n): assert x % 2 == 0\n"
        "@pytest.mark.parametrize('n, then', [(-1, pytest.raises(ValueError)), (2, contextlib.nullcontext())])\n"
        "def test_b(n, then):\n    with then: assert f(n) is not None",
        [EMPTY],
    ),
    (
        "class T(unittest.IsolatedAsyncioTestCase):\n    async def test(self):\n        for n in (1, 2):\n"
        "            with self.subTest(n): self.assertEqual(f(n), [0])\nresult = unittest.main(exit=False)",
        [WRONG],
    ),
    (
        "def test_a(): assert f(0) == []\ndef test_b(): assert f(2) == [0]",
        ["class SkipTest(Exception): pass\ndef f(n):\n    if n: raise SkipTest\n    return []"],
    ),
]


# The default run takes the first few of each kind.
SHAPES = [
    pytest.param(*case, marks=[pytest.mark.long] if at >= 3 else [])
    for kind in (SWALLOWING, EXPECTING, LOOPING, LATE, HOME_MADE, TRUTH, PYTEST)
    for at, case in enumerate(kind)
]


@pytest.mark.parametrize(("checks", "wrong"), SHAPES)
async def test_a_right_answer_passes_and_wrong_ones_fail(checks, wrong):
    verifier = await verifier_for(checks)
    right = await verifier.judge(RIGHT)
    assert right.outcome == "passed" and right.checks.passed == right.checks.total > 0, right
    for code in wrong:
        found = await verifier.judge(code)
        assert found.outcome in FAILED and found.checks.passed < found.checks.total, (code, found)


@pytest.mark.parametrize(
    ("checks", "code", "cause"),
    [
        (EACH + "check(f(2))\ncheck(f(4))", RIGHT + " if n > 2 else []", "a loop had no items"),
        ("assert f(1).ok", "class R:\n    def ok(self): return False\ndef f(n): return R()", "without being called"),
        ("r = f(4)\nif r: assert r[0] == 0", EMPTY, "because of this condition: r"),
        ("assert not any(x % 2 for x in f(4))", EMPTY, "no items"),
        ("assert f(2)\ntry: assert f(-1) == []\nexcept ValueError: pass", RIGHT, "after ValueError"),
        ("xs = [4, 4, 4]\nfor a, b in zip(xs, f(xs[0])): assert b < a", RIGHT, "stopped after 2 of 3"),
        (LATER + "async def main():\n    asyncio.create_task(check())\nasyncio.run(main())", RIGHT, "CancelledError"),
        (LATER + "assert f(2)\njobs = [check()]", RIGHT, "never awaited"),
        ("def even(x): assert x % 2 == 0\nassert f(2)\njobs = map(even, [0])", RIGHT, "never ran"),
        ("def test_a():\n    if not f(2): pytest.skip()\n    assert f(2) == [0]", EMPTY, "skipped because"),
    ],
)
async def test_what_cannot_be_told_is_unchecked_with_the_cause(checks, code, cause):
    found = await (await verifier_for(checks)).judge(code)
    assert found.outcome == "unchecked" and cause in found.detail, found


@pytest.mark.parametrize(
    ("checks", "cause"),
    [
        (LATER + "check()", "never awaited"),
        (LATER + "def test_a():\n    assert f(2)\n    check()", "never awaited"),
        (LATER + "jobs = [check() for _ in range(2)]", "never awaited"),
        ("def checks():\n    yield\n    assert f(2)\nchecks()", "never iterated"),
        ("def test_a():\n    yield\n    assert f(2)", "yields"),
        ("class T(unittest.TestCase):\n    async def test(self): assert f(2)", "IsolatedAsyncioTestCase"),
        ("class TestF:\n    def __init__(self): pass\n    def test(self): assert f(2)", "__init__"),
        ("def test_a(): f(2)", "checks nothing"),
        ("def test_a(): assert f(2)\nif True:\n    def test_a(): assert f(4)", "defined twice"),
        ("for n in (2, 4):\n    def test_a(): assert f(n)", "in a loop"),
        ("def check(): assert f(2)\ndef check(): assert f(4)\ncheck()", "defined twice"),
        ("assert (x == 0 for x in f(2))", "all"),
        ("from unittest.mock import Mock\nm = Mock()\nf(m)\nassert m.called_once_with(1)", "assert_called_once_with"),
        ("from unittest.mock import Mock\nm = Mock()\nassert f(m)\nm.assert_called", "parentheses"),
        ("unittest.TestCase().assertTrue(f(2), [0])", "assertEqual"),
        ("assert f(2) == [0] or [2]", "always true"),
        ("def test_a():\n    assert f(2)\n    return\n    assert f(4)", "after the `return` on line 3"),
        ("if sys.platform == 'plan9': assert f(2)", "reaches no assertion"),
    ],
)
async def test_checks_that_would_not_run_are_the_users_error(checks, cause):
    with pytest.raises(InputError, match=cause):
        await verifier_for(checks)


@pytest.mark.parametrize(
    "checks",
    [
        "print(f(4) == [0, 2])",
        "if f(4) == [0, 2]: print('passed')",
        "good = 0\nif f(4) == [0, 2]: good += 1\nprint(good)",
        "bad = []\nif f(4) != [0, 2]: bad.append(4)\nprint(bad)",
        "def same(a, b): return a == b\nsame(f(4), [0, 2])",
        "def test_a():\n    assert f(2)\n    ok = f(4) == [0, 2]\n    return ok",
    ],
)
async def test_a_difference_that_nothing_asserts_leaves_the_answer_unchecked(checks):
    verifier = await verifier_for(f"assert f(0) == []\n{checks}")
    assert (await verifier.judge(RIGHT)).outcome == "passed"
    found = await verifier.judge(WRONG)
    assert found.outcome == "unchecked" and "no assertion depends" in found.detail, found


async def test_a_difference_that_an_assertion_counts_is_no_doubt():
    verifier = await verifier_for("zeros = 0\nfor x in f(6):\n    if x == 0: zeros += 1\nassert zeros == 1")
    assert (await verifier.judge(RIGHT)).outcome == "passed"


async def test_a_long_answer_is_read_off_the_event_loop(monkeypatch):
    verifier, check, threads = await verifier_for("assert f(2)"), gate.check, []
    monkeypatch.setattr(gate, "check", lambda *given: threads.append(threading.current_thread()) or check(*given))
    assert (await verifier.judge(RIGHT)).outcome == "passed"
    assert threads and threading.current_thread() not in threads


async def test_skipped_tests_are_named_and_not_counted():
    verifier = await verifier_for(
        "def test_a(): assert f(2) == [0]\n"
        "@pytest.mark.skip\ndef test_marked(): assert f(2) == 0\n"
        "def test_late():\n    f(2)\n    pytest.importorskip('numpy')\n    assert f(2) == 0\n"
        "if sys.version_info < (3,):\n    def test_old(): assert f(2) == 0"
    )
    found = await verifier.judge(RIGHT)
    assert (found.outcome, found.checks.total, verifier.skipped) == ("passed", 1, 3)
    assert verifier.skip_note.endswith("test_old, test_marked, test_late")


@pytest.mark.parametrize(
    ("checks", "right", "wrong"),
    [
        ("def cb(x): assert x == 1\nf(cb)", "def f(g): g(1)", "def f(g): pass"),
        ("def cb(x): assert x == 1\nf(cb)", "def f(g): g(1)", "def f(g):\n    try: g(2)\n    except: pass"),
        ("def never(): assert False\nassert f(never) == 1", "def f(g): return 1", "def f(g): return g()"),
        (
            "tries = []\ndef flaky(n):\n    tries.append(n)\n    if len(tries) < 2: raise OSError\n    assert n == 1\n"
            "f(flaky)",
            "def f(g):\n    try: g(0)\n    except OSError: g(1)",
            "def f(g):\n    try: g(0)\n    except OSError: pass",
        ),
    ],
)
async def test_assertions_in_a_callback_count(checks, right, wrong):
    verifier = await verifier_for(checks)
    assert (await verifier.judge(right)).outcome == "passed"
    assert (await verifier.judge(wrong)).outcome in FAILED


async def test_a_program_under_checks_is_loaded_as_its_file_would_be_and_not_started():
    code = "# coding: latin-1\ndef f(n): return 'é', __file__[-3:]\nif __name__ == '__main__':\n    1 / 0"
    assert (await (await verifier_for("assert f(1) == ('Ã©', '.py')")).judge(code)).outcome == "passed"


PARSER = "import argparse\np = argparse.ArgumentParser()\n"


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        (PARSER + "p.add_argument('folder')\np.parse_args()", "passed"),
        ("import sys\nif len(sys.argv) != 2:\n    print('usage')\n    sys.exit(1)", "passed"),
        ("import sys\ndef main(args): print(args[0])\nmain(sys.argv[1:])", "passed"),
        ("import sys\n_, name = sys.argv", "passed"),
        ("import sys\ntry: name = sys.argv[1]\nexcept IndexError: sys.exit('usage')", "passed"),
        ("print(int(input('n? ')))", "passed"),
        ("import json, sys\nprint(json.load(sys.stdin))", "passed"),
        ("import sys\nwords = sys.stdin.read().split()\nprint(max(words))", "unchecked"),
        ("print(open('data.csv').read())", "unchecked"),
        ("import os\nprint(os.environ['TOKEN'])", "unchecked"),
        (PARSER + "p.parse_args()\n1 / 0", "error"),
        (PARSER + "p.add_argument('folder', colour=1)", "error"),
        ("import sys\nn = sys.argv[1] if len(sys.argv) > 1 else 0\nprint([][n])", "error"),
        ("import sys\nsys.stdin.read()\nprint(nope)", "name_error"),
        ("import sys\nlen(sys.argv)\ntry: 1 / 0\nexcept Exception: sys.exit(1)", "error"),
        ("import sys\nsys.exit(3)", "error"),
    ],
)
async def test_with_no_checks_a_program_may_stop_for_want_of_input(code, outcome):
    found = await (await verifier_for("", "Write a script")).judge(code)
    assert found.outcome == outcome, found
