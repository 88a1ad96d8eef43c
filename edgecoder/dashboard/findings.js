// What a review found, the most severe first.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { marked } from "./text-block.js";
import { badge } from "./widgets.js";

const TONES = new Map([["high", "bad"], ["medium", "warn"], ["low", ""]]);
const rank = ({ severity }) => [...TONES.keys(), severity].indexOf(severity);

function finding({ path, line, severity, text }, files) {
  const place = path && html("bdi", { class: "mono" }, marked(line ? `${path}:${line}` : path));
  const file = files.find((each) => each.path === path);
  const link = file ? html("button", { class: "quiet", type: "button", click: () => file.reveal(line) }, place) : place;
  const head = html("p", {}, badge({ text: severity, tone: TONES.get(severity) }), " ", link);
  return html("li", {}, head, html("p", { class: "prose" }, marked(text)));
}

/** `files` are those of the diff. Older results have no findings. */
export function findingsList(findings, files) {
  if (!findings?.length) return null;
  const items = findings.toSorted((one, other) => rank(one) - rank(other)).map((each) => finding(each, files));
  return html("ul", { class: "findings stack", "aria-label": counted(findings.length, "finding") }, items);
}
