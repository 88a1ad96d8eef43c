// How a job ended: the verdict in plain words, and the code.

import { agreementParts } from "./agreement.js";
import { jobPath, post, randomKey } from "./api.js";
import { html } from "./dom.js";
import { counted, number } from "./format.js";
import { stateOf } from "./labels.js";
import { answerParts, changeParts, meaningOfChange, questionForm } from "./repository.js";
import { linkTo } from "./route.js";
import { textBlock } from "./text-block.js";
import { act, disclosure, named, withCommands } from "./widgets.js";

const FEW_CHECKS = 3;

function meaningOf({ verdict, checks, code }) {
  if (!code) return "No model gave any code.";
  const passed = `${checks.passed} of ${counted(checks.total, "check")} passed`;
  const caution = checks.total < FEW_CHECKS ? " So few checks are weak evidence: read the code." : "";
  return {
    verified: `${passed} in this node's sandbox.${caution}`,
    ran: "It ran cleanly, but you gave no checks, so it may be wrong.",
    failed: checks.total ? `No attempt passed. For the best one, ${passed}.` : "No attempt ran cleanly.",
    unchecked: "This code could not be checked.",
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
  const { text, tone } = stateOf({ kind: isChange ? "fix" : "solve", status: "succeeded", verdict: result.verdict });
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

function openJob(job) {
  location.hash = linkTo(job.id);
}

/**
 * Show in `element` how a job ended, or the question that it asks. `job` is as GET /v1/jobs/ID gives it.
 * `onContinued` gets the job that settling a dispute starts, and `onAnswered` this job once it has an answer.
 * With `onPick`, the caller settles a dispute itself, and is given the chosen check.
 */
export function showResult(element, job, { onContinued = openJob, onAnswered = () => {}, onPick = null } = {}) {
  const problem = html("p", { class: "callout bad", role: "alert" });
  // Each button keeps one key, so that a second click after a lost reply makes no second job.
  function settleWith(check) {
    const headers = { "Idempotency-Key": randomKey() };
    const settle = async () => onContinued(await post(jobPath(job.id, "/continue"), { tests: [check] }, headers));
    return ({ currentTarget }) => act(currentTarget, problem, onPick ? () => onPick(check) : settle);
  }
  const send = async (answer) => onAnswered(await post(jobPath(job.id, "/answer"), { answer }));
  const parts = [
    job.error && html("p", { class: "callout bad" }, withCommands(job.error)),
    job.status === "dead" && html("p", { class: "hint" }, "It will not run again until you retry it."),
    ...(job.result ? resultParts(job.result, settleWith) : []),
    (job.question || job.unsettled_question) && questionForm(job, send),
  ].filter(Boolean);
  element.replaceChildren(...(parts.length ? [html("div", { class: "stack outcome" }, parts, problem)] : []));
}
