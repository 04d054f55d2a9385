// Delivers each rerun's WebSocket messages together. Streamlit sends an element as soon as it is
// made, and would render the whole page again for every few that arrive.
// pages/server/middleware.py loads this before Streamlit opens its socket.
const END_MARKER = "End of rerun"; // The receipt's label. See pages/session/binding.py.
const MAX_MARKER_BYTES = 1000;
const MAX_DELAY_MS = 250; // A slower rerun is displayed as far as it has come.
const TRAILING_DELAY_MS = 8; // For the messages that follow the marker.

/** @typedef {(event: MessageEvent<ArrayBuffer>) => void} Listener */
const { dataset } = document.documentElement;
const decoder = new TextDecoder("latin1");
let hasRerunEnded = false;

/** Return whether a rerun's messages are still to come, or to be delivered. */
export const isRerunning = () => Boolean(dataset.isBatching || document.querySelector(".stApp:not([data-test-script-state=notRunning])"));

window.WebSocket = class extends WebSocket {
  /** @param {Parameters<WebSocket["send"]>[0]} data */
  send(data) {
    hasRerunEnded = false;
    super.send(data);
  }

  /** @type {(type: string, listener: any, options?: any) => void} */
  addEventListener(type, listener, options) {
    super.addEventListener(type, type === "message" ? batchMessages(listener) : listener, options);
  }
};

/**
 * @param {Listener} listener
 * @returns {Listener}
 */
function batchMessages(listener) {
  /** @type {MessageEvent<ArrayBuffer>[]} */
  const pending = [];
  let timeoutId = 0;

  const flush = () => {
    for (const event of pending.splice(0)) listener(event);
    setTimeout(() => pending.length || delete dataset.isBatching); // Once React has rendered them.
  };

  return (event) => {
    if (!dataset.isLaidOut) return listener(event); // The first page fetches its widgets meanwhile.
    pending.push(event);
    dataset.isBatching = "true";
    hasRerunEnded ||= event.data.byteLength < MAX_MARKER_BYTES && decoder.decode(event.data).includes(END_MARKER);
    if (!hasRerunEnded && pending.length > 1) return;
    clearTimeout(timeoutId);
    timeoutId = setTimeout(flush, hasRerunEnded ? TRAILING_DELAY_MS : MAX_DELAY_MS);
  };
}
