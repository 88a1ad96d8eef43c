// Turns an error into the outcome and the detail that the user and the model are shown.
"use strict";
const { inspect } = require("node:util");

const OUTCOMES = { ReferenceError: "name_error" };
const BRIEF = { breakLength: Infinity, maxArrayLength: 20, maxStringLength: 120 };
// A promise carries the harness's own notes, which would be shown with it.
const show = (value) => (value instanceof Promise ? "a promise" : inspect(value, BRIEF));
const lineInAnswer = (error) => Number(String(error?.stack).match(/solution\.[cm]js:(\d+)/)?.[1]);

// A finding of the harness's own, which needs no explaining.
class Finding {
  constructor(outcome, message) {
    Object.assign(this, { outcome, message });
  }
}

// Tells a crash in the answer from an error that it meant to throw. A TypeError may be either, unless the answer
// met it while building another error.
function isSlip(error, { code, namedErrors }) {
  const [, line, column] = String(error?.stack).match(/\n +at .*/)?.[0].match(/solution\.[cm]js:(\d+):(\d+)/) ?? [];
  if (!line || namedErrors.includes(error.name) || code.includes(error.name)) return false;
  const before = code.split("\n")[line - 1]?.slice(0, column - 1) ?? "";
  return error.name === "ReferenceError" || (error.name === "TypeError" && /\bthrow\b[^;}]*$/.test(before));
}

// `seen` is the last call of the answer that returned.
function explain(error, { label, seen, code }) {
  const where = label ? `, in: ${label}` : "";
  if (error instanceof Finding) return [error.outcome, error.message + where];
  const line = lineInAnswer(error);
  if (error?.code === "ERR_ASSERTION" && !line) {
    const call = seen ? `${seen.source} returned ${show(seen.value)}` : "";
    if (!/^(deep|strict)?(Strict)?equal$/i.test(error.operator)) {
      const said = error.generatedMessage ? "" : error.message.split("\n")[0];
      return ["wrong_answer", [`${label || "an assertion"} failed`, call, said].filter(Boolean).join(": ")];
    }
    const isSeen = seen && Object.is(seen.value, error.actual);
    const got = isSeen ? call : `${label || "an assertion"}: got ${show(error.actual)}`;
    return ["wrong_answer", `${got}, expected ${show(error.expected)}`];
  }
  let detail = error instanceof Error ? `${error.name}: ${error.message.split("\n")[0]}` : `threw ${show(error)}`;
  detail = detail.replaceAll(/_edgecoder\.\w+\(\.\.\.\)/g, "(...)");
  if (line) detail += ` (line ${line}: ${code.split("\n")[line - 1]?.trim()})`;
  const isSyntax = error?.name === "SyntaxError" && !label;
  return [isSyntax ? "syntax_error" : (OUTCOMES[error?.name] ?? "error"), detail + where];
}

module.exports = { Finding, explain, isSlip, lineInAnswer, show };
