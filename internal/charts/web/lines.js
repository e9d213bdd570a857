// Line charts, drawn by uPlot in the page's theme.

import { el, set } from "./dom.js";
import { FONT, colour, onTheme } from "./theme.js";

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} colour a name of style.css, such as "line-0"
 * @property {number[]} [dash] tells lines apart without their colours
 * @property {"steps" | "dots" | "marked"} [shape] marked is a line with dots
 * @property {string} [fill] the colour below the line
 *
 * @typedef {object} Axis
 * @property {(ticks: number[]) => string[]} labels
 * @property {(value: number) => string} [exact] spells the value under the pointer
 * @property {(from: number, to: number, most: number) => number[]} [ticks]
 * @property {(min: number, max: number) => [number, number]} [range] from that of the data
 * @property {string} [title]
 * @property {boolean} [log]
 *
 * @typedef {object} Chart
 * @property {string} label what it shows, for those who cannot see it
 * @property {number} height in pixels
 * @property {Axis} x
 * @property {Axis} y
 * @property {Line[]} lines
 * @property {(index: number | null) => void} [onPoint] hears of the point under the pointer, in place of a legend
 */

const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3], [14, 5]];
const COLOURS = 7;

/** Gives each of 35 lines its own pair of colour and dash. @param {number} i */
export function lineStyle(i) {
  return { colour: `line-${i % COLOURS}`, dash: DASHES[i % DASHES.length] };
}

/** Draws a short piece of a line, to stand beside its name. @param {Omit<Line, "label">} line */
export function swatch(line) {
  /** @param {string} tag @param {Record<string, string>} attributes */
  const svg = (tag, attributes) => set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  const picture = svg("svg", { class: "swatch", viewBox: "0 0 26 10", "aria-hidden": "true" });
  picture.style.color = `var(--${line.colour})`;
  if (line.shape !== "dots") picture.append(svg("path", { d: "M0 5H26", "stroke-dasharray": line.dash?.join(" ") || "none" }));
  if (line.shape === "dots" || line.shape === "marked") picture.append(svg("circle", { cx: "13", cy: "5", r: "3" }));
  return picture;
}

/** @param {Axis} axis @param {number} space least pixels between ticks @param {number} size @returns {uPlot.Axis} */
function plotAxis({ labels, ticks, title }, space, size) {
  return {
    space, size, font: FONT, label: title, labelFont: FONT, labelSize: 18, gap: 6,
    stroke: () => colour("muted"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
    filter: (_, splits) => splits,
    values: (_, splits) => labels(splits),
    ...(ticks && { splits: (plot, _, from, to) => ticks(from, to, plot.width / space) }),
  };
}

/** @param {Axis} axis @returns {uPlot.Scale} */
function plotScale({ log, range }) {
  return { time: false, distr: log ? 3 : 1, ...(range && { range: (_, min, max) => range(min, max) }) };
}

/** @param {Axis} axis @returns {uPlot.Series.Value} */
function plotValue({ exact = String }) {
  return (_, value) => (value === null ? "" : exact(value));
}

/** @param {Line} line @param {Axis} y @returns {uPlot.Series} */
function plotSeries({ label, colour: name, dash, shape, fill }, y) {
  const stroke = () => colour(name);
  return {
    label, stroke, width: 2, spanGaps: true, value: plotValue(y),
    dash: dash?.map((length) => length * devicePixelRatio),
    points: { show: ({ data }) => shape === "dots" || shape === "marked" || data[0].length === 1, size: shape === "dots" ? 10 : 5, fill: stroke },
    ...(fill && { fill: () => colour(fill) }),
    ...(shape === "steps" && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
    ...(shape === "dots" && { paths: () => null }),
  };
}

/**
 * Draws a chart that fills the width of an element.
 * @param {HTMLElement} parent
 * @param {Chart} chart
 * @returns {(x: number[], ...lines: (number | null)[][]) => void} gives it its data
 */
export function lineChart(parent, { label, height, x, y, lines, onPoint }) {
  const box = el("div.chart");
  parent.append(box);
  const plot = new uPlot({
    width: box.clientWidth, height, padding: [8, 16, 0, 0],
    scales: { x: plotScale(x), y: plotScale(y) },
    axes: [plotAxis(x, 70, 24), plotAxis(y, 28, 44)],
    series: [{ label: x.title, value: plotValue(x) }, ...lines.map((line) => plotSeries(line, y))],
    legend: { show: !onPoint },
    cursor: { y: false, drag: { x: !x.range } },
    hooks: { setCursor: [({ cursor }) => onPoint?.(cursor.idx ?? null)] },
  }, [[], ...lines.map(() => [])], box);
  set(plot.ctx.canvas, { role: "img", "aria-label": label });
  box.querySelectorAll(".u-marker").forEach((marker, i) => marker.replaceWith(i ? swatch(lines[i - 1]) : ""));
  new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height })).observe(box);
  onTheme(() => plot.redraw(false));
  return (xs, ...ys) => plot.setData([xs, ...ys]);
}
