// Small pieces that several panels use.

import { byId, html } from "./dom.js";
import { moment } from "./format.js";

export const badge = ({ text, tone = "" }) => html("span", { class: `badge ${tone}` }, text);

/** A name is isolated, so that right-to-left text cannot reorder the words around it. */
export const named = (name) => html("bdi", { class: "name" }, name);

export const empty = (title, ...advice) =>
  html("div", { class: "empty" }, html("strong", {}, title), html("p", {}, advice));

/** The daemon's messages put commands between backticks. */
export const withCommands = (text) => text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

export function timeOf(seconds) {
  const date = new Date(seconds * 1000);
  return html("time", { datetime: date.toISOString(), title: date.toLocaleString() }, moment(seconds));
}

export function table(headings, rows) {
  const line = ({ key, cells }) => html("tr", { "data-key": key }, cells.map((cell) => html("td", {}, cell)));
  const head = html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows.map(line)));
}

/** The content is built when it is first opened, since most are never opened. */
export function disclosure(summary, content) {
  const details = html("details", {}, html("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(html("div", { class: "stack" }, content())), { once: true });
  return details;
}

export function download(name, blob) {
  const url = URL.createObjectURL(blob);
  html("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function announce(text) {
  byId("announcer").textContent = text;
}

/** Run a button's work, ignoring clicks meanwhile (disabling it would lose the focus). Errors go in `problem`. */
export async function act(button, problem, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  problem.replaceChildren();
  try {
    await work();
  } catch (error) {
    problem.replaceChildren(...withCommands(error.message));
  } finally {
    button.ariaDisabled = null;
  }
}
