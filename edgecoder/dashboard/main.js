// Signs in, and connects the daemon's snapshots and the address bar to the panels.

import { isSignedIn, session, signIn } from "./api.js";
import { startComposer } from "./composer.js";
import { startConversation } from "./conversation.js";
import { byId, update } from "./dom.js";
import { startInsights } from "./insights.js";
import { markOpenJob, showJobs, startJobList } from "./job-list.js";
import { JobView } from "./job-view.js";
import { recall, remember } from "./memory.js";
import { showMesh, startMesh } from "./mesh.js";
import { showOutbound, startOutbound } from "./outbound.js";
import { currentRoute, linkTo, takeCode } from "./route.js";
import { deliverSnapshot, onSnapshot } from "./sections.js";
import { clearStats, showStats } from "./stats.js";
import { follow } from "./stream.js";
import { startTheme } from "./theme.js";
import { startUsage } from "./usage.js";
import { showProblem } from "./widgets.js";

const CONNECTION_TONES = { Connecting: "busy", Live: "good", Reconnecting: "warn busy" };

let snapshots = new AbortController();
let openJob = null;

onSnapshot("node", (node) => {
  document.title = `${node.name} · EdgeCoder`;
  update(byId("node-name"), `on ${node.name}`);
  showMesh(node);
});
onSnapshot("jobs", (jobs) => {
  showJobs(jobs);
  openJob?.compareWith([...jobs.attention, ...jobs.active, ...jobs.recent]);
});
onSnapshot("outbound", showOutbound);
onSnapshot("stats", showStats);

function showConnection(state, reason = null) {
  update(byId("offline-reason"), reason);
  update(byId("connection"), state);
  byId("connection").className = `badge ${CONNECTION_TONES[state]}`;
  byId("offline").hidden = state !== "Reconnecting";
}

function showSignIn(isShown) {
  byId("signed-out").hidden = !isShown;
  for (const id of ["board", "connection", "skip"]) byId(id).hidden = isShown;
}

function followSnapshots() {
  snapshots.abort();
  snapshots = new AbortController();
  if (!isSignedIn()) return;
  follow(`/v1/events?range=${byId("range").value}`, {
    signal: snapshots.signal,
    onLost: (reason) => showConnection("Reconnecting", reason),
    onEvent(kind, snapshot) {
      showConnection("Live");
      deliverSnapshot(kind, snapshot);
    },
  }).catch((refusal) => {
    const isKeyStale = refusal.status === 401;
    update(byId("sign-in-problem"), isKeyStale ? "This browser's key is no longer valid." : refusal.message);
    showSignIn(true);
  });
}

function showRoute({ takeFocus }) {
  const { job, entry } = isSignedIn() ? currentRoute() : { job: null };
  if (job !== (openJob?.id ?? null)) {
    const closed = openJob?.id;
    openJob?.close();
    openJob = job ? new JobView(job) : null;
    markOpenJob(job);
    if (!job && takeFocus) focusRowOf(closed);
  }
  openJob?.reveal({ entry, takeFocus });
}

function focusRowOf(id) {
  const row = [...byId("job-list").querySelectorAll("a")].find((link) => link.hash === linkTo(id));
  (row ?? byId("mesh-title")).focus();
}

function restart() {
  showSignIn(!isSignedIn());
  showConnection("Connecting");
  followSnapshots();
  showRoute({ takeFocus: false });
}

async function redeem(code) {
  try {
    await signIn(code);
    update(byId("sign-in-problem"));
  } catch (error) {
    showProblem(byId("sign-in-problem"), error);
  }
}

async function enter(code) {
  if (code) await redeem(code);
  restart();
}

startTheme();
startMesh();
startJobList();
startOutbound();
startConversation();
startInsights();
startUsage();
startComposer((job) => {
  history.pushState(null, "", linkTo(job.id));
  showRoute({ takeFocus: false });
});
byId("range").value = recall("period", "day");
byId("range").addEventListener("change", () => {
  remember("period", byId("range").value);
  clearStats();
  followSnapshots();
});
byId("skip").addEventListener("click", () => byId("mesh-title").focus());
session.addEventListener("change", restart);
addEventListener("hashchange", () => {
  const code = takeCode();
  if (code) enter(code);
  else showRoute({ takeFocus: true });
});
// A link to the current address fires no hashchange, so its click is handled here.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.href === location.href) showRoute({ takeFocus: true });
});
enter(takeCode());
