// The frame of a report.

import { byId, el, set } from "charts/dom.js";
import { startTheme } from "charts/theme.js";

/** Heads the page with its finding. @param {string} verdict @param {string[]} notes */
export function begin(verdict, notes) {
  startTheme();
  byId("title").textContent = document.title;
  byId("report").append(el("section.card", el("p.verdict", verdict), el("p.muted", notes.join(" "))));
}

/** Adds a section. @param {string} id @param {string} title @param {string} explanation */
export function section(id, title, explanation) {
  const card = set(el("section.card", el("header", el("h2", title)), el("p.muted", explanation)), { id });
  return byId("report").appendChild(card);
}
