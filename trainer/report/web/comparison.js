// The policies side by side, each against the baseline.

import { el, meter, set, table } from "charts/dom.js";
import { duration, percent } from "charts/format.js";
import { cost, signed } from "./cost.js";
import { section } from "./section.js";

/** @typedef {import("./evaluation.js").Policy} Policy */
/** @typedef {import("./evaluation.js").Objective} Objective */

/** Says no more than the interval allows. @param {Policy} p @param {string} baseline */
function standing({ vs_baseline: { interval_95: interval } }, baseline) {
  if (!interval) return { word: "no interval", tone: "muted", clause: `One short episode cannot show that it differs from ${baseline}.` };
  if (interval[1] < 0) return { word: "better", tone: "good", clause: `It beats ${baseline}, at 95% confidence.` };
  if (interval[0] > 0) return { word: "worse", tone: "bad", clause: `It loses to ${baseline}, at 95% confidence.` };
  return { word: "not clear", tone: "muted", clause: `Its difference from ${baseline} is not clear on these jobs.` };
}

/** @param {Policy[]} policies @param {string} baseline */
export function verdict(policies, baseline) {
  const best = policies.reduce((a, b) => (b.cost < a.cost ? b : a));
  const tied = policies.filter((p) => p.cost === best.cost).map((p) => p.policy);
  if (tied.length > 1) return `${new Intl.ListFormat("en-GB").format(tied)} tie for the lowest cost, ${cost(best.cost)}.`;
  return `${best.policy} has ${policies.length > 1 ? "the lowest cost," : "a cost of"} ${cost(best.cost)}` +
    `${best.deadlines ? `, and meets ${percent(best.deadlines - best.late, best.deadlines)} of deadlines` : ""}. ` +
    (best.policy === baseline ? "" : standing(best, baseline).clause);
}

/**
 * Returns the ends of the plot's scale. A policy that loses by far more than the baseline's closest rival
 * differs, and by over half the baseline's cost, would flatten the others. It is left off the scale.
 * @param {Policy[]} policies @param {string} baseline
 */
function scale(policies, baseline) {
  const spans = policies.map(({ vs_baseline: d }) => d.interval_95 ?? [d.mean]);
  const closest = Math.min(...spans.map((span) => Math.max(...span.map(Math.abs))).filter((reach) => reach > 0));
  const far = Math.max(4 * closest, (policies.find((p) => p.policy === baseline)?.cost ?? 0) / 2);
  const ends = spans.flatMap((span, i) => (policies[i].vs_baseline.mean > far ? [] : span));
  const low = Math.min(0, ...ends), high = Math.max(0, ...ends);
  // Room to the right of all that is drawn, so that an arrow is seen to lie beyond it.
  return { low, high: policies.some((p) => p.vs_baseline.mean > far) ? high + (high - low) / 5 : high };
}

/** Draws a difference, or an arrow if it is off the scale. @param {Policy} p @param {string} baseline @param {{low: number, high: number}} ends */
function whisker(p, baseline, { low, high }) {
  const place = (/** @type {number} */ at) => (100 * (Math.min(Math.max(at, low), high) - low)) / (high - low || 1);
  /** @param {string} shape @param {number} from @param {number} [to] */
  const mark = (shape, from, to) => {
    const element = el(shape);
    element.style.left = `${place(from)}%`;
    if (to !== undefined) element.style.width = `${place(to) - place(from)}%`;
    return element;
  };
  const { mean, interval_95: interval } = p.vs_baseline;
  const marks = p.policy === baseline ? [] : [interval && mark("i.whisker", ...interval), mark(mean > high ? "i.beyond" : "i.mean", mean)];
  return set(el(`span.interval.${standing(p, baseline).tone}`, mark("i.zero", 0), ...marks), { "aria-hidden": "true" });
}

/** @param {Policy} p @param {string} baseline */
function difference(p, baseline) {
  if (p.policy === baseline) return el("span.muted", "the baseline");
  const { mean, interval_95: interval } = p.vs_baseline;
  return el("span", signed(mean), interval && el("span.muted", ` (${interval.map(signed).join(", ")})`));
}

/** @param {Objective} o */
function formula(o) {
  return /** @type {[number, string][]} */ ([
    [o.deadlines, "the share of jobs that are late"], [o.jct, "(mean JCT ÷ mean ideal time − 1)"], [o.slowdown, "(bounded slowdown − 1)"],
    [o.tardiness, "(mean tardiness ÷ mean ideal time)"], [o.energy, "(energy ÷ ideal energy − 1)"],
  ]).filter(([weight]) => weight).map(([weight, term]) => (weight === 1 ? term : `${weight} × ${term}`)).join(", plus ");
}

/** @param {Policy[]} policies @param {string} baseline @param {Objective} objective @param {boolean} modelledWatts */
export function showComparison(policies, baseline, objective, modelledWatts) {
  const ranked = policies.toSorted((a, b) => a.cost - b.cost);
  const ends = scale(ranked, baseline);
  const searches = ranked.some((p) => p.time_to_accuracy);
  const { weeks } = policies[0].vs_baseline;
  const pairing = weeks ? `over the log's ${weeks} weeks, allowing for a week that inherits a queue but not for slower change` : "episode by episode";
  section("comparison", "Policies compared",
    `Cost is ${formula(objective)}; lower is better. ` +
    `Each policy is paired with ${baseline} ${pairing}. A difference is clear when its 95% interval does not cross zero. ` +
    (ranked.some((p) => p.vs_baseline.mean > ends.high) ? "An arrow marks one that is off the scale. " : "") +
    "Bounded slowdown is the mean of JCT ÷ ideal time, with an ideal time counted as at least 10 s.",
  ).append(
    table(["Policy", "Cost", `Cost minus that of ${baseline} (95% interval)`, "", `Against ${baseline}`], ranked.map((p) => [
      p.policy, cost(p.cost), difference(p, baseline), whisker(p, baseline, ends),
      p.policy !== baseline && el(`b.${standing(p, baseline).tone}`, standing(p, baseline).word),
    ])),
    table(["Policy", "Deadlines met", "Mean JCT", "Mean wait", "Longest wait", "Bounded slowdown", "Mean tardiness",
      `kWh an episode${modelledWatts ? " (modelled)" : ""}`, "Utilisation", "Fairness (1 is even)", ...(searches ? ["Time to accuracy"] : [])], ranked.map((p) => [
      p.policy, p.deadlines ? meter(1 - p.late / p.deadlines, percent(p.deadlines - p.late, p.deadlines)) : "–",
      duration(p.mean_jct), duration(p.mean_wait), duration(p.longest_wait), p.bounded_slowdown.toFixed(1),
      p.deadlines ? duration(p.mean_tardiness) : "–", (p.energy / 3.6e6).toFixed(1),
      percent(p.utilisation, 1), p.fairness.toFixed(2),
      ...(searches ? [p.time_to_accuracy ? duration(p.time_to_accuracy) : "–"] : []),
    ])),
  );
}
