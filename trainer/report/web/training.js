// The report of `roost train`. Its types are those of training.go.

import { el, pageData, table } from "charts/dom.js";
import { count, duration, plural, roundDuration, timeTicks } from "charts/format.js";
import { lineChart } from "charts/lines.js";
import { begin, section } from "./section.js";

/**
 * @typedef {{seconds: number, updates: number, steps: number, cost: number, best: number}} Point
 * @type {{notes: string[], settings?: Record<string, string>, packer_cost: number, curve: Point[], earlier: Point,
 *   vs_packer: {mean: number, interval_95?: [number, number]}}}
 */
const { notes, settings, packer_cost: packer, curve, earlier, vs_packer: { mean, interval_95: interval } } = pageData();

/** @param {number} cost */
const exact = (cost) => cost.toFixed(4);
/** @param {number} difference */
const signed = (difference) => (difference < 0 ? "−" : "+") + exact(Math.abs(difference));

/** Says no more than the interval allows. */
function standing() {
  if (!interval) return "One validation episode cannot show that they differ.";
  const gap = `The difference, ${signed(mean)} (95% interval ${signed(interval[0])} to ${signed(interval[1])}),`;
  if (interval[1] < 0) return `${gap} shows it to be better.`;
  return interval[0] > 0 ? `${gap} shows it to be worse.` : `${gap} is not clear.`;
}

/** Tells this run's training from that which the network came with. @param {Point} last */
function effort(last) {
  const before = `${duration(earlier.seconds)} and ${plural(earlier.updates, "update")}`;
  if (last.updates === earlier.updates) return earlier.updates ? `This run did not train it; it came with ${before}.` : "This run did not train it.";
  return `This run trained for ${duration(last.seconds - earlier.seconds)} and ${plural(last.updates - earlier.updates, "update")}` +
    (earlier.updates ? `, on top of ${before}.` : ".");
}

function verdict() {
  const last = curve.at(-1);
  if (!last) return `The network was never validated. The packer's cost is ${exact(packer)}.`;
  return `The best network's validation cost is ${exact(last.best)}, and the packer's ${exact(packer)}. ${standing()}`;
}

/** @param {HTMLElement} card @param {Point[]} points */
function draw(card, points) {
  lineChart(card, {
    label: "Validation cost over the time of training, against the packer's", height: 340,
    x: { title: "Time trained", ticks: timeTicks, labels: (ticks) => ticks.map(roundDuration), exact: (time) => `at ${duration(time)}:` },
    y: { title: "Validation cost", labels: (ticks) => ticks.map((tick) => String(Number(tick.toFixed(4)))), exact },
    lines: [
      { label: "best so far", colour: "line-2", dash: [2, 3], shape: "steps" },
      { label: "packer", colour: "line-1", dash: [7, 4] },
      { label: "network", colour: "line-0", shape: "marked" },
    ],
  })(points.map((p) => p.seconds), points.map((p) => p.best), points.map(() => packer), points.map((p) => p.cost));
}

begin(verdict(), [...curve.slice(-1).map(effort), ...notes, "The validation episodes also chose the network, so its cost here is flattering: check it on others with roost eval."]);
const card = section("curve", "Learning curve", "The network's cost on the validation episodes, with no look-ahead and no fallback. Lower is better. Drag to zoom; double-click to see all.");
if (curve.length > 1) {
  draw(card, curve);
  // An untrained network is so bad that it would flatten the rest of the curve.
  const near = curve.findIndex((p) => p.cost < 1.25 * Math.max(packer, curve[curve.length - 1].best));
  if (near > 0 && curve.length - near > 2) {
    card.append(el("h3", `Closer, from ${duration(curve[near].seconds)} on`));
    draw(card, curve.slice(near));
  }
} else {
  card.append(el("p.empty", "The run was too short for a curve."));
}
card.append(el("details", el("summary", "Every validation"), table(["Time", "Updates", "Steps", "Cost", "Best so far"],
  curve.map((p) => [duration(p.seconds), count(p.updates), count(p.steps), exact(p.cost), exact(p.best)]))));
if (settings) {
  section("settings", "Settings", "As the checkpoint records them.")
    .append(el("p", ...Object.entries(settings).flatMap(([name, value]) => [el("code", `${name}=${value}`), " "])));
}
