// What really happened, beside the server's replay of the same jobs under Roost. docs/shadow.md has the method.

import { byId, el, fill, say, table } from "charts/dom.js";
import { HOUR, clock, count, duration, percent, plural } from "charts/format.js";
import { matches } from "./words.js";

/**
 * @typedef {Record<"waited" | "spent" | "longest_wait" | "deadlines_met" | "deadlines_missed" | "gain" | "lose", number>} Score
 * @typedef {{name: string, jobs: number, actual: number, roost: number, candidate?: number}} Waits
 * @typedef {Record<"from" | "to" | "jobs" | "unfinished" | "earlier" | "left_out", number> & {problem?: string, actual: Score, roost: Score,
 *   candidate?: Score} & Partial<Record<"accounts" | "sizes" | "gainers" | "losers", Waits[]>>} Replay
 */

/** Spells a sum of waits, which nobody counts in days. @param {number} seconds */
function hours(seconds) {
  return seconds < 100 * HOUR ? duration(seconds) : `${count(Math.round(seconds / HOUR))} h`;
}

/** @param {Replay} replay */
function verdict({ problem, jobs, actual, roost }) {
  if (problem) return [el("span.bad", `The replay failed: ${problem}.`)];
  if (jobs === 0) return [el("span.muted", "No job has come since the server began to watch.")];
  const saved = actual.waited - roost.waited, share = actual.waited > 0 ? ` (${percent(Math.abs(saved), actual.waited, 0)})` : "";
  if (Math.abs(saved) < 1) return [el("span.big", "No difference"), "in waiting, had Roost decided"];
  return [el(saved > 0 ? "span.big.good" : "span.big.bad", `${hours(Math.abs(saved))} ${saved > 0 ? "less" : "more"}`), `waiting${share}, had Roost decided`];
}

/** @param {Replay} replay */
function scores({ jobs, actual, roost, candidate }) {
  const sides = [actual, roost, ...(candidate ? [candidate] : [])];
  /** @type {[string, (score: Score) => string][]} */
  const rows = [
    ["Waiting in all", (s) => hours(s.waited)],
    ["Mean wait", (s) => duration(s.waited / jobs)],
    ["Longest wait", (s) => duration(s.longest_wait)],
    ["Mean wait and run", (s) => duration(s.spent / jobs)],
    ["Deadlines met", ({ deadlines_met: met, deadlines_missed: missed }) => (met + missed ? `${count(met)} of ${count(met + missed)}` : "–")],
    ["Jobs that gain", (s) => (s === actual ? "" : count(s.gain))],
    ["Jobs that lose", (s) => (s === actual ? "" : count(s.lose))],
  ];
  return table(["All jobs", "Really", "Roost", "Candidate"].slice(0, 1 + sides.length), rows.map(([title, spell]) => [title, ...sides.map(spell)]));
}

/** @param {Replay} replay @param {string} title @param {Waits[]} groups */
function waits(replay, title, groups) {
  /** @param {Waits} group @param {number} sum */
  const mean = ({ jobs, actual }, sum) => {
    const text = duration(sum / jobs);
    return text === duration(actual / jobs) ? text : el(sum < actual ? "span.good" : "span.bad", `${sum < actual ? "▼" : "▲"} ${text}`);
  };
  return groups.length > 0 && table([title, "Really", "Roost", ...(replay.candidate ? ["Candidate"] : [])], groups.map((g) => [
    el("span", g.name, g.jobs > 1 && el("span.muted", ` (${count(g.jobs)})`)), mean(g, g.actual), mean(g, g.roost), ...(replay.candidate ? [mean(g, g.candidate ?? 0)] : []),
  ]));
}

/** @param {Replay} replay */
function caveats({ unfinished, left_out: leftOut }) {
  return "Roost's side is simulated at the jobs' real run times, which it was not shown. Speeds on other types of GPU are modelled." +
    (unfinished ? ` Unfinished, and so never ending in the replay: ${plural(unfinished, "job")}.` : "") +
    (leftOut ? ` Left out, as withdrawn before a start, blocked or too large: ${plural(leftOut, "job")}.` : "");
}

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function replayPanel(cluster) {
  /** @type {unknown[]} */
  let drawn = [];
  return ({ query, totals }) => {
    const { replay } = cluster;
    byId("replayed").hidden = !replay && !totals.shadow;
    if (drawn[0] === replay && drawn[1] === query) return;
    drawn = [replay, query];
    const scored = replay && !replay.problem && replay.jobs > 0;
    /** @param {Waits[]} groups */
    const found = (groups = []) => groups.filter((group) => matches(query, group.name));
    say(byId("covered"), scored ? `${plural(replay.jobs, "job")}, from ${clock(replay.from)} to ${clock(replay.to)}` : "");
    fill(byId("verdict"), ...(replay ? verdict(replay) : [el("span.muted", "The first replay is under way.")]));
    fill(byId("sides"), ...(scored ? [
      scores(replay), waits(replay, "Mean wait by account", found(replay.accounts)), waits(replay, "Mean wait by size", replay.sizes ?? []),
      waits(replay, "Jobs that lose and gain most", found([...(replay.losers ?? []), ...(replay.gainers ?? [])])),
    ] : []));
    say(byId("caveats"), scored ? caveats(replay) : "");
  };
}
