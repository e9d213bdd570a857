// One episode as each policy scheduled it, on one scale of time.

import { el } from "charts/dom.js";
import { count, plural } from "charts/format.js";
import { TIMELINE_HINT, Timeline, fillKey } from "charts/timeline.js";
import { cost } from "./cost.js";
import { section } from "./section.js";

const [LATE, STOPPED, FAILED] = [1, 2, 4];

/** Reads a bar of timeline.go. @param {string[]} jobs @param {number[]} packed @returns {import("charts/layout.js").Bar} */
function unpack(jobs, [index, start, length, marks, ...runs]) {
  const rows = [];
  for (let i = 0; i < runs.length; i += 2) for (let row = runs[i]; row <= runs[i + 1]; row++) rows.push(row);
  const ending = marks & FAILED ? "until its node failed" : marks & STOPPED ? "until it was stopped" : undefined;
  return { job: jobs[index], start: start / 10, end: (start + length) / 10, late: Boolean(marks & LATE), ending, rows };
}

/** @param {import("./evaluation.js").Policy[]} policies @param {import("./evaluation.js").Episode} episode */
export function showSchedules(policies, { name, nodes, jobs, total, from, cut }) {
  const drawn = policies.flatMap(({ policy, schedule }) => (schedule ? [{ policy, ...schedule, bars: schedule.bars.map((bar) => unpack(jobs, bar)) }] : []));
  if (!drawn.length) return;
  const card = section("schedules", `One episode: ${name}`, [
    policies[0].episodes > 1 && `This is the episode in which the cost of ${policies[0].policy} is the median.`,
    cut !== undefined && `Only the first ${count(jobs.length)} of its ${count(total)} jobs are drawn.`,
    drawn.length < policies.length && "A log does not say which GPUs a job had, so logged is not drawn.",
    "Each row is a GPU.",
    drawn.some(({ bars }) => bars.some(({ ending }) => ending)) && "A job that was stopped, or whose node failed, has a bar for each stretch.",
    TIMELINE_HINT,
  ].filter(Boolean).join(" "));
  card.querySelector("header")?.append(el("span.end", fillKey("late")));
  const ends = drawn.flatMap(({ bars }) => bars.map(({ end }) => Math.max(end, from + 1))).sort((a, b) => a - b);
  const to = cut !== undefined && cut > from ? cut : ends[ends.length - 1];
  // A few long jobs would squeeze the rest into a corner, so the view opens without their ends.
  const crowded = from + 1.2 * (ends[Math.floor(0.95 * ends.length)] - from);
  const timelines = drawn.map(({ policy, late, deadlines, bars, ...run }) => {
    const outcome = ` · cost ${cost(run.cost)}${deadlines ? ` · ${count(late)} of ${plural(deadlines, "deadline")} missed` : ""}`;
    const figure = card.appendChild(el("figure", el("figcaption", el("b", policy), el("span.muted", outcome))));
    const timeline = new Timeline(figure, `The schedule of ${policy}`, 300);
    timeline.show({ nodes, span: [from, to], bars });
    if (crowded < to) timeline.zoom([from, crowded]);
    timeline.onZoom = (span) => timelines.forEach((each) => each.zoom(span));
    return timeline;
  });
}
