// A job on a repository: its question, its diff, findings and gates, or its answer and citations.

import { diffView } from "./diff.js";
import { html } from "./dom.js";
import { findingsList } from "./findings.js";
import { counted } from "./format.js";
import { recall, remember } from "./memory.js";
import { marked, textBlock } from "./text-block.js";
import { act, badge, named, table } from "./widgets.js";

const GATE_TONES = { passed: "good", failed: "bad", warning: "warn" };

export function gatesTable(gates) {
  const row = ({ name, status, detail }) => ({
    cells: [name, badge({ text: status, tone: GATE_TONES[status] }), detail],
  });
  return table(["Gate", "Status", "Detail"], gates.filter(({ detail }) => detail !== "not reached").map(row));
}

export function meaningOfChange({ verdict, checks, intent, diff }) {
  if (intent !== "review" && !diff && ["verified", "ran"].includes(verdict)) return "Nothing was changed.";
  return {
    verified: `${checks.passed} of ${counted(checks.total, "test")} passed in this node's sandbox.`,
    ran: "No gate failed, but your own tests do not prove it.",
    failed: intent === "review" ? "A gate failed." : "No attempt passed, so there is no branch.",
    unchecked: "The change could not be tested.",
  }[verdict];
}

export function changeParts({ id, branch, take, diff, gates, scores, findings, agent, summary }) {
  const change = diff ? diffView(diff) : null;
  const scored = Object.entries(scores).map(([name, score]) => `${name} ${score.toFixed(2)}`);
  return [
    summary && html("p", { class: "prose" }, html("strong", {}, `${agent ?? "The agent"} says: `), marked(summary)),
    findingsList(findings, change?.files ?? []),
    change?.element,
    branch && html("p", {}, "It is on the branch ", named(branch), "."),
    branch && take && textBlock("To take it", take),
    branch && textBlock("To push it", `edgecoder jobs push ${id.slice(0, 12)}`),
    gates.length > 0 && gatesTable(gates),
    scored.length > 0 && html("p", { class: "hint" }, `Scores: ${scored.join(", ")}`),
  ];
}

export function answerParts({ answer, citations }) {
  const lines = citations.map(({ path, line, text }) => `${path}:${line}: ${text}`);
  return [answer && textBlock("Answer", answer), lines.length > 0 && textBlock("Cited lines", lines.join("\n"))];
}

/** `send` gets the answer. A half-written one outlives a reload. */
export function questionForm(job, send) {
  const name = `answer.${job.id}`;
  const input = () => remember(name, answer.value);
  const answer = html("textarea", { rows: 3, required: true, input }, recall(name));
  const button = html("button", { type: "submit" }, "Answer");
  const problem = html("p", { class: "callout bad", role: "alert" });
  function submit(event) {
    event.preventDefault();
    act(button, problem, async () => {
      await send(answer.value);
      remember(name, null);
    });
  }
  const question = html("span", { class: "callout warn" }, job.question ?? job.unsettled_question);
  const label = html("label", { class: "stack" }, question, answer);
  return html("form", { class: "stack", submit }, label, html("div", { class: "row" }, button), problem);
}
