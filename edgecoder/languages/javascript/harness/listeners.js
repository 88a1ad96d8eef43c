// What the rewritten checks call as they run. check_rewrite.py says where each call is put.
"use strict";
const { Finding, explain } = require("./explain.js");

module.exports = function listeners(tally, orders, { example, holds, truth }) {
  // An exception that the checks catch and drop matters only if an assertion is missed because of it.
  function dropped(error, skipsAssertions) {
    const [, detail] = explain(error, { code: orders.code });
    tally.current.dropped ??= detail;
    tally.accept(error);
    if (skipsAssertions) tally.fail(new Finding("unchecked", `Cannot tell: assertions were skipped after ${detail}`));
  }

  return {
    example,
    holds,
    truth,
    dropped,
    pass: (mark) => tally.pass(mark),
    at: (_, value) => value,
    saw: (source, value) => ((tally.seen = { source, value }), value),
    failed: (error) => (tally.fail(error), error),
    announced: (text) => (tally.fail(new Finding("wrong_answer", `the checks printed "${text.trim()}"`)), text),
    rejecting: (error) => (tally.fail(error, { excuse: error }), error),
    expected: (error) => tally.expected(error),
    awaited: (value) => (tally.excuse(value), value),
    settling: (value) => (value instanceof Promise ? value.finally(tally.span().close) : value),
    setting: (isOffWhen, value) => ((tally.current.isOff ||= Boolean(value) === isOffWhen), value),

    // With no `meant`, the owner is not the answer's, so whatever it lacks is the checks' slip.
    spelt(name, meant, owner) {
      if (owner == null || name in Object(owner)) return owner;
      const near = meant.find((other) => other in Object(owner));
      const error = new TypeError(`there is no property ${name}${near ? ` (did you mean ${near}?)` : ""}`);
      if (near || !meant.length) tally.fail(error, { isOwn: true });
      return owner;
    },

    uncalled(source, value) {
      const doubt = new Finding("unchecked", `Cannot tell: the method ${source} is tested without being called`);
      if (typeof value === "function") tally.fail(doubt);
      return value;
    },

    indexed(name, index, list) {
      const lists = (tally.current.indexed ??= new Map());
      if (Array.isArray(list)) lists.set(list, { name, count: Math.max(index + 1, lists.get(list)?.count ?? 0) });
      return list;
    },

    // A loop that compares neighbours has seen all of a list that has one item.
    walked(mark, list) {
      if (list?.length === 1) {
        tally.pass(mark);
        tally.count();
      }
      return list;
    },

    printed(source, isSame) {
      if (!isSame) tally.fail(new Finding("unchecked", `Cannot tell: \`${source}\` is false, but is only printed`));
      return isSame;
    },

    skipping(isSkipped) {
      const finding = new Finding("unchecked", "Cannot tell: a test skipped itself because of what the code did");
      if (isSkipped) tally.fail(finding, { check: tally.setUp });
      return isSkipped;
    },

    span() {
      const check = tally.current;
      check.mustAssert ||= check.isTest;
      return tally.span();
    },

    handler(examines, handle) {
      if (typeof handle !== "function") return handle;
      return (error) => (examines ? tally.expected(error) : dropped(error), handle(error));
    },

    predicate(mark, test) {
      if (typeof test !== "function") {
        if (mark !== null) tally.pass(mark);
        return test;
      }
      return function (...values) {
        if (mark !== null) tally.pass(mark);
        const result = test.apply(this, values);
        return Array.isArray(values[2]) ? truth(result) : result;
      };
    },
  };
};
