// The list of jobs, with those that need attention first.

import { listJobs } from "./api.js";
import { byId, html, update } from "./dom.js";
import { dotted, number } from "./format.js";
import { jobRow } from "./job-row.js";
import { hasEnded } from "./labels.js";
import { act, empty } from "./widgets.js";

const PAGE = 30; // also the most that a snapshot lists in one group

let snapshot = null;
let openId = null;
// Once the user asks for older jobs, every ended job is kept here, so that no gap opens as the snapshot moves on.
let history = null;

function group(title, jobs, tone = "") {
  if (!jobs.length) return null;
  const rows = html("ul", { "aria-label": title }, jobs.map((job) => jobRow(job, job.id === openId)));
  return html("div", { "data-key": title }, html("h3", { class: `tinted ${tone}` }, title), rows);
}

function olderJobs() {
  const live = new Set([...snapshot.attention, ...snapshot.active, ...snapshot.recent].map((job) => job.id));
  const known = [...(history?.jobs.values() ?? [])];
  return known.filter((job) => !live.has(job.id)).sort((one, other) => other.created - one.created);
}

function draw() {
  if (!snapshot) return;
  const { attention, active, recent, counts } = snapshot;
  const groups = [
    group("Needs attention", attention, "bad"),
    group("In progress", active),
    group("Recent", recent),
    group("Older", olderJobs()),
  ];
  const advice = ["Submit a task above, or run ", html("code", {}, "edgecoder solve"), "."];
  update(byId("job-list"), groups.some(Boolean) ? groups : empty("No jobs yet", advice));
  const tally = ["running", "queued", "dead"].map((status) => counts[status] && `${number(counts[status])} ${status}`);
  update(byId("job-counts"), dotted(...tally));
  const mayBeMore = history ? !history.isComplete : [attention, active, recent].some((jobs) => jobs.length >= PAGE);
  byId("older-jobs").hidden = !mayBeMore;
}

async function loadOlder() {
  history ??= { jobs: new Map(), before: null, isComplete: false };
  const shown = olderJobs().length;
  while (!history.isComplete && olderJobs().length === shown) {
    const page = await listJobs({ limit: PAGE * 2, ...(history.before && { before: history.before }) });
    for (const job of page) if (!job.parent) history.jobs.set(job.id, { ...job, result: null });
    history.before = page.at(-1)?.id;
    history.isComplete = page.length < PAGE * 2;
  }
  draw();
  byId("job-list").querySelectorAll('[data-key="Older"] a')[shown]?.focus();
}

export function showJobs(jobs) {
  snapshot = jobs;
  for (const job of [...jobs.attention, ...jobs.active, ...jobs.recent]) {
    if (hasEnded(job)) history?.jobs.set(job.id, job);
    else history?.jobs.delete(job.id);
  }
  draw();
}

export function markOpenJob(id) {
  openId = id;
  draw();
}

export function startJobList() {
  const button = byId("older-jobs");
  button.addEventListener("click", () => act(button, byId("jobs-problem"), loadOlder));
}
