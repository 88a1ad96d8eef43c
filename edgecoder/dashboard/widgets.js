// Small pieces that several panels use.

import { NoAnswer, session } from "./api.js";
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

/** Each cell knows its heading, since a narrow window shows a row as a list. */
export function table(headings, rows) {
  const cell = (content, at) => html("td", { "data-heading": headings[at] }, html("div", {}, content));
  const line = ({ key, cells }) => html("tr", { "data-key": key }, cells.map(cell));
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

/** That the daemon did not answer is shown only until it does. */
export function showProblem(element, error) {
  const message = html("span", {}, withCommands(error.message));
  element.replaceChildren(message);
  if (error instanceof NoAnswer) session.addEventListener("answer", () => message.remove(), { once: true });
}

/** Run a button's work, ignoring clicks meanwhile (disabling it would lose the focus). Errors go in `problem`. */
export async function act(button, problem, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  problem.replaceChildren();
  try {
    await work();
  } catch (error) {
    showProblem(problem, error);
  } finally {
    button.ariaDisabled = null;
  }
}
