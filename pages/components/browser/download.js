// Saves each file that the server has prepared for this tab. See pages/components/files.py.
const REVOKE_MS = 60_000;
const NOTICE_MS = 12_000;
// Over plain HTTP, Chrome holds every other type until the user chooses Keep.
const UNBLOCKED_EXTENSIONS = /\.(csv|json|txt|png|jpe?g|gif|webp|webm|mp4)$/i;
/** @type {Set<string>} */
const requestedIds = new Set();

/**
 * @param {import("./types.js").Root} _root
 * @param {import("./types.js").Component<{id: string, name: string}[]>} component
 */
export default function saveDownloads(_root, { data, client }) {
  for (const { id, name } of data) {
    if (requestedIds.has(id)) continue;
    requestedIds.add(id);
    // After a failure, the next rerun offers the file again, unless it has left the server.
    saveFile(id, name, client).catch(() => requestedIds.delete(id));
  }
}

/**
 * @param {string} id
 * @param {string} name
 * @param {import("./types.js").Client} client
 */
async function saveFile(id, name, client) {
  const { url, headers } = await client.prepareRequest(`api/downloads/${id}`);
  const response = await fetch(url, { method: "POST", headers });
  if (!response.ok) throw new Error(await response.text());
  saveBlob(await response.blob(), name);
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_MS);
  if (!isSecureContext && !UNBLOCKED_EXTENSIONS.test(name)) showKeepNotice(name);
}

/** @param {string} name */
function showKeepNotice(name) {
  const textContent = `This server uses plain HTTP, so Chrome will ask whether to keep ${name}. Choose Keep in its list of downloads.`;
  // A popover is displayed above an open dialog too.
  const notice = Object.assign(document.createElement("p"), { className: "download-notice", role: "status", popover: "manual", textContent });
  document.querySelector(".download-notice")?.remove();
  document.querySelector(".stApp")?.appendChild(notice).showPopover();
  setTimeout(() => notice.remove(), NOTICE_MS);
}
