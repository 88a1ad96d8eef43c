// Runs a JavaScript candidate against the checks. The protocol is that of run_checks.py.
"use strict";
const { readFileSync, writeSync } = require("node:fs");
const { dirname } = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const { builtIns, load, requireIntact } = require("./answer.js");
const { Finding, lineInAnswer } = require("./explain.js");
const Tally = require("./tally.js");

const TOUCHED = new Error("a rehearsal reached the answer");
const LONG_MS = 2000;
// The checks may mock any of these.
const { stringify } = JSON;
const { toString } = Function.prototype;
const { exit, emit, nextTick } = process;
const { setInterval, setTimeout } = globalThis;

const orders = JSON.parse(readFileSync(0, "utf8"));
const isRehearsal = orders.code === null;
const isProgram = orders.script === undefined && !orders.targets.length;
const tally = new Tally(orders);
const assertions = require("./assertions.js")(tally, orders);
const uncaught = [];
let reliedOn = [];
let judgeProgram = null;
let isRead = false; // the script has run to its last line
let hasCrashed = false; // Node itself would have stopped
let isBlind = false; // a rehearsal's set-up needed the answer, so some tests may not have been declared
let hasExited = false; // the checks have called process.exit
let isExiting = false; // and what runs now would not have run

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

// Progress is all that the verifier has if a limit stops the run.
let passedSoFar = 0;
let previous = null;
function starting(check, key = check.label) {
  tally.seen = null;
  if (!check.isListed) return;
  passedSoFar += Boolean(previous?.assertions) && !previous.faults.length;
  previous = check;
  tell([key, passedSoFar]);
}

const statements = (orders.checks ?? []).map(({ label, credits }) =>
  tally.add(label, { credits, isListed: true, mustAssert: true }),
);

const isCalledByAnswer = () => Boolean(lineInAnswer({ stack: new Error().stack.split("\n")[3] }));

// A script may end with process.exit(failures). That must not cut the other checks short.
function watchExit() {
  process.exit = (status) => {
    if (isCalledByAnswer()) {
      tally.fail(new Finding("error", "the code exited before the checks were done"), { check: tally.setUp });
      exit(status);
    }
    if (status && !isExiting) tally.fail(new Finding("wrong_answer", `the checks exited with status ${status}`));
    hasExited = isExiting = true;
    nextTick(() => (isExiting = false));
  };
}

// The answer's long timers, such as a cache's expiry, must not hold the run once the checks are done.
const timers = { answer: [], checks: [] };
function watchTimers() {
  const tracked = (start, longFrom) =>
    Object.defineProperties((action, delay, ...rest) => {
      const timer = start(action, delay, ...rest);
      if (longFrom === 0 || delay >= 100) {
        const isLong = isCalledByAnswer() && !(delay < longFrom);
        timers[isLong ? "answer" : "checks"].push(timer);
      }
      return timer;
    }, Object.getOwnPropertyDescriptors(start));
  Object.assign(globalThis, { setTimeout: tracked(setTimeout, LONG_MS), setInterval: tracked(setInterval, 0) });
  setInterval(() => {
    const isOver = hasCrashed || tally.touched;
    const lists = hasExited || isOver ? [timers.answer, timers.checks] : [timers.answer];
    if (!isRead || !lists.some((list) => list.length) || !(isOver || tally.isSettled)) return;
    for (const timer of lists.flatMap((list) => list.splice(0))) timer.unref();
  }, 20).unref();
}

function standIns() {
  const touch = () => {
    tally.touched = true;
    isBlind ||= !tally.current.isListed;
    throw TOUCHED;
  };
  const standIn = new Proxy(function () {}, { apply: touch, construct: touch, get: touch });
  isBlind = tally.touched = orders.targets.length === 0;
  return Object.fromEntries(orders.targets.map((name) => [name, standIn]));
}

function namesForChecks(answer) {
  const { assert, holds } = assertions;
  const runner = require("./node_test.js")(tally, assertions, starting);
  const lent = { __proto__: null, assert, "assert/strict": assert.strict, test: runner.module };
  const module = { exports: {} };
  const testRequire = (name) => lent[name.replace(/^node:/, "")] ?? require(name);
  const _edgecoder = {
    ...require("./listeners.js")(tally, orders, assertions),
    answer,
    begin: (index) => (starting(statements[index], index), tally.enter(statements[index])),
    threw: (error) => tally.fail(error),
    end: (index) => ((statements[index].ended = true), tally.enter(tally.setUp)),
    nextFile: () => (isExiting = false),
    require: testRequire,
    import: async (name) => ({ default: testRequire(name), ...testRequire(name) }),
    meta: { main: true, url: pathToFileURL(__filename).href, filename: __filename, dirname: dirname(__filename) },
  };
  return {
    ...runner.names,
    assert,
    console: new Proxy(console, { get: (real, name) => (name === "assert" ? holds : real[name]) }),
    require: Object.assign(testRequire, { main: module }),
    module,
    exports: module.exports,
    __filename,
    __dirname: process.cwd(),
    _edgecoder,
    ...answer,
  };
}

async function runChecks() {
  watchExit();
  watchTimers();
  reliedOn = isRehearsal ? [] : builtIns();
  const answer = isRehearsal ? standIns() : await load(orders.code, orders.targets, reliedOn);
  requireIntact(reliedOn);
  if (orders.onlyNamesAnswer && Object.values(answer).every((value) => typeof value === "function")) {
    tally.fail(new Finding("unchecked", `Cannot tell: the checks never call ${orders.targets.join(", ")}`));
  }
  const given = namesForChecks(orders.records ? require("./calls.js").recorded(answer, tell) : answer);
  const source = `(async function (${Object.keys(given).join()}) {\n${orders.script ?? ""}\n})`;
  await vm.runInThisContext(source, { filename: "tests" })(...Object.values(given));
  isRead = true;
}

function failOn(action) {
  try {
    action();
  } catch (error) {
    tally.fail(error);
  }
}

function report(status) {
  if (isProgram) {
    const failure = judgeProgram ? judgeProgram(status, uncaught) : uncaught[0];
    if (failure) tally.fail(failure);
    return tell(tally.summary());
  }
  // The checks may replace a built-in themselves, but not with the answer's code.
  const isChecks = (value) => typeof value !== "function" || !orders.code.includes(toString.call(value));
  failOn(() => requireIntact(reliedOn, isChecks));
  tally.setUp.ended = isRead;
  const summary = tally.summary();
  if (status && !summary.failure && !isRehearsal) {
    summary.failure = { outcome: "wrong_answer", detail: `the checks ended with status ${status}`, missing: "" };
    summary.passed = 0;
  }
  tell(isBlind || (tally.touched && !isRead) ? { ...summary, total: null } : summary);
}

// The report comes after every other listener, so that an assertion in one of them counts.
process.emit = function (event, ...values) {
  if (event !== "exit") return emit.call(this, event, ...values);
  for (const listener of process.rawListeners("exit")) failOn(() => listener.apply(this, values));
  report(process.exitCode ?? values[0]);
  return true;
};

function stop(error) {
  uncaught.push(error);
  if (!isProgram) tally.fail(error);
  exit(1);
}

if (orders.calls) {
  for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, () => {});
  load(orders.code, orders.targets, builtIns())
    .then((answer) => require("./calls.js").makeCalls(answer, orders.calls, tell))
    .finally(() => exit(0));
} else if (isProgram) {
  process.on("uncaughtExceptionMonitor", (error) => process.listenerCount("uncaughtException") || stop(error));
  try {
    judgeProgram = require("./program.js")(orders.code);
  } catch (error) {
    stop(error);
  }
} else {
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => {
      tally.fail(error);
      hasCrashed ||= !tally.current.isTest;
    });
  }
  runChecks().catch(stop);
}
