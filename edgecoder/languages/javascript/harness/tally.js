// Counts what each check reached, and keeps what went wrong. Nothing is judged until the process is about to exit.
"use strict";
const { AsyncLocalStorage } = require("node:async_hooks");
const { Finding, explain, isSlip, lineInAnswer } = require("./explain.js");

const NAMED_SKIPS = 5;
const newCheck = (label, more) => ({ label, assertions: 0, passed: new Map(), faults: [], credits: [], ...more });
const isSkipped = (check) => Boolean(check) && (check.skipped || isSkipped(check.parent));

module.exports = class Tally {
  #running = new AsyncLocalStorage();
  #orders;
  #passedBy = new Map(); // for each mark, the checks that passed it
  #spans = new Set();
  #excusable = new Map(); // for each value, the checks with a fault that it would withdraw
  #faultCount = 0;
  setUp = newCheck("", { ended: true }); // all that runs outside a check
  checks = [];
  seen = null;
  hasSeenItems = false; // the answer gave a full and right array, so an empty one elsewhere may be right too
  touched = false; // a rehearsal has reached the answer, so an error may be the stand-in's doing

  constructor(orders) {
    this.#orders = orders;
  }

  get current() {
    return this.#running.getStore() ?? this.setUp;
  }

  add(label, more) {
    this.checks.push(newCheck(label, more));
    return this.checks.at(-1);
  }

  within(check, body) {
    return this.#running.run(check, body);
  }

  // All that runs from here on, and all that it schedules, belongs to the check.
  enter(check) {
    this.#running.enterWith(check);
  }

  count() {
    for (let check = this.current; check; check = check.parent) check.assertions += 1;
  }

  pass(mark) {
    const check = this.current;
    const times = check.passed.get(mark) ?? 0;
    check.passed.set(mark, times + 1);
    if (!times) this.#passedBy.set(mark, (this.#passedBy.get(mark) ?? new Set()).add(check));
    if (this.#orders.marks[mark].asserts) this.count();
  }

  // A fault with an `excuse` is withdrawn if the checks turn out to expect that value.
  fail(error, { check = this.current, ...more } = {}) {
    const isLost = error?.name === "ReferenceError" && /is not defined$/.test(error.message) && !lineInAnswer(error);
    const isOwn = isLost || error?.code === "MODULE_NOT_FOUND" || more.isOwn;
    // A stand-in equals nothing, so a failed assertion says nothing about the test.
    const isStandIns = this.touched || error?.code === "ERR_ASSERTION" || error instanceof Finding;
    if (this.#orders.code === null && isStandIns && !isOwn) return;
    if (check.isBroken || check.faults.some((fault) => !("excuse" in fault) && !fault.isDoubt)) return;
    const [outcome, detail] = explain(error, { label: check.label, seen: this.seen, code: this.#orders.code });
    const missing = error?.code === "MODULE_NOT_FOUND" ? (error.message.match(/'(.*?)'/)?.[1] ?? "") : "";
    const fault = { outcome, detail: detail.slice(0, 1000), missing, order: this.#faultCount++, ...more };
    if ((isLost || more.isOwn || error?.code === "ERR_AMBIGUOUS_ARGUMENT") && this.#orders.code !== null) {
      Object.assign(fault, { outcome: "unchecked", detail: `The checks have an error of their own: ${fault.detail}` });
    }
    check.isBroken = Boolean(more.isOwn); // what goes wrong in it from here on says nothing of the answer
    check.faults.push({ ...fault, isDoubt: fault.outcome === "unchecked" });
    if ("excuse" in more) this.#excusable.set(more.excuse, (this.#excusable.get(more.excuse) ?? new Set()).add(check));
  }

  // Checks that take any exception for a refusal must not take the answer's own crash for one.
  accept(error) {
    if (this.#orders.code !== null && isSlip(error, this.#orders)) this.fail(error);
  }

  expected(error) {
    this.excuse(error);
    this.accept(error);
  }

  excuse(value) {
    for (const check of this.#excusable.get(value) ?? []) {
      check.faults = check.faults.filter((fault) => !("excuse" in fault && fault.excuse === value));
    }
    this.#excusable.delete(value);
  }

  // A stretch of code that has assertions still to come.
  span() {
    const span = {
      check: this.current,
      close: () => this.#spans.delete(span),
      threw: (error) => span.close() && this.fail(error, { check: span.check, excuse: error }),
    };
    this.#spans.add(span);
    return span;
  }

  // Yields a check and a finding for each thing that should have happened by now, and has not. Some doubts are
  // not worth waiting on, and are given only if this `isLast`.
  *#outstanding(isLast = false) {
    const { marks } = this.#orders;
    const times = (mark) => [...(this.#passedBy.get(mark) ?? [])].reduce((sum, by) => sum + by.passed.get(mark), 0);
    const waiting = new Set([...this.#spans].map((span) => span.check));
    for (const check of [...this.checks, this.setUp].filter((each) => !isSkipped(each))) {
      const because = check.dropped ? `, after ${check.dropped}` : "";
      if (!check.ended || waiting.has(check)) {
        yield [check, new Finding("error", "a promise was never settled, so the check did not reach its end")];
      }
      for (const mark of check.passed.keys()) {
        const { makesDue, calls, isPromised, source, avoids } = marks[mark];
        if (isLast && avoids && !because && !this.#passedBy.has(avoids[0])) {
          yield [check, new Finding("unchecked", `Cannot tell: ${avoids[1]}`)];
        }
        for (const due of makesDue.filter((each) => !this.#passedBy.has(each))) {
          const isWhole = check.label.startsWith(marks[due].source);
          const what = isWhole ? "the assertion" : `\`${marks[due].source}\``;
          const { mayBeEmpty, isInLoop } = marks[due];
          const mayBeRight = !because && (mayBeEmpty || (isInLoop && this.hasSeenItems));
          const doubt = new Finding("unchecked", `Cannot tell: there were no items for ${what} to look at`);
          if (!mayBeRight) yield [check, new Finding("error", `${what} was never reached${because}`)];
          else if (isLast) yield [check, doubt];
        }
        if (calls !== undefined && times(calls) < times(mark)) {
          const what = `the callback of \`${source}\` was not called in every case${because}`;
          yield [check, isPromised ? new Finding("error", what) : new Finding("unchecked", `Cannot tell: ${what}`)];
        }
      }
      for (const [list, { name, count }] of (isLast && check.indexed) || []) {
        const what = `only ${count} of the ${list.length} items of ${name} were compared`;
        if (count < list.length) yield [check, new Finding("unchecked", `Cannot tell: ${what}`)];
      }
      if (this.#isEmpty(check) && !check.isOff) {
        const doubt = new Finding("unchecked", "Cannot tell: no assertion was reached");
        yield [check, because ? new Finding("error", `no assertion was reached${because}`) : doubt];
      }
    }
  }

  #isEmpty(check) {
    const isCredited = (mark) => [...(this.#passedBy.get(mark) ?? [])].some((by) => by !== check);
    return check.mustAssert && !check.assertions && !check.credits.some(isCredited);
  }

  get isSettled() {
    return this.#outstanding().next().done;
  }

  summary() {
    const isRehearsal = this.#orders.code === null;
    for (const [check, finding] of this.#outstanding(!isRehearsal)) {
      // If no stand-in was ever called, then no answer could have made a difference.
      const isOwn = !this.touched && this.#isEmpty(check) && !check.isOff;
      if (!isRehearsal || isOwn) this.fail(finding, { check, isOwn: isOwn && isRehearsal });
    }
    for (const check of this.checks) check.skipped ||= check.isOff && this.#isEmpty(check) && !check.faults.length;
    const counted = [...this.checks, this.setUp].filter((check) => !isSkipped(check));
    const failed = new Set();
    for (let check of counted.filter((each) => each.faults.length)) {
      for (; check; check = check.parent) failed.add(check);
    }
    const faults = counted.flatMap((check) => check.faults);
    const [first] = faults.sort((one, other) => one.isDoubt - other.isDoubt || one.order - other.order);
    const listed = this.checks.filter((check) => check.isListed);
    return {
      passed: listed.filter((check) => !isSkipped(check) && !failed.has(check)).length,
      total: listed.length,
      skipped: listed.filter(isSkipped).length,
      skips: listed.filter(isSkipped).slice(0, NAMED_SKIPS).map((check) => check.label),
      failure: first ? { outcome: first.outcome, detail: first.detail, missing: first.missing } : null,
    };
  }
};
