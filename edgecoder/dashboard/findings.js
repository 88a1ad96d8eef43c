// What a review found, the most severe first.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { marked, textBlock } from "./text-block.js";
import { badge, disclosure } from "./widgets.js";

const TONES = new Map([["high", "bad"], ["medium", "warn"], ["low", ""]]);
const rank = ({ severity }) => [...TONES.keys(), severity].indexOf(severity);

const PROOFS = {
  shown: "Shown by a test that passes on the old code and fails on the new",
  fails: "A test fails on the new code. The old code lacks what it calls, so check the test too",
  differs: "Shown by a check that the old function passes, and the new one does not",
};

function proofOf({ proof, test, test_path, failure }) {
  const parts = () => [textBlock(test_path || "Check", test), failure && textBlock("On the new code", failure)];
  return proof && disclosure(PROOFS[proof], parts);
}

function finding({ path, line, severity, text, ...tested }, files) {
  const place = path && html("bdi", { class: "mono" }, marked(line ? `${path}:${line}` : path));
  const file = files.find((each) => each.path === path);
  const link = file ? html("button", { class: "quiet", type: "button", click: () => file.reveal(line) }, place) : place;
  const head = html("p", {}, badge({ text: severity, tone: TONES.get(severity) }), " ", link);
  return html("li", {}, head, html("p", { class: "prose" }, marked(text)), proofOf(tested));
}

/** `files` are those of the diff. Older results have no findings. */
export function findingsList(findings, files) {
  if (!findings?.length) return null;
  const items = findings.toSorted((one, other) => rank(one) - rank(other)).map((each) => finding(each, files));
  return html("ul", { class: "findings stack", "aria-label": counted(findings.length, "finding") }, items);
}
