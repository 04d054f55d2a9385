// After a reconnection the server may have a new session, which has no callbacks until its first
// rerun. So this requests a rerun at once, and defers any click until that rerun has ended.
const MAX_DEFERRAL_MS = 5000;

/** @param {() => void} requestRerun */
export function rerunOnReconnection(requestRerun) {
  const app = /** @type {HTMLElement} */ (document.querySelector(".stApp"));
  let wasConnected = true;
  let isDeferring = false;
  /** @type {HTMLElement | null} */
  let deferredButton = null;
  let timeoutId = 0;

  const releaseClick = () => {
    const button = deferredButton;
    [isDeferring, deferredButton] = [false, null];
    button?.click();
  };

  /** @param {MouseEvent} event */
  const deferClick = (event) => {
    const button = isDeferring && event.target instanceof Element && event.target.closest("button");
    if (!button) return;
    deferredButton = button;
    event.stopImmediatePropagation();
  };

  /** @param {MutationRecord[]} records */
  const handleStateChange = (records) => {
    const isConnected = app.dataset.testConnectionState === "CONNECTED";
    const hasRerunEnded = app.dataset.testScriptState === "notRunning" && records.some(({ oldValue }) => oldValue === "running");
    if (isConnected && !wasConnected) {
      isDeferring = true;
      clearTimeout(timeoutId);
      timeoutId = setTimeout(releaseClick, MAX_DEFERRAL_MS);
      requestRerun();
    } else if (isConnected && hasRerunEnded) releaseClick();
    wasConnected = isConnected;
  };

  addEventListener("click", deferClick, true);
  const attributeFilter = ["data-test-connection-state", "data-test-script-state"];
  new MutationObserver(handleStateChange).observe(app, { attributeFilter, attributeOldValue: true });
}
