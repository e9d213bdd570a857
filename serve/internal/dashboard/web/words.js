// Words for the things that several panels show.

import { el, meter } from "charts/dom.js";
import { duration, plural } from "charts/format.js";
import { TOLERANCE } from "./cluster.js";

/** Spells GPUs briefly, as in "v100-0:0–3". @param {string[]} on GPUs, or whole nodes */
export function place(on, most = 2) {
  /** @type {Map<string, number[]>} */
  const byNode = new Map();
  for (const gpu of on) {
    const [, node = gpu, index] = gpu.match(/^(.*):(\d+)$/s) ?? [];
    byNode.set(node, [...(byNode.get(node) ?? []), ...(index ? [Number(index)] : [])]);
  }
  const parts = [...byNode].map(([node, indexes]) => (indexes.length ? `${node}:${ranges(indexes)}` : node));
  return parts.length > most ? `${parts[0]} and ${plural(parts.length - 1, "more node")}` : parts.join(", ");
}

/** @param {number[]} indexes */
function ranges(indexes) {
  return indexes.sort((a, b) => a - b).map((n, i) => {
    if (indexes[i - 1] !== n - 1) return i ? `,${n}` : n;
    return indexes[i + 1] === n + 1 ? "" : `–${n}`;
  }).join("");
}

/** Spells "the stop of a", or "3 stops". @param {string[]} jobs */
function stopsOf(jobs) {
  return jobs.length === 1 ? `the stop of ${jobs[0]}` : plural(jobs.length, "stop");
}

/** Spells what a job is told to do. @param {import("./cluster.js").Decision} decision @param {boolean} [over] it waits no longer */
export function move({ action, on = [], after, share = 1, shadow }, over) {
  if (action === "start") return `${shadow ? "would start" : "starts"} on ${place(on)}${after ? `, after ${stopsOf(after)}` : ""}`;
  if (action === "stop") return `${shadow ? "would stop" : "stops"} on ${place(on)}`;
  if (action === "wait") return over ? (shadow ? "would have waited" : "waited") : shadow ? "would wait" : "waits";
  return `${shadow ? "would get" : "gets"} a share of ${Number(share.toFixed(2))} on ${place(on)}`;
}

/** Shows who decided, and how sure they were. @param {import("./cluster.js").Decision} decision */
export function source({ source: name, confidence }) {
  const figure = Math.floor(100 * confidence); // as a reason rounds it, so that it never reads as the threshold that it missed
  return el("span.line", el(name === "fallback" || name === "guard" ? "span.badge.loud" : "span.badge", name),
    el("span.muted", meter(confidence, `${figure}% confidence`)));
}

/** @param {number | undefined} seconds to spare; none without a deadline */
export function slack(seconds) {
  if (seconds === undefined) return "no deadline";
  return seconds < -TOLERANCE ? `! ${duration(-seconds)} late` : duration(seconds);
}

/** @param {import("./cluster.js").Checkpoint} checkpoint */
export function named({ name, id }) {
  return `${name} ${id}`;
}

/** Is true if any of the texts holds what the reader looks for. @param {string} query in lower case @param {...(string | undefined)} texts */
export function matches(query, ...texts) {
  return query === "" || texts.some((text) => text?.toLowerCase().includes(query));
}
