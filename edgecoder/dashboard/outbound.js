// What left this machine: each piece of a job, and the totals for plain editor traffic.

import { get } from "./api.js";
import { coalesced } from "./coalesce.js";
import { byId, html, update } from "./dom.js";
import { bytes, counted } from "./format.js";
import { linkTo } from "./route.js";
import { secretsNote } from "./sent.js";
import { act, empty, named, showProblem, table, timeOf } from "./widgets.js";

const [receiver, search, more, problem] = ["sent-to", "sent-task", "older-sends", "outbound-problem"].map(byId);

let snapshot = null;
let shown = { sent: [], has_more: false, filter: "" };

const filter = () => new URLSearchParams({ node: receiver.value, task: search.value.trim() }).toString();
const isFiltered = () => Boolean(receiver.value || search.value.trim());

function sentRow({ seq, at, job, summary, node, model, secrets, bytes: size }) {
  const link = html("a", { href: linkTo(job, seq) }, "Exact text");
  const task = html("bdi", {}, summary ?? "A job that has expired");
  return { key: seq, cells: [timeOf(at), task, named(node), named(model), bytes(size), secretsNote(secrets), link] };
}

function editorLine({ node, requests, bytes: size }) {
  return html("li", {}, `${counted(requests, "request")} (${bytes(size)}) to `, named(node));
}

function draw() {
  const { editor, range, receivers } = snapshot;
  const headings = ["When", "Task", "To", "Model", "Size", "Secrets", "Content"];
  const nothing = isFiltered()
    ? empty("Nothing matches", "Try another node, or fewer words.")
    : empty("No job on record was sent to a peer", "When a task goes to a peer, the exact text is kept here.");
  const options = receivers.map((name) => html("option", { value: name, "data-key": name }, name));
  update(receiver, html("option", { value: "" }, "To any node"), options);
  byId("outbound-filter").hidden = !receivers.length && !isFiltered();
  const rows = html("div", { class: "scroll", "data-key": "sent" }, table(headings, shown.sent.map(sentRow)));
  update(byId("outbound-list"), shown.sent.length ? rows : nothing);
  more.hidden = !shown.has_more;
  update(
    byId("editor-traffic"),
    editor.length > 0 && [
      html("h3", {}, `Editor traffic, last ${range}`),
      html("ul", {}, editor.map(editorLine)),
      html("p", { class: "hint" }, "Only counts are kept of chats and completions, never their text."),
    ],
  );
}

/** The older rows that the user has asked for stay, if they follow on from the newest without a gap. */
async function showNewest() {
  const asked = filter();
  const newest = isFiltered() ? await get(`/v1/dashboard/sent?${asked}`) : snapshot;
  const joint = shown.sent.findIndex(({ seq }) => seq === newest.sent.at(-1)?.seq);
  const older = asked === shown.filter && newest.has_more && joint >= 0 ? shown.sent.slice(joint + 1) : [];
  const hasMore = older.length ? shown.has_more : newest.has_more;
  shown = { sent: [...newest.sent, ...older], has_more: hasMore, filter: asked };
  draw();
}

const refresh = coalesced(() => showNewest().catch((error) => showProblem(problem, error)));

async function showOlder() {
  const [asked, last] = [shown.filter, shown.sent.at(-1).seq];
  const page = await get(`/v1/dashboard/sent?${asked}&before=${last}`);
  if (asked !== shown.filter || last !== shown.sent.at(-1)?.seq) return;
  const firstOlder = shown.sent.length;
  shown = { ...page, sent: [...shown.sent, ...page.sent], filter: asked };
  draw();
  byId("outbound-list").querySelectorAll("a")[firstOlder]?.focus();
}

export function showOutbound(outbound) {
  snapshot = outbound;
  refresh();
}

export function startOutbound() {
  byId("outbound-filter").addEventListener("input", refresh);
  more.addEventListener("click", () => act(more, problem, showOlder));
}
