// The jobs that wait, with their slack and the reason, as the server last gave them.

import { byId, el, fill, say } from "charts/dom.js";
import { count, duration, plural } from "charts/format.js";
import { openJob } from "./details.js";
import { keyedRows, opener } from "./rows.js";
import { slack } from "./words.js";

/** @typedef {import("./cluster.js").Job} Job */

/** A reason speaks of times to come, so one that is older than so many seconds says its age. */
const FRESH = 60;

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function queuePanel(cluster) {
  /** @type {(jobs: Job[]) => void} */
  const show = keyedRows(byId("queue"), {
    key: (job) => `${job.submit} ${job.job}`,
    make: (job) => el("tr", el("th", opener(job.job), el("span.muted", job.model)), el("td.number"), el("td.number"), el("td.number"), el("td")),
    update(row, job) {
      const [, gpus, waited, spare, why] = row.children, at = cluster.queue?.at ?? cluster.now;
      say(gpus, String(job.gpus));
      say(waited, duration(at - job.submit - (job.held ?? 0)));
      say(spare, job.slack === undefined && job.deadline ? "unknown" : slack(job.slack));
      spare.className = `number ${job.at_risk ? "bad" : job.slack === undefined ? "muted" : ""}`;
      const risk = job.at_risk ? "at risk" : "", stopped = job.stops ? plural(job.stops, "stop") : "";
      const cause = job.cause?.replace("_", " ") ?? (job.reason ? "would start" : "undecided");
      const when = job.reason && at - job.decided_at > FRESH ? ` (as of ${duration(at - job.decided_at)} ago)` : "";
      if (why.textContent === risk + stopped + cause + (job.reason ?? "") + when) return;
      fill(why, risk && el("span.badge.loud.risk", risk), stopped && el("span.badge.loud", stopped), el("span.badge", cause), el("span.reason", job.reason), el("span.muted", when));
    },
    open: (job) => openJob(cluster, job.job),
  });
  return ({ query }) => {
    const { queue } = cluster;
    show(queue?.jobs ?? []);
    const more = queue?.more ? `${count(queue.more)} more wait, ${count(queue.more_at_risk)} of them at risk. Find one by its name.` : "";
    say(byId("queue-rest"), !queue ? "Asking for the queue…" : queue.jobs.length ? more : query ? "No waiting job matches." : "No job is waiting.");
    const card = byId("waiting"); // it grows and never shrinks, so that the timeline below holds still
    card.style.setProperty("--grown", `${card.offsetHeight}px`);
  };
}
