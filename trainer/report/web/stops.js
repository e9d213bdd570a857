// How often jobs left their GPUs before their end, and the GPU time that this took.

import { table } from "charts/dom.js";
import { HOUR, count, percent } from "charts/format.js";
import { section } from "./section.js";

/** @typedef {import("./evaluation.js").Policy} Policy */

/** @param {Policy} p @param {number} [seconds] */
function gpuHours(p, seconds) {
  return seconds ? `${(seconds / HOUR).toFixed(1)} GPU-h (${percent(seconds, p.held_gpu_time ?? 0)})` : "0";
}

/** Each has its title, the figure without which it is left out, and its cell. @type {[string, keyof Policy, (p: Policy) => string][]} */
const COLUMNS = [
  ["Stops", "stops", (p) => count(p.stops ?? 0)],
  ["For each job", "stops", (p) => (p.stops_per_job ?? 0).toFixed(2)],
  ["Most of one job", "stops", (p) => count(p.most_stops ?? 0)],
  ["Failures", "failures", (p) => count(p.failures ?? 0)],
  ["Spent on restarts", "restart_gpu_time", (p) => gpuHours(p, p.restart_gpu_time)],
  ["Lost to failures", "failures", (p) => gpuHours(p, p.lost_gpu_time)],
];

/** @param {Policy[]} policies */
export function showStops(policies) {
  const shown = COLUMNS.filter(([, figure]) => policies.some((p) => p[figure]));
  if (!shown.length) return;
  section("stops", "Stops and failures",
    "A job that a policy stops keeps its work. One whose node fails loses the work since its last checkpoint. " +
    "Either then holds its GPUs for its restart time before it goes on. Shares are of the GPU time that jobs held.",
  ).append(table(["Policy", ...shown.map(([title]) => title)], policies.map((p) => [p.policy, ...shown.map(([, , cell]) => cell(p))])));
}
