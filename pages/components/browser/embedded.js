// Fits an embedded page to its frame, and links to the full page. See pages/session/embedding.py.
import { resolvePublicUrl } from "./public_url.js";

const MIN_FONT_PIXELS = 10;
const FONT_STEP_RATIO = 0.94;
// --screen, in frame heights. Text shrinks rather than leave the views less than the minimum.
const MIN_SCREEN = 0.4;
const MAX_SCREEN = 2.2;
const BISECTION_COUNT = 7;

const html = document.documentElement;
const link = Object.assign(document.createElement("a"), { className: "full-page-link", target: "_blank", textContent: "Open in Digit Lab ↗" });
/** @type {HTMLElement} */
let content;
let fittedHeight = 0;
let animationFrameId = 0;
let isPointerDown = false;

/**
 * @param {import("./types.js").Root} _root
 * @param {import("./types.js").Component<{url: string}>} component
 */
export default function mountEmbeddedPage(_root, { data }) {
  link.href = resolvePublicUrl(data.url);
  if (!link.isConnected) installListeners();
  scheduleFit();
}

function installListeners() {
  content = /** @type {HTMLElement} */ (document.querySelector(".stMainBlockContainer"));
  document.querySelector(".stApp")?.append(link);
  new ResizeObserver(refitIfResized).observe(content);
  addEventListener("resize", (event) => {
    if (!event.isTrusted) return; // fitToFrame dispatches one too.
    isPointerDown = false; // A native select element sends no pointerup.
    scheduleFit();
  });
  // A canvas or a slider must not be resized during a drag.
  for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
    addEventListener(type, trackPointer, { capture: true });
  }
  // Every other page opens in full, in a new tab. navigation.js would open it in this frame.
  addEventListener("click", openLinkInNewTab, { capture: true });
}

/** @param {Event} event */
function trackPointer(event) {
  isPointerDown = event.type === "pointerdown";
  refitIfResized();
}

function refitIfResized() {
  if (content.offsetHeight !== fittedHeight) scheduleFit();
}

/** @param {MouseEvent} event */
function openLinkInNewTab(event) {
  const url = event.target instanceof Element && event.target.closest("a.go")?.getAttribute("href");
  if (!url) return;
  event.preventDefault();
  event.stopPropagation();
  open(resolvePublicUrl(url), "_blank", "noopener");
}

function scheduleFit() {
  cancelAnimationFrame(animationFrameId);
  animationFrameId = requestAnimationFrame(() => isPointerDown || fitToFrame());
}

/** Choose the largest font size, and then the largest --screen, at which the page fits. */
function fitToFrame() {
  html.style.removeProperty("--fitted-font-size");
  let fontPixels = parseFloat(getComputedStyle(html).fontSize);
  while (!tryScreenHeight(MIN_SCREEN) && fontPixels > MIN_FONT_PIXELS) {
    fontPixels = Math.max(fontPixels * FONT_STEP_RATIO, MIN_FONT_PIXELS);
    html.style.setProperty("--fitted-font-size", `${fontPixels}px`);
  }
  let [low, high] = [tryScreenHeight(MIN_SCREEN) ? MIN_SCREEN : 0, MAX_SCREEN];
  for (let index = 0; index < BISECTION_COUNT; index++) {
    const middle = (low + high) / 2;
    [low, high] = tryScreenHeight(middle) ? [middle, high] : [low, middle];
  }
  // Content that cannot fit at all scrolls, so that none of it is out of reach.
  html.toggleAttribute("data-is-overflowing", !tryScreenHeight(low));
  fittedHeight = content.offsetHeight;
  dispatchEvent(new Event("resize")); // For the views that draw on a canvas.
}

/**
 * Set --screen to `frameHeights`, and return whether the page then fits.
 * @param {number} frameHeights
 */
function tryScreenHeight(frameHeights) {
  html.style.setProperty("--screen", `${100 * frameHeights}vh`);
  return content.offsetHeight <= innerHeight;
}
