// What a job's state is called. Only the verdict `verified` says that the user's checks passed on this node.

import { spaced } from "./format.js";

const STATUSES = {
  queued: { text: "Queued" },
  running: { text: "Running", tone: "info busy" },
  cancelling: { text: "Cancelling", tone: "warn busy" },
  waiting_human: { text: "Needs you", tone: "warn" },
  succeeded: { text: "Done", tone: "info" },
  failed: { text: "Failed", tone: "bad" },
  cancelled: { text: "Cancelled" },
  dead: { text: "Dead", tone: "bad" },
};

const VERDICTS = {
  verified: { text: "Verified", tone: "good" },
  ran: { text: "Ran, no checks", tone: "warn" },
  failed: { text: "Failed", tone: "bad" },
  unchecked: { text: "Unchecked", tone: "warn" },
};

// On a repository the tests did run, but they do not show that the change is right.
const UNPROVEN = { text: "Ran, not proven", tone: "warn" };

// These escalations follow no failure.
const ESCALATIONS = { second_opinion: "Asked for a second opinion", edge_skipped: "Skipped the small model" };

export const escalationOf = ({ reason }) => ESCALATIONS[reason] ?? "Escalated";
export const hasEnded = ({ status }) => ["succeeded", "failed", "cancelled", "dead"].includes(status);

/** A batch's task goes by the id that its user gave it. */
export function titleOf({ kind, summary, task_id: id = null }) {
  if (kind === "review") return `Review of ${summary}`;
  return (id === null ? "" : `${id}: `) + (summary || `Untitled ${kind}`);
}

export function stateOf({ kind, status, verdict, paused }) {
  if (paused && status === "queued") return { text: "Paused", tone: "warn" };
  const isJudged = ["solve", "fix", "review"].includes(kind) && ["succeeded", "failed"].includes(status);
  if (isJudged && verdict === "ran" && kind !== "solve") return UNPROVEN;
  return (isJudged && VERDICTS[verdict]) || STATUSES[status] || { text: spaced(status) };
}

export function originOf({ kind, origin }) {
  if (kind === "subtask") return `for ${origin}`;
  const places = { command: "the command line", api: "the API", editor: "an editor", dashboard: "the dashboard" };
  return `from ${places[origin] ?? origin}`;
}
