// What a peer was sent, down to the exact text.

import { html } from "./dom.js";
import { bytes, counted, dotted } from "./format.js";
import { textBlock } from "./text-block.js";
import { disclosure, named } from "./widgets.js";

const CODE_FIELDS = /(^|\.)(tests\[\d+\]|code|given|draft)$/;

export const secretsNote = (count) => (count ? `${counted(count, "secret")} masked` : "nothing masked");

/** Lists every value with its path, whatever the shape, so that nothing that was sent can be left out. */
function leaves(value, path = "") {
  if (value === null || typeof value !== "object") return [{ path, value }];
  const pathTo = (key) => (Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  return Object.entries(value).flatMap(([key, each]) => leaves(each, pathTo(key)));
}

function contentParts(content) {
  const isProse = ({ path, value }) => typeof value === "string" && (/\s/.test(value) || CODE_FIELDS.test(path));
  const language = content.task?.language;
  const block = ({ path, value }) => textBlock(path, value, CODE_FIELDS.test(path) ? language : null);
  const fields = leaves(content).filter(({ value }) => value !== null && value !== "");
  const small = fields.filter((field) => !isProse(field)).map(({ path, value }) => `${path}: ${value}`);
  return [
    fields.filter(isProse).map(block),
    small.length > 0 && textBlock("Other fields", small.join("\n")),
    disclosure("All of it as JSON", () => textBlock("JSON", JSON.stringify(content, null, 2), "javascript")),
  ];
}

export function sentEntry({ node, secrets, bytes: size, content }) {
  const facts = html("span", { class: "hint" }, dotted(bytes(size), secretsNote(secrets)));
  return {
    tone: "coordinator",
    head: [html("strong", {}, "Sent to ", named(node)), " ", facts],
    body: content && disclosure("The exact text", () => contentParts(content)),
  };
}
