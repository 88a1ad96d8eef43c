// What the rewritten checks call as they run. check_rewrite.py says where each call is put.
"use strict";
const { Finding, explain } = require("./explain.js");

module.exports = function listeners(tally, orders, { example, holds, truth }) {
  // An exception that the checks catch and drop matters only if an assertion is missed because of it.
  function dropped(error, skipsAssertions) {
    const [, detail] = explain(error, { code: orders.code });
    tally.current.dropped ??= detail;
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
    expected: (error) => tally.excuse(error),
    awaited: (value) => (tally.excuse(value), value),
    settling: (value) => (value instanceof Promise ? value.finally(tally.span().close) : value),
    setting: (isOffWhen, value) => ((tally.current.isOff ||= Boolean(value) === isOffWhen), value),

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
      return (error) => (examines ? tally.excuse(error) : dropped(error), handle(error));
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
