// A job's ledger entries, in order. An entry is never redrawn, so what the user has opened stays open.

import { attemptEntry } from "./attempt.js";
import { html, update } from "./dom.js";
import { counted, duration, spaced } from "./format.js";
import { escalationOf, originOf, stateOf } from "./labels.js";
import { gatesTable } from "./repository.js";
import { sentEntry } from "./sent.js";
import { agentEntry, agentLineIn, isPartOfStep, stepEntry } from "./steps.js";
import { textBlock } from "./text-block.js";
import { badge, disclosure, named, withCommands } from "./widgets.js";

const remark = (text) => text && html("p", { class: "hint" }, withCommands(text));

function taskParts({ text, tests, language }) {
  return [textBlock("Task", text), tests.length > 0 && textBlock("Checks", tests.join("\n"), language)];
}

export class Timeline {
  #entries = html("ol", { class: "timeline", "aria-label": "Timeline" });
  #writing = html("p", { class: "writing busy" });
  #peers = new Set();
  #noticesInStep = [];
  #agent = null; // the name and list of an outside agent, while nothing else has come between its steps
  #route = null;
  #attempts = 0;
  #start = null;
  #wanted = null;
  element = html("div", { class: "stack" }, html("h3", {}, "Timeline"), this.#entries, this.#writing);
  lastSeq = 0;
  hasEnded = false;
  task = null;
  follows = null;

  add({ seq, at, kind, role, data }, job) {
    if (seq <= this.lastSeq) return;
    this.lastSeq = seq;
    this.#start ??= at;
    if (kind === "finished" || kind === "revived") this.hasEnded = kind === "finished";
    if (["attempted", "reported", "requeued", "finished"].includes(kind)) this.showWriting(null);
    if (kind === "stepped") this.#removeNoticesOf(data);
    const line = kind === "notice" && !this.task ? agentLineIn(data.text) : null;
    if (line && line.agent === this.#agent?.name) {
      this.#agent.list.append(line.item);
      return;
    }
    const entry = line ? agentEntry(line) : this.#describe(kind, data, job, role);
    if (!entry || this.#repeatsRoute(kind, data)) return;
    this.#agent = line && { name: line.agent, list: entry.body };
    const clock = new Date(at * 1000).toLocaleString();
    const offset = html("span", { class: "offset hint", title: clock }, duration(at - this.#start));
    const writer = role && html("span", { class: "role hint", title: "The role that wrote this entry" }, role);
    const body = html("div", { class: "entry" }, html("p", {}, entry.head, writer), entry.body);
    const shownAs = kind === "reported" ? "attempted" : kind;
    const item = html("li", { class: entry.tone, "data-seq": seq, "data-kind": shownAs }, offset, body);
    this.#entries.append(item);
    if (kind === "notice") this.#noticesInStep.push({ text: data.text, item });
    if (kind === "started") this.#noticesInStep = [];
    if (seq === this.#wanted) this.reveal(seq);
  }

  showWriting(writing) {
    const doing = writing?.tokens ? ` is writing: ${counted(writing.tokens, "token")}` : " is reading the task";
    update(this.#writing, writing && html("span", {}, named(writing.model), " on ", named(writing.node), doing));
  }

  /** Open an entry, now or when it arrives. */
  reveal(seq) {
    this.#wanted = seq;
    const details = this.#entries.querySelector(`[data-seq="${seq}"] details`);
    if (!details) return;
    details.open = true;
    details.querySelector("summary").focus({ preventScroll: true });
    details.closest("li").scrollIntoView();
  }

  #removeNoticesOf(step) {
    for (const { text, item } of this.#noticesInStep.splice(0)) if (isPartOfStep(text, step)) item.remove();
  }

  /** An agent asks its model at every step, and only a change of model is news. */
  #repeatsRoute(kind, data) {
    if (kind !== "routed" || this.task) return false;
    const [before, now] = [this.#route, JSON.stringify([data.source, data.is_local])];
    this.#route = now;
    return now === before;
  }

  #describe(kind, data, job, role) {
    switch (kind) {
      case "submitted":
        this.task = data.task ?? null;
        this.follows = data.options?.follows?.id ?? data.request?.chain?.follows ?? null;
        return {
          head: ["Submitted ", named(originOf(job))],
          body: data.request
            ? textBlock(data.request.folder, data.request.text || "The uncommitted changes")
            : data.task && disclosure("The task and its checks", () => taskParts(data.task)),
        };
      case "logged":
        return {
          head: html("span", { class: "muted" }, `Ran ${data.label} in ${duration(data.seconds)}`),
          body: disclosure("Its output", () => textBlock(data.command, data.output)),
        };
      case "stepped":
        return stepEntry(data);
      case "gated":
        return {
          head: html("span", { class: "muted" }, `The gates scored it ${data.score.toFixed(2)}`),
          body: disclosure("The gates", () => gatesTable(data.gates)),
        };
      case "asked":
      case "answered":
        return { tone: "warn", head: kind === "asked" ? "Asked you" : "You answered", body: remark(data.text) };
      case "pushed":
        return { tone: "info", head: ["Pushed ", named(data.branch), " to ", named(data.url)] };
      case "paused":
      case "resumed":
        return { tone: "warn", head: kind === "paused" ? "Paused" : "Resumed" };
      case "started":
        return { head: "Started" };
      case "notice":
        return { head: html("span", { class: "muted" }, withCommands(data.text)) };
      case "routed": {
        const { node, model, tier } = data.source;
        if (!data.is_local) this.#peers.add(node);
        const place = data.is_local ? "this node" : named(node);
        return { tone: tier, head: ["Given to ", named(model), " on ", place], body: remark(data.reason) };
      }
      case "escalated":
        return { tone: "coordinator", head: html("strong", {}, escalationOf(data)), body: remark(data.text) };
      case "sent":
        this.#peers.add(data.node);
        return sentEntry(data);
      case "attempted":
      case "reported":
        // Before there were roles, only a node's name told a peer's attempt from one of this node's.
        return this.#describeAttempt(data.attempt, role ? kind === "reported" : this.#peers.has(data.attempt.node));
      case "requeued":
        return { tone: "warn", head: "Put back in the queue", body: remark(data.text ?? spaced(data.cause)) };
      case "cancel_requested":
        return { tone: "warn", head: "Asked to cancel" };
      case "revived":
        return { tone: "info", head: "Retried" };
      case "finished": {
        const state = stateOf({ kind: job.kind, status: data.status, verdict: data.result?.verdict });
        return { tone: state.tone, head: ["Ended ", badge(state)], body: remark(data.error) };
      }
      default:
        return null;
    }
  }

  #describeAttempt(attempt, isFromPeer) {
    const isNew = !["recheck", "assemble"].includes(attempt.step);
    if (isNew) this.#attempts += 1;
    const isPeersWord = isNew && this.task && isFromPeer;
    const facts = { number: this.#attempts, isPeersWord, isChange: !this.task, language: this.task?.language };
    return attemptEntry(attempt, facts);
  }
}
