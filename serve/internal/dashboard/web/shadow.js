// In shadow mode, Roost's single choices beside those of the scheduler in charge.

import { byId, el, say } from "charts/dom.js";
import { count, plural } from "charts/format.js";
import { openDecision } from "./details.js";
import { keyedRows, opener } from "./rows.js";
import { matches, place } from "./words.js";

/** @typedef {import("./cluster.js").Comparison} Comparison */

const SHOWN = 100;

/** @param {{action: string, on?: string[]}} outcome */
function did({ action, on = [] }) {
  return action === "start" ? `started on ${place(on)}` : action === "wait" ? "waited" : action;
}

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function shadowPanel(cluster) {
  /** @type {(items: Comparison[]) => void} */
  const show = keyedRows(byId("comparisons"), {
    key: (c) => `${c.seq} ${c.time}`,
    make: (c) => el("tr", el("th", opener(c.job)), el("td", did(c.roost)), el("td", did(c.actual)),
      c.agrees ? el("td.good", "= agrees") : el("td.muted", "≠ differs"), el("td.muted", c.roost.reason)),
    open: (c) => openDecision(cluster, { ...c.roost, job: c.job, shadow: true }, c.now),
  });
  return ({ query, totals: { shadow, compared, agreed } }) => {
    if ((byId("shadow").hidden = !shadow)) return;
    const wanted = cluster.comparisons.filter((c) => matches(query, c.job, ...(c.roost.on ?? []), ...(c.actual.on ?? [])));
    show(wanted.slice(-SHOWN).reverse());
    say(byId("agreement"), compared ? `The same nodes for ${count(agreed)} of ${plural(compared, "job")}. Other nodes may be just as good.` : "");
    say(byId("comparisons-rest"), wanted.length ? "" : compared ? "No recent job matches." : "The other scheduler has placed no job yet.");
  };
}
