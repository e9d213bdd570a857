// Reaches the server, with the token where there is one. Addresses are relative
// to the page, so a proxy may serve it under a prefix.

const KEY = "roost-token";

/** The token in UTF-8, a character for each byte, as btoa and headers want it. */
let token = "";
try {
  token = sessionStorage.getItem(KEY) ?? "";
} catch {
  // Storage is blocked, so a reload asks again.
}

export function hasToken() {
  return token !== "";
}

/** @param {string} text */
export function setToken(text) {
  token = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
  try {
    sessionStorage.setItem(KEY, token);
  } catch {
    // As above.
  }
}

/** Opens the stream after a seq, or else from the state. @param {number} [after] */
export function openStream(after) {
  const url = new URL(after === undefined ? "v1/stream" : `v1/stream?after=${after}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const encoded = btoa(token).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(url, token ? ["roost", `bearer.${encoded}`] : ["roost"]);
}

/** @param {string} name */
export function askJob(name) {
  return ask(`v1/jobs/${encodeURIComponent(name)}`);
}

/** @param {Record<string, string>} query */
export function askQueue(query) {
  return ask(`v1/queue?${new URLSearchParams(query)}`);
}

/** The status is 0 if no answer came. @param {string} route @returns {Promise<{status: number, body?: any}>} */
async function ask(route) {
  try {
    const response = await fetch(route, {
      headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(10_000),
    });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  } catch {
    return { status: 0 };
  }
}
