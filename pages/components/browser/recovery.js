// A learner's recovery link and code. See core/workshop/recovery.py. The document's head loads this
// module, so the secret leaves the address bar before Streamlit starts.
const URL_FRAGMENT = "#recover=";

let pendingCode = "";
if (location.hash.startsWith(URL_FRAGMENT)) {
  pendingCode = location.hash.slice(URL_FRAGMENT.length);
  history.replaceState(history.state, "", location.pathname + location.search);
}
// A link that is pasted over the same page changes only the fragment.
addEventListener("popstate", () => location.hash.startsWith(URL_FRAGMENT) && location.reload(), { capture: true });

/**
 * Send the code of the link that opened this page to the server, once.
 * @param {import("./types.js").Client} client
 */
export function submitPendingCode(client) {
  if (pendingCode) void client.call("recover", pendingCode.slice(0, 100));
  pendingCode = "";
}

/**
 * Add `code` to the document. The style sheet displays it only while the connection is lost, when
 * the server may have moved to another address.
 * @param {string} [code]
 */
export function renderOfflineCode(code) {
  if (!code || document.querySelector(".offline-recovery")) return;
  const details = Object.assign(document.createElement("details"), { className: "offline-recovery" });
  details.append(
    Object.assign(document.createElement("summary"), { textContent: "Has the room moved to a new address?" }),
    "There, open Room → You, and enter your recovery code:",
    Object.assign(document.createElement("code"), { textContent: code }),
  );
  document.querySelector(".stApp")?.append(details);
}
