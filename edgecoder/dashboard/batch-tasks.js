// The tasks of the open batch.

import { listJobs } from "./api.js";
import { coalesced } from "./coalesce.js";
import { html, update } from "./dom.js";
import { dotted, number, spaced } from "./format.js";
import { jobRow, progressOf } from "./job-row.js";

const PAGE = 50;

export class BatchTasks {
  #tally = html("div", { class: "stack" });
  #rows = html("ul", { class: "scroll", "aria-label": "Tasks of this batch" });
  #more = html("button", { class: "quiet", hidden: true, click: () => this.#showMore() }, "Show more tasks");
  #pages = 1;
  #counts = null;
  #load;
  element = html("div", { class: "stack" }, this.#tally, this.#rows, this.#more);

  constructor(id, signal, onProblem) {
    this.#load = coalesced(() => this.#fetch(id, signal).catch(onProblem));
  }

  show(batch) {
    const counts = JSON.stringify(batch.tasks);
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

  #showMore() {
    this.#pages += 1;
    this.#load();
  }

  async #fetch(parent, signal) {
    const tasks = [];
    for (let page = 0; page < this.#pages && tasks.length === page * PAGE; page += 1) {
      tasks.push(...(await listJobs({ parent, limit: PAGE, ...(page && { before: tasks.at(-1).id }) }, signal)));
    }
    update(this.#rows, tasks.map((task) => jobRow(task)));
    this.#more.hidden = tasks.length >= progressOf({ tasks: JSON.parse(this.#counts) }).total;
  }
}
