// Decisions as they come, newest first.

import { byId, el, say, set } from "charts/dom.js";
import { count, timeOfDay } from "charts/format.js";
import { openDecision } from "./details.js";
import { keyedRows, opener } from "./rows.js";
import { matches, move, source } from "./words.js";

/** @typedef {import("./cluster.js").Header & import("./cluster.js").Decision} Entry */

const SHOWN = 100;

/** @type {Record<string, [string, string]>} */
const MARKS = { wait: ["muted", "○"], stop: ["bad", "■"] };

/** @param {Entry} decision */
function row(decision) {
  const [tone, sign] = MARKS[decision.action] ?? ["good", "▶"];
  const mark = set(el(`span.mark.${tone}`, sign), { "aria-hidden": "true" });
  return set(el("li", opener(
    el("span.line", mark, el("span", el("b", decision.job), ` ${move(decision)}`), el("span.end.muted", timeOfDay(decision.now, true))),
    el("span.muted", decision.reason), source(decision),
  )), { "data-seq": String(decision.seq) });
}

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function decisionsPanel(cluster) {
  const list = byId("decisions"), resume = byId("resume"), kind = /** @type {HTMLSelectElement} */ (byId("kind"));
  /** @type {(items: Entry[]) => void} */
  const show = keyedRows(list, { key: (d) => `${d.seq} ${d.time}`, make: row, open: (d) => openDecision(cluster, d, d.now) });
  let newest = 0;
  resume.addEventListener("click", () => list.scrollTo(0, 0));
  return ({ query }) => {
    const wanted = cluster.decisions.filter((d) =>
      ["", d.action, d.source].includes(kind.value) && matches(query, d.job, d.for, ...(d.on ?? []), ...(d.partners ?? [])));
    // Rows hold still while the reader is among them.
    const reading = list.childElementCount > 0 && list.matches(":hover, :has(:focus-visible)");
    resume.hidden = !reading;
    if (reading) {
      say(resume, `Paused: ${count(wanted.filter((d) => d.seq > newest).length)} new`);
      return;
    }
    newest = wanted.at(-1)?.seq ?? 0;
    show(wanted.slice(-SHOWN).reverse());
    say(byId("decisions-rest"), wanted.length ? "" : cluster.decisions.length ? "No recent decision matches." : "No decisions yet.");
  };
}
