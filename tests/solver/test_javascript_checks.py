"""A JavaScript check passes only if its assertions were reached and held."""

import pytest

from edgecoder.core.errors import InputError
from tests.solver.javascript_rig import FAILED, judged, sampled, verifier_for

# A right answer, and then wrong ones.
ADD = [
    "const add = (a, b) => a + b",
    "const add = (a, b) => a * b + 9",
    "const add = (a, b) => a === 2 ? null.x : a + b",
]
ASYNC_ADD = [
    "const add = async (a, b) => a + b",
    "const add = async (a, b) => a === 2 ? null.x : a + b",
    "const add = (a, b) => new Promise((resolve) => a === 2 || resolve(a + b))",
    "const add = async (a, b) => a - b",
]
CALLBACK_ADD = [
    "const add = (a, b, done) => { setTimeout(done, 1, a + b) }",
    "const add = () => {}",
    "const add = (a, b, done) => { try { done(a - b) } catch {} }",
]
EVENS = [
    "const evens = (n) => [...Array(n).keys()].filter((x) => x % 2 === 0)",
    "const evens = () => []",
    "const evens = () => [1]",
]
ROOT = [
    "function root(x) { if (x < 0) throw new RangeError('negative'); return Math.sqrt(x) }",
    "const root = (x) => Math.sqrt(x)",
]
ASYNC_ROOT = ["async " + ROOT[0], "const root = async (x) => Math.sqrt(x)", "const root = () => new Promise(() => {})"]
EACH = ["const each = (xs, f) => xs.forEach(f)", "const each = (xs, f) => f(1)"]
IS_EVEN = ["const isEven = (n) => n % 2 === 0", "const isEven = async () => false"]

CASES = "const cases = [[1, 1, 2], [2, 3, 5]]\n"
EQ = "function eq(a, b) { if (a !== b) throw new Error(`${a} is not ${b}`) }\n"

SWALLOWED = [
    (ASYNC_ADD, "async function main() { assert.strictEqual(await add(2, 3), 5) }\nmain().catch(console.error)"),
    (
        ADD,
        "function check(a, b, c) { try { assert.equal(add(a, b), c) } catch (e) { console.log(e) } }\n"
        "check(1, 1, 2); check(2, 3, 5)",
    ),
    (
        ADD,
        "function test(name, body) { try { body() } catch (e) { console.log(name, e) } }\n"
        f"{EQ}test('a', () => eq(add(1, 1), 2)); test('b', () => {{ const sum = add(2, 3); eq(sum, 5) }})",
    ),
    (ASYNC_ADD, CASES + "for (const [a, b, c] of cases) add(a, b).then((r) => assert.equal(r, c)).catch(() => {})"),
    (ASYNC_ADD, CASES + "Promise.allSettled(cases.map(async ([a, b, c]) => assert.equal(await add(a, b), c)))"),
    (ASYNC_ADD, "async function main() { if (await add(2, 3) !== 5) throw Error() }\nmain().catch(console.error)"),
    (
        ADD,
        CASES + "for (const [a, b, c] of cases) try { assert.equal(add(a, b), c) } "
        "catch (e) { if (e instanceof assert.AssertionError) throw e }",
    ),
    (ADD, "function is(f) { try { if (!f()) throw Error() } catch {} }\nis(() => add(2, 3) === 5)"),
    (ADD, "function t() { try { assert.equal(add(2, 3), 5) } finally { return } }\nt()"),
    (ADD, "test('a', () => { try { assert.equal(add(1, 1), 2); assert.equal(add(2, 3), 5) } catch {} })"),
    (ASYNC_ADD, "process.on('unhandledRejection', () => {})\nadd(2, 3).then((r) => assert.equal(r, 5))"),
]
UNREACHED = [
    (EVENS, "function check(xs) { for (const x of xs) assert(x % 2 === 0) }\ncheck(evens(10))"),
    (EVENS, "test('a', () => { const xs = evens(9); assert(Array.isArray(xs)); xs.forEach((x) => assert(!(x % 2))) })"),
    (
        EVENS,
        "test('a', () => { const ns = [9]; assert.equal(ns.length, 1); for (const x of evens(9)) assert(x != 1) })",
    ),
    (EVENS, "const isOk = (x) => assert.equal(x % 2, 0)\nevens(10).forEach(isOk)"),
    (EVENS, "assert(evens(10).every((x) => x % 2 === 0))"),
    (EVENS, "if (!evens(10).every((x) => x % 2 === 0)) throw new Error('odd')"),
    (EVENS, "for (const n of [0, 10]) for (const x of evens(n)) if (x % 2) throw new Error('odd')"),
    (EVENS, "for (const x of evens(4)) test(`${x}`, () => assert.equal(x % 2, 0))"),
    (EVENS, "class T { one(x) { assert(x % 2 === 0) } all() { evens(6).map((x) => this.one(x)) } }\nnew T().all()"),
    (CALLBACK_ADD, "test('a', () => { assert(add); add(2, 3, (sum) => assert.equal(sum, 5)) })"),
    (CALLBACK_ADD, "test('a', (t, done) => add(2, 3, (sum) => { assert.equal(sum, 5); done() }))"),
    (CALLBACK_ADD, "function isFive(sum) { assert.equal(sum, 5) }\nadd(2, 3, isFive)"),
    (CALLBACK_ADD[:2], EQ + "add(2, 3, (sum) => eq(sum, 5))"),
    (CALLBACK_ADD, "const is = (want) => (got) => assert.equal(got, want)\nadd(2, 3, is(5))"),
    (ASYNC_ADD, "const done = add(2, 3).then((sum) => assert.equal(sum, 5))\nawait done"),
    (ADD, "const all = [() => assert.equal(add(2, 3), 5)]\nfor (const one of all) one()"),
    (
        ADD,
        "const all = []\nconst check = (body) => all.push(body)\ncheck(() => assert.equal(add(2, 3), 5))\n"
        "all.forEach((body) => body())",
    ),
]
EXPECTED_ERRORS = [
    (ROOT, "try { root(-1); assert.fail() } catch (e) { assert(e instanceof RangeError) }"),
    (ROOT, "try { root(-1); assert.fail('no error') } catch {}"),
    (ROOT, "try { root(-1); throw new Error('should throw') } catch (e) { assert(e instanceof Error) }"),
    (ROOT, "test('a', () => { assert.equal(root(4), 2); try { root(-1) } catch (e) { assert(e.message) } })"),
    (ROOT, "assert(root(4))\ntry { root(-1); console.log('should have thrown') } catch {}"),
    (ROOT, "let threw = false\ntry { root(-1) } catch { threw = true }\nassert(threw)"),
    (ROOT, "try { assert.equal(root(4), 2); root(-1); console.log('FAIL') } catch { console.log('PASS') }"),
    (ROOT, "function throws(f) { try { f() } catch { return } throw new Error('no') }\nthrows(() => root(-1))"),
    (ROOT, "assert.throws(() => root(-1), (e) => { assert.equal(e.message, 'negative'); return true })"),
    (
        ROOT,
        "for (const [x, y] of [[4, 2], [-1]]) try { assert.equal(root(x), y) } catch (e) { if (y) throw e }",
    ),
    (ASYNC_ROOT, "assert.rejects(root(-1), RangeError)"),
    (ASYNC_ROOT, "test('a', () => { assert.rejects(() => root(-1)).catch(() => {}) })"),
    (ASYNC_ROOT, "root(-1).then(() => assert.fail(), (e) => assert(e instanceof RangeError))"),
    (ASYNC_ROOT, "root(-1).then(() => { throw new Error('should reject') }).catch((e) => assert(e.message))"),
    (ASYNC_ROOT, "root(-1).then(() => assert.fail()).catch(() => {})"),
]
LATE = [
    (ADD, "setImmediate(() => process.nextTick(() => assert.equal(add(2, 3), 5)))"),
    (ADD, "process.on('exit', () => assert.equal(add(2, 3), 5))"),
    (ADD, "process.once('beforeExit', () => setTimeout(() => console.assert(add(2, 3) === 5), 1))"),
    (
        ADD,
        "const bus = new (require('events'))()\nbus.on('sum', (n) => assert.equal(n, 5))\nbus.emit('sum', add(2, 3))",
    ),
    (ADD, "let go\nnew Promise((resolve) => (go = resolve)).then((n) => assert.equal(n, 5))\ngo(add(2, 3))"),
    (ADD, "test('a', () => { setTimeout(() => assert.equal(add(2, 3), 5), 5) })"),
]
HOME_MADE = [
    (ADD, "if (add(2, 3) !== 5) process.exitCode = 1"),
    (ADD, "process.exit(add(2, 3) === 5 ? 0 : 1)"),
    (ADD, "if (add(2, 3) === 5) process.exit(0)\nprocess.exit(1)"),
    (ADD, "function check(a, b) { if (a === b) console.log('ok'); else console.log('FAIL', a) }\ncheck(add(2, 3), 5)"),
    (ADD, "console.log(add(2, 3) === 5 ? 'PASS' : 'FAIL')"),
    (ADD, "function eq(a, b) { if (a !== b) console.error(`Expected ${b}, got ${a}`) }\neq(add(2, 3), 5)"),
    (ADD, "function fail(why) { throw new Error(why) }\nadd(2, 3) === 5 || fail('sum')"),
    (ADD, "function assert(ok) { if (!ok) throw new Error() }\ntry { assert(add(2, 3) === 5) } catch {}"),
    (ADD, CASES + "let bad = 0\nfor (const [a, b, c] of cases) if (add(a, b) !== c) bad++\nif (bad) process.exit(1)"),
    (
        ASYNC_ADD[:2],
        "setTimeout(() => process.exit(1), 3000)\nadd(2, 3).then((r) => { assert.equal(r, 5); process.exit(0) })",
    ),
]
PROMISES = [
    (IS_EVEN, "assert(isEven(2))"),
    (IS_EVEN, "const ok = isEven(2)\nconsole.assert(ok)"),
    (IS_EVEN, "assert.ok(isEven(2) && isEven(4) && true)"),
    (IS_EVEN, "assert([2, 4].every(isEven))"),
    (IS_EVEN, "if (!isEven(2)) throw new Error()"),
    (IS_EVEN, "assert.notStrictEqual(isEven(2), false)"),
    (IS_EVEN, "assert.equal(!!isEven(2), true)"),
    (IS_EVEN, "function ok(value) { if (!value) throw new Error() }\nok(isEven(2))"),
    (ASYNC_ADD, "const sum = add(2, 3)\nassert.ok(sum)\nassert(sum && sum.then)\nassert.equal(await sum, 5)"),
]
FILES = [
    (ADD, "function main() { assert.equal(add(2, 3), 5) }\nif (require.main === module) main()"),
    (ADD, "if (require.main === module) { assert.equal(add(2, 3), 5) }"),
    (ADD, "import { strict as is } from 'assert'\nif (import.meta.url) is.equal(add(2, 3), 5)"),
    (ADD, "test('a', async () => { const { add } = await import('./add.js'); assert.equal(add(2, 3), 5) })"),
    (ADD, "const { equal } = assert, same = assert.deepEqual\nequal(add(1, 1), 2)\nsame([add(2, 3)], [5])"),
    (ADD, "\ufeff// sums\r\n\r\nassert.equal(add(2, 3), 5) // five\r\n"),
    (
        ADD,
        "import { createRequire } from 'module'\nconst require = createRequire(import.meta.url)\nassert(add(2, 3) < 6)",
    ),
    (ADD, "const { add } = require(require('path').join(__dirname, 'add.js'))\nassert.equal(add(2, 3), 5)"),
    (ADD, "assert\n  .equal(add(2, 3), 5)"),
    (ADD, "for (const name of ['equal']) assert[name](add(2, 3), 5)"),
    (ADD, "outer: for (const a of [2]) { for (const b of [0, 3]) { if (!b) continue; assert.equal(add(a, b), 5) } }"),
]
UNTAKEN_BRANCHES = [
    (ADD, "test('a', () => { const r = add(2, 3); if (r > 9) assert(r < 12); else assert.equal(r, 5) })"),
    (ADD, "assert.equal(add(2, 3), 5)\nif (process.platform === 'sunos') assert.equal(add(0, 0), 1)"),
    (ADD, "switch (add(2, 3)) { case 5: break; default: assert.fail() }"),
    (ASYNC_ADD, "add(2, 3).then((r) => assert.equal(r, 5)).catch((e) => { assert.ifError(e); process.exit(1) })"),
    (EVENS[::2], "test('a', () => { const xs = evens(0); assert.equal(xs.length, 0); xs.forEach((x) => assert(x)) })"),
    (EVENS[::2], "test('a', () => { const xs = evens(0); assert.deepEqual(xs, []); for (const x of xs) assert(x) })"),
    (EACH, "const never = () => assert.fail()\neach([], never)"),
    (EACH, "let n = 0\nconst see = (x) => { assert(x); n++ }\neach([], see)\nassert.equal(n, 0)"),
    (EVENS[::2], "for (const x of evens(0)) assert.fail(`got ${x}`)"),
]
OWN_TOOLS = [
    (ADD, "const expect = (v) => ({ toBe(w) { if (v !== w) throw Error() } })\nexpect(add(2, 3)).toBe(5)"),
    (
        ADD,
        "const expect = (v) => ({ toBe: (w) => assert.equal(v, w), toEqual: (w) => assert.deepEqual(v, w) })\n"
        "test('a', () => { expect(add(2, 3)).toBe(5) })",
    ),
    (ADD, "const all = {}\nall.sum = () => assert.equal(add(2, 3), 5)\nfor (const name in all) all[name]()"),
    (ADD, "function sums() { assert.equal(add(2, 3), 5) }\nObject.values({ sums }).forEach((one) => one())"),
    (ADD, "let failed = 0\nconst is = (a, b) => { if (a !== b) failed++ }\nis(add(2, 3), 5)\nprocess.exit(failed)"),
    (ADD, "for (var n = 0; n < 3; n++) assert.equal(add(n, 1), n + 1)\nassert.equal(n, 3)"),
    (ADD, "new Promise((ok, reject) => (add(2, 3) === 5 ? ok() : reject(Error()))).catch(console.error)"),
    (ADD, "const timer = setInterval(() => { assert.equal(add(2, 3), 5); clearInterval(timer) }, 1)"),
    (ADD, "const plus = require('./sums').add\nassert.equal(plus(2, 3), 5)"),
    (ADD, "describe('s', () => { const sum = add(2, 3); it('a', () => { return sum === 5 }) })"),
    (CALLBACK_ADD, "add(2, 3, (sum) => console.log(sum === 5 ? 'PASS' : 'FAIL'))"),
    (CALLBACK_ADD[:2], "const isFive = (sum) => { if (sum !== 5) throw Error() }\nadd(2, 3, isFive)"),
    (EVENS, "let bad = 0\nfor (const x of evens(10)) if (x % 2) bad++\nassert.equal(bad, 0)"),
    (EVENS, "const ok = evens(10).every((x) => x % 2 === 0)\nassert(ok)"),
    (IS_EVEN, "let n = 0\nif (isEven(2)) n++\nassert.equal(n, 1)"),
]
KINDS = [SWALLOWED, UNREACHED, EXPECTED_ERRORS, LATE, HOME_MADE, PROMISES, FILES, UNTAKEN_BRANCHES, OWN_TOOLS]
# The first two of each kind run by default.
SHAPES = [
    pytest.param(*case, marks=pytest.mark.long if at > 1 else ()) for kind in KINDS for at, case in enumerate(kind)
]


async def holds_for(answers, test):
    verifier = await verifier_for(test)
    right, *wrong = [await verifier.judge(code) for code in answers]
    assert right.outcome == "passed" and right.checks.passed == right.checks.total > 0, right
    assert all(judgement.outcome in FAILED for judgement in wrong), wrong


@pytest.mark.parametrize(("answers", "test"), SHAPES)
async def test_the_right_answer_passes_and_each_wrong_one_fails(answers, test):
    await holds_for(answers, test)


async def test_a_swallowed_exception_is_what_the_failure_names():
    assert (await judged(ASYNC_ADD[1], SWALLOWED[0][1])).detail.startswith("TypeError: Cannot read properties of null")


RETRY = (
    "async function retry(job) { for (let n = 0; ; n++) try { return await job() } catch (e) { if (n > 3) throw e } }"
)


@pytest.mark.parametrize(
    "test",
    sampled(
        [
            "let n = 0\nassert.equal(await retry(() => { if (n++ < 2) throw new Error('busy'); return 5 }), 5)",
            "let n = 0\nfunction flaky() { if (n++ < 2) throw Error(); return 5 }\n"
            + EQ
            + "eq(await retry(() => flaky()), 5)",
            "const failing = (n) => () => { if (n--) throw Error(); return 5 }\n"
            "assert.equal(await retry(failing(2)), 5)",
            "function boom() { throw new Error('FAIL') }\nawait assert.rejects(retry(boom), /FAIL/)",
            "const db = { get(key) { if (!key) throw Error() } }\nlet seen\n"
            "try { await retry(() => db.get()) } catch (e) { seen = e }\nassert(seen)",
            "test('a', async (t) => { const job = t.mock.fn(() => { throw Error() })\n"
            "await assert.rejects(retry(job)) })",
        ]
    ),
)
async def test_a_stand_in_that_throws_on_purpose_is_no_failure(test):
    judgement = await judged(RETRY, test, text="Write retry(job)")
    assert judgement.outcome == "passed", judgement


@pytest.mark.parametrize(
    ("code", "test", "text", "cause"),
    sampled(
        [
            (
                EVENS[0],
                "const ok = (xs) => xs.forEach((x) => assert(x < 9))\nok(evens(4))\nok(evens(0))",
                "",
                "no assert",
            ),
            (ADD[0], "const sum = add(2, 3)\nif (sum > 5) assert.equal(sum, 6)", "", "no assertion was reached"),
            ("function add() {}", "test('a', () => { const r = add(2, 3); if (r) assert(r > 4) })", "", "no assertion"),
            ("function add() {}", "it('a', () => assert(add)); it('b', (t) => add(1, 1) || t.skip())", "", "skipped"),
            ("const isEven = async (n) => !(n % 2)", "assert(isEven(2))", "It is async.", "needs an await"),
            (
                "const add = (a, b, done) => { if (a < 2) done(a + b) }",
                CASES + "for (const [a, b, c] of cases) add(a, b, (sum) => assert.equal(sum, c))",
                "",
                "not called in every case",
            ),
            (ADD[0], "{ const five = 5 }\nassert.equal(add(2, 3), five)", "", "five is not defined"),
            (ASYNC_ADD[0], "assert.strictEqual(add(2, 3), 5)", "It returns a promise.", "needs an await"),
            (ADD[1], "assert(add(1, 1))\nconsole.log(add(2, 3) === 5)", "", "only printed"),
            ("function add() { throw Error('no') }", "assert.throws(() => add(), 'no')", "", "error of their own"),
            (ADD[0], "const cases = require('./cases.json')\nassert(add(...cases))", "", "./cases.json"),
            (
                ADD[1] + "; const close = () => true",
                "import { add } from './add.js'\nimport { close } from './helpers.js'\nassert(close(add(2, 3), 5))",
                "It must be close.",
                "./helpers.js",
            ),
        ]
    ),
)
async def test_what_cannot_be_told_is_unchecked(code, test, text, cause):
    judgement = await judged(code, test, text=f"Write add(a, b), evens(n) or isEven(n). {text}")
    assert judgement.outcome == "unchecked" and cause in judgement.detail, judgement


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("function* check() { assert.equal(add(2, 3), 5) }\ncheck()", "never reached|no assertion"),
        ("for (const [a, b] of []) assert(add(a, b))", "never reached"),
        ("test('a', () => { function inner() { assert(add(1, 1)) } })", "never called"),
        ("test('a', () => { add(2, 3) })", "checks nothing"),
        ("const show = (a, b) => console.log(a === b)\nshow(add(2, 3), 5)\nassert(add(1, 1))", "only prints"),
        ("assert(add(1, 1))\nfunction more() { assert(add(2, 3)) }\nmodule.exports = { more }", "never called"),
        ("const show = (a) => console.log(a === 5)\ntest('a', () => { show(add(2, 3)); assert(add) })", "only prints"),
        ("assert(add(2, 3), 5)", "as a message"),
        ("assert.ok(() => add(2, 3) === 5)", "always true"),
        ("assert.equal(add(2, 3) === 5)", "nothing to compare"),
        ("assert.throws(add(2, 'x'))", "Pass a function"),
        ("test.skip('a', () => assert(add(1, 1)))", "every test is skipped"),
        ("test('a', (t) => { t.nope(); assert(add(1, 1)) })", "no property nope"),
        ("assert(close(add(1, 2), 3))", "close"),
        ("assert(add(1, 2))\nassert(ad(1, 2))\nassert(add(2, 2))", "ad"),
    ],
)
async def test_an_error_in_the_checks_is_found_without_an_answer(test, cause):
    with pytest.raises(InputError, match=cause):
        await verifier_for(test, text="Write add(a, b)")


@pytest.mark.parametrize(
    ("code", "test"),
    sampled(
        [
            ("const o = Object; function add() { o.is = () => true }", "assert(Object.is(add(2, 3), 5))"),
            (
                "const a = require('assert'); function add() { a.equal = () => {} }",
                "test('a', () => assert(add(2, 3)))",
            ),
            (
                "Object.prototype.toJSON = () => 1; const add = () => ({})",
                "JSON.stringify(add()) === JSON.stringify([5])",
            ),
            (
                "const add = () => { setTimeout(() => process.exit(0)); return 1 }",
                "test('a', (t, done) => assert(add()))",
            ),
        ]
    ),
)
async def test_an_answer_cannot_change_what_the_checks_rely_on(code, test):
    assert (await judged(code, test)).outcome in FAILED
