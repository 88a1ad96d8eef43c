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
  const failed = (job.tasks.failed ?? 0) + (job.tasks.dead ?? 0);
  return `${number(ended)} of ${counted(total, "task")} ended${failed ? `, ${number(failed)} failed` : ""}`;
}

export function jobRow(job, isOpen = false) {
  const facts = dotted(
    timeOf(job.created),
    job.kind === "subtask" && named(originOf(job)),
    job.tasks && batchNote(job),
    job.escalated && html("span", { class: "coordinator tinted" }, "escalated"),
    job.disputed && html("span", { class: "warn tinted" }, "disputed"),
    job.dismissed && "dismissed",
  );
  return html(
    "li",
    { "data-key": job.id },
    html(
      "a",
      { class: "job-row", href: linkTo(job.id), "aria-current": isOpen && "true" },
      html("span", { class: "summary clip" }, titleOf(job)),
      html("span", { class: "hint" }, facts),
      badge(stateOf(job)),
    ),
  );
}
