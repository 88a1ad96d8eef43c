// A change, file by file.

import { copyButton } from "./copy.js";
import { html } from "./dom.js";
import { counted, number } from "./format.js";
import { marked } from "./text-block.js";

const HUNK = /^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const KINDS = { "+": "added", "-": "removed", "\\": "comment" };
const FEW_FILES = 3; // with more, each is closed at first
const LINES_AT_ONCE = 500;

const pathIn = (header) => header.slice(4).replace(/\t$/, "").replace(/^[ab]\//, "");

/** A hunk's header says how long it is. Nothing else tells a file's header from a removed line that begins "-- ". */
export function filesIn(diff) {
  const files = [];
  let [oldLeft, newLeft, line] = [0, 0, 0];
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const file = files.at(-1);
    if (oldLeft > 0 || newLeft > 0 || (file && text[0] === "\\")) {
      const kind = KINDS[text[0]] ?? "plain";
      const isInNew = kind === "added" || kind === "plain";
      if (kind === "removed" || kind === "plain") oldLeft -= 1;
      if (isInNew) newLeft -= 1;
      file.lines.push({ kind, text, line: isInNew ? line++ : null });
    } else if (text.startsWith("--- ")) {
      files.push({ path: pathIn(text), state: text === "--- /dev/null" ? "new" : "", lines: [] });
    } else if (file && text === "+++ /dev/null") {
      file.state = "deleted";
    } else if (file && text.startsWith("+++ ")) {
      file.path = pathIn(text);
    } else if (file && HUNK.test(text)) {
      [oldLeft, line, newLeft] = HUNK.exec(text).slice(1).map((count) => Number(count ?? 1));
      file.lines.push({ kind: "comment", text, line: null });
    }
  }
  return files;
}

class FileView {
  #lines;
  #code;
  #more = html("button", { class: "quiet", type: "button", hidden: true, click: () => this.#showMore() });

  constructor({ path, state, lines }, isOpen) {
    const count = (kind) => number(lines.filter((line) => line.kind === kind).length);
    const size = [html("span", { class: "good tinted" }, `+${count("added")}`), " "];
    size.push(html("span", { class: "bad tinted" }, `−${count("removed")}`));
    const title = html("summary", {}, html("bdi", { class: "mono" }, marked(path)), state && ` (${state})`, " ", size);
    this.path = path;
    this.#lines = lines;
    this.#code = html("pre", { tabindex: 0, role: "group", "aria-label": `Changes to ${path}` });
    const toggle = () => this.#showUpTo(LINES_AT_ONCE);
    this.element = html("details", { class: "diff-file", open: isOpen, toggle }, title, this.#code, this.#more);
  }

  /** Show a line of the new file. If the change does not hold that line, show the file. */
  reveal(wanted) {
    const at = this.#lines.findIndex(({ line }) => line === wanted);
    this.element.open = true;
    this.#showUpTo(at + LINES_AT_ONCE);
    const target = this.#code.children[at] ?? this.#code;
    if (at >= 0) target.tabIndex = -1;
    target.focus();
  }

  #showMore() {
    this.#showUpTo(this.#code.children.length + 10 * LINES_AT_ONCE);
    if (this.#more.hidden) this.#code.focus({ preventScroll: true });
  }

  #showUpTo(end) {
    for (const { kind, text, line } of this.#lines.slice(this.#code.children.length, end)) {
      this.#code.append(html("span", { class: `line token-${kind}`, "data-line": line }, marked(`${text}\n`)));
    }
    const left = this.#lines.length - this.#code.children.length;
    this.#more.hidden = left === 0;
    this.#more.textContent = `Show more (${counted(left, "line")} left)`;
  }
}

/** Returns the element, and `files`, whose `reveal` opens one at a line. */
export function diffView(diff) {
  const parsed = filesIn(diff);
  const files = parsed.map((file) => new FileView(file, parsed.length <= FEW_FILES));
  const title = html("span", {}, `${counted(files.length, "file")} changed`);
  const caption = html("figcaption", {}, title, copyButton("the diff", diff));
  return { files, element: html("figure", { class: "text-block diff" }, caption, files.map((file) => file.element)) };
}
