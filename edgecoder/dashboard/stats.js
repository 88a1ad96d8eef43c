// The charts, their table, and the alerts.

import { barChart } from "./chart.js";
import { byId, html, update } from "./dom.js";
import { compact, counted, duration, moment, number, percent, spaced } from "./format.js";
import { empty, table, withCommands } from "./widgets.js";

const ALERT_TITLES = {
  repeated_error: "Repeated error",
  token_spike: "Token spike",
  escalation_rising: "More escalations",
  storage: "Storage",
};

const share = (part, all) => (all ? part / all : null);
const solveRate = (bucket) => share(bucket.solved, bucket.solves);
const localShare = (bucket) => share(bucket.solved_locally, bucket.solved);
const tokens = (bucket) => bucket.edge_tokens + bucket.coordinator_tokens;

const CHARTS = [
  {
    title: "Solve rate",
    headline: (all) => percent(solveRate(all)),
    describe: ({ solved, solves }) => `${number(solved)} of ${counted(solves, "task")} verified or ran`,
    scale: percent,
    layers: [
      { name: "not solved", tone: "bad faint", reach: (bucket) => Math.sign(bucket.solves) },
      { name: "solved", tone: "good", reach: solveRate },
    ],
  },
  {
    title: "Solved locally",
    headline: (all) => percent(localShare(all)),
    describe: (bucket) => `${number(bucket.solved_locally)} of ${number(bucket.solved)} solved`,
    scale: percent,
    layers: [
      { name: "by a peer", tone: "coordinator faint", reach: (bucket) => Math.sign(bucket.solved) },
      { name: "here", tone: "edge", reach: localShare },
    ],
  },
  {
    title: "Tokens written, by tier",
    headline: (all) => compact(tokens(all)),
    describe: (bucket) => `${compact(bucket.edge_tokens)} edge, ${compact(bucket.coordinator_tokens)} coordinator`,
    scale: compact,
    layers: [
      { name: "coordinator", tone: "coordinator", reach: tokens },
      { name: "edge", tone: "edge", reach: (bucket) => bucket.edge_tokens },
    ],
  },
  {
    title: "Latency",
    headline: (all) => duration(all.median_seconds),
    describe: (bucket) => `median ${duration(bucket.median_seconds)}, p90 ${duration(bucket.p90_seconds)}`,
    scale: duration,
    layers: [
      { name: "p90", tone: "info faint", reach: (bucket) => bucket.p90_seconds },
      { name: "median", tone: "info", reach: (bucket) => bucket.median_seconds },
    ],
  },
];

const COLUMNS = {
  From: (bucket) => moment(bucket.at),
  Tasks: (bucket) => number(bucket.solves),
  Solved: (bucket) => number(bucket.solved),
  Locally: (bucket) => number(bucket.solved_locally),
  Escalated: (bucket) => number(bucket.escalated),
  "For a second opinion": (bucket) => number(bucket.second_opinions),
  "Edge tokens": (bucket) => number(bucket.edge_tokens),
  "Coordinator tokens": (bucket) => number(bucket.coordinator_tokens),
  Median: (bucket) => duration(bucket.median_seconds),
  "90th percentile": (bucket) => duration(bucket.p90_seconds),
};

function alertItem({ kind, text }) {
  const title = html("strong", {}, `${ALERT_TITLES[kind] ?? spaced(kind)}. `);
  return html("li", { class: `callout ${kind === "storage" ? "bad" : "warn"}` }, title, withCommands(text));
}

/** The figures of one period must not stand under the name of another, while the daemon is slow or away. */
export function clearStats() {
  update(byId("charts"), empty("Waiting for the figures"));
  byId("stats-table").parentElement.hidden = true;
}

export function showStats({ range, totals, buckets, alerts, is_counting: isCounting }) {
  byId("counting").hidden = !isCounting;
  const used = buckets.filter((bucket) => bucket.solves || tokens(bucket));
  const nothing = empty(`Nothing in the last ${range}`, "Solve rate, tokens and latency appear here as tasks end.");
  update(byId("alerts"), alerts.map(alertItem));
  update(byId("charts"), used.length ? CHARTS.map((chart) => barChart(chart, buckets, totals)) : nothing);
  const rows = used.map((bucket) => ({ key: bucket.at, cells: Object.values(COLUMNS).map((cell) => cell(bucket)) }));
  update(byId("stats-table"), table(Object.keys(COLUMNS), rows));
  byId("stats-table").parentElement.hidden = !used.length;
}
