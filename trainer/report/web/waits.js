// Who waits how long, and who would lose by a change of policy.

import { el, table } from "charts/dom.js";
import { count, duration, percent } from "charts/format.js";
import { section } from "./section.js";

/**
 * @typedef {import("./evaluation.js").Policy} Policy
 * @typedef {import("./evaluation.js").Waits} Waits
 */

/** @param {Waits} group */
const nameOf = (group) => group.name || "(none)";

/** @param {Policy[]} policies */
export function showWaits(policies) {
  /** Every policy has the same groups, in the same order. @param {string} title @param {"waits_by_size" | "waits_by_account"} key */
  const by = (title, key) => table([title, "Jobs", ...policies.map((p) => p.policy)], (policies[0][key] ?? []).map((group, i) => [
    nameOf(group), count(group.jobs),
    ...policies.flatMap((p) => p[key]?.[i] ?? []).map((w) => el("span", duration(w.mean_wait), el("small", duration(w.longest_wait)))),
  ]));
  const [{ accounts: { all }, waits_by_account: shown = [] }] = policies;
  const card = section("waits", "Waits",
    "Each cell has the mean wait, and below it the longest. A job waits whenever it holds no GPUs." +
    (all > shown.length ? ` Of ${count(all)} accounts, the ${shown.length} with most jobs are shown; --json has all.` : ""));
  card.append(by("By GPUs asked for", "waits_by_size"));
  if (all) card.append(by("By account", "waits_by_account"));
}

/** Lists those who lose most, if any do. @param {Policy} p @param {string} baseline */
function losers({ policy, worse_off: { sizes = [], accounts = [], users = [] } }, baseline) {
  const rows = Object.entries({ size: sizes, account: accounts, user: users }).flatMap(([kind, groups]) => groups.map((w) => [
    el("span", el("span.muted", `${kind} `), nameOf(w)), count(w.jobs), `+${duration(w.later)}`, duration(w.mean_wait), duration(w.baseline_wait),
  ]));
  if (!rows.length) return [];
  return el("details", el("summary", `Those who lose most under ${policy}`), table(["Who", "Jobs", "End later by", "Mean wait", `Under ${baseline}`], rows));
}

/** @param {Policy[]} policies @param {string} baseline */
export function showWorseOff(policies, baseline) {
  const others = policies.filter((p) => p.policy !== baseline);
  if (!others.length) return;
  /** @param {import("./evaluation.js").Tally} tally */
  const outOf = ({ worse, all }) => (all ? `${count(worse)} of ${count(all)}` : "–");
  const card = section("worse", `Who would be worse off than under ${baseline}`,
    "A job is worse off if it ends over a minute later, and a size, an account or a user if their jobs do on average.");
  card.append(
    table(["Policy", "Jobs", "Sizes", "Accounts", "Users"], others.map((p) => [
      p.policy, percent(p.worse_off.jobs, p.jobs), outOf({ worse: p.worse_off.sizes?.length ?? 0, all: p.waits_by_size.length }), outOf(p.accounts), outOf(p.users),
    ])),
    ...others.flatMap((p) => losers(p, baseline)),
  );
  card.querySelector("details")?.setAttribute("open", "");
}
