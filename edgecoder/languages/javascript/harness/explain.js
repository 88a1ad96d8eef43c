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
  if (line) detail += ` (line ${line}: ${code.split("\n")[line - 1]?.trim()})`;
  const isSyntax = error?.name === "SyntaxError" && !label;
  return [isSyntax ? "syntax_error" : (OUTCOMES[error?.name] ?? "error"), detail + where];
}

module.exports = { Finding, explain, lineInAnswer, show };
