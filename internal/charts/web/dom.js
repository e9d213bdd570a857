// Builds elements. Strings always become text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element, as in el("td.number.late", "3").
 * @param {string} shape a tag, then its classes after dots
 * @param {...Child} children the false ones are left out
 * @returns {HTMLElement}
 */
export function el(shape, ...children) {
  const [tag, ...classes] = shape.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  fill(element, ...children);
  return element;
}

/** Replaces an element's children. @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** Sets attributes. @template {Element} T @param {T} element @param {Record<string, string>} attributes */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Sets text only if it differs, which keeps the reader's selection. @param {Element} element @param {string} text */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Returns what the program put into the page. @returns {any} */
export function pageData() {
  return JSON.parse(byId("data").textContent ?? "");
}

/**
 * Makes a table whose rows are headed by their first cell.
 * @param {Child[]} titles
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const head = el("tr", ...titles.map((title) => set(el("th", title), { scope: "col" })));
  const body = el("tbody");
  for (const [first, ...rest] of rows) {
    body.append(el("tr", set(el("th", first), { scope: "row" }), ...rest.map((cell) => el("td", cell))));
  }
  return el("div.scrolls", el("table", el("thead", head), body));
}

/** Makes a small bar, with the figure beside it. @param {number} share from 0 to 1 @param {string} text */
export function meter(share, text) {
  const level = el("i");
  level.style.width = `${100 * share}%`;
  return el("span.meter", el("span.track", level), el("span.figure", text));
}
