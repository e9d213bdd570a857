// Says whether the page can be believed, and asks for the token.

import { byId, el, fill, say } from "charts/dom.js";
import { clock, duration } from "charts/format.js";
import { hasToken, setToken } from "./server.js";
import { named } from "./words.js";

/** After this many seconds with no change, the header says so. */
const QUIET = 60;

let connected = false;
/** When the connection was lost. @type {Date | undefined} */
let lostAt;

/** @param {string} text @param {string} tone */
function setStatus(text, tone) {
  say(byId("status"), text);
  byId("status").className = tone;
}

export function showLive() {
  [connected, lostAt] = [true, undefined];
  setStatus("● Live", "good");
  document.title = "Roost";
  document.body.classList.remove("stale");
  byId("stale").hidden = byId("login").hidden = true;
}

/** @param {string} why the server's own words, if it had any */
export function showLost(why) {
  lostAt ??= new Date();
  const since = clock(lostAt.getTime() / 1000, true);
  setStatus(connected ? `▲ Stale since ${since}` : "▲ Not connected", "bad");
  document.title = "Stale: Roost";
  document.body.classList.add("stale");
  byId("stale").hidden = false;
  const cause = why ? `The server refuses this page: ${why}.` : "The server's stream does not answer.";
  say(byId("stale"), `${cause} ${connected ? "What you see is out of date, and will catch up" : "The page keeps trying"} by itself.`);
}

/** The stream may be open while a busy server refuses to tell of the queue. @param {boolean} answered */
export function showAnswered(answered) {
  if (isLive() && byId("login").hidden) setStatus(answered ? "● Live" : "▲ The queue is stale", answered ? "good" : "bad");
}

/** Is true while the stream is open. */
export function isLive() {
  return connected && !lostAt;
}

/** Shows the form, and calls connect once the reader has given a token. @param {() => void} connect */
export function askToken(connect) {
  const form = byId("login"), field = /** @type {HTMLInputElement} */ (byId("token"));
  setStatus("Not connected", "muted");
  document.title = "Roost";
  say(byId("refusal"), hasToken() ? "The server refused that token." : "");
  form.hidden = false;
  byId("stale").hidden = byId("board").hidden = byId("welcome").hidden = true;
  field.focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(field.value.trim());
    field.value = "";
    form.hidden = true;
    setStatus("Connecting…", "muted");
    connect();
  };
}

/** @param {import("./cluster.js").Cluster} cluster @param {boolean} demo */
export function showHeader(cluster, demo) {
  const { policy, setup: { checkpoint, candidate }, totals, now } = cluster, quiet = cluster.quiet();
  const modes = [demo && "Demo: generated jobs, simulated GPUs", totals.at(-1)?.shadow && "Shadow mode: nothing is acted on"].filter(Boolean);
  const names = [`policy: ${policy}${checkpoint ? `, ${named(checkpoint)}` : ""}`, ...(candidate ? [`candidate: ${named(candidate)}`] : [])];
  if (byId("badges").textContent !== [...names, ...modes].join("")) fill(byId("badges"), ...names.map((name) => el("span.badge", name)), ...modes.map((mode) => el("span.badge.loud", mode)));
  say(byId("clock"), totals.length ? `Cluster time ${clock(now)}${quiet > QUIET ? ` · no change for ${duration(quiet)}` : ""}` : "");
}
