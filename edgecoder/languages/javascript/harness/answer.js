// Loads the answer with Node's own loader, from a file that holds the very text that the user will get.
"use strict";
const { rmSync, writeFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { compileFunction } = require("node:vm");
const { Finding } = require("./explain.js");

const DECLARED = "_edgecoderDeclared";
const OWNERS = [globalThis, Object, Array, String, Number, Boolean, JSON, Math, Map, Set, Promise, RegExp, Date];
OWNERS.push(Function, Reflect, Error, require("node:assert"), require("node:assert").strict, require("node:util"));
const HOLDERS = [...OWNERS, ...OWNERS.map((owner) => owner.prototype ?? {})];

function builtIns() {
  return HOLDERS.flatMap((owner) => [
    ...Object.entries(Object.getOwnPropertyDescriptors(owner))
      .filter(([, { value }]) => Object(value) === value)
      .map(([name, { value }]) => ({ owner, name, value })),
    { owner, name: "toJSON", value: owner.toJSON },
  ]);
}

// As in Node itself, a file is a module if it cannot be read as CommonJS.
function isCommonJS(code) {
  try {
    compileFunction(code.replace(/^#!/, "//"), ["exports", "require", "module", "__filename", "__dirname"]);
    return true;
  } catch (error) {
    if (/import|export|await|already been declared/.test(error.message) || /\bawait\b/.test(code)) return false;
    throw error;
  }
}

function save(code, after = () => "") {
  const isScript = isCommonJS(code);
  const file = resolve(isScript ? "solution.cjs" : "solution.mjs");
  writeFileSync(file, code + after(isScript));
  return { file, isScript };
}

const member = (holder, name) => (Object.keys(Object(holder)).includes(name) ? holder[name] : undefined);

// Checks may use names that the answer does not export, so a line below its last hands them out.
async function load(code, targets, reliedOn) {
  const found = `{ ${targets.map((name) => `${name}: typeof ${name} === "undefined" ? undefined : ${name}`)} }`;
  const lastLine = (isScript) => `\n;${isScript ? "module." : "export const "}${DECLARED} = ${found};`;
  const { file, isScript } = save(code, lastLine);
  const exported = isScript ? require(file) : await import(pathToFileURL(file));
  const declared = (isScript ? require.cache[file] : exported)[DECLARED] ?? {};
  rmSync(file, { force: true });
  const whole = isScript ? exported : exported.default;
  const answer = {};
  for (const name of targets) {
    const builtIn = reliedOn.find((entry) => entry.owner === globalThis && entry.name === name)?.value;
    const own = declared[name] === builtIn ? undefined : declared[name];
    const sole = typeof whole === "function" && targets.length === 1 ? whole : undefined;
    // What is exported comes first, since that is what the user's program will get.
    answer[name] = [member(exported, name), member(whole, name), own, sole].find((value) => value !== undefined);
    if (answer[name] === undefined) throw new Finding("name_error", `ReferenceError: the code does not define ${name}`);
  }
  return answer;
}

// Throws if a built-in has been replaced, unless `isAllowed` accepts what stands in its place.
function requireIntact(reliedOn, isAllowed = () => false) {
  for (const { owner, name, value } of reliedOn) {
    if (owner[name] !== value && !isAllowed(owner[name])) {
      throw new Finding("error", `the code replaced the built-in ${name}, which checks rely on`);
    }
  }
}

module.exports = { builtIns, load, requireIntact, save };
