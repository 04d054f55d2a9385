// Keeps the page under its title transparent until its widgets have loaded, so that nothing shifts.
// shell/style.css reads the flag, and shows the page anyway after a timeout.
import { isRerunning } from "./batching.js";

const STABLE_FRAME_COUNT = 3;

/**
 * Set `data-is-laid-out` on the document once nothing has been loading for a few frames.
 * @param {() => void} onReveal
 */
export function revealWhenLaidOut(onReveal) {
  const { dataset } = document.documentElement;
  let stableFrameCount = 0;
  const checkFrame = () => {
    const isLoading = window.digitLabLoadingCount || isRerunning() || document.querySelector('[data-testid="stSkeleton"]');
    stableFrameCount = isLoading ? 0 : stableFrameCount + 1;
    if (stableFrameCount < STABLE_FRAME_COUNT) return void requestAnimationFrame(checkFrame);
    dataset.isLaidOut = "true";
    onReveal();
  };
  checkFrame();
}
