// A job on a repository: its question, its diff and gates, or its answer and citations.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { textBlock } from "./text-block.js";
import { act, badge, named, table } from "./widgets.js";

const GATE_TONES = { passed: "good", failed: "bad", warning: "warn" };

export function gatesTable(gates) {
  const row = ({ name, status, detail }) => ({
    cells: [name, badge({ text: status, tone: GATE_TONES[status] }), detail],
  });
  return table(["Gate", "Status", "Detail"], gates.filter(({ detail }) => detail !== "not reached").map(row));
}

export function meaningOfChange({ verdict, checks, intent }) {
  return {
    verified: `${checks.passed} of ${counted(checks.total, "test")} passed in this node's sandbox.`,
    ran: "No gate failed, but your own tests do not prove it.",
    failed: intent === "review" ? "A gate failed." : "No attempt passed, so there is no branch.",
    unchecked: "The change could not be tested.",
  }[verdict];
}

export function changeParts({ id, branch, take, diff, gates, scores }) {
  const scored = Object.entries(scores).map(([name, score]) => `${name} ${score.toFixed(2)}`);
  return [
    branch && html("p", {}, "It is on the branch ", named(branch), ". To take it: ", html("code", {}, take)),
    branch && html("p", {}, "To push it: ", html("code", {}, `edgecoder jobs push ${id.slice(0, 12)}`)),
    diff && textBlock("Diff", diff, "diff"),
    gates.length > 0 && gatesTable(gates),
    scored.length > 0 && html("p", { class: "hint" }, `Scores: ${scored.join(", ")}`),
  ];
}

export function answerParts({ answer, citations }) {
  const lines = citations.map(({ path, line, text }) => `${path}:${line}: ${text}`);
  return [answer && textBlock("Answer", answer), lines.length > 0 && textBlock("Cited lines", lines.join("\n"))];
}

export function questionForm(question, problem, send) {
  const answer = html("textarea", { id: "answer", rows: 3, required: true });
  const button = html("button", { type: "submit" }, "Answer");
  function submit(event) {
    event.preventDefault();
    act(button, problem, () => send(answer.value));
  }
  const label = html("label", { for: "answer", class: "callout warn" }, question);
  return html("form", { class: "stack", submit }, label, answer, html("div", { class: "row" }, button));
}
