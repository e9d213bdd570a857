// How close the learned run times came, beside the time limits alone.

import { table } from "charts/dom.js";
import { count, percent } from "charts/format.js";
import { section } from "./section.js";

/** @param {import("./evaluation.js").Policy[]} policies */
export function showEstimates(policies) {
  const scored = policies.find((p) => p.estimates);
  if (!scored?.estimates) return;
  section("estimates", "Estimates of run time",
    `As jobs started under ${scored.policy}. Half of the estimates lie within the median error, a factor. ` +
    "Coverage is the share of run times within the estimate's range. A learned range should cover 80%; a limit's is all below it.",
  ).append(table(["Estimate", "Jobs", "Median error", "Mean log error", "Coverage", "Ran longer"], scored.estimates.map((e) => [
    e.source, count(e.jobs), `×${e.median_error.toFixed(2)}`, e.mean_log_error.toFixed(2), percent(e.coverage, 1), percent(e.above, 1),
  ])));
}
