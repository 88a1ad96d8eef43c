// Runs an answer that has no checks as a program, with no arguments and no input, and says what its ending means.
"use strict";
const { runMain } = require("node:module");
const { save } = require("./answer.js");
const { Finding, explain } = require("./explain.js");

const READS_INPUT = /\bstdin\b|readFileSync\(\s*0|process\.env\b/;
const ASKS = /usage|required|missing|provide|specify|supply|expect(?:ed|s)\b|argument|no input|please/i;
const IS_BUG = /ReferenceError|is not defined|is not a (?:function|constructor)|before initialization|of null/;
const NAMES_NODES_ERROR = /\b(?:Type|Syntax|Range)Error\b|Received|Cannot read properties/;
const LACKS_VALUE = /undefined|end of JSON|NaN|Invalid array length/;

// Returns a function that takes the exit status and the uncaught errors, and gives what went wrong, if anything did.
module.exports = function runProgram(code) {
  const { file } = save(code);
  let wantsInput = READS_INPUT.test(code);
  let printed = "";
  for (const stream of [process.stdout, process.stderr]) {
    const { write } = stream;
    stream.write = (text, ...rest) => ((printed = (printed + text).slice(-2000)), write.call(stream, text, ...rest));
  }
  let argv = [process.execPath, file];
  const get = () => ((wantsInput = true), argv);
  Object.defineProperty(process, "argv", { get, set: (value) => (argv = value) });
  process.nextTick(runMain, file);

  return (status, errors) => {
    if (!status && !errors.length) return null;
    const [error] = errors;
    const lastWords = printed.trim().split("\n").findLast((line) => !/^\s+at |^\W*$/.test(line)) ?? "";
    const said = errors.length ? explain(error, { code })[1] : `it exited with status ${status}: ${lastWords}`;
    const failure = errors.length ? error : new Finding("error", said.replace(/: $/, ""));
    const message = errors.length ? String(error?.message ?? error) : printed;
    const doubt = new Finding("unchecked", `The program may need an argument, input or a file. Given none, ${said}`);
    if (/\bENOENT\b/.test(message)) return doubt;
    if (!wantsInput || IS_BUG.test(message)) return failure;
    const isNodes = errors.length ? error?.constructor !== Error : NAMES_NODES_ERROR.test(message);
    if (isNodes) return LACKS_VALUE.test(message) ? doubt : failure;
    return ASKS.test(message) ? null : doubt;
  };
};
