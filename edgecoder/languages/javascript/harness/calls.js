// Records the calls that the checks make, and makes other calls like them. languages/calls.py has the protocol.
"use strict";
const { format, inspect, isDeepStrictEqual, types } = require("node:util");
const vm = require("node:vm");

const MOST_RECORDED = 200;
const LONGEST = 2000; // characters of a call, or of a value
const ITEMS_TAKEN = 100; // from an iterator, which may have no end
const CALL_MS = 100;
const ALL_MS = 2000;
const NO_OUTCOME = /call stack size|Invalid (?:array|string) length|allocation failed/;
const ERRORS = [TypeError, RangeError, SyntaxError, ReferenceError, Error];
const { parse, stringify } = JSON;

const isClass = (value) => /^class\b/.test(Function.prototype.toString.call(value));

// Wraps the answer's functions, so that each call from the checks is reported.
function recorded(answer, tell) {
  const told = new Set();
  const note = (name, values) => {
    const source = `${name}(${stringify(values).slice(1, -1)})`;
    const isNew = source.length <= LONGEST && told.size < MOST_RECORDED && !told.has(source);
    if (isNew && isDeepStrictEqual(parse(stringify(values)), values)) tell({ call: source }), told.add(source);
  };
  const wrapped = (name, target) =>
    new Proxy(target, {
      apply(_, self, values) {
        try {
          note(name, values);
        } catch {} // a cycle or a BigInt is not JSON
        return Reflect.apply(target, self, values);
      },
    });
  const isFunction = (value) => typeof value === "function" && !isClass(value);
  return Object.fromEntries(
    Object.entries(answer).map(([name, value]) => [name, isFunction(value) ? wrapped(name, value) : value]),
  );
}

function tree(value) {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return ["decimal", [String(value)]];
  if (value === null || typeof value === "string" || Number.isFinite(value)) return value;
  if (Object(value) !== value || types.isDate(value) || types.isRegExp(value)) return ["text", [inspect(value)]];
  if (typeof value === "function" || value[Symbol.asyncIterator] || value.then) return ["opaque", []];
  if ((value.length ?? value.size) > LONGEST) throw new RangeError("too large");
  if (types.isSet(value)) return ["set", [...value].map(tree)];
  if (Array.isArray(value) || types.isTypedArray(value)) return ["list", Array.from(value, tree)];
  const entries = types.isMap(value) ? [...value] : Object.entries(value);
  if (!entries.length && !types.isMap(value) && value.constructor && value.constructor !== Object) return ["opaque", []];
  return ["map", entries.map((entry) => ["entry", entry.map(tree)])];
}

const written = (value) =>
  inspect(value, { depth: null, breakLength: Infinity, compact: true, maxArrayLength: null, maxStringLength: null });

function isLiteral(value) {
  try {
    return Object(value) !== value || isDeepStrictEqual(parse(stringify(value)), value);
  } catch {
    return false;
  }
}

function facet(value, subject, start = "", verb = "") {
  const described = tree(value);
  if (stringify(described).length > LONGEST) throw new RangeError("too large");
  const shown = written(value);
  let check = `assert.deepStrictEqual(${subject}, ${shown});`;
  if (Number.isFinite(value) && value !== Number(value.toFixed(6))) {
    check = `assert.ok(Math.abs(${subject} / ${value.toPrecision(9)} - 1) < 1e-6);`;
  } else if (!isLiteral(value)) {
    check = `assert.strictEqual(require("node:util").inspect(${subject}), ${stringify(inspect(value))});`;
  }
  return { value: described, shown: verb + shown, check: start + check, is_telling: value !== undefined };
}

function raised(error, subject) {
  if (NO_OUTCOME.test(error?.message)) throw error;
  const kind = ERRORS.find((each) => error instanceof each);
  const ending = kind ? `, ${kind.name});` : ");";
  const isAwaited = subject.startsWith("await");
  const check = `${isAwaited ? "await assert.rejects(async " : "assert.throws("}() => ${subject}${ending}`;
  return { value: ["raised", []], shown: `throws ${error?.name ?? written(error)}`, check };
}

// Only a script's timeout can stop a loop that never yields.
const bounded = new vm.Script("action()");
const holder = vm.createContext({});
const inTime = (action) => ((holder.action = action), bounded.runInContext(holder, { timeout: CALL_MS }));
const isLate = (error) => error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT";

function awaited(promise) {
  const late = Object.assign(new Error("late"), { code: "ERR_SCRIPT_EXECUTION_TIMEOUT" });
  return Promise.race([promise, new Promise((_, reject) => setTimeout(reject, CALL_MS, late))]);
}

function taken(iterator) {
  const items = [];
  for (const item of iterator) if (items.push(item) === ITEMS_TAKEN) break;
  return items;
}

let printed = [];

async function facets(answer, source) {
  const name = source.slice(0, source.indexOf("("));
  const text = `[${source.slice(name.length + 1, -1)}]`;
  const values = parse(text);
  let [subject, value] = [source, undefined];
  printed = [];
  try {
    value = inTime(() => answer[name](...values));
    if (value?.then) (subject = `await ${source}`), (value = await awaited(value));
    if (value?.next && value[Symbol.iterator]) {
      const whole = subject;
      subject = `[...${whole}]`;
      value = inTime(() => taken(value));
      const first = `((items) => Array.from({ length: ${ITEMS_TAKEN} }, () => items.next().value))(${whole})`;
      if (value.length === ITEMS_TAKEN) subject = first;
    }
  } catch (error) {
    if (isLate(error)) throw error;
    return { returned: raised(error, subject) };
  }
  const found = { returned: facet(value, subject) };
  if (value !== undefined) return found;
  // Its work may be to change an argument, or to print.
  const [first, ...rest] = parse(text);
  if (values.length) {
    const call = subject.replace(source, () => `${name}(${["given", ...rest.map((each) => stringify(each))].join(", ")})`);
    found.changed = facet(values[0], "given", `{ const given = ${stringify(first)}; ${call}; `, "leaves ");
    found.changed.check += " }";
    found.changed.is_telling = !isDeepStrictEqual(first, values[0]);
  }
  if (stringify(printed).length < LONGEST / 2) {
    const swap = 'console.log = (...parts) => lines.push(require("node:util").format(...parts));';
    const start = `{ const lines = [], log = console.log; ${swap} ${subject}; console.log = log; `;
    found.printed = { ...facet(printed, "lines", start, "prints "), is_telling: printed.length > 0 };
    found.printed.check += " }";
  }
  return found;
}

async function makeCalls(answer, calls, tell) {
  for (const name of ["info", "debug", "warn", "error", "trace", "table", "dir"]) console[name] = () => {};
  console.log = (...parts) => printed.length < LONGEST && printed.push(format(...parts));
  process.stdout.write = process.stderr.write = () => true;
  const deadline = performance.now() + ALL_MS;
  const tried = (source) => facets(answer, source).catch(() => null); // it hung, or its value is too large
  // Printing is left out, since a cache or a timer changes what a function says of its work.
  const values = ({ returned, changed }) => stringify([returned.value, changed?.value]);
  for (const [index, source] of calls.entries()) {
    const first = await tried(source);
    const second = first && (await tried(source));
    if (second) {
      if (values(first) !== values(second)) return tell({ is_unstable: true });
      if (first.printed?.shown !== second.printed?.shown) delete first.printed;
      tell({ index, facets: first });
    }
    if (performance.now() > deadline) return;
  }
}

module.exports = { makeCalls, recorded };
