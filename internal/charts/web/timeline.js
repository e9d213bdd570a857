// A timeline of GPUs, which the pointer or the keys can inspect and zoom.

import { el, say, set } from "./dom.js";
import { clock, duration, plural } from "./format.js";
import { layOut } from "./layout.js";
import { AXIS_HEIGHT, paintNames, paintNodes, paintNow, paintPieces, paintTimes, rectangle, timeAt, xOf } from "./paint.js";
import { FONT, colour, onTheme } from "./theme.js";

/**
 * @typedef {import("./layout.js").Bar} Bar
 * @typedef {[from: number, to: number]} Span
 *
 * @typedef {object} Schedule
 * @property {import("./paint.js").Machine[]} nodes a row for each of their GPUs, in this order
 * @property {Bar[]} bars
 * @property {Span} span
 * @property {number} [now] what lies beyond is only expected
 */

export const TIMELINE_HINT = "Point at a job, or step with ← and →. Drag, or press + and −, to zoom; double-click, or press 0, to see all.";

const LABEL_WIDTH = 76;
const TALLEST_ROW = 22;

export class Timeline {
  /** @type {Schedule} */
  #schedule = { nodes: [], bars: [], span: [0, 1] };
  /** @type {import("./layout.js").Piece[]} */
  #pieces = [];
  /** @type {Span | null} */
  #zoomed = null;
  /** @type {Bar | undefined} */
  #picked;
  /** @type {number | null} where a drag began */
  #anchor = null;
  #canvas = document.createElement("canvas");
  #marks = document.createElement("canvas"); // above the canvas, so that pointing repaints little
  #readout = set(el("p.readout"), { "aria-live": "polite" });
  #height;
  #rows = 0;

  /** Hears of the reader's zooms. @type {(span: Span | null) => void} */
  onZoom = (span) => this.zoom(span);

  /** @param {HTMLElement} parent @param {string} label @param {number} height the most, in pixels */
  constructor(parent, label, height) {
    this.#height = height;
    const box = set(el("div.timeline", this.#canvas, this.#marks), {
      tabindex: "0", role: "application", "aria-label": `${label}. ${TIMELINE_HINT}`,
    });
    parent.append(box, this.#readout);
    box.addEventListener("pointerdown", (event) => (this.#anchor = event.button === 0 ? event.offsetX : null));
    box.addEventListener("pointermove", (event) => this.#point(event));
    box.addEventListener("pointerup", (event) => this.#release(event));
    box.addEventListener("pointerleave", (event) => this.#release(event));
    box.addEventListener("dblclick", () => this.onZoom(null));
    box.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.#paint())).observe(box);
    onTheme(() => this.#paint());
  }

  /** @param {Schedule} schedule */
  show(schedule) {
    const bars = schedule.bars.toSorted((a, b) => a.start - b.start), picked = this.#picked;
    this.#schedule = { ...schedule, bars };
    this.#rows = schedule.nodes.reduce((sum, node) => sum + node.gpus, 0);
    this.#pieces = layOut(bars, this.#rows);
    this.#picked = picked && bars.find((bar) => bar.job === picked.job && bar.start === picked.start);
    this.#paint();
  }

  /** @param {Span | null} span null for all */
  zoom(span) {
    this.#zoomed = span;
    this.#paint();
  }

  /** @returns {import("./paint.js").Frame} */
  #frame() {
    const [from, to] = this.#zoomed ?? this.#schedule.span;
    const fits = Math.min(this.#height / this.#rows, TALLEST_ROW), rowHeight = fits > 2 ? Math.floor(fits) : fits;
    return { from, to, left: LABEL_WIDTH, width: this.#canvas.clientWidth, rowHeight, bottom: rowHeight * this.#rows };
  }

  #paint() {
    const frame = this.#frame(), pen = blank(this.#canvas, frame), now = this.#schedule.now ?? Infinity;
    Object.assign(pen, { font: FONT, textBaseline: "middle" });
    paintPieces(pen, frame, this.#pieces);
    paintTimes(pen, frame, now);
    paintNodes(pen, frame, this.#schedule.nodes);
    paintNow(pen, frame, now);
    paintNames(pen, frame, this.#pieces);
    this.#pick(this.#picked);
  }

  /** Outlines a job and describes it. @param {Bar | undefined} bar @param {number} [dragged] where a drag has got to */
  #pick(bar, dragged) {
    const frame = this.#frame(), pen = blank(this.#marks, frame);
    this.#picked = bar;
    Object.assign(pen, { strokeStyle: colour("ink"), fillStyle: colour("veil"), lineWidth: 1.5 });
    for (const piece of this.#pieces) {
      if (piece.bar === bar && piece.end > frame.from && piece.start < frame.to) pen.strokeRect(...rectangle(frame, piece));
    }
    if (this.#anchor !== null && dragged !== undefined) pen.fillRect(this.#anchor, 0, dragged - this.#anchor, frame.bottom);
    say(this.#readout, bar ? this.#describe(bar) : this.#zoomed ? "Zoomed in. Double-click, or press 0, to see all." : "");
  }

  /** @param {Bar} bar */
  #describe({ job, rows, start, end, late, ending }) {
    let row = 0;
    const nodes = this.#schedule.nodes.filter((node) => {
      row += node.gpus;
      return rows.some((r) => r < row && r >= row - node.gpus);
    });
    const running = end > (this.#schedule.now ?? Infinity);
    return `${job}: ${plural(rows.length, "GPU")} of ${nodes.map((node) => node.name).join(", ")}, from ${clock(start)}` +
      ` for ${running ? "an expected " : ""}${duration(end - start)}${ending ? `, ${ending}` : ""}${late ? ", late" : ""}`;
  }

  /** @param {PointerEvent} event */
  #point({ offsetX: x, offsetY: y }) {
    const frame = this.#frame(), row = y / frame.rowHeight;
    const under = this.#pieces.findLast((p) => p.top <= row && row < p.bottom && xOf(frame, p.start) - 1 <= x && x <= xOf(frame, p.end) + 1);
    this.#pick(under?.bar, x);
  }

  /** @param {PointerEvent} event */
  #release({ offsetX: x }) {
    const anchor = this.#anchor ?? x, frame = this.#frame();
    const [from, to] = [Math.min(anchor, x), Math.max(anchor, x)].map((edge) => timeAt(frame, edge));
    this.#anchor = null;
    if (Math.abs(x - anchor) > 8 && to - from >= 1) this.onZoom([from, to]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return; // the browser's own zoom and history
    const { from, to } = this.#frame();
    switch (event.key) {
      case "ArrowRight": this.#step(1); break;
      case "ArrowLeft": this.#step(-1); break;
      case "+": case "=": this.#centre(Math.max((to - from) / 2, 1)); break;
      case "-": this.#centre((to - from) * 2); break;
      case "0": this.onZoom(null); break;
      default: return;
    }
    event.preventDefault();
  }

  /** @param {number} by */
  #step(by) {
    const { bars } = this.#schedule, { from, to } = this.#frame();
    const bar = this.#picked ? bars[bars.indexOf(this.#picked) + by] : bars.find(({ end }) => end >= from);
    if (!bar) return;
    this.#pick(bar);
    if (bar.end < from || bar.start > to) this.#centre(to - from);
  }

  /** Shows so many seconds around the picked job's start, or else the middle. @param {number} length */
  #centre(length) {
    const [first, last] = this.#schedule.span, { from, to } = this.#frame();
    const start = Math.min(Math.max((this.#picked?.start ?? (from + to) / 2) - length / 2, first), last - length);
    this.onZoom(length >= last - first ? null : [start, start + length]);
  }
}

/** Clears a canvas, at the screen's own resolution. @param {HTMLCanvasElement} canvas @param {import("./paint.js").Frame} frame */
function blank(canvas, { width, bottom }) {
  const height = Math.ceil(bottom) + AXIS_HEIGHT, pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** Explains the fills of a timeline. @param {string} late what stripes mean */
export function fillKey(late) {
  return el("span.key", el("span", el("i.running"), "alone"), el("span", el("i.shared"), "shared"), el("span", el("i.late"), late));
}
