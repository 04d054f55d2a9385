// Shows the camera, and sends its frames one at a time, so that a busy server builds no queue.
const FRAME_INTERVAL_MS = 60;
const MAX_LAG_MS = 120; // After a slow reply, the next frames catch up by at most this much.
const BUSY_MS = 250; // A slower reply means a busy server, so the camera backs off.
const MAX_DELAY_MS = 2000;
const SLOWED_DELAY_MS = 1000;

/** @typedef {{side: number, viewKeys: string[], isSlowed: boolean, prefersRear: boolean}} Settings */
/** @typedef {import("./types.js").Component<Settings>} Component */

const canvas = document.createElement("canvas");
/** @type {WeakMap<HTMLElement, Component>} The newest data of each mounted camera. */
const components = new WeakMap();
/** @type {{video: HTMLVideoElement, getSide: () => number} | undefined} */
let camera;

/** Return the central square as a JPEG data URL, or null if the camera is not running. */
export function captureFrame() {
  if (!camera?.video.isConnected || camera.video.readyState < camera.video.HAVE_CURRENT_DATA) return null;
  const { videoWidth: width, videoHeight: height } = camera.video;
  const cropSide = Math.min(width, height), side = (canvas.width = canvas.height = camera.getSide());
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.imageSmoothingQuality = "high";
  context.drawImage(camera.video, (width - cropSide) / 2, (height - cropSide) / 2, cropSide, cropSide, 0, 0, side, side);
  return canvas.toDataURL("image/jpeg", 0.85);
}

/** @param {string} dataUrl */
export const extractBase64 = (dataUrl) => dataUrl.split(",")[1];

/**
 * @param {HTMLElement} root
 * @param {Component} component
 */
export default function renderCamera(root, component) {
  const isRunning = components.has(root);
  components.set(root, component);
  if (!isRunning) void runCamera(root, () => components.get(root) ?? component);
}

/**
 * @param {HTMLElement} root
 * @param {() => Component} getComponent
 */
async function runCamera(root, getComponent) {
  root.innerHTML = '<video autoplay muted playsinline aria-label="Your camera"></video><p class="note">Waiting for the camera…</p>';
  const video = /** @type {HTMLVideoElement} */ (root.children[0]), note = root.children[1];
  const { client } = getComponent();
  let stream, errorName = isSecureContext ? "" : "insecure";
  try {
    const facingMode = getComponent().data.prefersRear ? "environment" : "user";
    stream = video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480, facingMode } });
    const [track] = stream.getTracks();
    track.onended = () => (errorName = "ended");
    video.classList.toggle("mirrored", track.getSettings().facingMode !== "environment");
    camera = { video, getSide: () => getComponent().data.side };
  } catch (error) {
    errorName ||= /** @type {Error} */ (error).name;
  }
  for (let dueAt = 0, wasStill = false; root.isConnected; await client.sleep(dueAt - performance.now())) {
    const { data, setTriggerValue } = getComponent(), startedAt = performance.now();
    dueAt = Math.max(dueAt, startedAt - MAX_LAG_MS) + (errorName ? MAX_DELAY_MS : FRAME_INTERVAL_MS);
    if (errorName) setTriggerValue("error", errorName);
    const isStill = matchMedia("(hover)").matches && data.viewKeys.some((key) => document.querySelector(`.st-key-${key}:hover`));
    const frame = errorName || document.hidden || (isStill && wasStill) ? null : captureFrame();
    if (!frame) continue;
    const options = { isOptional: !isStill, isNeeded: () => root.isConnected };
    let refusal = "";
    const reply = await client.call("camera", { image: extractBase64(frame), is_still: isStill }, options).catch((error) => void (refusal = error.message));
    const endedAt = performance.now(), elapsedMs = endedAt - startedAt;
    if (data.isSlowed) dueAt = endedAt + SLOWED_DELAY_MS;
    else if (!reply || elapsedMs > BUSY_MS) dueAt = endedAt + Math.min(Math.max(elapsedMs, BUSY_MS), MAX_DELAY_MS);
    wasStill = isStill;
    note.textContent = refusal || (isStill ? "Held still while you point at the network" : "");
  }
  stream?.getTracks().forEach((track) => track.stop());
}
