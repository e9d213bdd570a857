// Follows the stream through lost connections and restarts, so that each event is heard once.

import { askJob, openStream } from "./server.js";

/**
 * @typedef {import("./cluster.js").StreamEvent} StreamEvent
 *
 * @typedef {object} Listener
 * @property {(event: StreamEvent) => void} event a state that follows other events has gap set
 * @property {() => void} live
 * @property {(why: string) => void} lost it is trying again
 * @property {() => void} refused the token is wrong; it has stopped until connect is called
 */

// A page cannot see pings, and a dead link looks like a quiet cluster. So after
// a silence it connects anew, which either works or shows the loss.
const SILENCE_MS = 20_000;
const HANDSHAKE_MS = 10_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 4000;

export class Stream {
  /** @type {StreamEvent | undefined} */
  #last;
  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #refusal = "";
  #retry = FIRST_RETRY_MS;
  #listener;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  connect(afresh = false) {
    this.#drop();
    // The last event is asked for again: a server with a new log may have reached the same seq.
    const socket = openStream(this.#last && !afresh ? this.#last.seq - 1 : undefined);
    this.#socket = socket;
    this.#after(HANDSHAKE_MS, () => this.#recover());
    socket.onclose = () => this.#recover();
    socket.onopen = () => {
      this.#retry = FIRST_RETRY_MS;
      this.#after(SILENCE_MS, () => this.connect());
      this.#listener.live();
    };
    socket.onmessage = ({ data }) => {
      this.#after(SILENCE_MS, () => this.connect());
      this.#hear(JSON.parse(data));
    };
  }

  /** @param {StreamEvent} event */
  #hear(event) {
    const last = this.#last;
    if (event.type === "state") {
      event.gap = last !== undefined;
    } else if (event.seq === last?.seq && Date.parse(event.time) <= Date.parse(last.time)) {
      return; // the same log
    } else if (event.seq - 1 !== last?.seq) {
      this.connect(true);
      return;
    }
    this.#last = event;
    this.#listener.event(event);
  }

  async #recover() {
    this.#drop();
    this.#listener.lost(this.#refusal);
    const { status, body } = await askJob("-"); // a websocket hides why it was refused
    if (status === 401) {
      this.#listener.refused();
      return;
    }
    this.#refusal = status === 403 ? body?.error ?? "" : "";
    this.#after(this.#retry * (1 + Math.random() / 2), () => this.connect());
    this.#retry = Math.min(2 * this.#retry, LAST_RETRY_MS);
  }

  #drop() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
  }

  /** @param {number} ms @param {() => void} then */
  #after(ms, then) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(then, ms);
  }
}

/**
 * Fetches the events up to a seq: so many, or fewer if the log has dropped them.
 * @param {number} seq
 * @returns {Promise<StreamEvent[]>}
 */
export function eventsUpTo(seq, most = 20_000) {
  return new Promise((resolve) => {
    /** @type {StreamEvent[]} */
    const events = [];
    const wanted = Math.min(most, seq), socket = openStream(seq - wanted);
    const fewer = () => (wanted >= 16 ? eventsUpTo(seq, Math.floor(wanted / 2)) : []);
    socket.onclose = () => resolve(events.length ? fewer() : []); // a log that was damaged has holes
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data), gap = event.type === "state";
      if (!gap) events.push(event);
      if (!gap && event.seq < seq) return;
      Object.assign(socket, { onmessage: null, onclose: null }).close();
      resolve(gap ? fewer() : events);
    };
  });
}
