// The policies side by side, each against the packer.

import { el, meter, set, table } from "charts/dom.js";
import { duration, percent } from "charts/format.js";
import { section } from "./section.js";

/** @typedef {import("./evaluation.js").Policy} Policy */

const PACKER = "packer";

/** @param {number} n */
const signed = (n) => `${n < 0 ? "−" : "+"}${Math.abs(n).toFixed(3)}`;

/** Says no more than the interval allows. @param {Policy} p */
function standing({ vs_packer: { interval_95: interval } }) {
  if (!interval) return { word: "no interval", tone: "muted", clause: "One episode cannot show that it differs from the packer." };
  if (interval[1] < 0) return { word: "better", tone: "good", clause: "It beats the packer, at 95% confidence." };
  if (interval[0] > 0) return { word: "worse", tone: "bad", clause: "It loses to the packer, at 95% confidence." };
  return { word: "not clear", tone: "muted", clause: "Its difference from the packer is not clear on these episodes." };
}

/** @param {Policy[]} policies */
export function verdict(policies) {
  const best = policies.reduce((a, b) => (b.cost < a.cost ? b : a));
  const tied = policies.filter((p) => p.cost === best.cost).map((p) => p.policy);
  const cost = best.cost.toFixed(3);
  if (tied.length > 1) return `${new Intl.ListFormat("en-GB").format(tied)} tie for the lowest cost, ${cost}.`;
  return `${best.policy} has ${policies.length > 1 ? "the lowest cost," : "a cost of"} ${cost}` +
    `${best.deadlines ? `, and meets ${percent(best.deadlines - best.late, best.deadlines)} of deadlines` : ""}. ` +
    (best.policy === PACKER ? "" : standing(best).clause);
}

/** Draws a difference on a scale from low to high. @param {Policy} p @param {number} low @param {number} high */
function whisker(p, low, high) {
  /** @param {string} shape @param {number} from @param {number} [to] */
  const mark = (shape, from, to) => {
    const element = el(shape);
    element.style.left = `${(100 * (from - low)) / (high - low || 1)}%`;
    if (to !== undefined) element.style.width = `${(100 * (to - from)) / (high - low || 1)}%`;
    return element;
  };
  const { mean, interval_95: interval } = p.vs_packer;
  const marks = p.policy === PACKER ? [] : [interval && mark("i.whisker", ...interval), mark("i.mean", mean)];
  return set(el(`span.interval.${standing(p).tone}`, mark("i.zero", 0), ...marks), { "aria-hidden": "true" });
}

/** @param {Policy} p */
function difference(p) {
  if (p.policy === PACKER) return el("span.muted", "the baseline");
  const { mean, interval_95: interval } = p.vs_packer;
  return el("span", signed(mean), interval && el("span.muted", ` (${interval.map(signed).join(", ")})`));
}

/** @param {Policy[]} policies @param {number} jctWeight */
export function showComparison(policies, jctWeight) {
  const ranked = policies.toSorted((a, b) => a.cost - b.cost);
  const ends = ranked.flatMap(({ vs_packer: d }) => d.interval_95 ?? d.mean);
  const low = Math.min(0, ...ends), high = Math.max(0, ...ends);
  const searches = ranked.some((p) => p.time_to_accuracy);
  section("comparison", "Policies compared",
    `Cost is the share of jobs that are late, plus ${jctWeight} × (mean JCT ÷ mean ideal time − 1); lower is better. ` +
    "Each policy is paired with the packer episode by episode. A difference is clear when its 95% interval does not cross zero.",
  ).append(
    table(["Policy", "Cost", "Cost minus the packer's (95% interval)", "", "Against the packer"], ranked.map((p) => [
      p.policy, p.cost.toFixed(3), difference(p), whisker(p, low, high),
      p.policy !== PACKER && el(`b.${standing(p).tone}`, standing(p).word),
    ])),
    table(["Policy", "Deadlines met", "Mean JCT", "Longest wait", "Utilisation", "Fairness (1 is even)", ...(searches ? ["Time to accuracy"] : [])], ranked.map((p) => [
      p.policy, p.deadlines ? meter(1 - p.late / p.deadlines, percent(p.deadlines - p.late, p.deadlines)) : "–",
      duration(p.mean_jct), duration(p.longest_wait), percent(p.utilisation, 1), p.fairness.toFixed(2),
      ...(searches ? [p.time_to_accuracy ? duration(p.time_to_accuracy) : "–"] : []),
    ])),
  );
}
