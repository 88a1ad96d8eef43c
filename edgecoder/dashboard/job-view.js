// The open job: its state, what can be done with it, its result and its timeline.

import { Actions } from "./actions.js";
import { get, jobPath, post } from "./api.js";
import { BatchTasks } from "./batch-tasks.js";
import { coalesced } from "./coalesce.js";
import { fillComposer } from "./composer.js";
import { byId, html, update } from "./dom.js";
import { dotted } from "./format.js";
import { hasEnded, originOf, stateOf, titleOf } from "./labels.js";
import { saveReceipt } from "./receipt.js";
import { showResult } from "./result.js";
import { linkTo } from "./route.js";
import { follow } from "./stream.js";
import { Timeline } from "./timeline.js";
import { announce, badge, named, showProblem, timeOf } from "./widgets.js";

const CHANGES_STATUS = new Set(["started", "requeued", "cancel_requested", "revived", "asked", "answered", "finished"]);

export class JobView {
  #closing = new AbortController();
  #job = null;
  #isFollowing = false;
  #hasMissedUpdate = false;
  #batch = null;
  #timeline = new Timeline();
  #title = html("h2", { id: "job-title", tabindex: -1 }, "Loading the job");
  #facts = html("p", { class: "hint facts" });
  #problem = html("p", { class: "callout bad", role: "alert" });
  #warning = html("p", { class: "callout warn", role: "alert" });
  #actions = new Actions(this.#problem, () => this.#keepFocus());
  #outcome = html("div");
  #result = html("div", { class: "result stack" }, this.#outcome);
  #refresh = coalesced(() => this.#fetch().catch((error) => this.#complain(error)));

  constructor(id) {
    this.id = id;
    const heading = html("div", { class: "job-heading" }, this.#title, this.#facts);
    const close = html("a", { class: "button", href: "#" }, "Close");
    const header = html("header", {}, heading, close);
    const body = html("div", { class: "job-body" }, this.#result, this.#timeline.element);
    byId("job").replaceChildren(header, this.#actions.element, this.#problem, this.#warning, body);
    byId("job").hidden = false;
    this.#refresh();
  }

  close() {
    this.#closing.abort();
    byId("job").hidden = true;
    byId("job").replaceChildren();
  }

  reveal({ entry, takeFocus }) {
    if (takeFocus) this.#title.focus({ preventScroll: true });
    const { top } = byId("job").getBoundingClientRect();
    if (top < 0 || top > innerHeight * 0.6) byId("job").scrollIntoView();
    this.#timeline.reveal(entry);
  }

  /** Refresh if the list shows what the job's own stream cannot: a batch's progress, or a retry after it ended. */
  compareWith(listedJobs) {
    const state = (job) =>
      JSON.stringify([job.status, job.tasks, job.paused, job.dismissed, hasEnded(job) && job.updated]);
    const listed = listedJobs.find((job) => job.id === this.id);
    const hasParentMoved = listedJobs.some((job) => job.id === this.#job?.parent && job.updated > this.#job.updated);
    const differs = listed && (!this.#job || state(listed) !== state(this.#job));
    if (differs || this.#hasMissedUpdate || (hasParentMoved && !this.#isFollowing)) this.#refresh();
  }

  #complain(error) {
    if (this.#closing.signal.aborted) return;
    this.#hasMissedUpdate = !(error.status < 500);
    if (!this.#job) update(this.#title, "This job cannot be shown");
    showProblem(this.#problem, error);
  }

  async #fetch() {
    const job = await get(jobPath(this.id), this.#closing.signal);
    if (this.#hasMissedUpdate) update(this.#problem);
    this.#hasMissedUpdate = false;
    const previous = this.#job;
    this.#job = job;
    this.#draw();
    if (job.status !== previous?.status || (hasEnded(job) && job.updated !== previous.updated)) {
      if (this.#outcome.contains(document.activeElement)) this.#keepFocus();
      showResult(this.#outcome, job, { onAnswered: this.#refresh });
      if (previous) announce(`${stateOf(job).text}: ${titleOf(job)}`);
    }
    if (job.tasks) this.#showTasks(job);
    if (!this.#isFollowing && (!hasEnded(job) || job.updated !== previous?.updated)) this.#follow();
  }

  #showTasks(batch) {
    this.#batch ??= new BatchTasks(this.id, this.#closing.signal, (error) => this.#complain(error));
    if (!this.#batch.element.isConnected) this.#result.append(this.#batch.element);
    this.#batch.show(batch);
  }

  async #follow() {
    this.#isFollowing = true;
    try {
      await follow(jobPath(this.id, "/events"), {
        signal: this.#closing.signal,
        lastId: this.#timeline.lastSeq || null,
        isComplete: () => this.#timeline.hasEnded && hasEnded(this.#job),
        onLost: () => this.#timeline.showWriting(null),
        onEvent: (kind, data) => this.#hear(kind, data),
      });
    } catch (refusal) {
      this.#complain(refusal);
    }
    this.#isFollowing = false;
  }

  #hear(kind, data) {
    if (kind === "writing") this.#timeline.showWriting(data);
    else if (data.seq) this.#timeline.add(data, this.#job);
    if (kind === "submitted") this.#draw();
    if (CHANGES_STATUS.has(kind) && data.at >= this.#job.updated) this.#refresh();
  }

  #draw() {
    const job = this.#job;
    const { task, follows } = this.#timeline;
    const isOurs = job.kind !== "subtask";
    const canRetry = isOurs && ["dead", "failed", "cancelled"].includes(job.status);
    const parent = job.parent && html("a", { href: linkTo(job.parent) }, "part of a batch");
    const earlier = follows && html("a", { href: linkTo(follows) }, `continues ${follows.slice(0, 12)}`);
    const id = html("span", { class: "mono", title: `Trace ${job.trace}` }, job.id);
    update(this.#title, titleOf(job));
    const facts = dotted(timeOf(job.created), named(originOf(job)), parent, earlier, id);
    update(this.#facts, badge(stateOf(job)), " ", facts);
    const actions = this.#actions;
    actions.offer("Cancel", !hasEnded(job) && job.status !== "cancelling", () => this.#command("/cancel"));
    actions.offer("Retry", canRetry && !job.unsettled_question, () => this.#command("/retry"));
    actions.offer("Dismiss", job.status === "dead" && !job.dismissed && !job.parent, () => this.#command("/dismiss"));
    const hasReceipt = job.kind === "solve" && job.result?.code;
    actions.offer("Download receipt", hasReceipt, () => saveReceipt(job.id, this.#warning));
    actions.offer("Edit as new", isOurs && task, () => fillComposer(task));
  }

  /** The element that has the focus is about to go. */
  #keepFocus() {
    this.#title.focus({ preventScroll: true });
  }

  async #command(tail) {
    await post(jobPath(this.id, tail));
    await this.#refresh();
  }
}
