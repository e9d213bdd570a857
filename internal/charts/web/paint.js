// Paints a timeline on a canvas.

import { tickLabels, timeTicks } from "./format.js";
import { colour } from "./theme.js";

/**
 * @typedef {import("./layout.js").Piece} Piece
 * @typedef {{name: string, gpu_type: string, gpus: number}} Machine
 *
 * @typedef {object} Frame where times and rows fall, in CSS pixels
 * @property {number} from
 * @property {number} to
 * @property {number} left
 * @property {number} width of the whole canvas
 * @property {number} rowHeight
 * @property {number} bottom of the last row
 */

export const AXIS_HEIGHT = 20;

/** @param {Frame} frame @param {number} time */
export function xOf({ from, to, left, width }, time) {
  return left + ((Math.min(Math.max(time, from), to) - from) / (to - from)) * (width - left);
}

/** @param {Frame} frame @param {number} x */
export function timeAt({ from, to, left, width }, x) {
  return from + (Math.max(x - left, 0) / (width - left)) * (to - from);
}

/** @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {number} now has a label of its own */
export function paintTimes(pen, frame, now) {
  const ticks = timeTicks(frame.from, frame.to, (frame.width - frame.left) / 80);
  pen.save();
  Object.assign(pen, { textAlign: "center", globalCompositeOperation: "destination-over" }); // behind the jobs
  tickLabels(ticks).forEach((label, i) => {
    const x = Math.round(xOf(frame, ticks[i]));
    pen.fillStyle = colour("grid");
    pen.fillRect(x, 0, 1, frame.bottom + 4);
    pen.fillStyle = colour("muted");
    if (x < frame.width - 20 && (now > frame.to || Math.abs(x - xOf(frame, now)) > 40)) pen.fillText(label, x, frame.bottom + 13);
  });
  pen.restore();
}

/**
 * Names the nodes, less a domain that all share, or their types where nodes are too thin for a line of text.
 * @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Machine[]} nodes
 */
export function paintNodes(pen, frame, nodes) {
  const roomy = frame.bottom / nodes.length >= 12;
  const domain = nodes[0]?.name.match(/\.[a-z].*/i)?.[0] ?? "", shared = nodes.every((node) => node.name.endsWith(domain));
  /** @type {{name: string, rows: number}[]} */
  const bands = [];
  for (const node of nodes) {
    const name = roomy ? node.name.slice(0, node.name.length - (shared ? domain.length : 0)) : node.gpu_type;
    if (bands.at(-1)?.name !== name) bands.push({ name, rows: 0 });
    bands[bands.length - 1].rows += node.gpus;
  }
  let top = 0;
  for (const { name, rows } of bands) {
    const height = rows * frame.rowHeight;
    pen.fillStyle = colour("border");
    pen.fillRect(0, Math.round(top + height) - 1, frame.width, 1);
    pen.fillStyle = colour("muted");
    const shown = name.length > 13 ? `…${name.slice(-12)}` : name; // nodes differ in their ends
    if (height >= 9) pen.fillText(shown, 0, top + height / 2, frame.left - 6);
    top += height;
  }
}

/** Returns the stripes that mark a late job without relying on colour. @param {CanvasRenderingContext2D} pen */
function stripes(pen) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const ink = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  ink.fillStyle = colour("late-fill");
  ink.fillRect(0, 0, 6, 6);
  ink.strokeStyle = colour("late-stripe");
  ink.lineWidth = 1.5;
  ink.stroke(new Path2D("M-1 7L7 -1M-1 1L1 -1M5 7L7 5"));
  return /** @type {CanvasPattern} */ (pen.createPattern(tile, "repeat"));
}

/** @param {Frame} frame @param {Piece} piece @returns {[number, number, number, number]} */
export function rectangle(frame, { bar, start, end, top, bottom }) {
  const x = xOf(frame, start), width = xOf(frame, end) - x, height = (bottom - top) * frame.rowHeight;
  const gap = end === bar.end && width > 3 ? 1 : 0;
  return [x, top * frame.rowHeight, Math.max(width - gap, 0.5), height >= 3 ? height - 1 : height];
}

/** Paints on a blank canvas. @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Piece[]} pieces */
export function paintPieces(pen, frame, pieces) {
  const late = stripes(pen);
  pen.globalCompositeOperation = "lighter"; // so that rows thinner than a pixel add up to their true colours
  for (const piece of pieces) {
    if (piece.end < frame.from || piece.start > frame.to) continue;
    pen.fillStyle = piece.bar.late ? late : colour(piece.shared ? "shared-fill" : "running-fill");
    pen.fillRect(...rectangle(frame, piece));
  }
  pen.globalCompositeOperation = "source-over";
}

/** Names the jobs whose pieces have room. @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Piece[]} pieces */
export function paintNames(pen, frame, pieces) {
  pen.fillStyle = colour("ink");
  for (const piece of pieces) {
    const [x, y, width, height] = rectangle(frame, piece), { job } = piece.bar;
    if (height >= 11 && width > 24 && pen.measureText(job).width < width - 8) pen.fillText(job, x + 4, y + height / 2 + 0.5);
  }
}

/** Marks the present, and pales what is only expected. @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {number} now */
export function paintNow(pen, frame, now) {
  if (now < frame.from || now > frame.to) return;
  const x = xOf(frame, now);
  pen.fillStyle = colour("veil");
  pen.fillRect(x, 0, frame.width - x, frame.bottom);
  pen.fillStyle = colour("ink");
  pen.fillRect(Math.round(x), 0, 1, frame.bottom + 4);
  pen.fillText("now", x - pen.measureText("now").width / 2, frame.bottom + 13);
}
