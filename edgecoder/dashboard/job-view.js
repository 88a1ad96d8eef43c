// The open job: its state, what can be done with it, its result and its timeline.

import { get, jobPath, post, randomKey, request } from "./api.js";
import { BatchTasks } from "./batch-tasks.js";
import { coalesced } from "./coalesce.js";
import { fillComposer } from "./composer.js";
import { byId, html, update } from "./dom.js";
import { dotted } from "./format.js";
import { hasEnded, originOf, stateOf, titleOf } from "./labels.js";
import { questionForm } from "./repository.js";
import { resultOf } from "./result.js";
import { linkTo } from "./route.js";
import { follow } from "./stream.js";
import { Timeline } from "./timeline.js";
import { act, announce, badge, download, named, timeOf, withCommands } from "./widgets.js";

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
  #actions = html("div", { class: "row" });
  #problem = html("p", { class: "callout bad", role: "alert" });
  #result = html("div", { class: "result stack" });
  #refresh = coalesced(() => this.#fetch().catch((error) => this.#complain(error)));

  constructor(id) {
    this.id = id;
    const heading = html("div", { class: "job-heading" }, this.#title, this.#facts);
    const close = html("a", { class: "button", href: "#" }, "Close");
    const header = html("header", {}, heading, html("div", { class: "row" }, this.#actions, close));
    const body = html("div", { class: "job-body" }, this.#timeline.element, this.#result);
    byId("job").replaceChildren(header, this.#problem, body);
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
    const state = (job) => JSON.stringify([job.status, job.tasks, hasEnded(job) && job.updated]);
    const listed = listedJobs.find((job) => job.id === this.id);
    const hasParentMoved = listedJobs.some((job) => job.id === this.#job?.parent && job.updated > this.#job.updated);
    const differs = listed && (!this.#job || state(listed) !== state(this.#job));
    if (differs || this.#hasMissedUpdate || (hasParentMoved && !this.#isFollowing)) this.#refresh();
  }

  #complain(error) {
    if (this.#closing.signal.aborted) return;
    this.#hasMissedUpdate = !(error.status < 500);
    if (!this.#job) update(this.#title, "This job cannot be shown");
    update(this.#problem, withCommands(error.message));
  }

  async #fetch() {
    const job = await get(jobPath(this.id), this.#closing.signal);
    if (this.#hasMissedUpdate) update(this.#problem);
    this.#hasMissedUpdate = false;
    const previous = this.#job;
    this.#job = job;
    this.#draw();
    if (job.status !== previous?.status || (hasEnded(job) && job.updated !== previous.updated)) {
      this.#result.replaceChildren(...resultOf(job, (check) => this.#settleWith(check)));
      const send = (answer) => this.#command("/answer", { answer });
      if (job.question) this.#result.append(questionForm(job.question, this.#problem, send));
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
    const hadFocus = this.#actions.contains(document.activeElement);
    const isOurs = job.kind !== "subtask";
    const canRetry = isOurs && ["dead", "failed", "cancelled"].includes(job.status);
    const parent = job.parent && html("a", { href: linkTo(job.parent) }, "part of a batch");
    const earlier = follows && html("a", { href: linkTo(follows) }, `continues ${follows.slice(0, 12)}`);
    const id = html("span", { class: "mono", title: `Trace ${job.trace}` }, job.id);
    update(this.#title, titleOf(job));
    const facts = dotted(timeOf(job.created), named(originOf(job)), parent, earlier, id);
    update(this.#facts, badge(stateOf(job)), " ", facts);
    update(
      this.#actions,
      !hasEnded(job) && job.status !== "cancelling" && this.#button("Cancel", () => this.#command("/cancel")),
      canRetry && this.#button("Retry", () => this.#command("/retry")),
      isOurs && task && this.#button("Edit as new", () => fillComposer(task)),
      job.kind === "solve" && job.result?.code && this.#button("Download receipt", () => this.#saveReceipt()),
    );
    if (hadFocus && !this.#actions.contains(document.activeElement)) this.#title.focus({ preventScroll: true });
  }

  #button(label, work) {
    const click = ({ currentTarget }) => act(currentTarget, this.#problem, work);
    return html("button", { type: "button", "data-key": label, click }, label);
  }

  /** Each button keeps one key, so that a second click after a lost reply makes no second job. */
  #settleWith(check) {
    const headers = { "Idempotency-Key": randomKey() };
    return ({ currentTarget }) =>
      act(currentTarget, this.#problem, async () => {
        const job = await post(jobPath(this.id, "/continue"), { tests: [check] }, headers);
        location.hash = linkTo(job.id);
      });
  }

  async #command(tail, body) {
    await post(jobPath(this.id, tail), body);
    await this.#refresh();
  }

  async #saveReceipt() {
    const response = await request(jobPath(this.id, "/receipt"));
    download(`receipt-${this.id}.json`, await response.blob());
  }
}
