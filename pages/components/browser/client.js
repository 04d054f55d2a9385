// The one transport to the server, for everything that changes without a rerun: a POST for each
// call, and one long poll for events. See pages/server/routes.py for the other side.
const APP_URL = new URL("../../../../", import.meta.url);
const CALL_TIMEOUT_MS = 15_000;
const POLL_TIMEOUT_MS = 30_000;
const HIDDEN_HEARTBEAT_MS = 30_000;
const MIN_RETRY_MS = 250;
const MAX_RETRY_MS = 2000;
const RERUN = "rerun";
const GONE = 410;
const TRANSIENT_STATUSES = [408, GONE, 429, 502, 503, 504];

/** The server has refused a request, and the message is for the visitor. */
export class RefusedError extends Error {}

/** @typedef {{tab: string, token: string, requestRerun: () => void}} Session */
/** @type {Session | undefined} */
let session;
const connected = Promise.withResolvers();
let pollController = new AbortController();
let cursor = 0;
/** @type {Map<string, import("./types.js").Update>} The newest update for each component's key. */
const latestUpdates = new Map();
/** @type {Map<string, {root: HTMLElement, render: (data: unknown) => void}>} */
const subscribers = new Map();

/**
 * Use this tab from now on. It changes after a restart of the server, or a long disconnection.
 * @param {Session} next
 */
export function connect(next) {
  const previous = session;
  session = next;
  if (previous?.tab === next.tab) return;
  cursor = 0;
  pollController.abort();
  connected.resolve(undefined);
  if (previous) return;
  document.addEventListener("visibilitychange", () => pollController.abort());
  void pollForever();
}

/**
 * Render a live component now, and again for each update to `key` while `root` is on the page.
 * @param {string} key
 * @param {HTMLElement} root
 * @param {import("./types.js").Update} mounted The data from the rerun, which an update may have overtaken.
 * @param {(data: unknown) => void} render
 */
export function subscribe(key, root, mounted, render) {
  subscribers.set(key, { root, render });
  const latest = latestUpdates.get(key);
  const newest = latest && latest.revision >= mounted.revision ? latest : mounted;
  latestUpdates.set(key, newest);
  render(newest.data);
}

/**
 * Call the handler that the page has registered as `name`, retrying until the server answers.
 * An optional call resolves to null if the server is busy.
 * @param {string} name
 * @param {unknown} payload A function is called for each attempt, so that the newest value is sent.
 * @param {{isOptional?: boolean, isNeeded?: () => boolean}} [options]
 * @returns {Promise<any>} The reply, or null once `isNeeded` returns false.
 * @throws {RefusedError}
 */
export async function call(name, payload, { isOptional = false, isNeeded = () => true } = {}) {
  const path = `api/calls/${encodeURIComponent(name)}${isOptional ? "?optional" : ""}`;
  for (let attempt = 0; isNeeded(); attempt++) {
    const reply = await post(path, typeof payload === "function" ? payload() : payload, AbortSignal.timeout(CALL_TIMEOUT_MS));
    if (reply) applyReplies([reply]);
    if (reply !== undefined) return reply;
    await sleep(getRetryDelay(attempt));
  }
  return null;
}

/**
 * Send files to the uploader `name`, and resolve once the server has processed them.
 * @param {string} name
 * @param {Blob} body
 * @param {(fraction: number) => void} onProgress
 * @throws {RefusedError}
 */
export async function upload(name, body, onProgress) {
  const { url, headers } = await prepareRequest(`api/uploads/${encodeURIComponent(name)}`);
  const request = new XMLHttpRequest(); // fetch cannot report an upload's progress.
  request.open("POST", url);
  for (const [header, value] of Object.entries(headers)) request.setRequestHeader(header, value);
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  await new Promise((resolve) => Object.assign(request, { onloadend: resolve }).send(body));
  if (request.status === 204) return;
  const isOurs = request.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const proxyMessage = request.status === 413 ? "The host refuses an upload of this size." : "The upload was cut off. Check the connection, and try again.";
  throw new RefusedError(isOurs ? request.responseText : proxyMessage);
}

/**
 * Return the URL and the headers of a request to one of the server's routes.
 * @param {string} path
 */
export async function prepareRequest(path) {
  await connected.promise;
  const { tab, token } = /** @type {Session} */ (session);
  return { url: resolveUrl(path), headers: { "X-Tab": tab, "X-Visitor": token } };
}

/** @param {string} path Relative to the app. */
export const resolveUrl = (path) => new URL(path, APP_URL).href;

export const requestRerun = () => session?.requestRerun();

/**
 * @param {number} ms
 * @param {AbortSignal} [signal] Ends the wait early.
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal?.addEventListener("abort", resolve);
  });
}

/**
 * @param {string} path
 * @param {unknown} payload
 * @param {AbortSignal} signal
 * @returns {Promise<any>} The reply's JSON, null if it is empty, or undefined if it is worth retrying.
 */
async function post(path, payload, signal) {
  const { url, headers } = await prepareRequest(path);
  let response, text;
  try {
    response = await fetch(url, { method: "POST", headers, body: JSON.stringify(payload ?? null), signal });
    text = await response.text();
    if (response.ok) return JSON.parse(text || "null"); // A captive portal's page is not JSON.
  } catch {
    return undefined;
  }
  // A rerun gives the session a tab again. Streamlit does not rerun by itself after reconnecting.
  if (response.status === GONE && path === "api/events") requestRerun();
  if (TRANSIENT_STATUSES.includes(response.status)) return undefined;
  throw new RefusedError(text);
}

async function pollForever() {
  for (let failureCount = 0; ; ) {
    const { signal } = (pollController = new AbortController());
    const isVisible = !document.hidden;
    const timeout = AbortSignal.any([signal, AbortSignal.timeout(POLL_TIMEOUT_MS)]);
    const reply = await post("api/events", { cursor, is_visible: isVisible }, timeout).catch(() => undefined);
    if (signal.aborted) continue;
    if (reply) {
      [cursor, failureCount] = [reply.cursor, 0];
      applyReplies(reply.events);
    }
    if (!isVisible) await sleep(HIDDEN_HEARTBEAT_MS, signal);
    else if (!reply) await sleep(getRetryDelay(failureCount++), signal);
  }
}

/** @param {import("./types.js").Reply[]} replies */
function applyReplies(replies) {
  replies.forEach(applyUpdates);
  if (replies.some(({ updates }) => updates?.[RERUN])) requestRerun();
}

/** @param {import("./types.js").Reply} reply */
function applyUpdates({ revision, updates = {} }) {
  for (const [key, data] of Object.entries(updates)) {
    if (key !== RERUN && revision >= (latestUpdates.get(key)?.revision ?? 0)) {
      latestUpdates.set(key, { revision, data });
      const subscriber = subscribers.get(key);
      try {
        if (subscriber?.root.isConnected) subscriber.render(data);
      } catch (error) {
        reportError(error); // One component's fault must not end the polling.
      }
    }
  }
}

/** @param {number} attempt */
const getRetryDelay = (attempt) => Math.min(MIN_RETRY_MS * 2 ** attempt, MAX_RETRY_MS);
