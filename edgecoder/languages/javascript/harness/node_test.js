// The part of node:test that plain test files use. Its own runner would report to no one.
"use strict";

const HOOKS = ["before", "after", "beforeEach", "afterEach"];
const newScope = () => Object.fromEntries(HOOKS.map((name) => [name, []]));
const bodyIn = (values) => values.findLast((value) => typeof value === "function");
const isSkipped = (values) => !bodyIn(values) || values.some((value) => value?.skip || value?.todo);
const realMock = () => require("node:test").mock;

// `harness` gives assert and runCheck(name, mustAssert, body).
module.exports = function nodeTest(harness) {
  const scopes = [newScope()];
  const queue = [];
  const counts = { registered: 0, skipped: 0 };
  let current = null;

  async function call(body) {
    const [waiting, cleanups] = [[], []];
    let mocked = false;
    const context = {
      assert: harness.assert,
      test: (...values) => (waiting.push(isSkipped(values) ? null : call(bodyIn(values))), waiting.at(-1)),
      after: (hook) => cleanups.push(hook),
      get mock() {
        mocked = true;
        return realMock();
      },
      diagnostic() {},
      plan() {},
      skip() {},
    };
    current = context;
    const takesOnlyDone = /^[^(=]*\(?\s*done\s*(\)|=>)/.test(body.toString());
    const returned = await new Promise((resolve, reject) => {
      const done = (error) => (error ? reject(error) : resolve());
      const value = takesOnlyDone ? body(done) : body(context, done);
      if (!takesOnlyDone && body.length < 2) resolve(value);
    });
    if (returned === false) harness.assert.fail("the test returned false");
    await Promise.all(waiting);
    for (const hook of cleanups) await hook();
    if (mocked) realMock().reset();
  }

  function test(...values) {
    if (isSkipped(values)) return void (counts.skipped += 1);
    if (current) return current.test(...values);
    const [chain, body] = [[...scopes], bodyIn(values)];
    const source = body.toString();
    const mustAssert = /\bassert\b/.test(source) && !/\.fail\b|\bif\b|\bthrow\b/.test(source);
    counts.registered += 1;
    queue.push(async () => {
      await harness.runCheck(values[0], mustAssert, async () => {
        for (const scope of chain) for (const hook of [...scope.before.splice(0), ...scope.beforeEach]) await hook();
        await call(body);
        for (const scope of chain.reverse()) for (const hook of scope.afterEach) await hook();
      });
      current = null;
    });
  }

  function describe(...values) {
    if (isSkipped(values)) return void (counts.skipped += 1);
    scopes.push(newScope());
    const registering = bodyIn(values)();
    queue.push(() => registering); // an async one may add tests later
    queue.push(...scopes.pop().after);
  }

  for (const registrar of [test, describe]) {
    registrar.skip = registrar.todo = () => void (counts.skipped += 1);
    registrar.only = registrar;
  }
  const names = { test, it: test, describe, suite: describe };
  for (const name of HOOKS) names[name] = (hook) => scopes.at(-1)[name].push(hook);
  Object.defineProperty(Object.assign(test, names), "mock", { get: realMock });

  async function runAll() {
    while (queue.length) await queue.shift()();
    for (const hook of scopes[0].after) await hook();
  }
  return { names, counts, runAll };
};
