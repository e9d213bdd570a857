// How job completion times are spread.

import { el, table } from "charts/dom.js";
import { DAY, HOUR, duration, roundDuration } from "charts/format.js";
import { lineChart, lineStyle, swatch } from "charts/lines.js";
import { section } from "./section.js";

const TICKS = [1, 10, 60, 600, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const FINE_TICKS = [1, 3, 10, 30, 60, 180, 600, 1800, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const SHORTEST = 0.1; // seconds; a logarithmic scale has no zero

/** Returns the percentage of jobs done within a time. @param {number[]} percentiles @param {number} time */
function doneWithin(percentiles, time) {
  const next = percentiles.findIndex((jct) => jct > time);
  if (next <= 0) return next === 0 ? 0 : 100;
  return next - 1 + (time - percentiles[next - 1]) / (percentiles[next] - percentiles[next - 1]);
}

/** @param {import("./evaluation.js").Policy[]} policies */
export function showSpread(policies) {
  const card = section("spread", "The spread of JCT",
    "JCT, job completion time, runs from submission to end. A line further up and to the left is better. Click a name under the chart to hide its line.");
  const from = Math.max(Math.min(...policies.map((p) => p.percentiles[0])) / 1.1, SHORTEST);
  const to = Math.max(...policies.map((p) => p.percentiles[100]), 2 * from) * 1.1;
  const times = Array.from({ length: 241 }, (_, i) => from * (to / from) ** (i / 240));
  lineChart(card, {
    label: "The share of jobs done within each JCT, for each policy", height: 300,
    x: {
      title: "JCT (logarithmic)", log: true, range: () => [from, to], exact: (time) => `within ${duration(time)}:`,
      ticks: () => (to / from > 200 ? TICKS : FINE_TICKS).filter((tick) => tick >= from && tick <= to),
      labels: (ticks) => ticks.map(roundDuration),
    },
    y: { title: "Jobs done", range: () => [0, 100], labels: (ticks) => ticks.map((tick) => `${tick}%`), exact: (share) => `${share.toFixed(0)}%` },
    lines: policies.map((p, i) => ({ label: p.policy, ...lineStyle(i) })),
  })(times, ...policies.map((p) => times.map((time) => doneWithin(p.percentiles, time))));
  card.append(table(["Policy", "10th percentile", "25th", "Median", "75th", "90th", "99th", "Longest"], policies.map((p, i) => [
    el("span", swatch(lineStyle(i)), p.policy), ...[10, 25, 50, 75, 90, 99, 100].map((at) => duration(p.percentiles[at])),
  ])));
}
