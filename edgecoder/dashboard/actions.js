// The open job's buttons.

import { html } from "./dom.js";
import { act } from "./widgets.js";

/**
 * A button that has appeared never moves or leaves, and is only disabled. So the second click of a slow double click
 * cannot land on another one.
 */
export class Actions {
  #buttons = new Map();
  #problem;
  #onFocusLost;
  element = html("div", { class: "row actions" });

  constructor(problem, onFocusLost) {
    this.#problem = problem;
    this.#onFocusLost = onFocusLost;
  }

  offer(label, applies, work) {
    if (applies && !this.#buttons.has(label)) {
      const click = ({ currentTarget }) => act(currentTarget, this.#problem, work);
      this.#buttons.set(label, this.element.appendChild(html("button", { type: "button", click }, label)));
    }
    const button = this.#buttons.get(label);
    if (!applies && button === document.activeElement) this.#onFocusLost();
    if (button) button.disabled = !applies;
  }
}
