// What each account holds and waits for, beside its share and its quota.

import { byId, fill, meter, say, table } from "charts/dom.js";
import { count, duration } from "charts/format.js";
import { matches } from "./words.js";

const SHOWN = 100;

/** Sums up the jobs by account. Those with none come under "". @param {import("./cluster.js").Cluster} cluster */
function accountsOf({ jobs, now }) {
  /** @type {Map<string, {name: string, held: number, running: number, waiting: number, wanted: number, longest: number}>} */
  const accounts = new Map();
  for (const job of jobs.values()) {
    const name = job.account ?? "", account = accounts.get(name) ?? { name, held: 0, running: 0, waiting: 0, wanted: 0, longest: 0 };
    accounts.set(name, account);
    if (job.on) {
      account.running++;
      account.held += job.fraction ?? job.on.length;
    } else {
      account.waiting++;
      account.wanted += job.fraction ?? job.gpus;
      account.longest = Math.max(account.longest, now - job.submit - (job.held ?? 0));
    }
  }
  return [...accounts.values()];
}

/** @param {number} n */
const gpus = (n) => count(Number(n.toFixed(2)));

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function accountsPanel(cluster) {
  const box = byId("accounts-table");
  return ({ query, totals }) => {
    const accounts = accountsOf(cluster), shares = cluster.setup.fair_share;
    byId("accounts").hidden = !accounts.some((a) => a.name);
    const weights = new Map(Object.entries(shares?.weights ?? {})), quotas = new Map(Object.entries(shares?.quotas ?? {}));
    const weight = accounts.reduce((sum, a) => sum + (weights.get(a.name) ?? 1), 0);
    const found = accounts.filter((a) => matches(query, a.name)).sort((a, b) => b.held - a.held || b.wanted - a.wanted || a.name.localeCompare(b.name));
    const fresh = table(["Account", "GPUs held", ...(shares ? ["Share", "Quota"] : []), "Running", "Waiting", "GPUs wanted", "Longest wait"], found.slice(0, SHOWN).map((a) => [
      a.name || "(none)", meter(Math.min(a.held / totals.gpus, 1), gpus(a.held)),
      ...(shares ? [gpus((totals.gpus * (weights.get(a.name) ?? 1)) / weight), String(quotas.get(a.name) ?? "–")] : []),
      count(a.running), count(a.waiting), gpus(a.wanted), a.waiting ? duration(a.longest) : "–",
    ]));
    const shown = box.firstElementChild; // it stays, and so does its scrolling
    if (!shown) fill(box, fresh);
    else if (shown.textContent !== fresh.textContent) fill(shown, ...fresh.childNodes);
    say(byId("sharing"), shares ? "Shares are among the accounts that have a job." : "Fair share is off.");
    say(byId("accounts-rest"), found.length > SHOWN ? `${count(found.length - SHOWN)} more. Find one by its name.` : found.length ? "" : "No account matches.");
  };
}
