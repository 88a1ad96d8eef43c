// One job, as a line in a list.

import { html } from "./dom.js";
import { counted, dotted, number } from "./format.js";
import { hasEnded, originOf, stateOf, titleOf } from "./labels.js";
import { linkTo } from "./route.js";
import { badge, named, timeOf } from "./widgets.js";

export function progressOf({ tasks }) {
  const counts = Object.entries(tasks);
  const sum = (entries) => entries.reduce((total, [, count]) => total + count, 0);
  return { ended: sum(counts.filter(([status]) => hasEnded({ status }))), total: sum(counts) };
}

function batchNote(job) {
  const { ended, total } = progressOf(job);
  return `${number(ended)} of ${counted(total, "task")} ended`;
}

export function jobRow(job, isOpen = false) {
  const facts = dotted(
    timeOf(job.created),
    job.kind === "subtask" && named(originOf(job)),
    job.tasks && batchNote(job),
    job.escalated && html("span", { class: "coordinator tinted" }, "escalated"),
  );
  return html(
    "li",
    { "data-key": job.id },
    html(
      "a",
      { class: "job-row", href: linkTo(job.id), "aria-current": isOpen && "true" },
      html("span", { class: "summary clip" }, titleOf(job)),
      html("span", { class: "hint clip" }, facts),
      badge(stateOf(job)),
    ),
  );
}
