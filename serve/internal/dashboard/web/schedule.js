// The timeline of the GPUs: what ran, what runs, and when it should end.

import { byId, el, fill, set } from "charts/dom.js";
import { TIMELINE_HINT, Timeline, fillKey } from "charts/timeline.js";
import { matches } from "./words.js";

/** How far the timeline looks ahead, as a share of how far it looks back. */
const AHEAD = 0.25;

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function schedulePanel(cluster) {
  const timeline = new Timeline(byId("timeline"), "Timeline of the GPUs", 300);
  const scope = /** @type {HTMLSelectElement} */ (byId("scope"));
  fill(byId("timeline-key"), fillKey("late"));
  byId("timeline").title = TIMELINE_HINT;
  byId("window").addEventListener("change", () => timeline.zoom(null));
  let offered = "";

  /** @param {string[]} types */
  function offer(types) {
    if (offered === String(types)) return;
    const chosen = scope.value;
    offered = String(types);
    fill(scope, ...["", ...types].map((value) => set(el("option", value || "All types"), { value })));
    scope.value = types.includes(chosen) ? chosen : "";
  }

  return ({ query, from }) => {
    const types = cluster.types(), { now } = cluster;
    offer([...types.keys()]);
    const ofType = types.get(scope.value) ?? [...types.values()].flat();
    const found = ofType.filter((node) => matches(query, node.name, node.gpu_type)), nodes = found.length ? found : ofType;
    const gpus = nodes.flatMap((node) => Array.from({ length: node.gpus }, (_, index) => `${node.name}:${index}`));
    const rowOf = new Map(gpus.map((gpu, row) => [gpu, row]));
    const first = Math.max(from, cluster.knownFrom), bars = [];
    for (const job of [...cluster.stays, ...cluster.jobs.values()]) {
      const end = job.status === "running" ? Math.max(job.end ?? now, now) : job.end ?? now;
      if (!job.on || end < first || !(found.length || matches(query, job.job, job.model, job.account))) continue;
      const rows = job.on.flatMap((gpu) => rowOf.get(gpu) ?? []);
      if (rows.length) bars.push({ job: job.job, rows, start: job.start ?? now, end, late: cluster.late(job) });
    }
    timeline.show({ nodes, bars, now, span: [first, now + Math.max(AHEAD * (now - first), 600)] });
  };
}
