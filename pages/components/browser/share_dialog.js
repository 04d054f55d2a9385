// The dialog that copies a link or an iframe tag.
import { isRerunning } from "./batching.js";
import { resolvePublicUrl } from "./public_url.js";

const POLL_MS = 100;
const MAX_POLL_COUNT = 20;
const LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "[::1]"];
const LOOPBACK_NOTE = "This address opens only on this computer. To reach others, run a workshop or host the app.";
const HTTP_NOTE = "A page that is served over HTTPS cannot embed this plain HTTP address.";
const MARKUP = `
  <header><h2>Share</h2><form method="dialog"><button>Close</button></form></header>
  <label>Link<textarea name="link" rows="2" readonly></textarea></label>
  <button class="copy" value="link" autofocus>Copy link</button>
  <label>Embed the main view in a slide or a page<textarea name="iframe" rows="4" readonly></textarea></label>
  <button class="copy" value="iframe">Copy iframe tag</button>
  <output></output>
  <div class="notes"></div>`;

/** @typedef {{url: string, viewUrl: string, title: string, joinAddress: string, notes: string[]}} SharedPage */

const dialog = Object.assign(document.createElement("dialog"), { className: "share-dialog", ariaLabel: "Share", innerHTML: MARKUP });
const status = /** @type {HTMLOutputElement} */ (dialog.querySelector("output"));
const stylesLoaded = new Promise((resolve) => {
  const href = new URL("share_dialog.css", import.meta.url);
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload: resolve, onerror: resolve }));
});
dialog.setAttribute("closedby", "any");
dialog.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.matches(".copy")) copyField(target.value);
});
document.querySelector(".stApp")?.append(dialog);

/**
 * Open the dialog for `url`, relative to the app, or else for the current page.
 * @param {import("./types.js").Client} client
 * @param {string | null} url
 */
export async function openShareDialog(client, url) {
  // The click may have committed typed text, which the server's URL must include.
  for (let count = 0; count < MAX_POLL_COUNT && (!count || isRerunning()); count++) await client.sleep(POLL_MS);
  /** @type {SharedPage} */
  const currentPage = await client.call("share", null);
  const page = url ? { ...currentPage, url, viewUrl: url, title: "Digit Lab", notes: [] } : currentPage;
  const link = new URL(resolvePublicUrl(page.url, page.joinAddress));
  getField("link").value = link.href;
  getField("iframe").value = formatIframeTag(resolvePublicUrl(page.viewUrl, page.joinAddress), page.title);
  const addressNotes = LOOPBACK_HOSTS.includes(link.hostname) ? [LOOPBACK_NOTE] : link.protocol === "http:" ? [HTTP_NOTE] : [];
  const paragraphs = [...page.notes, ...addressNotes].map((textContent) => Object.assign(document.createElement("p"), { textContent }));
  dialog.querySelector(".notes")?.replaceChildren(...paragraphs);
  status.value = "";
  await stylesLoaded;
  dialog.showModal();
}

/**
 * @param {string} url
 * @param {string} title
 */
function formatIframeTag(url, title) {
  const source = new URL(url);
  source.searchParams.set("embed", "true");
  const attributes = { src: source.href, title, width: "800", height: "450", allow: "camera", style: "max-width: 100%; border: 0" };
  const iframe = document.createElement("iframe");
  for (const [name, value] of Object.entries(attributes)) iframe.setAttribute(name, value);
  return iframe.outerHTML;
}

/** @param {string} name */
function copyField(name) {
  getField(name).select();
  // navigator.clipboard is absent over plain HTTP, and needs a permission in a frame.
  status.value = document.execCommand("copy") ? "Copied." : "The text is selected. Copy it with the keyboard or the menu.";
}

/** @param {string} name */
function getField(name) {
  return /** @type {HTMLTextAreaElement} */ (dialog.querySelector(`[name=${name}]`));
}
