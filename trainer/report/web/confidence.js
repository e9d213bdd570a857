// The agent's confidence against what hindsight found.

import { el, table } from "charts/dom.js";
import { count, percent, plural } from "charts/format.js";
import { lineChart } from "charts/lines.js";
import { section } from "./section.js";

/** @param {string} title @returns {import("charts/lines.js").Axis} */
const shareAxis = (title) => ({
  title, range: () => [0, 1], labels: (ticks) => ticks.map((tick) => percent(tick, 1, 0)), exact: (share) => percent(share, 1, 0),
});

/** @param {import("./evaluation.js").Policy[]} policies */
export function showConfidence(policies) {
  const card = section("confidence", "Confidence against outcome",
    "Confidence is the agent's estimate of the chance that the network's choice is no worse than the packer's. " +
    "Where the two differed, both were played out on the same jobs. Dots below the diagonal mean that it was too sure.");
  const agent = policies.find((p) => p.policy === "agent" || p.policy.startsWith("agent:")), bins = agent?.confidence;
  if (agent) card.append(el("p", `${agent.policy === "agent" ? "The agent" : agent.policy} fell back to the packer in ${count(agent.fallbacks)} of ${plural(agent.decisions, "decision")} (${percent(agent.fallbacks, agent.decisions)}).`));
  if (!bins) {
    card.append(el("p.empty", agent ? "No decision was played out both ways, so there is nothing to check." : "Only the agent has a confidence. Add it to --policy to see this."));
    return;
  }
  const left = el("div");
  card.append(el("div.pair", left, table(["Confidence", "Decisions", "Predicted", "Proved no worse"], bins.map((bin) => [
    `${percent(bin.from, 1, 0)} to ${percent(bin.to, 1, 0)}`, count(bin.decisions), percent(bin.predicted, 1, 0), percent(bin.observed, 1, 0),
  ]))));
  const predicted = [...new Set([0, ...bins.map((bin) => bin.predicted), 1])];
  lineChart(left, {
    label: "The share of choices that proved no worse, against confidence", height: 320,
    x: shareAxis("Confidence"), y: shareAxis("Proved no worse"),
    lines: [{ label: "perfect calibration", colour: "muted", dash: [4, 4] }, { label: agent.policy, colour: "line-0", shape: "dots" }],
  })(predicted, predicted, predicted.map((x) => bins.find((bin) => bin.predicted === x)?.observed ?? null));
}
