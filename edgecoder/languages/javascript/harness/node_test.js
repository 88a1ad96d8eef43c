// Node's own test runner, watched from outside: each test's body runs as a check, and a reporter hears the results.
"use strict";
const { show } = require("./explain.js");

const HOOKS = ["before", "after", "beforeEach", "afterEach"];

// `starting` is told of each test as it begins.
module.exports = function nodeTest(tally, { countingCopy, holds }, starting) {
  const real = () => require("node:test"); // it takes a while to load, and most checks do not use it
  const unreported = new Map(); // by name, in the order in which the runner reports them
  let suite = null;

  function hear({ type, data }) {
    if (type !== "test:pass" && type !== "test:fail") return;
    const namesakes = unreported.get(`${data.nesting} ${data.name}`) ?? [];
    const check = namesakes.shift() ?? tally.setUp; // a hook that fails is reported under the file's name
    if (check !== tally.setUp) Object.assign(check, { ended: true, skipped: Boolean(data.skip || data.todo) });
    const error = data.details?.error;
    if (type === "test:pass" || error?.failureType === "subtestsFailed") return;
    const cause = typeof error?.cause === "string" ? error : (error?.cause ?? error);
    if (!check.faults.length || check === tally.setUp) tally.fail(cause, { check });
    else for (const fault of check.faults) delete fault.excuse;
  }
  process[Symbol.for("edgecoder.reporter")] = async function* (events) {
    for await (const event of events) hear(event);
  };

  function watchContext(context, check) {
    if (context?.test) context.test = registrar(context.test.bind(context), { parent: check });
    const { get } = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(context ?? {}), "assert") ?? {};
    if (get) Object.defineProperty(context, "assert", { get: () => countingCopy(get.call(context)) });
  }

  function asCheck(check, body, isSuite) {
    function run(...values) {
      if (!isSuite) starting(check);
      watchContext(values[0], check);
      const outer = suite;
      suite = isSuite ? check : suite;
      try {
        return tally.within(check, () => {
          const value = body.length === 1 && takesOnlyDone(body) ? body(values[1]) : body.apply(this, values);
          if (value === false && !check.assertions) holds(value, "the test returned false");
          return value;
        });
      } catch (error) {
        tally.fail(error, { check });
        throw error;
      } finally {
        suite = outer;
      }
    }
    // The runner passes `done` only to a function that declares a second parameter.
    return Object.defineProperty(run, "length", { value: takesOnlyDone(body) ? 2 : body.length });
  }

  // Mocha's habit, which Node would answer by passing the context.
  const takesOnlyDone = (body) => /^[^(=]*\(?\s*done\s*(\)|=>)/.test(body.toString());

  function registrar(register, { parent, isSuite = false }, settings = {}) {
    return (...values) => {
      const body = values.find((value) => typeof value === "function");
      const name = (typeof values[0] === "string" && values[0]) || body?.name || "<anonymous>";
      // `only` would leave the other tests out, and the user gave all of them.
      const options = { ...values.find((value) => value && typeof value === "object"), ...settings, only: undefined };
      if (!body) options.todo = true;
      const above = parent ?? (tally.current.nesting === undefined ? suite : tally.current);
      const check = tally.add(`test ${show(name)}`, {
        parent: above,
        nesting: above ? above.nesting + 1 : 0,
        isTest: !isSuite,
        isListed: isSuite ? Boolean(options.skip) : !above?.isTest,
        skipped: Boolean(options.skip || options.todo),
      });
      const key = `${check.nesting} ${name}`;
      if (!unreported.has(key)) unreported.set(key, []);
      unreported.get(key).push(check);
      return register(name, options, body && asCheck(check, body, isSuite));
    };
  }

  function withVariants(name, isSuite) {
    const variant = (settings) => registrar((...values) => real()[name](...values), { isSuite }, settings);
    return Object.assign(variant(), { skip: variant({ skip: true }), todo: variant({ todo: true }), only: variant() });
  }
  const [test, describe] = [withVariants("it", false), withVariants("describe", true)];
  const names = { test, it: test, describe, suite: describe };
  for (const name of HOOKS) names[name] = (...values) => real()[name](...values);
  Object.assign(test, names, { default: test });
  const module = new Proxy(test, { get: (own, name) => (name in own ? own[name] : real()[name]) });
  return { names, module };
};
