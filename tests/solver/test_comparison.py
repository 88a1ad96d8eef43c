"""Answers that pass are compared on inputs beyond the checks, in the real sandbox."""

import pytest

from edgecoder.core.events import ignore
from edgecoder.core.task import Source, Task
from edgecoder.solver.comparison import Comparer
from edgecoder.solver.parsed_task import parse_task
from edgecoder.solver.verifier import open_verifier
from edgecoder.solver.vote import PassingAnswer
from tests.conftest import shared_sandbox

SMALL, LARGE = Source("laptop", "small", "edge"), Source("box", "large", "coordinator")


async def verifier_for(tests, language):
    sandboxes, _ = await shared_sandbox(language)
    parsed = parse_task(Task("Write f", language, tests))
    return parsed, await open_verifier(parsed, sandboxes, None, ignore)


async def vote_on(test, *codes, language="python"):
    """The last answer is the large model's."""
    parsed, verifier = await verifier_for([test], language)
    for code in codes:
        assert (found := await verifier.judge(code)).outcome == "passed", (code, found)
    answers = [*(PassingAnswer(code, SMALL) for code in codes[:-1]), PassingAnswer(codes[-1], LARGE)]
    return await Comparer(parsed, verifier).vote(answers)


def python(body, head="", parameters="xs"):
    return f"{head}\ndef f({parameters}):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


DOUBLES = "assert list(f([1, 2, 3])) == [2, 4, 6]"
DOUBLE = python("return [2 * x for x in xs]")
IN_PLACE = "xs = [2, 1, 3]\nf(xs)\nassert xs == [1, 2, 3]"
PRINTS = """import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as out:
    f([1, 2])
assert out.getvalue() == "3\\n"
"""
SHARE = "from dataclasses import dataclass\n@dataclass\nclass Share:\n    part: float"
JS_DOUBLES = "assert.deepStrictEqual([...f([1, 2, 3])], [2, 4, 6]);"
JS_DOUBLE = "const f = (xs) => xs.map((x) => 2 * x);"
JS_IN_PLACE = "const xs = [2, 1, 3]; f(xs); assert.deepStrictEqual(xs, [1, 2, 3]);"

ALIKE = {
    "prints": (DOUBLES, DOUBLE, python('print("{}" * 500, xs)\nreturn [x + x for x in xs]')),
    "changes its argument": (DOUBLES, DOUBLE, python("xs[:] = [2 * x for x in xs]\nreturn xs")),
    "empties its argument": (DOUBLES, DOUBLE, python("return [2 * xs.pop(0) for _ in range(len(xs))]")),
    "is a generator": (DOUBLES, DOUBLE, python("for x in xs:\n    yield 2 * x")),
    "never ends its generator": (
        "assert next(f(3)) == 3",
        python("while True:\n    yield n", parameters="n"),
        python("return itertools.repeat(n)", "import itertools", "n"),
    ),
    "hangs on one input": (DOUBLES, DOUBLE, python("while not xs:\n    pass\nreturn [2 * x for x in xs]")),
    "catches the timer": (
        DOUBLES,
        DOUBLE,
        python(
            "try:\n    while not xs:\n        pass\nexcept BaseException:\n    return [7]\nreturn [2 * x for x in xs]"
        ),
    ),
    "is random only inside": (
        "assert f([2, 1]) == [1, 2]",
        python("return sorted(xs)"),
        python("return sorted(random.sample(xs, len(xs)))", "import random"),
    ),
    "rounds otherwise": (
        "assert f([1, 4]) == 0.5",
        python("return sum(xs) / 10"),
        python("return sum(x * 0.1 for x in xs)"),
    ),
    "raises another exception": ("assert f([1, 4]) == 4", python("return max(xs)"), python("return sorted(xs)[-1]")),
    "has an order that the checks ignore": (
        "assert set(f([3, 1, 3])) == {1, 3}",
        python("return list(dict.fromkeys(xs))"),
        python("return tuple(sorted(set(xs)))"),
    ),
    "gives another true value": (
        'assert f("ab")\nassert not f("b")',
        python('return "a" in xs'),
        python('return re.search("a", xs)', "import re"),
    ),
    "gives a Counter": (
        'assert f("aab") == {"a": 2, "b": 1}',
        python("return {x: xs.count(x) for x in sorted(xs)}"),
        python("return collections.Counter(xs)", "import collections"),
    ),
    "works in place, and prints": (IN_PLACE, python("xs.sort()"), python("print(xs)\nxs[:] = sorted(xs)")),
    "rounds otherwise in a dataclass": (
        "assert f([1, 4]).part == 0.5",
        python("return Share(sum(xs) / 10)", SHARE),
        python("return Share(sum(x * 0.1 for x in xs))", SHARE),
    ),
    "gives a huge decimal": (
        "assert f([1]) == 1e301",
        python("return 1e301 * sum(xs)"),
        python("return sum(1e301 * x for x in xs)"),
    ),
    "is given a huge number and a decimal": (
        "assert f(1.5) == 1.5\nassert f(10**400) == 10**400",
        python("return xs"),
        python("return +xs"),
    ),
    "js rounds a huge number otherwise": (
        "assert.strictEqual(f([2]), 2e19);",
        "const f = (xs) => 1e19 * xs.reduce((a, b) => a + b, 0);",
        "const f = (xs) => xs.reduce((a, b) => a + (b / 10) * 1e20, 0);",
    ),
    "js prints": (JS_DOUBLES, JS_DOUBLE, "function f(xs) { console.log(xs); return xs.map((x) => x + x); }"),
    "js empties its argument": (JS_DOUBLES, JS_DOUBLE, "const f = (xs) => xs.splice(0).map((x) => x + x);"),
    "js is a generator": (JS_DOUBLES, JS_DOUBLE, "function* f(xs) { for (const x of xs) yield 2 * x; }"),
    "js hangs on one input": (
        JS_DOUBLES,
        JS_DOUBLE,
        "function f(xs) { while (!xs.length); return xs.map((x) => 2 * x); }",
    ),
}

UNLIKE = {
    "raises": ("assert f([1, 4]) == 4", python("return max(xs, default=0)"), python("return max(xs)")),
    "generators": (
        DOUBLES,
        python("return (2 * x for x in xs)"),
        python("return (2 * (i + 1) for i in range(len(xs)))"),
    ),
    "a generator that raises": (
        DOUBLES,
        python("yield from (2 * x for x in xs)"),
        python("xs[0]\nyield from (2 * x for x in xs)"),
    ),
    "a lazy value that raises": (
        "assert list(f([1, 2])) == [2, 1]",
        python("return (2 // x if x else 0 for x in xs)"),
        python("return (2 // x for x in xs)"),
    ),
    "an exception of its own": (
        "assert f(2) == 2",
        python("return xs"),
        python("if xs < 0:\n    raise Negative\nreturn xs", "class Negative(Exception): pass"),
    ),
    "a set in place": (
        "xs = {9, 10, 11}\nf(xs)\nassert xs == {9, 11}",
        python("xs -= {x for x in xs if x % 2 == 0}"),
        python("xs -= {x for x in xs if x % 2 == 0 and (x == 10 or len(xs) < 3)}"),
    ),
    "in place, by keyword": (
        IN_PLACE.replace("f(xs)", "f(xs=xs)"),
        python("xs.sort()"),
        python("xs[:] = sorted(set(xs))"),
    ),
    "bytes": ('assert f(b"ab c") == b"AB C"', python("return xs.upper()"), python("return xs.upper().strip()")),
    "dataclasses": ("assert f(2).part == 2", python("return Share(xs)", SHARE), python("return Share(abs(xs))", SHARE)),
    "a unittest class, and a cache": (
        "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(f(2), 2)",
        python("return xs", "import functools\n@functools.cache"),
        python("return abs(xs)"),
    ),
    "endless generators": (
        "assert next(f(3)) == 3",
        python("return itertools.count(n)", "import itertools", "n"),
        python("return itertools.count(abs(n))", "import itertools", "n"),
    ),
    "in place": (IN_PLACE, python("xs.sort()"), python("xs[:] = sorted(set(xs))")),
    "printed": (PRINTS, python("print(sum(xs))"), python("print(sum(set(xs)))")),
    "decimals": ("assert f([3]) == 1", python("return sum(xs) / 3"), python("return sum(xs) // 3")),
    "keywords": (
        'assert f("a b", sep=" ") == ["a", "b"]',
        python("return text.split(sep)", parameters="text, sep"),
        python("return text.split()", parameters="text, sep"),
    ),
    "parametrised": (
        'import pytest\n@pytest.mark.parametrize("n", [2, 5])\ndef test_f(n):\n    assert f(n) == n',
        python("return abs(n)", parameters="n"),
        python("return n", parameters="n"),
    ),
    "async": (
        "import asyncio\nassert asyncio.run(f(2)) == 2",
        "async def f(n):\n    return abs(n)",
        "async def f(n):\n    return n",
    ),
    "dates": (
        "assert f(3).day == 4",
        python("return date(2020, 1, 1) + timedelta(n)", "from datetime import date, timedelta", "n"),
        python("return date(2020, 1, 1) + timedelta(abs(n))", "from datetime import date, timedelta", "n"),
    ),
    "js throws": (
        "assert.strictEqual(f([1, 4]), 5);",
        "const f = (xs) => xs.reduce((a, b) => a + b, 0);",
        "const f = (xs) => xs.reduce((a, b) => a + b);",
    ),
    "js NaN": (
        "assert.strictEqual(f([1, 3]), 2);",
        "const f = (xs) => xs.reduce((a, b) => a + b, 0) / xs.length;",
        "const f = (xs) => xs.length ? xs.reduce((a, b) => a + b) / xs.length : undefined;",
    ),
    "js generators": (
        JS_DOUBLES,
        "function* f(xs) { for (const x of xs) yield 2 * x; }",
        "function* f(xs) { for (const i of xs.keys()) yield 2 * i + 2; }",
    ),
    "js throws on a bracket": (
        'assert.strictEqual(await f("( ", 1), 1);',
        "const f = async (text, n) => n;",
        'async function f(text, n) { if (text === "( " && n < 0) throw new RangeError(); return n; }',
    ),
    "js maps": (
        "assert.strictEqual(f(2).get(2), 1);",
        "const f = (n) => new Map([[n, 1]]);",
        "const f = (n) => new Map([[Math.abs(n), 1]]);",
    ),
    "js in place": (JS_IN_PLACE, "function f(xs) { xs.sort((a, b) => a - b); }", "function f(xs) { xs.sort(); }"),
    "js async": (
        "assert.deepStrictEqual(await f(2), { n: 2 });",
        "const f = async (n) => ({ n });",
        "async function f(n) { if (n < 0) throw new RangeError(); return { n }; }",
    ),
}

COIN = "assert f(2) in (0, 1)"
NOT_COMPARABLE = {
    "is random": (COIN, python("return random.randrange(2)", "import random"), python("return 1")),
    "is random from one seed": (COIN, *[python("return random.randrange(2)", "import random\nrandom.seed(1)")] * 2),
    "hangs on all else": (DOUBLES, DOUBLE, python("while xs != [1, 2, 3]:\n    pass\nreturn [2, 4, 6]")),
    "both raise on all else": ("assert f(1234) == 1", *[python("return {1234: 1}[xs]")] * 2),
    "returns a function": ("assert f(1)(2) == 3", python("return lambda y: xs + y"), python("return lambda y: 3")),
    "returns nothing": ("assert f(1) is None", python("pass"), python("return None")),
    "is a class": (
        "assert f(1).n == 1",
        "class f:\n    def __init__(self, n): self.n = n",
        "class f:\n    def __init__(self, n): self.n = 1",
    ),
    "is only near on the checks": (
        "assert f(0) == 0\nassert abs(f(2) - 1.414) < 0.01",
        python("return xs**0.5"),
        python("return xs * 0.707"),
    ),
    "takes no literal": ("assert f(len) == 1", python("return 1"), python("return xs('a')")),
    "js is random": ("assert.ok(f(2) < 2);", "const f = (n) => Math.round(Math.random());", "const f = (n) => 1;"),
    "js hangs on all else": (
        JS_DOUBLES,
        JS_DOUBLE,
        'function f(xs) { while (xs.join() !== "1,2,3"); return [2, 4, 6]; }',
    ),
}


def language_of(name):
    return "javascript" if name.startswith("js ") else "python"


@pytest.mark.parametrize("name", ALIKE)
async def test_no_false_dispute(name):
    agreement = (await vote_on(*ALIKE[name], language=language_of(name))).agreement
    assert (agreement.status, agreement.answers, agreement.models, agreement.disputes) == ("agreed", 2, 2, [])
    assert agreement.inputs >= 10


@pytest.mark.parametrize("name", UNLIKE)
async def test_each_check_of_a_dispute_keeps_only_its_own_answer(name):
    test, *codes = UNLIKE[name]
    vote = await vote_on(test, *codes, language=language_of(name))
    assert (vote.agreement.status, vote.winner.source) == ("disputed", LARGE)
    for dispute in vote.agreement.disputes:
        for check, own in zip(dispute.checks, reversed(codes), strict=True):
            _, verifier = await verifier_for([test, check], language_of(name))
            passing = [code for code in codes if (await verifier.judge(code)).outcome == "passed"]
            assert passing == [own], check


@pytest.mark.parametrize("name", NOT_COMPARABLE)
async def test_no_false_agreement(name):
    agreement = (await vote_on(*NOT_COMPARABLE[name], language=language_of(name))).agreement
    assert (agreement.status, agreement.inputs, agreement.disputes) == ("alone", 0, [])


async def test_the_largest_group_wins_and_the_shortest_input_is_shown():
    test, careful, plain = UNLIKE["raises"]
    vote = await vote_on(test, careful, python("return max(xs) if xs else 0"), plain)
    dispute = vote.agreement.disputes[0]
    assert (vote.winner.code, vote.lead) == (careful, 1)
    assert (dispute.call, dispute.outcomes) == ("f([])", ["0", "raises ValueError"])
    assert dispute.checks[0] == "assert f([]) == 0"


async def test_an_answer_that_hangs_loses_to_one_that_does_not():
    test, sound, hanging = NOT_COMPARABLE["hangs on all else"]
    assert (await vote_on(test, sound, hanging)).winner.code == sound


async def test_a_fault_in_comparing_does_not_lose_an_answer(monkeypatch):
    monkeypatch.setattr("edgecoder.solver.comparison.inputs_like", lambda *_: 1 / 0)
    vote = await vote_on(*UNLIKE["raises"])
    assert (vote.winner.source, vote.agreement.status, vote.can_compare) == (LARGE, "alone", False)


async def test_a_secret_is_never_varied():
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    test = f'assert f("{token}") == 40'
    agreement = (await vote_on(test, python("return len(xs)"), python("return 40"))).agreement
    assert agreement.status == "alone"


async def test_part_of_a_secret_is_never_offered_as_a_check():
    head = 'KEY = "ghp_' + 'aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"'
    answers = python("return KEY[:xs]", head), python("return KEY[: abs(xs)]", head)
    agreement = (await vote_on('assert f(3) == "ghp"', *answers)).agreement
    assert (agreement.status, agreement.disputes) == ("disputed", [])
