// An agent's steps, as entries of a timeline.

import { html } from "./dom.js";
import { marked, textBlock } from "./text-block.js";
import { disclosure, named } from "./widgets.js";

const LONGEST_LINE = 160;

const shortened = (text) => (text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function callView({ name, arguments: given }, result) {
  const subject = asText(given.command ?? given.pattern ?? given.path ?? "");
  const summary = html("span", { class: "mono" }, marked(shortened(`${name} ${subject}`)));
  const parts = () => Object.entries(given).map(([label, value]) => textBlock(label, asText(value)));
  return disclosure(summary, () => [parts(), textBlock("Result", result ?? "")]);
}

/** One step of the built-in agent: what its model said, and each call with its result. */
export function stepEntry({ number, source, reply, results }) {
  const said = reply.content.trim();
  const model = html("span", { class: "hint" }, named(source.model));
  return {
    tone: source.tier,
    head: [html("strong", {}, `Step ${number}`), " ", model],
    body: [
      said && html("p", { class: "prose" }, marked(shortened(said))),
      said.length > LONGEST_LINE && disclosure("All that it said", () => textBlock("Reply", said)),
      reply.calls.map((call, at) => callView(call, results[at])),
    ],
  };
}

/** An outside agent's steps are notices that begin with its name. The node's own begin with a capital. */
export function agentLineIn(notice) {
  const [, agent, text] = /^([a-z][a-z0-9-]*): (.*)$/s.exec(notice) ?? [];
  return agent ? { agent, item: html("li", {}, marked(text)) } : null;
}

export function agentEntry({ agent, item }) {
  const lines = html("ol", { class: "agent-lines mono", tabindex: 0, "aria-label": `Steps of ${agent}` }, item);
  return { tone: "info", head: html("strong", {}, named(agent)), body: lines };
}

/** The built-in agent announces a step while it makes it. The step's own entry then replaces these notices. */
export const isPartOfStep = (notice, { source }) => notice.startsWith("  ") || notice.startsWith(`${source.model}: `);
