// One attempt in a timeline.

import { html } from "./dom.js";
import { counted, dotted, duration, spaced } from "./format.js";
import { textBlock } from "./text-block.js";
import { badge, disclosure, named } from "./widgets.js";

const LONGEST_FAILURE = 300;
const RERUNS = { recheck: "Run again on this node", assemble: "Assembled on this node" };
const STEPS = { generate: "new answer", resample: "fresh try", repair: "repair" };

function outcomeOf({ outcome, checks }, isPeersWord, isChange) {
  if (outcome === "unchecked") return { text: "unchecked", tone: "warn" };
  if (outcome !== "passed") return { text: spaced(outcome), tone: outcome === "duplicate" ? "" : "bad" };
  if (isPeersWord) return { text: "peer reports a pass", tone: "info" };
  return checks.total || isChange ? { text: "passed", tone: "good" } : { text: "ran, no checks", tone: "warn" };
}

export function attemptEntry(attempt, { number, isPeersWord, isChange, language }) {
  const { node, model, step, code, detail, checks, seconds, part } = attempt;
  const outcome = outcomeOf(attempt, isPeersWord, isChange);
  const title = RERUNS[step] ?? `Attempt ${number}`;
  const facts = dotted(
    !RERUNS[step] && named(node),
    STEPS[step],
    checks.total && `${checks.passed} of ${counted(checks.total, "check")}`,
    duration(seconds),
  );
  const isCut = detail.length > LONGEST_FAILURE;
  const more = () => [
    code && textBlock(`Code by ${model}`, code, language),
    isCut && textBlock("The whole failure", detail),
  ];
  return {
    tone: outcome.tone,
    head: [
      html("strong", {}, title, part && [" for ", named(part)]),
      " ",
      badge(outcome),
      " ",
      html("span", { class: "hint" }, facts),
    ],
    body: [
      detail && html("p", { class: "failure mono" }, isCut ? `${detail.slice(0, LONGEST_FAILURE)}…` : detail),
      (code || isCut) && disclosure(code ? "Code" : "The whole failure", more),
    ],
  };
}
