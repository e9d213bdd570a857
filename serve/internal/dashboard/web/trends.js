// Four figures, each with its course over time.

import { byId, el, say } from "charts/dom.js";
import { clock, count, percent, plural, tickLabels, timeTicks } from "charts/format.js";
import { lineChart } from "charts/lines.js";

/**
 * @typedef {import("./cluster.js").Totals} Totals
 *
 * @typedef {object} Trend
 * @property {string} title
 * @property {string} caption what the line is
 * @property {boolean} [counts] its figures are numbers, not shares
 * @property {(totals: Totals, queue?: import("./cluster.js").Queue) => [figure: string, detail: string]} present
 * @property {(totals: Totals[]) => (number | null)[]} course
 */

/** A chart spans at least so many seconds. */
const SHORTEST = 600;

/**
 * Makes a ratio of the latest so many cases, since one of all cases soon stops moving.
 * @param {number} cases @param {(t: Totals) => number} part @param {(t: Totals) => number} whole
 * @returns {Trend["course"]}
 */
function recent(cases, part, whole) {
  return (totals) => {
    let back = 0;
    return totals.map((t) => {
      if (whole(t) <= cases) return whole(t) ? part(t) / whole(t) : null;
      while (whole(t) - whole(totals[back + 1] ?? t) >= cases) back++;
      const span = whole(t) - whole(totals[back]);
      return span >= cases / 5 ? (part(t) - part(totals[back])) / span : null;
    });
  };
}

/** @param {Totals} t */
const deadlines = (t) => t.deadlines_met + t.deadlines_missed;

/** @type {Trend[]} */
const TRENDS = [
  {
    title: "Deadlines met", caption: "line: last 50 deadlines",
    present: (t) => [percent(t.deadlines_met, deadlines(t)), deadlines(t) ? `${count(t.deadlines_met)} of ${count(deadlines(t))}` : "no outcome yet"],
    course: recent(50, (t) => t.deadlines_met, deadlines),
  },
  {
    title: "Utilisation", caption: "line: GPUs with a job",
    present: (t) => [percent(t.busy, t.gpus, 0), `${count(t.busy)} of ${plural(t.gpus, "GPU")}, ${plural(t.running, "job")}`],
    course: (totals) => totals.map((t) => t.utilisation),
  },
  {
    title: "Queue", caption: "line: jobs waiting", counts: true,
    present: (t, q) => [count((q ?? t).waiting), `waiting${q ? `, ${count(q.at_risk)} at risk` : ""}${q?.running_at_risk ? `; ${count(q.running_at_risk)} running late` : ""}`],
    course: (totals) => totals.map((t) => t.waiting),
  },
  {
    title: "Fallback rate", caption: "line: last 100 choices",
    present: (t) => [percent(t.fallbacks, t.decisions), t.decisions ? `${count(t.fallbacks)} of ${plural(t.decisions, "choice")}` : "no choice made yet"],
    course: recent(100, (t) => t.fallbacks, (t) => t.decisions),
  },
];

/** @param {import("./cluster.js").Cluster} cluster @param {Trend} trend @returns {import("./main.js").Panel} */
function tile(cluster, { title, caption, counts, present, course }) {
  const figure = el("span.big"), detail = el("span.muted"), note = el("span.caption.end.muted", caption);
  const card = byId("trends").appendChild(el("section.card", el("header", el("h2", title), note), el("p", figure, detail)));
  /** @param {number} value */
  const spell = (value) => (counts ? count(value) : percent(value, 1, 0));
  /** @type {number[]} */
  let times = [];
  /** @type {(number | null)[]} */
  let values = [];
  let first = 0;
  const draw = lineChart(card, {
    label: `${title} over time`, height: 90,
    x: { ticks: timeTicks, labels: tickLabels, range: () => [first, Math.max(times.at(-1) ?? 0, first + SHORTEST)] },
    y: { ticks: (_, top) => [0, top / 2, top], labels: (ticks) => ticks.map(spell), range: (_, max) => [0, counts ? 10 * Math.ceil((max || 1) / 10) : 1] },
    lines: [{ label: title, colour: "accent", fill: "wash", shape: "steps" }],
    onPoint(i) {
      const value = i === null ? null : values[i] ?? null;
      say(note, i === null || value === null ? caption : `${spell(value)} at ${clock(times[i])}`);
    },
  });
  return ({ from, totals }) => {
    const [big, small] = present(totals, cluster.queue);
    say(figure, big);
    say(detail, small);
    const skipped = Math.max(cluster.totals.findLastIndex((t) => t.now <= from), 0);
    times = cluster.totals.slice(skipped).map((t) => t.now);
    values = course(cluster.totals).slice(skipped);
    if (cluster.now > totals.now) [times, values] = [[...times, cluster.now], [...values, values[values.length - 1]]];
    first = Math.max(from, times[0]);
    draw(times, values);
  };
}

/** @param {import("./cluster.js").Cluster} cluster */
export function trendPanels(cluster) {
  return TRENDS.map((trend) => tile(cluster, trend));
}
