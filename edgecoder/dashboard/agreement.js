// How a job's answers compare, and the buttons that settle a dispute.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { marked } from "./text-block.js";

function sentenceOf({ status, answers, models, inputs }) {
  const compared = `${counted(answers, "answer")} from ${counted(models, "model")}`;
  if (status === "agreed") return `${compared} agree on ${counted(inputs, "input")} beyond the checks.`;
  if (status === "disputed") return `${compared} pass the checks, but differ on other inputs.`;
  return answers > 0 && "There is no second opinion on this answer.";
}

function disputeOf({ call, outcomes, checks }, settleWith) {
  const choice = (outcome, at) =>
    html(
      "li",
      {},
      html("button", { type: "button", class: "mono", click: settleWith(checks[at]) }, marked(outcome)),
      at === 0 && html("span", { class: "hint" }, "this answer"),
      html("code", { class: "hint" }, marked(checks[at])),
    );
  const question = html("legend", {}, "What should ", html("code", {}, marked(call)), " give?");
  return html("fieldset", { class: "dispute" }, question, html("ul", { class: "stack" }, outcomes.map(choice)));
}

/** `settleWith(check)` gives a button's listener. Results from before answers were compared have no agreement. */
export function agreementParts(agreement, settleWith) {
  const sentence = agreement && sentenceOf(agreement);
  if (!sentence) return [];
  if (agreement.status !== "disputed") return [html("p", { class: "hint agreement" }, sentence)];
  const advice = agreement.disputes.length > 0 && " Pick the right outcome, and it becomes a check in a new job.";
  return [
    html("p", { class: "callout warn agreement" }, html("strong", {}, "Disputed. "), sentence, advice),
    ...agreement.disputes.map((dispute) => disputeOf(dispute, settleWith)),
  ];
}
