// Buttons that copy text.

import { html } from "./dom.js";
import { announce } from "./widgets.js";

/** A page has no `navigator.clipboard` when a phone opens it over the LAN, without TLS. */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  function supply(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", supply);
  const hasCopied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  return hasCopied;
}

export function copyButton(label, text) {
  async function click({ currentTarget: button }) {
    button.textContent = (await copy(text)) ? "Copied" : "Not allowed";
    announce(button.textContent);
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }
  return html("button", { class: "quiet", type: "button", "aria-label": `Copy: ${label}`, click }, "Copy");
}
