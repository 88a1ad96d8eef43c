// The conversation: its turns, what is being done meanwhile, and the box for the next message.

import { post } from "./api.js";
import { byId, html, update } from "./dom.js";
import { counted } from "./format.js";
import { recall, remember } from "./memory.js";
import { showResult } from "./result.js";
import { linkTo } from "./route.js";
import { onSnapshot } from "./sections.js";
import { marked } from "./text-block.js";
import { act, badge, named, timeOf } from "./widgets.js";

const MOST_TURNS = 300;
const NEAR_THE_END = 60; // pixels
const TONES = { job_completed: "good", job_failed: "bad", question: "warn", budget_warning: "warn", insight: "info" };

const [log, form, box, problem] = ["turns", "say", "message", "say-problem"].map(byId);
let lastSeq = 0;

const isOwnMessage = ({ kind, speaker }) => kind === "said" && speaker === "dashboard";
const say = (text) => post("/v1/conversation", { text });

/** A button says what the user could have typed, so that the terminal shows the same conversation. */
function saying(label, text) {
  return html("button", { type: "button", click: ({ currentTarget }) => act(currentTarget, problem, () => say(text)) }, label);
}

function resultOf({ job, result }) {
  if (result.question) return html("p", { class: "hint" }, "Your next message answers it.");
  const element = html("div");
  // The job's own view has every gate and dispute.
  const disputes = result.agreement?.disputes.slice(0, 1);
  const gates = result.gates?.filter(({ status }) => status === "failed");
  const brief = { ...result, gates, scores: {}, agreement: disputes && { ...result.agreement, disputes } };
  const onPick = (check) => say(`pick ${disputes[0].checks.indexOf(check) + 1} for ${job.slice(0, 8)}`);
  showResult(element, { id: job, result: brief }, { onPick });
  return [element, result.branch && html("div", { class: "row" }, saying("Take the change", `take ${job.slice(0, 8)}`))];
}

function itemOf(turn) {
  const jobs = [...(turn.jobs ?? []), turn.job].filter(Boolean);
  const links = jobs.map((id) => html("a", { href: linkTo(id) }, `Open job ${id.slice(0, 8)}`));
  const who = turn.kind === "said" ? "You" : "EdgeCoder";
  return html(
    "li",
    { class: `turn stack ${turn.kind} ${TONES[turn.type] ?? ""}` },
    html("div", { class: "row hint" }, html("strong", {}, who), turn.by && named(turn.by), timeOf(turn.at), links),
    html("p", { class: "prose", dir: "auto" }, marked(turn.text)),
    turn.result && resultOf(turn),
    turn.asks && turn.speaker === "dashboard" && html("div", { class: "row choices" }, saying("Yes", "yes"), saying("No", "no")),
  );
}

/** Turns are only added, so that an open diff or a selection stays as it is. */
function showTurns(turns) {
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_THE_END;
  const added = turns.filter(({ seq }) => seq > lastSeq);
  for (const turn of added) {
    if (isOwnMessage(turn)) dropChoices();
    log.append(itemOf(turn));
    lastSeq = turn.seq;
  }
  while (log.childElementCount > MOST_TURNS) log.firstElementChild.remove();
  log.hidden = log.childElementCount === 0;
  if (wasAtEnd || added.some(isOwnMessage)) log.scrollTop = log.scrollHeight;
}

function dropChoices() {
  for (const choices of log.querySelectorAll(".choices")) {
    if (choices.contains(document.activeElement)) box.focus();
    choices.remove();
  }
}

function showActivity({ is_thinking: isThinking, jobs, project }) {
  const running = jobs.filter(({ status }) => status === "running");
  const line = ({ id, doing, writing }) =>
    html(
      "p",
      { class: "clip", "data-key": id },
      badge({ text: "working", tone: "info busy" }),
      ` Job ${id.slice(0, 8)}`,
      writing && [", ", named(writing.model), `, ${counted(writing.tokens, "token")}`],
      doing && [": ", marked(doing)],
    );
  update(byId("activity"), isThinking && html("p", {}, badge({ text: "thinking", tone: "info busy" })), running.map(line));
  const none = ["No project. To add one: ", html("code", {}, "edgecoder projects add")];
  update(byId("project"), project ? ["Project: ", named(project)] : none);
}

async function send() {
  const text = box.value;
  await say(text.trim());
  if (box.value === text) box.value = "";
  remember("message", box.value);
}

export function startConversation() {
  onSnapshot("turns", showTurns);
  onSnapshot("activity", showActivity);
  box.value = recall("message", "");
  box.addEventListener("input", () => remember("message", box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (box.value.trim()) act(byId("send"), problem, send);
  });
}
