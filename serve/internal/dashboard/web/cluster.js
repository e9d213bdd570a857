// The cluster as the stream has told it, with its recent past. docs/api.md describes the events.

/**
 * @typedef {{seq: number, type: string, time: string, now: number}} Header
 * @typedef {Header & Record<string, any>} StreamEvent
 * @typedef {{name: string, gpu_type: string, gpus: number, unavailable?: number[], problems?: Record<number, string>}} Machine
 *
 * @typedef {object} Job
 * @property {string} job
 * @property {string} status
 * @property {number} gpus
 * @property {number} submit
 * @property {number} decided_at when its reason was true
 * @property {string} [model]
 * @property {string} [account]
 * @property {number} [fraction]
 * @property {boolean} [at_risk]
 * @property {boolean} [endless]
 * @property {number} [deadline]
 * @property {string[]} [on]
 * @property {number} [stops]
 * @property {number} [held]
 * @property {number} [start]
 * @property {number} [end]
 * @property {number} [slack]
 * @property {boolean} [late]
 * @property {string} [cause]
 * @property {string} [reason]
 *
 * @typedef {object} Alternative
 * @property {string} action
 * @property {number} score
 * @property {boolean} [chosen]
 * @property {string} [job]
 * @property {string} [node]
 * @property {number} [nodes]
 * @property {number} [gpus]
 * @property {string} [partner]
 * @property {string[]} [stops]
 * @property {number} [run_time]
 * @property {boolean} [meets_deadline]
 *
 * @typedef {object} Decision
 * @property {string} job
 * @property {string} action
 * @property {string} source
 * @property {number} confidence
 * @property {string} reason
 * @property {string[]} [on]
 * @property {string} [for]
 * @property {string[]} [after]
 * @property {string[]} [partners]
 * @property {number} [share]
 * @property {number} [slack]
 * @property {number} [room_at]
 * @property {boolean} [shadow]
 * @property {Alternative[]} [alternatives]
 *
 * @typedef {Header & {job: string, roost: Decision, actual: {action: string, on?: string[]}, agrees: boolean}} Comparison
 * @typedef {Record<"now" | "gpus" | "busy" | "utilisation" | "running" | "waiting" | "at_risk" | "deadlines_met" |
 *   "deadlines_missed" | "decisions" | "fallbacks" | "compared" | "agreed", number> & {shadow?: boolean}} Totals
 * @typedef {Record<"seq" | "now" | "at" | "waiting" | "at_risk" | "running_at_risk" | "more" | "more_at_risk", number> &
 *   {time?: string, jobs: Job[]}} Queue
 * @typedef {{name: string, id: string}} Checkpoint
 * @typedef {{checkpoint?: Checkpoint, candidate?: Checkpoint,
 *   fair_share?: {weights?: Record<string, number>, quotas?: Record<string, number>}}} Setup
 */

// How much of the past a page holds, so that it can stay open for weeks.
const KEPT_DECISIONS = 2000;
const KEPT_STAYS = 8000;
const KEPT_TOTALS = 4000;

/** A cluster whose clock is within so many seconds of the server's keeps the time of day. */
const CLOCK_SKEW = 120;

/** A job is late once it is this many seconds past its deadline. */
export const TOLERANCE = 0.01;

export class Cluster {
  now = -Infinity;
  /** The latest event's now. */
  told = -Infinity;
  /** How many seconds the browser's clock is ahead of the server's. */
  lead = 0;
  /** When the latest change came, in seconds on the server's clock and on the cluster's. @type {{time: number, now: number} | undefined} */
  changed;
  policy = "";
  /** @type {Setup} */
  setup = {};
  /** The latest event's seq. */
  seq = 0;
  /** The server's latest word on the queue. Events do not tell of a wait that is merely decided again. @type {Queue | undefined} */
  queue;
  /** @type {import("./replay.js").Replay | undefined} */
  replay;
  /** Replaced, never altered, so that a view can tell when to rebuild. @type {Machine[]} */
  nodes = [];
  /** Those that wait or run. @type {Map<string, Job>} */
  jobs = new Map();

  // The past, oldest first.
  /** @type {(Header & Decision)[]} */
  decisions = [];
  /** @type {Comparison[]} */
  comparisons = [];
  /** Jobs that have left their GPUs. @type {Job[]} */
  stays = [];
  /** How jobs have left. @type {(Header & Job)[]} */
  ends = [];
  /** The last is the present. @type {Totals[]} */
  totals = [];
  /** No stay that ended after this time is missing. */
  knownFrom = Infinity;

  /** @param {any} event a StreamEvent, whose type decides its fields */
  apply(event) {
    if (event.type === "state") Object.assign(this, new Cluster());
    if (event.now < this.told) Object.assign(this, { now: event.now, queue: undefined, stays: [], totals: [], knownFrom: Infinity }); // a new replay, say
    [this.now, this.told, this.seq] = [Math.max(this.now, event.now), event.now, event.seq];
    const time = Date.parse(event.time) / 1000;
    switch (event.type) {
      case "state":
        this.lead = Date.now() / 1000 - time;
        [this.policy, this.setup, this.replay] = [event.policy, event, event.replay];
        this.nodes = event.nodes ?? [];
        for (const job of event.jobs ?? []) this.jobs.set(job.job, job);
        if (this.nodes.length > 0) this.#keepTotals({ ...event.totals, now: event.now });
        break;
      case "policy":
        [this.policy, this.setup] = [event.policy, event];
        if (!event.reloaded) this.replay = undefined; // a new server makes its own
        break;
      case "replay": this.replay = event; break;
      case "nodes": this.#changeNodes(event); break;
      case "job": this.#move(event); break;
      case "end":
        this.#keepStay({ ...event, start: this.jobs.get(event.job)?.start ?? event.start });
        this.jobs.delete(event.job);
        keep(this.ends, event, KEPT_STAYS);
        break;
      case "decision": keep(this.decisions, event, KEPT_DECISIONS); break;
      case "shadow": keep(this.comparisons, event, KEPT_DECISIONS); break;
      case "totals": this.changed = { time, now: event.now }; this.#keepTotals(event); break;
    }
  }

  /** Takes an answer about the queue, which also tells of snapshots that made no event. @param {Queue} queue */
  hear(queue) {
    if (queue.seq < this.seq && queue.now > this.told) return; // the clock has been set back since
    this.queue = queue;
    if (queue.seq !== this.seq) return; // events will tell the time
    this.now = Math.max(queue.at, this.told);
    if (queue.time) this.changed = { time: Date.parse(queue.time) / 1000, now: queue.now };
  }

  /** Is true if the cluster keeps the time of day. */
  real() {
    return this.changed !== undefined && Math.abs(this.changed.time - this.changed.now) <= CLOCK_SKEW;
  }

  /** Returns the seconds since the latest change, or 0 if none is known. */
  quiet() {
    return this.changed ? Date.now() / 1000 - this.lead - this.changed.time : 0;
  }

  /** Moves the clock on between events if it is a real one, and reports whether it is. */
  tick() {
    if (!this.changed || !this.real()) return false;
    this.now = Math.max(this.changed.now + this.quiet(), this.told);
    return true;
  }

  /** Adds the past from before the page opened. @param {StreamEvent[]} events those that led up to the state */
  recall(events) {
    const past = new Cluster();
    for (const event of events) past.apply(event);
    this.decisions = [...past.decisions, ...this.decisions];
    this.comparisons = [...past.comparisons, ...this.comparisons];
    this.ends = [...past.ends, ...this.ends];
    this.changed ??= past.changed;
    if (past.now > this.knownFrom) return; // the clock has been set back since
    this.stays = [...past.stays, ...this.stays];
    this.totals = [...past.totals, ...this.totals];
    this.knownFrom = Math.min(past.knownFrom, this.knownFrom);
  }

  /** Is true of a job that has had GPUs, and has missed its deadline, or is expected to. @param {Job} job */
  late(job) {
    if (job.status === "ended" || job.status === "withdrawn") return Boolean(job.late);
    return (job.slack ?? 0) < -TOLERANCE || this.now > (job.deadline ?? Infinity) + TOLERANCE;
  }

  /** Returns the jobs on each GPU that has any, by its name. */
  tenants() {
    /** @type {Map<string, Job[]>} */
    const tenants = new Map();
    for (const job of this.jobs.values()) {
      for (const gpu of job.on ?? []) tenants.set(gpu, [...(tenants.get(gpu) ?? []), job]);
    }
    return tenants;
  }

  /** Returns the nodes of each GPU type. */
  types() {
    /** @type {Map<string, Machine[]>} */
    const types = new Map();
    for (const node of this.nodes) {
      const type = node.gpu_type.toLowerCase();
      if (!types.has(type)) types.set(type, []);
      types.get(type)?.push(node);
    }
    return types;
  }

  /** @param {{nodes?: Machine[], removed?: string[]}} changes */
  #changeNodes({ nodes = [], removed = [] }) {
    const byName = new Map([...this.nodes, ...nodes].map((node) => [node.name, node]));
    for (const name of removed) byName.delete(name);
    this.nodes = [...byName.values()];
  }

  /** @param {Job} job */
  #move(job) {
    const before = this.jobs.get(job.job);
    const moved = before?.on && (String(before.on) !== String(job.on) || before.stops !== job.stops);
    if (moved) this.#keepStay({ ...before, status: "withdrawn", end: this.now });
    const start = moved ? this.now : before?.on ? before.start : job.start; // on these GPUs
    this.jobs.set(job.job, { ...job, start });
  }

  /** @param {Job} job */
  #keepStay(job) {
    if (!job.on || (job.end ?? 0) < (job.start ?? 0)) return;
    this.knownFrom = keep(this.stays, job, KEPT_STAYS).at(-1)?.end ?? this.knownFrom;
  }

  /** Thins the older half when full, so that the charts still reach far back. @param {Totals} totals */
  #keepTotals(totals) {
    if (this.totals.length === 0) this.knownFrom = totals.now;
    if (this.totals.push(totals) > KEPT_TOTALS) this.totals = this.totals.filter((_, i) => i % 2 === 0 || i > KEPT_TOTALS / 2);
  }
}

/** Appends to a bounded list, and returns what that pushed out. @template T @param {T[]} list @param {T} item @param {number} most */
function keep(list, item, most) {
  return list.push(item) > most ? list.splice(0, most / 10) : [];
}
