// A labelled block of code or text, of any size.

import { copyButton } from "./copy.js";
import { html } from "./dom.js";
import { counted } from "./format.js";
import { tokenize } from "./tokenizer.js";

const FIRST_PART = 20_000; // characters; the rest is laid out only on request, and without colours
// This matches masked secrets, and the invisible characters that can make code read differently from how it runs.
const MARKED = /(__(?:SECRET|USER)_\d{1,9}__|[\u202a-\u202e\u2066-\u2069])/;

export function marked(text) {
  const mark = (part) => html("mark", { class: part.length === 1 ? "direction" : "masked" }, part);
  return text.split(MARKED).map((part, at) => (at % 2 ? mark(part) : part));
}

function highlighted(text, language) {
  return tokenize(text, language).map(({ kind, text: token }) =>
    kind === "plain" ? marked(token) : html("span", { class: `token-${kind}` }, marked(token)),
  );
}

function restButton(view, rest) {
  function click({ currentTarget: button }) {
    view.append(html("span", {}, marked(rest)));
    view.focus({ preventScroll: true });
    button.remove();
  }
  return html("button", { class: "quiet", type: "button", click }, `Show ${counted(rest.length, "more character")}`);
}

export function textBlock(label, text, language = null) {
  const content = highlighted(text.slice(0, FIRST_PART), language);
  const view = html("pre", { tabindex: 0, role: "group", "aria-label": label }, content);
  return html(
    "figure",
    { class: "text-block" },
    html("figcaption", {}, html("span", { class: "clip" }, label), copyButton(label, text)),
    view,
    text.length > FIRST_PART && restButton(view, text.slice(FIRST_PART)),
  );
}
