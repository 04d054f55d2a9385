// Shows a poll's markup, and sends each of its forms to the call that the form's data-call names.
import renderMarkup from "./markup.js";

const STROKE_TIMEOUT_MS = 5000;

/** @typedef {{markup: string, overlay?: string | null}} Data `overlay` identifies what a panel over the page shows. */
/** @type {string | null | undefined} The overlay that the visitor has minimised. It outlasts a change of page. */
let minimisedOverlay;
/** @type {PromiseWithResolvers<void> | undefined} Pending while a pointer is down. */
let pointerRelease;

addEventListener("pointerdown", () => (pointerRelease ??= Promise.withResolvers()), true);
for (const type of ["pointerup", "pointercancel", "dragend", "contextmenu"]) addEventListener(type, resolvePointerRelease, true);

function resolvePointerRelease() {
  pointerRelease?.resolve();
  pointerRelease = undefined;
}

/**
 * @param {import("./types.js").Root} root
 * @param {import("./types.js").Component<Data>} component
 */
export default function renderPoll(root, component) {
  const { data, client } = component;
  renderMarkup(root, component);
  root.onsubmit = (event) => void submitForm(event, client);
  root.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit's shortcuts cannot see that a field in a shadow root has the focus.
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) /** @type {HTMLInputElement} */ (event.target).form?.requestSubmit();
  };
  root.onclick = ({ target }) => {
    if (/** @type {Element} */ (target).closest(".toggle")) minimisedOverlay = root.classList.toggle("is-minimised") ? data.overlay : undefined;
  };
  root.classList.toggle("is-minimised", Boolean(data.overlay) && data.overlay === minimisedOverlay);
  /** @type {ShadowRoot} */ (root.getRootNode()).host.toggleAttribute("data-has-overlay", Boolean(data.overlay)); // For Save figure.
  if (data.overlay) void showOverlay(root, client);
  else root.popover = null;
}

/**
 * Show `root` in the top layer, once the visitor has finished their stroke.
 * @param {import("./types.js").Root} root
 * @param {import("./types.js").Client} client
 */
async function showOverlay(root, client) {
  root.popover = "manual";
  if (pointerRelease) await Promise.race([pointerRelease.promise, client.sleep(STROKE_TIMEOUT_MS)]);
  if (root.popover && root.isConnected) root.togglePopover(true);
}

/**
 * @param {SubmitEvent} event
 * @param {import("./types.js").Client} client
 */
async function submitForm(event, client) {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const output = /** @type {HTMLOutputElement} */ (form.querySelector("output"));
  if (form.ariaBusy) return;
  [form.ariaBusy, output.textContent] = ["true", ""];
  try {
    await client.call(/** @type {string} */ (form.dataset.call), Object.fromEntries(new FormData(form, event.submitter)));
    if (form.popover) {
      form.togglePopover(false);
      form.reset();
    }
  } catch (error) {
    if (!(error instanceof client.RefusedError)) throw error;
    output.append(error.message);
  } finally {
    form.ariaBusy = null;
  }
}
