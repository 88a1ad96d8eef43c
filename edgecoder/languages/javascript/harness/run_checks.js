// Runs a JavaScript candidate against the checks. The protocol is that of run_checks.py.
"use strict";
const realAssert = require("node:assert");
const { AsyncLocalStorage } = require("node:async_hooks");
const { readFileSync, writeSync } = require("node:fs");
const { format, inspect, isDeepStrictEqual } = require("node:util");
const vm = require("node:vm");

const ANSWER_FILE = "solution.js";
const TOUCHED = new Error("a rehearsal reached the answer");
const { stringify } = JSON;
const orders = JSON.parse(readFileSync(0, "utf8"));
const rehearsal = orders.code === null;

const running = new AsyncLocalStorage();
const checks = [];
let expectingErrors = 0;
let failure = null;
let touched = false;
let finished = false;
let lastSeen = null;

function tell(message) {
  const line = Buffer.from(`\n${orders.tag}${stringify(message)}\n`);
  for (let done = 0; done < line.length; ) {
    try {
      done += writeSync(1, line, done);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
}

const show = (value) => inspect(value, { breakLength: Infinity, maxArrayLength: 20, maxStringLength: 120 });
const countPassed = () => checks.filter((check) => check.ended && !check.failed).length;

function explain(error, label) {
  const line = Number(String(error?.stack).match(/solution\.js:(\d+)/)?.[1]);
  if (error?.code === "ERR_ASSERTION" && !line) {
    const seen = lastSeen ? `${lastSeen.source} returned ${show(lastSeen.value)}` : "";
    if (!/^(deep|strict)?(Strict)?equal$/i.test(error.operator)) {
      const said = error.generatedMessage ? "" : error.message.split("\n")[0];
      return ["wrong_answer", [`${label} failed`, seen, said].filter(Boolean).join(": ")];
    }
    const got = lastSeen && Object.is(lastSeen.value, error.actual) ? seen : `${label}: got ${show(error.actual)}`;
    return ["wrong_answer", `${got}, expected ${show(error.expected)}`];
  }
  let detail = error instanceof Error ? `${error.name}: ${error.message.split("\n")[0]}` : `threw ${show(error)}`;
  if (line) detail += ` (line ${line}: ${orders.code.split("\n")[line - 1]?.trim()})`;
  if (label) detail += `, in: ${label}`;
  return [{ ReferenceError: "name_error", SyntaxError: label ? "error" : "syntax_error" }[error?.name] ?? "error", detail];
}

function fail(error) {
  const check = running.getStore();
  if (check) check.failed = true;
  const missing = error?.code === "MODULE_NOT_FOUND" ? error.message.match(/'(.*?)'/)?.[1] : "";
  // A stand-in equals nothing, so a failed assertion says nothing about the test.
  if (failure || (rehearsal && (touched || error?.code === "ERR_ASSERTION") && !missing)) return;
  const [outcome, detail] = explain(error, check?.label ?? "");
  failure = { outcome, detail: detail.slice(0, 1000), missing: missing ?? "" };
}

function counted() {
  const check = running.getStore();
  if (check) check.asserted = true;
}

// A copy of node:assert, made before the candidate loads, that notes each use.
function countingCopy(original) {
  // A failure counts even if the test catches it.
  const record = (error) => {
    if (!expectingErrors) fail(error);
    throw error;
  };
  const wrap = (assertion) => (...values) => {
    counted();
    try {
      expectingErrors += assertion === original.throws;
      try {
        return assertion(...values)?.catch(record);
      } finally {
        expectingErrors -= assertion === original.throws;
      }
    } catch (error) {
      return record(error);
    }
  };
  const copy = wrap(original);
  for (const [name, member] of Object.entries(original)) copy[name] = /^[a-z]/.test(name) ? wrap(member) : member;
  return new Proxy(copy, {
    get(target, name) {
      if (name in target || typeof name === "symbol" || name === "then") return target[name];
      touched = false; // a misspelt assertion is the test's fault, whatever ran before it
      throw new TypeError(`node:assert has no ${name}`);
    },
  });
}
const assert = countingCopy(realAssert);
assert.strict = countingCopy(realAssert.strict);

const testConsole = Object.create(console);
testConsole.assert = (value, ...message) => {
  counted();
  if (!value) fail(new realAssert.AssertionError({ message: format(...message), operator: "console.assert" }));
};

let passedSoFar = 0;
async function runCheck(key, label, mustAssert, body) {
  const check = { label, mustAssert, asserted: false, failed: false, ended: false };
  checks.push(check);
  tell([key, passedSoFar]);
  await running.run(check, async () => {
    try {
      await body();
    } catch (error) {
      fail(error);
    }
  });
  check.ended = true;
  passedSoFar += !check.failed;
  lastSeen = null;
}

const runner = require("./node_test.js")({
  assert,
  runCheck: (name, mustAssert, body) => runCheck(`test ${show(name)}`, `test ${show(name)}`, mustAssert, body),
});
const { test } = runner.names;

// A script may end with process.exit(failures). That must not cut the other checks short.
const testExit = (code) => void (code && fail(new Error(`the tests exited with status ${code}`)));
const testProcess = new Proxy(process, { get: (real, name) => (name === "exit" ? testExit : real[name]) });

// The answer's long timers, such as a cache's expiry, must not hold the run once the checks are done.
const longTimers = [];
const tracked = (start, longFrom) =>
  Object.defineProperties((action, delay, ...rest) => {
    const timer = start(action, delay, ...rest);
    if (!(delay < longFrom) && delay !== undefined) longTimers.push(timer);
    return timer;
  }, Object.getOwnPropertyDescriptors(start));
function releaseTimers() {
  if (checks.some((check) => check.mustAssert && !check.asserted)) return;
  for (const timer of longTimers.splice(0)) timer.unref();
}

const lent = { assert, "assert/strict": assert.strict, test };
const testRequire = (name) => lent[name.replace(/^node:/, "")] ?? require(name);

function sameAsExample(actual, expected) {
  if (typeof expected === "number" && typeof actual === "number" && !Number.isInteger(expected)) {
    return Object.is(actual, expected) || Math.abs(actual - expected) <= 1e-9 * Math.abs(expected);
  }
  if (Array.isArray(expected) && Array.isArray(actual) && actual.length === expected.length) {
    return expected.every((item, at) => sameAsExample(actual[at], item));
  }
  if (actual && typeof actual === "object" && !Object.getPrototypeOf(actual)) actual = { ...actual };
  return actual === expected || isDeepStrictEqual(actual, expected);
}

function builtIns() {
  const owners = [globalThis, Object, Array, String, Number, JSON, Math, Map, Set, Promise, RegExp, Date, Function];
  return [...owners, ...owners.map((owner) => owner.prototype ?? {})].flatMap((owner) =>
    Object.entries(Object.getOwnPropertyDescriptors(owner))
      .filter(([, { value }]) => typeof value === "function")
      .map(([name, { value }]) => ({ owner, name, value })),
  );
}

async function loadAnswer() {
  if (rehearsal) {
    const touch = () => {
      touched = true;
      throw TOUCHED;
    };
    const standIn = new Proxy(function () {}, { apply: touch, construct: touch, get: touch });
    touched = orders.targets.length === 0;
    return Object.fromEntries(orders.targets.map((name) => [name, standIn]));
  }
  const reliedOn = builtIns();
  const module = { exports: {} };
  const answerRequire = Object.assign((name) => require(name), { main: orders.targets.length ? undefined : module });
  const found = orders.targets.map((name) => `${name}: typeof ${name} === "undefined" ? undefined : ${name}`);
  const source = `(async function (module, exports, require, setTimeout, setInterval) { { ${orders.code}\n;return { ${found.join()} } } })`;
  const load = vm.runInThisContext(source, { filename: ANSWER_FILE });
  const declared = await load(module, module.exports, answerRequire, tracked(setTimeout, 2000), tracked(setInterval, 0));
  for (const { owner, name, value } of reliedOn) {
    if (owner[name] !== value) throw new Error(`the code replaced the built-in ${name}, which checks rely on`);
  }
  const answer = {};
  for (const name of orders.targets) {
    const own = declared?.[name] === reliedOn.find((entry) => entry.owner === globalThis && entry.name === name)?.value;
    const sole = typeof module.exports === "function" && orders.targets.length === 1 ? module.exports : undefined;
    answer[name] = (own ? undefined : declared?.[name]) ?? module.exports?.[name] ?? sole;
    if (answer[name] === undefined) throw new ReferenceError(`the code does not define ${name}`);
  }
  return answer;
}

async function main() {
  const answer = await loadAnswer();
  const _edgecoder = {
    answer,
    check: (index, mustAssert, body) => runCheck(index, orders.labels[index], mustAssert, body),
    failed: (error) => (fail(error), error),
    saw: (source, value) => ((lastSeen = { source, value }), value),
    example(source, actual, expected) {
      counted();
      lastSeen = { source, value: actual };
      if (!sameAsExample(actual, expected)) throw new realAssert.AssertionError({ actual, expected, operator: "equal" });
    },
  };
  const given = { ...runner.names, assert, console: testConsole, process: testProcess, require: testRequire };
  Object.assign(given, { module: {}, _edgecoder }, answer);
  const source = `(async function (${Object.keys(given).join()}) {\n${orders.script ?? ""}\n})`;
  await vm.runInThisContext(source, { filename: "tests" })(...Object.values(given));
  await runner.runAll();
  if (orders.script !== undefined) setInterval(releaseTimers, 20).unref();
}

// Reported only when nothing is left to run, so that an assertion in a late callback counts.
function report() {
  if (!finished) fail(new Error("the code exited, or left a promise unsettled, before the checks were done"));
  for (const check of checks.filter((each) => each.mustAssert && !each.asserted && !rehearsal)) {
    running.run(check, () => fail(new Error("the assertion was never reached")));
  }
  const blind = rehearsal && touched && !finished;
  const { registered, skipped } = runner.counts;
  const total = (orders.labels ?? []).length + registered + skipped;
  tell({ passed: countPassed(), total: blind ? null : total, skipped, failure });
}

process.on("uncaughtException", fail);
process.on("unhandledRejection", fail);
process.once("exit", (code) => {
  if (orders.script === undefined && code === 0) finished = true;
  if (finished && code && !rehearsal) fail(new Error(`the run ended with status ${code}`));
  report();
});
main().then(
  () => (finished = true),
  (error) => {
    fail(error);
    process.exit(1);
  },
);
