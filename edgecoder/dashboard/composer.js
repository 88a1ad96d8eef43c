// The box that submits a task. Nothing that was typed in it is lost, until it is submitted.

import { post, randomKey } from "./api.js";
import { byId } from "./dom.js";
import { recall, remember } from "./memory.js";
import { act, announce } from "./widgets.js";

const EXAMPLE_TASK = "Write clock(seconds), which formats a duration as HH:MM:SS";
const EXAMPLE_CHECKS = {
  python: ['assert clock(0) == "00:00:00"', 'assert clock(3725) == "01:02:05"', 'assert clock(60) == "00:01:00"'],
  javascript: ['assert.equal(clock(0), "00:00:00");', 'assert.equal(clock(3725), "01:02:05");'],
  typescript: ['assert.strictEqual(clock(0), "00:00:00");', 'assert.strictEqual(clock(3725), "01:02:05");'],
};
const FIELDS = ["task", "checks", "language", "effort"];

const form = byId("composer");
const [task, checks, language, effort] = FIELDS.map(byId);

// A submission is kept until the daemon acknowledges it, so that resending after a lost reply makes no second job.
let pending = recall("pending");
// These are the drafts that "Edit as new" took the place of, the latest last.
const setAside = recall("set-aside", []);

const draft = () => Object.fromEntries(FIELDS.map((id) => [id, byId(id).value]));
const hasText = (given) => Boolean(given.task.trim() || given.checks.trim());
const isUneditedCopy = () => JSON.stringify(draft()) === recall("copied");
const exampleChecks = () => EXAMPLE_CHECKS[language.value] ?? EXAMPLE_CHECKS.python;

function changed() {
  checks.placeholder = exampleChecks()[0];
  byId("example").hidden = Boolean(task.value || checks.value);
  byId("restore-draft").hidden = !setAside.some(hasText);
  remember("draft", draft());
  remember("set-aside", setAside);
}

function fill(given) {
  for (const [id, value] of Object.entries(given)) byId(id).value = value;
  changed();
}

/** With no language chosen, the daemon reads it from the task, as `solve` does. */
async function submit() {
  const tests = checks.value.trim() ? [checks.value] : [];
  const body = { task: task.value, language: language.value || null, tests, effort: effort.value || null };
  const text = JSON.stringify(draft());
  if (pending?.text !== text) remember("pending", (pending = { text, key: randomKey() }));
  const job = await post("/v1/jobs", body, { "Idempotency-Key": pending.key });
  remember("pending", (pending = null));
  const isUntouched = JSON.stringify(draft()) === text;
  if (isUntouched) fill(setAside.pop() ?? { task: "", checks: "" });
  announce("The task was submitted.");
  return job;
}

/** An empty draft is set aside too, so that its menus come back. An unedited copy of a job is no draft. */
export function fillComposer(given) {
  const wanted = { task: given.text, checks: given.tests.join("\n"), language: given.language };
  if (!isUneditedCopy()) setAside.push(draft());
  fill(wanted);
  remember("copied", JSON.stringify(draft()));
  task.focus();
}

function restoreDraft() {
  const [earlier] = setAside.splice(setAside.findLastIndex(hasText), 1);
  if (hasText(draft()) && !isUneditedCopy()) setAside.unshift(draft());
  fill(earlier);
  task.focus();
}

export function startComposer(onSubmitted) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(byId("solve"), byId("composer-problem"), async () => onSubmitted(await submit()));
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("input", changed);
  byId("restore-draft").addEventListener("click", restoreDraft);
  byId("example").addEventListener("click", () => {
    fill({ task: EXAMPLE_TASK, checks: exampleChecks().join("\n") });
    task.focus();
  });
  fill(recall("draft", {}));
}
