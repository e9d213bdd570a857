// Spells costs, as the command line does. What rounds to zero gets no minus.

/** @param {number} n */
export function cost(n) {
  const size = Math.abs(n).toFixed(3);
  return n < 0 && Number(size) > 0 ? `−${size}` : size;
}

/** Spells a difference, which always has a sign. @param {number} n */
export function signed(n) {
  return cost(n).replace(/^(?!−)/, "+");
}
