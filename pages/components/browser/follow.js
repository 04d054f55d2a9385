// Follows the presenter's call, once the learner has finished their stroke or their sentence.
import { isRerunning } from "./batching.js";

const TYPING_IDLE_MS = 1200;
const PEN_IDLE_MS = 200;
const TIMEOUT_MS = 10_000;

/** @typedef {{address: string, at: number}} Call */
/** @type {number | null} When the latest call was made. */
let latestCallAt = null;
let activeAt = -Infinity;

addEventListener("input", () => (activeAt = performance.now()), true);
addEventListener("pointermove", ({ buttons }) => buttons && (activeAt = performance.now()), true);

/**
 * @param {import("./types.js").Root} _root
 * @param {import("./types.js").Component<Call | null>} component
 */
export default function receiveCall(_root, { data, client }) {
  if (!data || data.at === latestCallAt) return;
  latestCallAt = data.at;
  void followCall(data, client);
}

/**
 * @param {Call} call
 * @param {import("./types.js").Client} client
 */
async function followCall({ address, at }, client) {
  const deadline = performance.now() + TIMEOUT_MS;
  /** @param {() => unknown} isBusy */
  const waitWhile = async (isBusy) => {
    while (isBusy() && performance.now() < deadline) await client.sleep(50);
  };
  const findField = () => /** @type {HTMLElement | null} */ (document.querySelector("input:focus, textarea:focus"));
  await waitWhile(() => performance.now() - activeAt < (findField() ? TYPING_IDLE_MS : PEN_IDLE_MS));
  const field = findField();
  if (field) {
    field.blur(); // This sends what was typed, which must arrive before the page changes.
    await client.sleep(300);
    await waitWhile(isRerunning);
  }
  if (at !== latestCallAt) return;
  await client.call("followed", at);
  const link = Object.assign(document.createElement("a"), { className: "go", href: `./${address}` });
  document.body.appendChild(link).click();
  link.remove();
}
