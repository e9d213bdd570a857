// Results by job size, where a mean would hide who pays for it.

import { el, meter, table } from "charts/dom.js";
import { duration, percent, plural } from "charts/format.js";
import { section } from "./section.js";

/** @param {import("./evaluation.js").Class} c */
function cell({ deadlines, late, mean_jct: jct }) {
  const met = deadlines ? meter(1 - late / deadlines, percent(deadlines - late, deadlines)) : el("span.muted", "–");
  return el("span.class", met, el("span.muted", duration(jct)));
}

/** @param {import("./evaluation.js").Policy[]} policies */
export function showSizes(policies) {
  /** @param {string} title @param {"by_gpus" | "by_time"} key */
  const by = (title, key) => table(
    [title, ...policies[0][key].map((c) => el("span", el("b", c.name), el("small", plural(c.jobs, "job"))))],
    policies.map((p) => [p.policy, ...p[key].map(cell)]),
  );
  section("sizes", "Results by job size",
    "Each cell has the share of deadlines met, then the mean JCT. Ideal time is a job's run time alone on the fastest GPUs for it.",
  ).append(by("By GPUs asked for", "by_gpus"), by("By ideal time", "by_time"));
}
