// What left this machine: each piece of a job, and the totals for plain editor traffic.

import { byId, html, update } from "./dom.js";
import { bytes, counted } from "./format.js";
import { linkTo } from "./route.js";
import { secretsNote } from "./sent.js";
import { empty, named, table, timeOf } from "./widgets.js";

function sentRow({ seq, at, job, node, model, secrets, bytes: size }) {
  const link = html("a", { href: linkTo(job, seq) }, "Exact text");
  return { key: seq, cells: [timeOf(at), named(node), named(model), bytes(size), secretsNote(secrets), link] };
}

function editorLine({ node, requests, bytes: size }) {
  return html("li", {}, `${counted(requests, "request")} (${bytes(size)}) to `, named(node));
}

export function showOutbound({ sent, editor }) {
  const headings = ["When", "To", "Model", "Size", "Secrets", "Content"];
  const advice = "When a task goes to a peer, the exact text that it got is kept here.";
  update(
    byId("outbound-list"),
    sent.length
      ? html("div", { class: "scroll", "data-key": "sent" }, table(headings, sent.map(sentRow)))
      : empty("No job on record was sent to a peer", advice),
    editor.length > 0 && [
      html("h3", {}, `Editor traffic, ${byId("range").selectedOptions[0].text.toLowerCase()}`),
      html("ul", {}, editor.map(editorLine)),
      html("p", { class: "hint" }, "Only counts are kept of chats and completions, never their text."),
    ],
  );
}
