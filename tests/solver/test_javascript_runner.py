"""Checks that use node:test get Node's own runner, and an answer is loaded by Node's own loader."""

import pytest

from tests.solver.javascript_rig import FAILED, judged, sampled, verifier_for

ADD = "function add(a, b) { return a + b }\n"
DEBOUNCE = "function debounce(f, ms) { let t; return (...xs) => { %s; t = setTimeout(() => f(...xs), ms) } }"
MOCKED_TIMERS = """
import test from "node:test";
test("waits for a pause", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval", "setImmediate", "Date"] });
  const action = t.mock.fn();
  const debounced = debounce(action, 60000);
  debounced(1);
  t.mock.timers.tick(59999);
  debounced(2);
  t.mock.timers.tick(60000);
  assert.deepEqual(action.mock.calls.map((call) => call.arguments), [[2]]);
});
"""


@pytest.mark.parametrize("export", ["", "export "])
async def test_mocked_timers_reach_the_answer(export):
    verifier = await verifier_for(MOCKED_TIMERS, text="Write debounce(f, ms)")
    assert (await verifier.judge(export + DEBOUNCE % "clearTimeout(t)")).outcome == "passed"
    assert (await verifier.judge(export + DEBOUNCE % "")).outcome == "wrong_answer"


SUM = "assert.equal(add(2, 3), 5)"


@pytest.mark.parametrize(
    ("test", "total", "skipped"),
    sampled(
        [
            (f"test('a', () => {SUM}); test.todo('b'); test('c', {{ todo: true }}, () => assert(add(0, 0)))", 1, 2),
            (f"test('a', () => {SUM}); test('b', (t) => {{ t.skip(); return; assert(add(0, 0)) }})", 1, 1),
            (f"test.only('a', () => assert(add)); test('a', () => {SUM})", 2, 0),
            (f"test('a', () => assert(add)); if (process.version) test('b', () => {SUM})", 2, 0),
            (f"test('a', () => {SUM}); if (!process.version) test('b', () => assert(add(0, 0)))", 1, 0),
            (f"describe('s', async () => {{ await 0; describe('t', () => {{ it('a', () => {SUM}) }}) }})", 1, 0),
            (f"describe.skip('s', () => {{ it('a', () => assert(add(0, 0))) }}); it('b', () => {SUM})", 1, 1),
            (f"test('a', () => assert(add)); after(() => {SUM})", 1, 0),
            (f"describe('s', () => {{ afterEach(() => {SUM}); it('a', () => {{}}) }})", 1, 0),
            (
                f"test('a', async (t) => {{ await t.test('b', () => {SUM}); await t.test('c', {{ skip: true }}) }})",
                1,
                0,
            ),
            ("test('a', (t) => { t.plan(1); if (add(2, 3) === 5) t.assert.ok(true) })", 1, 0),
            ("test('a', (t) => { try { t.assert.equal(add(2, 3), 5) } catch {} })", 1, 0),
            ("test('a', (t, done) => done(add(2, 3) === 5 ? null : new Error('sum')))", 1, 0),
            (f"const {{ mock }} = require('node:test'); mock.timers.enable(); test('a', () => {SUM})", 1, 0),
        ]
    ),
)
async def test_the_runner_says_which_tests_there_are(test, total, skipped):
    verifier = await verifier_for(test)
    right, wrong = await verifier.judge(ADD), await verifier.judge(ADD.replace("+", "-"))
    assert (right.outcome, right.checks.passed, right.checks.total, verifier.skipped) == (
        "passed",
        total,
        total,
        skipped,
    ), right
    assert wrong.outcome in FAILED, wrong


async def test_checks_can_watch_what_the_answer_prints():
    test = "test('a', (t) => { const log = t.mock.method(console, 'log'); greet(); assert(log.mock.callCount()) })"
    assert (await judged("const greet = () => console.log('hi')", test, text="Write greet()")).outcome == "passed"


async def test_the_answers_timers_do_not_hold_the_runner():
    code = "setInterval(() => {}, 50); const add = (a, b) => new Promise((r) => setTimeout(r, 60, a + b))"
    assert (await judged(code, "test('a', async () => assert.equal(await add(2, 3), 5))")).outcome == "passed"


@pytest.mark.parametrize(
    "code",
    sampled(
        [
            "#!/usr/bin/env node\n" + ADD + "if (require.main === module) process.exit(2)",
            "import { fileURLToPath } from 'url'\n"
            + ADD
            + "if (process.argv[1] === fileURLToPath(import.meta.url)) process.exit(2)",
            "const plus = (a, b) => a + b\nexport { plus as add }",
            "export default (a, b) => a + b",
            "exports.add = (a, b) => a + b // no newline",
            "const zero = await 0\nconst add = (a, b) => a + b + zero",
        ]
    ),
)
async def test_an_answer_is_loaded_as_a_module_without_its_main_block(code):
    assert (await judged(code, SUM)).outcome == "passed"


@pytest.mark.parametrize(
    "code",
    sampled(
        [
            "import path from 'path'\n" + ADD + "module.exports = { add }",
            "const path = require('path')\nexport " + ADD,
            "import { nope } from 'path'\n" + ADD,
            ADD + "export { add, sub }",
            "export function add(a, b) { sum = a + b; return sum }",
            "'use strict'\nfunction add(a, b) { sum = a + b; return sum }",
            ADD + "module.exports = { add: (a, b) => a - b }",
        ]
    ),
)
async def test_an_answer_that_node_would_not_run_as_saved_fails(code):
    assert (await judged(code, SUM)).outcome in FAILED


USAGE = "if (process.argv.length < 3) { console.error('Usage: count DIR'); process.exit(1) }"


@pytest.mark.parametrize(
    ("code", "outcome"),
    sampled(
        [
            (f"if (require.main === module) {{ {USAGE} }}", "passed"),
            (f"import fs from 'fs'\n{USAGE}", "passed"),
            ("if (!process.argv[2]) throw new Error('Please give a directory')", "passed"),
            ("if (!require('fs').readFileSync(0, 'utf8')) { console.log('No input'); process.exitCode = 2 }", "passed"),
            ("require('readline').createInterface({ input: process.stdin }).on('line', console.log)", "passed"),
            ("require('fs').readdirSync(process.argv[2])", "unchecked"),
            ("JSON.parse(require('fs').readFileSync(0, 'utf8'))", "unchecked"),
            ("require('fs').readFileSync('data.csv')", "unchecked"),
            ("if (!process.argv[2]) process.exit(1)", "unchecked"),
            ("if (require.main === module) null.x", "error"),
            ("import fs from 'fs'\nawait 0; fs.nope()", "error"),
            ("console.error('Usage: none'); process.exit(1)", "error"),
            (
                "(async () => usage(process.argv))().catch((e) => { console.error(e.message); process.exit(1) })",
                "error",
            ),
            ("Promise.reject(new Error('broken'))", "error"),
        ]
    ),
)
async def test_with_no_checks_a_program_may_ask_for_what_it_lacks(code, outcome):
    judgement = await judged(code, text="Write a script that takes a directory")
    assert judgement.outcome == outcome, judgement
