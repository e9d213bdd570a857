// Every node and GPU, by type, with what runs there.

import { byId, el, fill, say, set } from "charts/dom.js";
import { count, duration } from "charts/format.js";
import { openGPU } from "./details.js";
import { opener, rove } from "./rows.js";
import { matches } from "./words.js";

/**
 * @typedef {import("./cluster.js").Job} Job
 * @typedef {import("./cluster.js").Machine} Machine
 * @typedef {{name: string, node: Machine, index: number, button: HTMLElement, jobs: Job[], drawn: string}} Cell
 */

/** Up to this many GPUs, cells name their jobs. They widen for a name of more than so many characters. */
const NAMED = 128;
const SHORT_NAME = 5;
/** Beyond this many, the reader must narrow the view. */
const MOST = 8192;

/** Says what a GPU is, apart from its jobs. @param {Cell} cell */
function condition({ node, index, jobs }) {
  const problem = node.problems?.[index];
  if (barred(node, index)) return `${node.gpu_type}, unavailable${problem ? `: ${problem}` : ""}`;
  return `${node.gpu_type}, ${["free", "in use"][jobs.length] ?? `shared by ${jobs.length} jobs`}`;
}

/** @param {Machine} node @param {number} index */
function barred(node, index) {
  return Boolean(node.unavailable?.includes(index) || node.problems?.[index]);
}

class GPUMap {
  #box = byId("gpus");
  #roved = rove(this.#box);
  /** @type {Map<string, Cell>} */
  #cells = new Map();
  /** @type {{caption: HTMLElement, cells: Cell[]}[]} */
  #types = [];
  /** @type {Machine[] | undefined} */
  #nodes;
  #narrowedTo = "";
  /** @type {Cell | undefined} */
  #pointed;
  #cluster;

  /** @param {import("./cluster.js").Cluster} cluster */
  constructor(cluster) {
    this.#cluster = cluster;
    /** @param {Event} event */
    const cellOf = ({ target }) => this.#cells.get(/** @type {Element} */ (target).closest("button")?.dataset.gpu ?? "");
    for (const type of ["pointerover", "focusin"]) this.#box.addEventListener(type, (event) => this.#point(cellOf(event) ?? this.#pointed));
    for (const type of ["pointerleave", "focusout"]) this.#box.addEventListener(type, () => this.#point(undefined));
    this.#box.addEventListener("click", (event) => {
      const cell = cellOf(event);
      if (cell) openGPU(cluster, cell.name, () => condition(this.#cells.get(cell.name) ?? cell));
    });
  }

  /** @param {import("./main.js").View} view */
  draw({ query, totals }) {
    const narrowedTo = totals.gpus > MOST ? query : "";
    if (this.#nodes !== this.#cluster.nodes || this.#narrowedTo !== narrowedTo) this.#build(narrowedTo, totals.gpus);
    const tenants = this.#cluster.tenants();
    for (const { caption, cells } of this.#types) {
      for (const cell of cells) this.#paint(cell, tenants.get(cell.name) ?? [], query);
      say(caption, `${count(cells.filter((cell) => cell.jobs.length).length)}/${count(cells.length)} busy`);
    }
    this.#point(this.#pointed);
  }

  /** @param {string} query @param {number} gpus */
  #build(query, gpus) {
    const before = this.#cells, focused = /** @type {HTMLElement} */ (document.activeElement);
    [this.#nodes, this.#narrowedTo, this.#cells, this.#types] = [this.#cluster.nodes, query, new Map(), []];
    fill(this.#box);
    for (const [type, nodes] of this.#cluster.types()) {
      const caption = el("p.muted"), boxes = el("div.nodes"), cells = [];
      for (const node of nodes) {
        if (this.#cells.size >= MOST || !matches(query, node.name, type)) continue;
        const own = Array.from({ length: node.gpus }, (_, index) => {
          const name = `${node.name}:${index}`, button = before.get(name)?.button ?? set(opener(), { "data-gpu": name });
          return { name, node, index, button, jobs: [], drawn: "" };
        });
        for (const cell of own) this.#cells.set(cell.name, cell);
        cells.push(...own);
        boxes.append(el("div.node", set(el("span", node.name), { title: node.name }), el("div.cells", ...own.map((cell) => cell.button))));
      }
      this.#types.push({ caption, cells });
      if (cells.length) this.#box.append(el("div.type", el("div", el("h3", nodes[0].gpu_type), caption), boxes));
    }
    this.#box.classList.toggle("dense", this.#cells.size > NAMED);
    this.#box.classList.toggle("long-names", this.#nodes.some((node) => node.name.length > 8));
    say(byId("gpus-rest"), this.#cells.size < gpus ? `${count(this.#cells.size)} of ${count(gpus)} GPUs are drawn. Find the others by node or type.` : "");
    this.#roved();
    if (this.#box.contains(focused)) focused.focus({ preventScroll: true });
  }

  /** Touches the page only if the cell has changed. @param {Cell} cell @param {Job[]} jobs @param {string} query */
  #paint(cell, jobs, query) {
    cell.jobs = jobs;
    const late = jobs.map((job) => this.#cluster.late(job)), closed = barred(cell.node, cell.index);
    const dim = !matches(query, cell.name, cell.node.gpu_type, ...jobs.flatMap((job) => [job.job, job.model, job.account]));
    const label = `${cell.name}, ${condition(cell)}${jobs.map((job, i) => `; ${job.job}${late[i] ? ", expected late" : ""}`).join("")}`;
    if (cell.drawn === label + dim) return;
    cell.drawn = label + dim;

    const named = this.#cells.size <= NAMED && jobs.length > 0 && jobs.length <= 2;
    if (named && jobs.some(({ job }) => job.length > SHORT_NAME)) this.#box.classList.add("roomy"); // for good, so that the map holds still
    const use = closed && !jobs.length ? "barred" : ["free", "running"][jobs.length] ?? "shared";
    const warns = late.includes(true) && !(named && jobs.length === 2); // a named pair has a line each
    set(cell.button, { class: `gpu ${use}${warns ? " late" : ""}${dim ? " dim" : ""}`, "aria-label": label });
    if (named) fill(cell.button, ...jobs.map((job, i) => el(late[i] && !warns ? "span.late" : "span", closed ? "× " : late[i] && "! ", el("i.tail", el("bdi", job.job)))));
    else fill(cell.button, el("span", closed ? "×" : `${jobs.length > 1 ? jobs.length : ""}${warns ? "!" : ""}`));
  }

  /** Describes a GPU, and outlines all those of its jobs. @param {Cell | undefined} cell */
  #point(cell) {
    this.#pointed = cell &&= this.#cells.get(cell.name);
    for (const button of this.#box.querySelectorAll(".kin")) button.classList.remove("kin");
    if (!cell) {
      say(byId("gpu-readout"), "Point at a GPU to see its jobs, and click for more.");
      return;
    }
    for (const name of cell.jobs.flatMap((job) => job.on ?? [])) this.#cells.get(name)?.button.classList.add("kin");
    const jobs = cell.jobs.map((job) => job.job + (job.model ? ` (${job.model})` : "") +
      (job.end ? `, ${duration(Math.max(job.end - this.#cluster.now, 0))} left` : "") + (this.#cluster.late(job) ? ", expected late" : ""));
    say(byId("gpu-readout"), [cell.name, condition(cell), ...jobs].join(" · "));
  }
}

/** @param {import("./cluster.js").Cluster} cluster @returns {import("./main.js").Panel} */
export function gpusPanel(cluster) {
  const map = new GPUMap(cluster);
  return (view) => map.draw(view);
}
