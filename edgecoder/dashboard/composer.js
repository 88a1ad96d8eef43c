// The box that submits a task.

import { post, randomKey } from "./api.js";
import { byId } from "./dom.js";
import { act, announce } from "./widgets.js";

const EXAMPLE_TASK = "Write clock(seconds), which formats a duration as HH:MM:SS";
const EXAMPLE_CHECKS = {
  python: ['assert clock(0) == "00:00:00"', 'assert clock(3725) == "01:02:05"', 'assert clock(60) == "00:01:00"'],
  javascript: ['assert.equal(clock(0), "00:00:00");', 'assert.equal(clock(3725), "01:02:05");'],
  typescript: ['assert.strictEqual(clock(0), "00:00:00");', 'assert.strictEqual(clock(3725), "01:02:05");'],
};

const [form, task, checks, language] = ["composer", "task", "checks", "language"].map(byId);

// A submission is kept until the daemon acknowledges it, so that resending after a lost reply makes no second job.
let pending = null;

function draft() {
  const tests = checks.value.trim() ? [checks.value] : [];
  return { kind: "solve", task: task.value, language: language.value, tests, effort: byId("effort").value || null };
}

function refreshHints() {
  checks.placeholder = EXAMPLE_CHECKS[language.value][0];
  byId("example").hidden = Boolean(task.value || checks.value);
}

async function submit() {
  const body = draft();
  const text = JSON.stringify(body);
  if (pending?.text !== text) pending = { text, key: randomKey() };
  const job = await post("/v1/jobs", body, { "Idempotency-Key": pending.key });
  pending = null;
  const isUntouched = JSON.stringify(draft()) === text;
  if (isUntouched) task.value = checks.value = "";
  refreshHints();
  announce("The task was submitted.");
  return job;
}

export function fillComposer(given) {
  task.value = given.text;
  checks.value = given.tests.join("\n");
  language.value = given.language;
  refreshHints();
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
  form.addEventListener("input", refreshHints);
  byId("example").addEventListener("click", () =>
    fillComposer({ text: EXAMPLE_TASK, language: language.value, tests: EXAMPLE_CHECKS[language.value] }),
  );
  refreshHints();
}
