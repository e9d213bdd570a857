// The dialog that a click opens: a decision with its alternatives, a job, or a GPU.

import { byId, el, fill, meter, say, table } from "charts/dom.js";
import { clock, duration, plural } from "charts/format.js";
import { askJob } from "./server.js";
import { move, place, slack, source } from "./words.js";

/**
 * @typedef {import("./cluster.js").Cluster} Cluster
 * @typedef {import("./cluster.js").Decision} Decision
 * @typedef {import("./cluster.js").Job} Job
 * @typedef {import("charts/dom.js").Child} Child
 */

const dialog = /** @type {HTMLDialogElement} */ (byId("details"));
byId("close").addEventListener("click", () => dialog.close());

/** Makes the body of the dialog as things stand. @type {() => Promise<Child[]>} */
let contents;

/** @param {string} title @param {typeof contents} make */
function open(title, make) {
  contents = make;
  say(byId("details-title"), title);
  fill(byId("details-body"));
  if (!dialog.open) dialog.showModal();
  refreshDetails();
}

/** Keeps an open dialog current. It touches the page only on a change, which keeps focus and selection. */
export async function refreshDetails() {
  if (!dialog.open) return;
  const make = contents, fresh = el("div", ...(await make())), body = byId("details-body");
  if (make === contents && fresh.textContent !== body.textContent) fill(body, ...fresh.childNodes);
}

/** Lists the facts that are known. @param {Record<string, Child | 0>} all */
function facts(all) {
  return el("dl", ...Object.entries(all).flatMap(([name, fact]) => (fact ? [el("dt", name), el("dd", fact)] : [])));
}

/** @param {import("./cluster.js").Alternative} alternative */
function describe({ action, job, gpus = 1, node, nodes = 1, partner, stops = [] }) {
  if (action === "wait") return el("span", "Start nothing for now");
  const others = stops.filter((name) => name !== job).join(", ");
  if (action === "stop") return el("span", `Stop ${others}, to leave `, el("b", job), " alone");
  const [verb, preposition] = stops.includes(job ?? "") ? ["Move ", "to"] : ["Start ", "on"];
  return el("span", verb, el("b", job), ` ${preposition} ${plural(gpus, "GPU")} of ${node}`,
    nodes > 1 && ` and ${plural(nodes - 1, "more node")}`, partner && `, beside ${partner}`, others && `, in place of ${others}`);
}

/** @param {Cluster} cluster @param {Decision} decision @returns {Child[]} */
function alternatives(cluster, { alternatives: moves, source: name }) {
  if (!moves) return [el("p.muted", name === "forced" ? "There was no other legal move." : "No alternatives were scored for this decision.")];
  const scores = moves.map((a) => a.score), low = Math.min(...scores), high = Math.max(...scores);
  /** @param {import("./cluster.js").Alternative} a */
  const deadline = (a) => {
    if (a.meets_deadline) return "meets it";
    const job = cluster.jobs.get(a.job ?? "") ?? cluster.stays.findLast((stay) => stay.job === a.job);
    if (!job) return "";
    return job.deadline ? el("span.bad", "! misses it") : el("span.muted", "none");
  };
  return [
    el("h3", "Alternatives"),
    table(["Move", "Run time", "Deadline", "Score", ""], moves.map((a) => [
      describe(a), a.run_time ? duration(a.run_time) : "", deadline(a),
      meter(high > low ? 0.05 + (0.95 * (a.score - low)) / (high - low) : 1, a.score.toFixed(3)), a.chosen && el("b.chosen", "✓ chosen"),
    ])),
    el("p.muted", `Scores are the ${name === "network" ? "network" : "packer"}'s. Higher is better, within this decision only.` +
      (name === "network" && !moves.some((a) => a.chosen && a.score === high) ? " Look-ahead can overrule the highest." : "")),
  ];
}

/** @param {Cluster} cluster @param {Decision} decision @param {number} at */
function explain(cluster, decision, at) {
  return [facts({
    Reason: decision.reason, "Decided by": source(decision), "Decided at": clock(at, true),
    GPUs: decision.on && place(decision.on, Infinity), "Shares with": decision.partners?.join(", "),
    "Stopped for": decision.for !== decision.job && decision.for, "Once these have stopped": decision.after?.join(", "),
    "Slack then": decision.slack !== undefined && slack(decision.slack), "Room expected": decision.room_at && clock(decision.room_at),
  }), ...alternatives(cluster, decision)];
}

/** @param {Cluster} cluster @param {Decision} decision @param {number} at @param {boolean} [over] its job waits no longer */
export function openDecision(cluster, decision, at, over) {
  open(`${decision.job} ${move(decision, over)}`, async () => explain(cluster, decision, at));
}

/** @param {Job} job */
function jobFacts(job) {
  const left = job.status === "ended" || job.status === "withdrawn";
  return facts({
    Status: `${job.status}${job.at_risk ? ", at risk" : ""}${job.late ? ", late" : ""}`, Account: job.account,
    Model: job.model, GPUs: job.on ? place(job.on, Infinity) : String(job.gpus), Submitted: clock(job.submit),
    "Earlier stretches": job.stops && `${job.stops}, for ${duration(job.held ?? 0)} in all`,
    Started: job.start !== undefined && clock(job.start), [left ? "Left" : "Expected end"]: job.end ? clock(job.end) : job.endless && "never",
    Deadline: job.deadline ? clock(job.deadline) : "none", Slack: job.slack !== undefined && slack(job.slack),
  });
}

/** Shows a job as the server has it. @param {Cluster} cluster @param {string} name */
export function openJob(cluster, name) {
  open(name, async () => {
    const { status, body: job } = await askJob(name);
    if (status !== 200 || !job) return [el("p.muted", status === 404 ? "The log no longer holds this job." : "The server does not answer.")];
    const waits = job.status === "waiting", ahead = waits && job.slack !== undefined ? Math.max(cluster.now - (cluster.queue?.now ?? cluster.now), 0) : 0;
    if (ahead) job.slack -= ahead; // a real clock has moved on since the snapshot
    return [
      jobFacts(job),
      ...(job.last_stop ? [el("h3", `Last stop: ${clock(job.stopped_at ?? 0, true)}`), el("p", job.last_stop.reason)] : []),
      ...(job.decision
        ? [el("h3", `Latest decision: ${move(job.decision, !waits)}`), ...explain(cluster, job.decision, job.decided_at)]
        : [el("p.muted", "Roost has made no decision about it.")]),
    ];
  });
}

/** @param {Cluster} cluster @param {string} name @param {() => string} condition gives a text such as "v100, free" */
export function openGPU(cluster, name, condition) {
  open(name, async () => [el("p.muted", condition()), ...(cluster.tenants().get(name) ?? []).flatMap((job) => {
    const why = el("button", "Why here?");
    why.addEventListener("click", () => {
      openJob(cluster, job.job);
      byId("close").focus();
    });
    return [el("header", el("h3", job.job), why), jobFacts({ ...job, at_risk: cluster.late(job) })];
  })]);
}
