// Lays jobs out on the rows of a timeline.

/**
 * @typedef {object} Bar one job's stay on its GPUs
 * @property {string} job
 * @property {number[]} rows
 * @property {number} start
 * @property {number} end
 * @property {boolean} late
 * @property {string} [ending] why the stay ended, if the job did not
 *
 * @typedef {object} Piece a rectangle of a bar, in seconds and rows
 * @property {Bar} bar
 * @property {number} start
 * @property {number} end
 * @property {number} top
 * @property {number} bottom
 * @property {boolean} shared
 */

/**
 * Cuts bars into pieces. Jobs split a row for just as long as they share its
 * GPU, and a gang's whole rows are joined where they touch.
 * @param {Bar[]} bars in order of start
 * @param {number} rowCount
 * @returns {Piece[]}
 */
export function layOut(bars, rowCount) {
  /** @type {Bar[][]} */
  const rows = Array.from({ length: rowCount }, () => []);
  for (const bar of bars) for (const row of bar.rows) rows[row].push(bar);

  /** @type {Piece[]} */
  const pieces = [];
  /** @type {Map<Bar, Piece>} */
  const latest = new Map();
  rows.forEach((tenants, row) => {
    for (const piece of cut(tenants, row)) {
      const above = latest.get(piece.bar);
      if (above && !above.shared && !piece.shared && above.bottom === row && above.start === piece.start && above.end === piece.end) {
        above.bottom = piece.bottom;
      } else {
        latest.set(piece.bar, piece);
        pieces.push(piece);
      }
    }
  });
  return pieces;
}

/** Yields a piece for each job between one start or end and the next. @param {Bar[]} bars @param {number} row */
function* cut(bars, row) {
  /** @type {Bar[]} */
  let present = [];
  for (let next = 0, start = -Infinity; next < bars.length || present.length > 0; ) {
    const end = Math.min(bars[next]?.start ?? Infinity, ...present.map((bar) => bar.end));
    const sharers = present.length;
    for (const [i, bar] of present.entries()) {
      yield { bar, start, end, top: row + i / sharers, bottom: row + (i + 1) / sharers, shared: sharers > 1 };
    }
    while (bars[next]?.start <= end) present.push(bars[next++]);
    present = present.filter((bar) => bar.end > end);
    start = end;
  }
}
