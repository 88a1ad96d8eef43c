"""Checks that an answer can slip past, and checks with a slip of their own. All of it runs in a real sandbox."""

import pytest

from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.languages import gate
from edgecoder.solver.parsed_task import parse_task
from tests.solver import javascript_rig
from tests.solver.test_python_verdicts import EMPTY, RIGHT, SHORT, verifier_for

TEXT = "Write f(n)"


def refusing(how):
    return RIGHT.replace("raise ValueError('negative')", how)


MISNAMED = refusing("raise ValueErr('negative')")
BOTCHED = refusing("raise ValueError('negative: ' + n)")
LENIENT = refusing("pass")
# Each row has the checks, and the verdict for each answer.
PYTHON = [
    ("assert not [x for x in f(9) if x % 2]", {RIGHT: "verified", EMPTY: "unchecked"}),
    ("with pytest.raises(Exception): f(-1)", {RIGHT: "verified", MISNAMED: "failed", BOTCHED: "failed"}),
    ("assert all(x % 2 == 0 for n in (0, 6) for x in f(n))", {RIGHT: "verified", EMPTY: "unchecked"}),
    ("assert any(x % 2 for x in f(9)) == False", {RIGHT: "verified", EMPTY: "unchecked"}),
    ("bad = []\nfor x in f(6):\n    if x % 2: bad.append(x)\nassert not bad", {RIGHT: "verified", EMPTY: "unchecked"}),
    ("assert [str(x) for x in f(1 - 1)] == []", {RIGHT: "verified"}),
    ("bad = []\nif f(2) != [0]: bad.append(2)\nassert not [n for n in bad if n]", {RIGHT: "verified"}),
    ("want = [0, 2]\nfor i, x in enumerate(f(4)): assert x == want[i]", {RIGHT: "verified", SHORT: "unchecked"}),
    ("assert f(4) == [0, 2]\nfor x in f(1)[1:]: assert x > 0", {RIGHT: "unchecked"}),
    (
        "async def main(): assert all([x == 1 async for x in f(1)])\nasyncio.run(main())",
        {"async def f(n): yield n": "verified", "async def f(n):\n    if not n: yield": "failed"},
    ),
    (
        "def check(r):\n    assert r is not None\n    if len(r) > 1: assert r[1] == 2\ncheck(f(4))\ncheck(f(1))",
        {RIGHT: "verified", EMPTY: "unchecked"},
    ),
    ("try:\n    f(-1)\n    assert False\nexcept Exception: pass", {MISNAMED: "failed"}),
    ("unittest.TestCase().assertRaises(Exception, f, -1)", {RIGHT: "verified", MISNAMED: "failed"}),
    ("t = unittest.TestCase()\nwith t.assertRaises(Exception): f('x')", {RIGHT: "verified"}),
    ("t = unittest.TestCase()\nwith t.assertRaises(Exception): f(-1)", {refusing("return 'bad' + n"): "unchecked"}),
    ("assert f(2)\ntry: f(-1)\nexcept ValueError: print('ok')", {RIGHT: "verified", LENIENT: "failed"}),
    (
        "s = f(1)\nassert any(x == 1 for x in s.copy())\ns.remove(1)\nassert not any(x == 1 for x in s.copy())",
        {"def f(n): return [n]": "verified"},
    ),
    ("assert f", {EMPTY: "unchecked", "f = 3": "verified"}),
    ("assert f(2)\nmath.isclose(f(4)[-1], 2)", {RIGHT: "verified", "def f(n): return [0]": "failed"}),
    ("assert f(4).cuont(2) == 1", {RIGHT: "unchecked"}),
    ("assert f(4).value == 1", {"def f(n): return {'value': 1}": "failed"}),
    ("r = f(4)\nassert math.isclos(r[1], 2)", {RIGHT: "unchecked"}),
    ("r = f(4)\nassert r == json.load(open('expected.json'))", {RIGHT: "unchecked"}),
    ("f('out.txt')\nassert open('out.txt').read()", {EMPTY: "failed"}),
    (
        "from unittest.mock import patch\nwith patch('subprocess.check_output', return_value=1): assert f('ls') == 1",
        {"import subprocess\ndef f(n): return subprocess.check_output(n)": "verified"},
    ),
]

F = "function f(n) { if (n < 0) throw new RangeError('negative'); return [...Array(n).keys()].filter((x) => !(x % 2)) }"
NONE, ONE = "const f = () => []", "const f = () => [0]"
FETCHING = "const f = async (url) => (await fetch(url)).json()"
JAVASCRIPT = [
    (
        "test('a', () => { const r = f(4); assert(r); if (r.length) assert.equal(r[0], 0) })",
        {F: "verified", NONE: "unchecked"},
    ),
    ("assert.equal(f(4).lenght, 2)", {F: "unchecked"}),
    (
        "function check(r) { assert(r); if (!r.length) return; assert.equal(r[0], 0) }\ncheck(f(4)); check(f(0))",
        {F: "verified", NONE: "unchecked"},
    ),
    ("assert(!f(9).some((x) => x % 2))", {F: "verified", NONE: "unchecked"}),
    ("const odd = f(9).filter((x) => x % 2)\nassert.equal(odd.length, 0)", {F: "verified", NONE: "unchecked"}),
    ("const want = [0, 2]\nf(4).forEach((x, i) => assert.equal(x, want[i]))", {F: "verified", ONE: "unchecked"}),
    (
        "const want = [0, 2], r = f(4)\nfor (let i = 0; i < r.length; i++) assert.equal(r[i], want[i])",
        {F: "verified", ONE: "unchecked"},
    ),
    ("const r = f(1)\nfor (let i = 1; i < r.length; i++) assert(r[i] > r[i - 1])", {F: "verified", NONE: "failed"}),
    ("assert(f(0).every((x) => x < 9))", {F: "unchecked"}),
    ("assert.deepEqual(f(4), [0, 2])\nfor (const x of f(1).slice(1)) assert(x)", {F: "unchecked"}),
    (
        "assert.throws(() => f(-1))",
        {F: "verified", F.replace("RangeError", "RangeErr"): "failed", F.replace("'negative'", "n.a.b"): "failed"},
    ),
    ("assert.throws(() => f(null))", {"const f = (s) => s.length": "verified"}),
    ("assert(f(2))\ntry { f(-1) } catch { console.log('ok') }", {F: "verified", ONE: "unchecked"}),
    (
        "const s = f(1)\nassert(s.all.some((x) => x))\ns.all.pop()\nassert(!s.all.some((x) => x))",
        {"const f = (n) => ({ all: [n] })": "verified"},
    ),
    ("assert(f)", {NONE: "unchecked"}),
    ("assert(f(1).isEmpty)", {"const f = () => ({ isEmpty: () => false })": "unchecked"}),
    ("for (const c of [{ n: 4, want: [0, 2] }]) assert.deepEqual(f(c.n), c.wnat)", {"function f() {}": "unchecked"}),
    ("assert.equal(f(4).length, 2)", {"const f = () => ({ lenght: 2 })": "failed"}),
    ("const r = f(4)\nassert.equal(JSON.stringfy(r), '[0,2]')", {F: "unchecked"}),
    ("const r = f(4)\nassert.deepEquals(r, [0, 2])", {F: "unchecked"}),
    ("global.fetch = async () => ({ json: () => 1 })\nassert.equal(await f('x'), 1)", {FETCHING: "verified"}),
    (
        "test('a', async (t) => { t.mock.method(globalThis, 'fetch', async () => ({ json: () => 1 }))\n"
        "assert.equal(await f('x'), 1); assert.equal(fetch.mock.callCount(), 1) })",
        {FETCHING.replace("fetch", "globalThis.fetch"): "verified"},
    ),
]


@pytest.mark.parametrize(
    ("language", "checks", "verdicts"),
    [
        pytest.param(language, *row, marks=pytest.mark.long if at else ())
        for language, rows in (("python", PYTHON), ("javascript", JAVASCRIPT))
        for at, row in enumerate(rows)
    ],
)
async def test_each_answer_gets_its_verdict(language, checks, verdicts):
    verifier = await (verifier_for if language == "python" else javascript_rig.verifier_for)(checks, text=TEXT)
    for code, verdict in verdicts.items():
        found = await verifier.judge(code)
        assert {"passed": "verified", "unchecked": "unchecked"}.get(found.outcome, "failed") == verdict, (code, found)


@pytest.mark.parametrize(
    ("language", "checks", "cause"),
    [
        ("python", "assert f(4), (0, 2)", "comma"),
        ("python", "assert f(4).sort() == [0, 2].sort()", "always None"),
        ("python", "assert f(2)\npytest.approx(f(4), [0, 2])", "compares nothing"),
        ("python", "with pytest.raises(ValueError) as e:\n    f(-1)\n    assert e.value.args", "below the block"),
        ("python", "def is_right(): return f(4) == [0, 2]\nassert is_right", "without calling"),
        ("python", "def check(got, want): assert got == want\ncheck(f(4))", "number of arguments"),
        ("javascript", "assert.equal(f(4), [0, 2])", "deepStrictEqual"),
        ("javascript", "assert(f(4) !== [1, 3])", "deepStrictEqual"),
        ("javascript", "assert(f(4).length = 2)", "assigns"),
        ("javascript", "assert(f(4).length, 2)", "as a message"),
        ("javascript", "assert(f(4)[0] === 0 || 2)", "always true"),
        ("javascript", "assert(f(4).map((x) => x < 9))", "always true"),
        ("javascript", "test('a', () => { assert(f(2)); return; assert(f(4)) })", "after the `return`"),
    ],
)
def test_a_slip_that_shows_in_the_text_is_refused(language, checks, cause):
    with pytest.raises(InputError, match=cause):
        parse_task(Task(TEXT, language, [checks]))


@pytest.mark.parametrize(
    ("language", "mock", "allowed", "refused"),
    [
        ("python", "mock.patch('solution.urlopen')", "import urllib.request", "import subprocess"),
        ("python", "mock.patch.object(subprocess, 'run')", "import subprocess", "import socket"),
        ("python", "mock.patch('time.time')", "import time", "import socket"),
        ("javascript", "global.fetch = () => 1", "fetch('x')", "globalThis.x = 1"),
        ("javascript", "const h = require('node:https'); h.get = () => 1", "require('https')", "require('cluster')"),
        ("javascript", "global.eval = () => 1", "1", "eval('1')"),
    ],
)
def test_the_gate_allows_only_the_kind_of_thing_that_the_checks_mock(language, mock, allowed, refused):
    imports = "import subprocess\nfrom unittest import mock\n" if language == "python" else ""
    mocked = parse_task(Task(TEXT, language, [f"{imports}{mock}\nassert(f(1))"])).suite.mocked
    assert gate.check(allowed, language, "standard", mocked=mocked) is None
    assert gate.check(refused, language, "standard", mocked=mocked).outcome == "refused"
