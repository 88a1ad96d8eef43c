// The checks' own copy of node:assert and console.assert. It counts each use, and keeps a failure even if it is caught.
"use strict";
const realAssert = require("node:assert");
const { format, isDeepStrictEqual } = require("node:util");
const { Finding } = require("./explain.js");

const { AssertionError } = realAssert;
const isPromise = (value) => typeof value?.then === "function";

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

module.exports = function assertions(tally, orders) {
  // Every promise is true, and differs from every value, whatever it resolves to.
  function truth(value) {
    if (orders.code === null || !isPromise(value)) return value;
    const what = `${tally.seen?.value === value ? tally.seen.source : "a value"} is a promise, which is always true`;
    const finding = orders.mayBeAsync
      ? new Finding("unchecked", `The check needs an await: ${what}`)
      : new Finding("wrong_answer", `${what}; the check expects a plain value`);
    tally.fail(finding, { excuse: value });
    return value;
  }

  let expectingErrors = 0;

  // Notes the error that assert.throws or assert.rejects is given.
  function expecting(action) {
    const watch = (value) => (value instanceof Promise && value.catch((error) => tally.expected(error)), value);
    if (typeof action !== "function") return watch(action);
    return () => {
      expectingErrors += 1;
      try {
        return watch(action());
      } catch (error) {
        tally.expected(error);
        throw error;
      } finally {
        expectingErrors -= 1;
      }
    };
  }

  const counting = (name, assertion) => (...values) => {
    const check = tally.current;
    const record = (error) => {
      if (!expectingErrors || name === "fail") tally.fail(error, { check });
      throw error;
    };
    tally.count();
    tally.hasSeenItems ||= name.startsWith("deep") && Array.isArray(values[1]) && values[1].length > 0;
    if (name === "ok") truth(values[0]);
    if (name.startsWith("not") && values[1] != null && orders.code !== null && !isPromise(values[1])) truth(values[0]);
    if (name === "throws" || name === "rejects") values[0] = expecting(values[0]);
    try {
      const result = assertion(...values);
      if (!(result instanceof Promise)) return result;
      return result.catch(record).finally(tally.span().close);
    } catch (error) {
      const lacksAwait = /equal$/i.test(name) && isPromise(values[0]) && !isPromise(values[1]);
      if (!lacksAwait || !orders.mayBeAsync || orders.code === null) return record(error);
      return tally.fail(new Finding("unchecked", "The check needs an await: it compares a promise with a value"));
    }
  };

  function countingCopy(original) {
    const copy = typeof original === "function" ? counting("ok", original) : {};
    for (const [name, member] of Object.entries(original)) {
      copy[name] = /^[a-z]/.test(name) && typeof member === "function" ? counting(name, member) : member;
    }
    return new Proxy(copy, {
      get(target, name) {
        if (name === "default") return target;
        if (name in target || typeof name === "symbol" || name === "then") return target[name];
        const error = new TypeError(`node:assert has no ${name}`);
        tally.fail(error, { isOwn: true });
        throw error;
      },
    });
  }
  const assert = countingCopy(realAssert);
  assert.strict = countingCopy(realAssert.strict);
  assert.strict.strict = assert.strict;

  function holds(value, ...message) {
    tally.count();
    if (!truth(value)) tally.fail(new AssertionError({ message: format(...message), operator: "console.assert" }));
  }

  function example(source, actual, expected) {
    tally.count();
    tally.seen = { source, value: actual };
    if (!sameAsExample(actual, expected)) throw new AssertionError({ actual, expected, operator: "equal" });
  }

  return { assert, countingCopy, example, holds, truth };
};
