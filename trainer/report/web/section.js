// The frame of a report.

import { byId, el, set } from "charts/dom.js";
import { startTheme } from "charts/theme.js";

/** Heads the page with its finding. @param {string} verdict @param {string[]} notes @param {string[]} caveats */
export function begin(verdict, notes, caveats = []) {
  startTheme();
  byId("title").textContent = document.title;
  const list = caveats.length > 0 && el("ul.caveats", ...caveats.map((caveat) => el("li", caveat)));
  byId("report").append(el("section.card", el("p.verdict", verdict), el("p.muted", notes.join(" ")), list));
}

/** Adds a section. @param {string} id @param {string} title @param {string} explanation */
export function section(id, title, explanation) {
  const card = set(el("section.card", el("header", el("h2", title)), el("p.muted", explanation)), { id });
  return byId("report").appendChild(card);
}
