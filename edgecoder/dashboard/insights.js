// What the ledger has to tell, and each project's notes.

import { post } from "./api.js";
import { byId, html, update } from "./dom.js";
import { counted } from "./format.js";
import { linkTo } from "./route.js";
import { addSection, onSnapshot } from "./sections.js";
import { marked } from "./text-block.js";
import { act, named, table, withCommands } from "./widgets.js";

const problem = html("p", { class: "callout bad", role: "alert" });

function deciding(label, id, accept) {
  async function decide() {
    await post(`/v1/insights/${encodeURIComponent(id)}`, { accept });
    byId("insights-title").focus();
  }
  return html("button", { type: "button", click: ({ currentTarget }) => act(currentTarget, problem, decide) }, label);
}

function insightOf({ id, kind, title, evidence, advice, jobs, lesson }) {
  const links = jobs.map((job) => html("a", { href: linkTo(job) }, job.slice(0, 8)));
  return html(
    "li",
    { class: `callout stack ${kind === "worked_well" ? "good" : "info"}`, "data-key": id },
    html("strong", {}, marked(title)),
    evidence.map((sentence) => html("p", { class: "hint" }, marked(sentence))),
    lesson && html("p", { class: "mono" }, marked(lesson)),
    html("p", {}, withCommands(advice)),
    html("div", { class: "row" }, lesson && deciding("Add to context.md", id, true), deciding("Hide", id, false), links),
  );
}

function notesOf({ project, jobs, fixes, succeeded, verified, errors }) {
  const often = errors.map(({ text, jobs: count }) => html("p", {}, marked(text), ` (${counted(count, "job")})`));
  return { key: project, cells: [named(project), jobs, `${succeeded} of ${fixes}, with ${verified} verified`, often] };
}

export function startInsights() {
  const content = html("div", { class: "stack" });
  addSection({ id: "insights", title: "Insights", before: "stats" }).append(content, problem);
  byId("insights-title").tabIndex = -1;
  byId("insights").hidden = true;
  onSnapshot("insights", ({ insights, projects }) => {
    byId("insights").hidden &&= insights.length + projects.length === 0;
    const notes = projects.length > 0 && table(["Project", "Jobs", "Fixes that succeeded", "Common errors"], projects.map(notesOf));
    update(content, html("ul", { class: "stack" }, insights.map(insightOf)), notes);
  });
}
