// Spells figures for people, as the command line does.

export const HOUR = 3600;
export const DAY = 86400;

/** Clocks beyond this are taken to be Unix time, and those below to count from a start. */
const UNIX = 1e9;

/** Rounds a tie to even, as Go does, so that a figure agrees with the server's words beside it. @param {number} x @param {number} digits */
function fixed(x, digits) {
  const tie = Math.abs(x * 2 ** (digits + 1)) % 2 === 1, scale = 10 ** digits;
  return (tie ? (2 * Math.round((x * scale) / 2)) / scale : x).toFixed(digits).replace(/^-0$/, "0");
}

/** @param {number} seconds */
export function duration(seconds) {
  const size = Math.abs(seconds);
  if (size < 120) return `${fixed(seconds, 0)} s`;
  if (size < 2 * HOUR) return `${fixed(seconds / 60, 0)} min`;
  if (size < 100 * HOUR) return `${fixed(seconds / HOUR, 1)} h`;
  return `${fixed(seconds / DAY, 1)} d`;
}

/** Spells a length of time that is a whole number of some unit, for an axis. @param {number} seconds */
export function roundDuration(seconds) {
  if (seconds === 0) return "0";
  if (seconds % DAY === 0) return `${seconds / DAY} d`;
  if (seconds % HOUR === 0) return `${seconds / HOUR} h`;
  return seconds % 60 === 0 ? `${seconds / 60} min` : `${Number(seconds.toFixed(3))} s`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole, digits = 1) {
  return whole ? `${((100 * part) / whole).toFixed(digits)}%` : "–";
}

/** @param {number} n */
export function count(n) {
  return n.toLocaleString("en-GB");
}

/** @param {number} n @param {string} noun */
export function plural(n, noun) {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** Returns what to add to a point in time so that days begin at multiples of DAY. @param {number} time */
function zone(time) {
  return time > UNIX ? -60 * new Date(time * 1000).getTimezoneOffset() : 0;
}

/** @param {number} time */
export function timeOfDay(time, withSeconds = false) {
  const since = (((time + zone(time)) % DAY) + DAY) % DAY;
  return new Date(since * 1000).toISOString().slice(11, withSeconds ? 19 : 16);
}

/** @param {number} time */
function day(time) {
  if (time <= UNIX) return `day ${Math.floor(time / DAY) + 1}`;
  return new Date(time * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
}

/** Spells a point in time, such as "day 2, 04:30" or "3 Mar, 04:30". @param {number} time */
export function clock(time, withSeconds = false) {
  return `${day(time)}, ${timeOfDay(time, withSeconds)}`;
}

const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12, 24, 48, 168].map((h) => h * HOUR)];

/** Returns at most so many round points in time. @param {number} from @param {number} to @param {number} most */
export function timeTicks(from, to, most) {
  const least = (to - from) / Math.max(most, 1);
  const step = STEPS.find((s) => s >= least) ?? Math.ceil(least / DAY) * DAY;
  const first = Math.ceil((from + zone(from)) / step) * step - zone(from);
  return Array.from({ length: Math.max(Math.floor((to - first) / step) + 1, 0) }, (_, i) => first + i * step);
}

/** Labels ticks with the time of day, and midnights with the day. @param {number[]} ticks */
export function tickLabels(ticks) {
  const withSeconds = ticks.some((tick) => tick % 60 !== 0);
  return ticks.map((tick) => ((tick + zone(tick)) % DAY === 0 ? day(tick) : timeOfDay(tick, withSeconds)));
}
