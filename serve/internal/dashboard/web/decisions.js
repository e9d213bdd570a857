// Decisions as they come, newest first.

import { byId, el, say, set } from "charts/dom.js";
import { clock, count } from "charts/format.js";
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
  const mark = set(el(`span.mark.${tone}`, sign), { "aria-hidden": "true" }), by = source(decision);
  by.append(el("span.end.muted", clock(decision.now, true)));
  return set(el("li", opener(el("span.line", mark, el("span", el("b", decision.job), el("span.move"))), el("span.muted", decision.reason), by)),
    { "data-seq": String(decision.seq) });
}

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function decisionsPanel(cluster) {
  const list = byId("decisions"), resume = byId("resume"), kind = /** @type {HTMLSelectElement} */ (byId("kind"));
  /** The ends of the jobs on show, by name. @type {Map<string, import("./cluster.js").Cluster["ends"]>} */
  let ends = new Map();

  /** Returns what has become of a job since it was told to wait, or "" if it still does. @param {Entry} decision */
  function since({ job, action, seq }) {
    if (action !== "wait") return "";
    const status = ends.get(job)?.find((end) => end.seq > seq)?.status ?? cluster.jobs.get(job)?.status ?? "gone";
    return status === "waiting" ? "" : status;
  }

  /** @type {(items: Entry[]) => void} */
  const show = keyedRows(list, {
    key: (d) => `${d.seq} ${d.time}`, make: row, open: (d) => openDecision(cluster, d, d.now, since(d) !== ""),
    update: (item, d) => say(/** @type {Element} */ (item.querySelector(".move")), since(d) ? ` ${move(d, true)}, now ${since(d)}` : ` ${move(d)}`),
  });
  let newest = 0;
  resume.addEventListener("click", () => list.scrollTo(0, 0));
  return ({ query }) => {
    // No row is added while the reader is among them. The search and the menu still apply.
    const reading = list.childElementCount > 0 && list.matches(":hover, :has(:focus-visible)");
    if (!reading) newest = cluster.decisions.at(-1)?.seq ?? 0;
    const wanted = cluster.decisions.filter((d) => ["", d.action, d.source].includes(kind.value) &&
      matches(query, d.job, d.for, cluster.jobs.get(d.job)?.account, ...(d.on ?? []), ...(d.partners ?? [])));
    const held = wanted.filter((d) => d.seq > newest).length, shown = wanted.slice(0, wanted.length - held).slice(-SHOWN).reverse();
    resume.hidden = held === 0;
    say(resume, `Paused: ${count(held)} new`);
    ends = new Map(shown.map((d) => [d.job, []]));
    for (const end of cluster.ends) ends.get(end.job)?.push(end);
    show(shown);
    say(byId("decisions-rest"), wanted.length ? "" : cluster.decisions.length ? "No recent decision matches." : "No decisions yet.");
  };
}
