// Lists that change under the reader, and that the keyboard can walk.

/**
 * Makes a group of buttons one tab stop, with arrow keys inside it.
 * @param {HTMLElement} group
 * @returns {() => void} to call when its buttons have changed
 */
export function rove(group) {
  /** @type {HTMLElement | null} */
  let current = null;
  /** @param {HTMLElement | null} button */
  const choose = (button) => {
    if (current) current.tabIndex = -1;
    if ((current = button)) current.tabIndex = 0;
  };
  group.addEventListener("focusin", ({ target }) => target instanceof HTMLButtonElement && choose(target));
  group.addEventListener("keydown", (event) => {
    const next = current && !event.altKey && neighbour([...group.querySelectorAll("button")], current, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  return () => {
    if (!current?.isConnected) choose(group.querySelector("button"));
  };
}

/** @param {HTMLElement[]} buttons @param {HTMLElement} from @param {string} key */
function neighbour(buttons, from, key) {
  const at = buttons.indexOf(from);
  switch (key) {
    case "ArrowLeft": return buttons[at - 1];
    case "ArrowRight": return buttons[at + 1];
    case "ArrowUp": return nextLine(buttons.slice(0, at).reverse(), from);
    case "ArrowDown": return nextLine(buttons.slice(at + 1), from);
    case "Home": return buttons[0];
    case "End": return buttons.at(-1);
  }
}

/** Returns the nearest button on the first line that is not from's. @param {HTMLElement[]} buttons @param {HTMLElement} from */
function nextLine(buttons, from) {
  const origin = from.getBoundingClientRect();
  let nearest, distance = Infinity, line;
  for (const button of buttons) {
    const { x, y } = button.getBoundingClientRect();
    if (y === origin.y) continue;
    if (y !== (line ??= y)) break;
    if (Math.abs(x - origin.x) < distance) [nearest, distance] = [button, Math.abs(x - origin.x)];
  }
  return nearest;
}

/** Makes the button by which the keyboard reaches a row or a cell. @param {...(Node | string)} children */
export function opener(...children) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "plain", tabIndex: -1 });
  button.append(...children);
  return button;
}

/**
 * Keeps a list's rows in step with items. A row lives as long as its key, so focus stays on it.
 * @template T
 * @param {HTMLElement} list
 * @param {{key: (item: T) => string | number, make: (item: T) => HTMLElement, update?: (row: HTMLElement, item: T) => void, open: (item: T) => void}} how
 * @returns {(items: T[]) => void}
 */
export function keyedRows(list, { key, make, update, open }) {
  /** @type {Map<string | number, {row: HTMLElement, item: T}>} */
  let shown = new Map();
  const changed = rove(list);
  list.addEventListener("click", ({ target }) => {
    for (const { row, item } of shown.values()) if (row.contains(/** @type {Node} */ (target))) open(item);
  });
  return (items) => {
    const before = shown, focused = list.contains(document.activeElement) && /** @type {HTMLElement} */ (document.activeElement);
    shown = new Map(items.map((item) => [key(item), { row: before.get(key(item))?.row ?? make(item), item }]));
    for (const [name, { row }] of before) if (!shown.has(name)) row.remove();
    let next = list.firstElementChild;
    for (const { row, item } of shown.values()) {
      if (row === next) next = row.nextElementSibling;
      else list.insertBefore(row, next);
      update?.(row, item);
    }
    changed();
    if (focused) (focused.isConnected ? focused : list.querySelector("button"))?.focus({ preventScroll: true });
  };
}
