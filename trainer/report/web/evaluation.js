// The report of `roost eval`. Its types are those of evaluation.go.

import { pageData } from "charts/dom.js";
import { count, plural } from "charts/format.js";
import { showComparison, verdict } from "./comparison.js";
import { showConfidence } from "./confidence.js";
import { showEstimates } from "./estimates.js";
import { showSchedules } from "./schedules.js";
import { begin } from "./section.js";
import { showSizes } from "./sizes.js";
import { showSpread } from "./spread.js";
import { showStops } from "./stops.js";
import { showWaits, showWorseOff } from "./waits.js";

/**
 * @typedef {{name: string, jobs: number, deadlines: number, late: number, mean_jct: number}} Class
 * @typedef {{from: number, to: number, decisions: number, predicted: number, observed: number}} Bin
 * @typedef {{name: string, jobs: number, mean_wait: number, longest_wait: number, baseline_wait: number, later: number}} Waits
 * @typedef {{source: string, jobs: number, median_error: number, mean_log_error: number, coverage: number, above: number}} Score
 * @typedef {{deadlines: number, jct: number, slowdown: number, tardiness: number, energy: number}} Objective
 * @typedef {{worse: number, all: number}} Tally
 *
 * @typedef {object} Policy
 * @property {string} policy
 * @property {number} episodes
 * @property {number} jobs
 * @property {number} deadlines
 * @property {number} late
 * @property {number} cost
 * @property {number} mean_jct
 * @property {number} mean_wait
 * @property {number} longest_wait
 * @property {number} bounded_slowdown
 * @property {number} mean_tardiness
 * @property {number} energy
 * @property {number} utilisation
 * @property {number} fairness
 * @property {number} decisions
 * @property {number} fallbacks
 * @property {number} [time_to_accuracy]
 * @property {number} [stops]
 * @property {number} [stops_per_job]
 * @property {number} [most_stops]
 * @property {number} [failures]
 * @property {number} [restart_gpu_time]
 * @property {number} [lost_gpu_time]
 * @property {number} [held_gpu_time]
 * @property {{mean: number, interval_95?: [number, number], weeks?: number}} vs_baseline
 * @property {Waits[]} waits_by_size
 * @property {Waits[]} [waits_by_account]
 * @property {{jobs: number, sizes?: Waits[], accounts?: Waits[], users?: Waits[]}} worse_off
 * @property {Tally} accounts
 * @property {Tally} users
 * @property {Score[]} [estimates]
 * @property {Bin[]} [confidence]
 * @property {number[]} percentiles
 * @property {Class[]} by_gpus
 * @property {Class[]} by_time
 * @property {{cost: number, deadlines: number, late: number, bars: number[][]}} [schedule]
 *
 * @typedef {object} Episode
 * @property {string} name
 * @property {import("charts/paint.js").Machine[]} nodes
 * @property {string[]} jobs
 * @property {number} total
 * @property {number} from
 * @property {number} [cut]
 */

/** @type {{notes: string[], caveats?: string[], baseline: string, objective: Objective, modelled_watts: boolean, episode: Episode, policies: Policy[]}} */
const { notes, caveats, baseline, objective, modelled_watts: modelledWatts, episode, policies } = pageData();
const [{ episodes, jobs, deadlines }] = policies;

begin(verdict(policies, baseline), [`${plural(jobs, "job")} in ${plural(episodes, "episode")}; ${count(deadlines)} with a deadline.`, ...notes], caveats);
showComparison(policies, baseline, objective, modelledWatts);
showStops(policies);
showWaits(policies);
showWorseOff(policies, baseline);
showSpread(policies);
showSizes(policies);
showEstimates(policies);
showConfidence(policies);
showSchedules(policies, episode);
