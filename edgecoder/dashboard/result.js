// How a job ended: the verdict in plain words, and the code.

import { agreementParts } from "./agreement.js";
import { html } from "./dom.js";
import { counted, number } from "./format.js";
import { stateOf } from "./labels.js";
import { answerParts, changeParts, meaningOfChange } from "./repository.js";
import { textBlock } from "./text-block.js";
import { disclosure, named, withCommands } from "./widgets.js";

const FEW_CHECKS = 3;

function meaningOf({ verdict, checks, code }) {
  if (!code) return "No model gave any code.";
  const passed = `${checks.passed} of ${counted(checks.total, "check")} passed`;
  const caution = checks.total < FEW_CHECKS ? " So few checks are weak evidence: read the code." : "";
  return {
    verified: `${passed} in this node's sandbox.${caution}`,
    ran: "It ran cleanly, but you gave no checks, so it may be wrong.",
    failed: checks.total ? `No attempt passed. For the best one, ${passed}.` : "No attempt ran cleanly.",
    unchecked: "This code was not run.",
  }[verdict];
}

function creditsOf({ solved_by: source, usage, intent }) {
  const written = Object.entries(usage)
    .filter(([, tokens]) => tokens.completion_tokens)
    .map(([tier, tokens]) => `${number(tokens.completion_tokens)} ${tier}`);
  return [
    source && html("p", {}, intent === "review" ? "Judged by " : "Written by ", named(source.model), " on ", named(source.node)),
    written.length > 0 && html("p", {}, `Tokens written: ${written.join(", ")}`),
  ];
}

function resultParts(result, settleWith) {
  const credits = html("div", { class: "hint" }, creditsOf(result));
  const hint = (note) => html("p", { class: "hint" }, withCommands(note));
  if (result.intent === "question") return [...answerParts(result), credits, ...result.notes.map(hint)];
  const isChange = Boolean(result.intent);
  const { text, tone } = stateOf({ kind: "solve", status: "succeeded", verdict: result.verdict });
  const label = result.verdict === "failed" ? "Best attempt" : "Answer";
  const notes = result.verdict === "verified" && !isChange ? [] : result.notes;
  const budget = `The budget for ${result.budget_ended} ran out, so this is the best attempt up to then.`;
  const meaning = (isChange ? meaningOfChange : meaningOf)(result);
  return [
    html("p", { class: `callout verdict ${tone}` }, html("strong", {}, `${text}. `), meaning),
    result.budget_ended && html("p", { class: "callout warn" }, budget),
    ...(isChange ? changeParts(result) : [result.code && textBlock(label, result.code, result.language)]),
    credits,
    ...agreementParts(result.agreement, settleWith),
    ...notes.map(hint),
    result.plan && disclosure("The plan", () => textBlock("Plan", result.plan)),
  ];
}

export function resultOf(job, settleWith) {
  const parts = [
    job.error && html("p", { class: "callout bad" }, withCommands(job.error)),
    job.status === "dead" && html("p", { class: "hint" }, "It will not run again until you retry it."),
    ...(job.result ? resultParts(job.result, settleWith) : []),
  ].filter(Boolean);
  return parts.length ? [html("h3", {}, "Result"), ...parts] : [];
}
