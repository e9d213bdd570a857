// Light and dark. The page follows the system until the reader chooses.

import { byId } from "./dom.js";

const root = document.documentElement;

/** @type {(() => void)[]} */
const listeners = [];

/** @type {Map<string, string>} */
const colours = new Map();

export const FONT = "11px system-ui, sans-serif";

/** Returns a colour of style.css, for a canvas. @param {string} name such as "ink" */
export function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(root).getPropertyValue(`--${name}`).trim());
  return colours.get(name) ?? "";
}

/** @param {() => void} redraw */
export function onTheme(redraw) {
  listeners.push(redraw);
}

/** @param {boolean} dark */
function apply(dark) {
  root.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  colours.clear();
  for (const redraw of listeners) redraw();
}

/** Sets the theme, and makes the button #theme switch it. */
export function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(root.dataset.theme !== "dark"));
}
