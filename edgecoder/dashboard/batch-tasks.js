// The tasks of the open batch, failures first. The user's place in them is kept for when they come back.

import { get } from "./api.js";
import { coalesced } from "./coalesce.js";
import { html, update } from "./dom.js";
import { dotted, number, spaced } from "./format.js";
import { jobRow, progressOf } from "./job-row.js";
import { recall, remember } from "./memory.js";

const FILTERS = {
  "": "All tasks",
  failed: "Failed",
  dead: "Dead",
  disputed: "Disputed",
  running: "Running",
  queued: "Queued",
  cancelled: "Cancelled",
  succeeded: "Succeeded",
};

export class BatchTasks {
  #tally = html("div", { class: "stack" });
  #rows = html("ul", { "aria-label": "Tasks of this batch", click: (event) => this.#noteOpened(event) });
  #range = html("span", { class: "hint", role: "status" });
  #previous = html("button", { type: "button", click: () => this.#turn(this.#previous, -1) }, "Previous");
  #next = html("button", { type: "button", click: () => this.#turn(this.#next, 1) }, "Next");
  #counts = null;
  #isFirstShowing = true;
  #id;
  #place;
  #load;

  constructor(id, signal, onProblem) {
    this.#id = id;
    this.#place = recall(`batch.${id}`, { show: "", text: "", page: 0, opened: null });
    this.#load = coalesced(() => this.#fetch(signal).catch(onProblem));
    const options = Object.entries(FILTERS).map(([value, name]) => html("option", { value }, name));
    const input = () => this.#go({ show: show.value, text: text.value, page: 0 });
    const show = html("select", { "aria-label": "Show tasks", input }, options);
    const text = html("input", { type: "search", "aria-label": "Find a task", placeholder: "Id or title", input });
    [show.value, text.value] = [this.#place.show, this.#place.text];
    const pager = html("div", { class: "row" }, this.#previous, this.#next, this.#range);
    const filters = html("div", { class: "row" }, show, text);
    this.element = html("div", { class: "stack batch" }, this.#tally, filters, this.#rows, pager);
  }

  show(batch) {
    const counts = JSON.stringify([batch.tasks, batch.updated]);
    if (counts === this.#counts) return;
    this.#counts = counts;
    const { ended, total } = progressOf(batch);
    const tally = Object.entries(batch.tasks).map(([status, count]) => count && `${number(count)} ${spaced(status)}`);
    update(
      this.#tally,
      html("progress", { value: ended, max: total || 1, "aria-label": "Tasks that have ended" }),
      html("p", { class: "hint" }, dotted(...tally)),
    );
    this.#load();
  }

  #keep(changes) {
    remember(`batch.${this.#id}`, (this.#place = { ...this.#place, ...changes }));
  }

  #go(changes) {
    this.#keep({ ...changes, opened: null });
    return this.#load();
  }

  async #turn(button, pages) {
    await this.#go({ page: Math.max(0, this.#place.page + pages) });
    if (this.element.contains(button)) this.#rows.querySelector("a")?.focus();
  }

  #noteOpened({ target }) {
    this.#keep({ opened: target.closest("li")?.dataset.key ?? null });
  }

  async #fetch(signal) {
    const { show, text, page, opened } = this.#place;
    const query = new URLSearchParams({ show, text: text.trim(), page });
    const found = await get(`/v1/dashboard/batches/${encodeURIComponent(this.#id)}?${query}`, signal);
    const end = found.skipped + found.tasks.length;
    if (page === this.#place.page) this.#keep({ page: found.page });
    update(this.#rows, found.tasks.map((task) => jobRow(task, task.id === opened)));
    const range = `${number(found.skipped + 1)} to ${number(end)} of ${number(found.total)}`;
    update(this.#range, found.total ? range : "No task matches");
    [this.#previous.disabled, this.#next.disabled] = [found.page === 0, end >= found.total];
    this.#previous.hidden = this.#next.hidden = found.tasks.length === found.total;
    if (this.#isFirstShowing) this.#rows.querySelector("[aria-current]")?.focus();
    this.#isFirstShowing = false;
  }
}
