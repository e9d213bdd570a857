// The dashboard: events change the cluster, and the panels draw it a few times a second.

import { byId, pageData, say } from "charts/dom.js";
import { startTheme } from "charts/theme.js";
import { accountsPanel } from "./accounts.js";
import { Cluster } from "./cluster.js";
import { decisionsPanel } from "./decisions.js";
import { refreshDetails } from "./details.js";
import { gpusPanel } from "./gpus.js";
import { queuePanel } from "./queue.js";
import { replayPanel } from "./replay.js";
import { schedulePanel } from "./schedule.js";
import { askQueue, hasToken } from "./server.js";
import { shadowPanel } from "./shadow.js";
import { askToken, isLive, showAnswered, showHeader, showLive, showLost } from "./status.js";
import { Stream, eventsUpTo } from "./stream.js";
import { trendPanels } from "./trends.js";

/**
 * @typedef {object} View what the reader has asked to see
 * @property {string} query part of a name, in lower case
 * @property {number} from the earliest time
 * @property {import("./cluster.js").Totals} totals the latest
 *
 * @typedef {(view: View) => void} Panel
 */

/** Between two drawings the page rests this long, or several times as long as the last one took. */
const REST_MS = 200;
const REST_FACTOR = 8;
/** How often the page asks for the queue, and ages, when no event comes. */
const TICK_MS = 1000;

/** @type {{needs_token: boolean, demo: boolean}} */
const settings = pageData();
const cluster = new Cluster();
startTheme();
const panels = [
  ...trendPanels(cluster), replayPanel(cluster), gpusPanel(cluster), queuePanel(cluster), schedulePanel(cluster),
  accountsPanel(cluster), shadowPanel(cluster), decisionsPanel(cluster),
];

/** @param {string} id */
const valueOf = (id) => /** @type {HTMLInputElement} */ (byId(id)).value;

function draw() {
  if (!cluster.policy || !byId("login").hidden) return;
  const totals = cluster.totals.at(-1);
  showHeader(cluster, settings.demo);
  byId("welcome").hidden = cluster.nodes.length > 0;
  byId("board").hidden = cluster.nodes.length === 0;
  if (!totals) return;
  const view = { query: valueOf("find").trim().toLowerCase(), from: cluster.now - Number(valueOf("window")), totals };
  for (const panel of panels) panel(view);
}

/** Asks for what events leave out: each waiting job's latest reason, and the time of a snapshot that changed nothing else. */
async function refresh() {
  if (!isLive() || !cluster.policy) return;
  const at = cluster.tick() ? { at: String(cluster.now) } : undefined;
  const [{ status, body }] = await Promise.all([askQueue({ find: valueOf("find").trim(), ...at }), refreshDetails()]);
  if (status === 200 && body) cluster.hear(body);
  showAnswered(status === 200);
}

let drawPending = false;
let restUntil = 0;

async function drawSoon() {
  if (drawPending) return;
  drawPending = true;
  await new Promise((rested) => setTimeout(rested, restUntil - performance.now()));
  await new Promise((framed) => requestAnimationFrame(framed)); // so a hidden tab draws nothing
  const asked = performance.now();
  await refresh();
  const began = performance.now();
  drawPending = false;
  draw();
  restUntil = performance.now() + Math.max(REST_MS, REST_FACTOR * (performance.now() - began), Math.min(began - asked, TICK_MS));
}

/** @type {import("./cluster.js").StreamEvent | undefined} */
let latestState;

/** Fills in the recent past, so that a page opened late is not blank. @param {import("./cluster.js").StreamEvent} state */
async function recall(state) {
  latestState = state;
  const events = await eventsUpTo(state.seq);
  if (latestState === state) cluster.recall(events);
  drawSoon();
}

const stream = new Stream({
  event(event) {
    cluster.apply(event);
    if (event.type === "state") {
      byId("gap").hidden = !event.gap;
      recall(event);
    }
    drawSoon();
  },
  live() {
    showLive();
    drawSoon();
  },
  lost: showLost,
  refused: () => askToken(() => stream.connect()),
});

say(byId("replay"), `roost replay --server ${new URL(".", location.href).href.replace(/\/$/, "")} --speed 600${settings.needs_token ? " --token-file FILE" : ""}`);
byId("dismiss").addEventListener("click", () => (byId("gap").hidden = true));
new ResizeObserver(() => document.documentElement.style.setProperty("--top", `${byId("top").offsetHeight}px`)).observe(byId("top"));
document.addEventListener("input", drawSoon);
for (const type of ["pointerenter", "pointerleave", "focusin", "focusout"]) byId("decisions").addEventListener(type, drawSoon);
setInterval(drawSoon, TICK_MS);

if (settings.needs_token && !hasToken()) askToken(() => stream.connect());
else stream.connect();
