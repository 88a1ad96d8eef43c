// The light or dark theme. It follows the system, unless the user chose the other one.

import { byId } from "./dom.js";

const CHOICE = "edgecoder.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");
const theme = () => localStorage.getItem(CHOICE) ?? systemTheme();

function apply() {
  document.documentElement.dataset.theme = theme();
  byId("theme").ariaPressed = String(theme() === "dark");
}

export function startTheme() {
  systemIsDark.addEventListener("change", apply);
  addEventListener("storage", apply); // another tab has chosen
  addEventListener("pageshow", apply); // it may have, while this page was in the history
  byId("theme").addEventListener("click", () => {
    const other = theme() === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem(CHOICE);
    else localStorage.setItem(CHOICE, other);
    apply();
  });
  apply();
}
