"""However JavaScript checks are wrapped, a right answer passes and a wrong one does not."""

import random

import pytest

from tests.solver.javascript_rig import verifier_for

PRELUDE = {
    "eq(": "function eq(got, want) { if (got !== want) throw new Error(`${got} is not ${want}`) }",
    "report(": "const report = (ok) => { if (!ok) console.log('FAIL'); else console.log('ok') }",
    "attempt(": "async function attempt(body) { try { await body() } catch (e) { console.log(e.message) } }",
}
COMPARISONS = [
    "assert.strictEqual(GOT, WANT);",
    "assert(GOT === WANT, 'sum');",
    "console.assert(GOT === WANT);",
    "eq(GOT, WANT);",
    "report(GOT === WANT);",
    "if (GOT !== WANT) throw new Error('sum');",
    "if (GOT !== WANT) { process.exitCode = 1 }",
    "if (GOT === WANT) { console.log('ok') } else { assert.fail('sum') }",
]
# How the answer gives its sum: the answer around VALUE, the ways to get at it, and a wrong answer that gives nothing.
KINDS = [
    ("const add = (a, b) => VALUE", ["const got = add(ARGS); BODY"], "const add = async (a, b) => a + b"),
    (
        "const add = async (a, b) => VALUE",
        ["const got = await add(ARGS); BODY", "add(ARGS).then((got) => { BODY });"],
        "const add = () => new Promise(() => {})",
    ),
    (
        "const add = (a, b, done) => { setImmediate(done, VALUE) }",
        ["add(ARGS, (got) => { BODY });", "const got = await new Promise((resolve) => add(ARGS, resolve)); BODY"],
        "const add = () => {}",
    ),
    (
        "const add = (a, b) => [VALUE]",
        ["for (const got of add(ARGS)) { BODY }", "add(ARGS).forEach((got) => { BODY });"],
        "const add = () => []",
    ),
]
TABLES = [
    "for (const [a, b, want] of [[1, 1, 2], [2, 3, 5]]) { BODY }",
    "[{ a: 2, b: 3, want: 5 }, { a: 1, b: 1, want: 2 }].forEach(ASYNC ({ a, b, want }) => { BODY });",
    "ASYNC function one(a, b, want) { BODY }\nAWAIT one(1, 1, 2);\nAWAIT one(2, 3, 5);",
    "{ const [a, b, want] = [2, 3, 5]; BODY }",
]
WRAPPERS = [
    "ASYNC function NAME() { BODY }\nNAME();",
    "const NAME = ASYNC () => { BODY };\nAWAIT NAME();",
    "class NAME { ASYNC runNAME() { BODY } }\nnew NAME().runNAME();",
    "const NAME = { ASYNC go() { BODY } };\nAWAIT NAME.go();",
    "try { BODY } catch (error) { console.log(error) }",
    "try { BODY } finally { console.log('done') }",
    "(async () => { BODY })().catch(console.error);",
    "Promise.resolve().then(ASYNC () => { BODY }).catch(() => {});",
    "attempt(ASYNC () => { BODY });",
    "for (let n = 0; n < 2; n++) { BODY }",
    "if (require.main === module) { BODY }",
    "setTimeout(ASYNC () => { BODY }, 1);",
    "process.nextTick(ASYNC function () { BODY });",
    "{ assert.equal(typeof add, 'function'); BODY }",
]
OUTERMOST = [
    "BODY",
    "BODY",
    "test('a', ASYNC () => { BODY });",
    "describe('s', () => { it('a', ASYNC () => { BODY }) });",
]


def wrapped(wrapper, body, name=""):
    waits = "await " in body
    wrapper = wrapper.replace("ASYNC ", "async " if waits else "").replace("AWAIT ", "await " if waits else "")
    return wrapper.replace("NAME", name).replace("BODY", body)


def made_up(seed):
    chance = random.Random(seed)
    answer, readers, silent = chance.choice(KINDS)
    body = chance.choice(COMPARISONS).replace("GOT", "got").replace("WANT", "want")
    body = wrapped(chance.choice(TABLES), chance.choice(readers).replace("ARGS", "a, b").replace("BODY", body))
    for depth in range(chance.randint(1, 3)):
        body = wrapped(chance.choice(WRAPPERS), body, f"Step{depth}")
    body = wrapped(chance.choice(OUTERMOST), body)
    test = "\n".join([*(text for use, text in PRELUDE.items() if use in body), body])
    right, *wrong = (answer.replace("VALUE", value) for value in ("a + b", "a * b", "a === 2 ? null.x : a + b"))
    return test, right, [*wrong, silent]


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(n, marks=pytest.mark.long) for n in range(8, 60))])
async def test_a_right_answer_always_passes_and_a_wrong_one_never_does(seed):
    test, right, wrong = made_up(seed)
    verifier = await verifier_for(test)
    judgement = await verifier.judge(right)
    assert judgement.outcome == "passed", (test, judgement)
    for code in wrong:
        assert (await verifier.judge(code)).outcome != "passed", (test, code)
