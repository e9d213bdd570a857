// The jobs that wait, with their slack and the reason.

import { byId, el, fill, say } from "charts/dom.js";
import { count, duration, plural } from "charts/format.js";
import { openJob } from "./details.js";
import { keyedRows, opener } from "./rows.js";
import { matches, slack } from "./words.js";

/** @typedef {import("./cluster.js").Job} Job */

const SHOWN = 100;

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function queuePanel(cluster) {
  /** @type {(jobs: Job[]) => void} */
  const show = keyedRows(byId("queue"), {
    key: (job) => `${job.submit} ${job.job}`,
    make: (job) => el("tr", el("th", opener(job.job), el("span.muted", job.model)), el("td.number", String(job.gpus)), el("td.number"), el("td.number"), el("td")),
    update(row, job) {
      const [, , waited, spare, why] = row.children, seconds = cluster.slack(job);
      say(waited, duration(cluster.now - job.submit - (job.held ?? 0)));
      say(spare, seconds === undefined && job.deadline ? "unknown" : slack(seconds));
      spare.className = `number ${cluster.late(job) ? "bad" : seconds === undefined ? "muted" : ""}`;
      const cause = job.cause?.replace("_", " ") ?? (job.reason ? "would start" : "undecided");
      const when = job.reason && cluster.now - job.now > 60 ? ` (as of ${duration(cluster.now - job.now)} ago)` : ""; // a reason speaks of times to come
      const stopped = job.stops ? plural(job.stops, "stop") : "";
      if (why.textContent !== stopped + cause + (job.reason ?? "") + when) fill(why, stopped && el("span.badge.loud", stopped), el("span.badge", cause), job.reason, el("span.muted", when));
    },
    open: (job) => openJob(cluster, job),
  });
  return ({ query }) => {
    /** @param {Job} job */
    const urgency = (job) => cluster.slack(job) ?? Number.MAX_VALUE;
    const waiting = [...cluster.jobs.values()].filter((job) => job.status === "waiting" && matches(query, job.job, job.model));
    show(waiting.sort((a, b) => urgency(a) - urgency(b) || a.submit - b.submit).slice(0, SHOWN));
    const more = waiting.length > SHOWN ? `${count(waiting.length - SHOWN)} more wait. Find one by its name.` : "";
    say(byId("queue-rest"), waiting.length ? more : query ? "No waiting job matches." : "No job is waiting.");
  };
}
