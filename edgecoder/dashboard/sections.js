// The page's sections, and the daemon's snapshots that they show.

import { byId, html } from "./dom.js";

const listeners = new Map();

/** Call `show` with each snapshot of this name. The daemon sends one on connecting, and then when it changes. */
export function onSnapshot(name, show) {
  listeners.set(name, [...(listeners.get(name) ?? []), show]);
}

export function deliverSnapshot(name, snapshot) {
  for (const show of listeners.get(name) ?? []) show(snapshot);
}

/** Add a titled panel above the section whose id is `before`, and return the element for its content. */
export function addSection({ id, title, before, controls = null }) {
  const body = html("div", { class: "stack" });
  const header = html("header", {}, html("h2", { id: `${id}-title` }, title), controls);
  byId(before).before(html("section", { id, class: "panel", "aria-labelledby": `${id}-title` }, header, body));
  return body;
}
