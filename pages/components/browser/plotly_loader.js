// Loads Plotly's official bundle of 2D charts, which is a third of the size of the whole library.
const PLOTLY_URL = new URL("../vendor/plotly-cartesian.min.js", import.meta.url).href;
const RETRY_MS = 2000;

/** @type {Promise<unknown> | undefined} */
let plotly;

/** Return a promise of the Plotly object. The first call downloads and evaluates its script. */
export const loadPlotly = () => (plotly ??= importWithRetries());

/** Download the script into the HTTP cache. Evaluating it would stall a stroke, so that waits. */
export function prefetchPlotly() {
  if (!plotly) fetch(PLOTLY_URL, { priority: "low" }).then((response) => response.blob()).catch(() => {});
}

/** Browsers remember an import that failed, so each retry has another URL suffix. */
async function importWithRetries() {
  for (let attempt = 0; !window.Plotly; attempt++) {
    await import(attempt ? `${PLOTLY_URL}?${attempt}` : PLOTLY_URL).catch(() => new Promise((resolve) => setTimeout(resolve, RETRY_MS)));
  }
  return window.Plotly;
}
