// The only script that a rerun sends inline for a module. The rest is fetched once, and cached.
const RETRY_MS = 2000;

/** @param {import("./types.js").LoaderComponent} component */
export default async function loadModule(component) {
  const { source, revision, payload } = component.data;
  const root = /** @type {import("./types.js").Root} */ (component.parentElement.querySelector(".root"));
  if (source.height) root.style.height = source.height;
  const [client, module] = await (root.loading ??= fetchFiles(root, source));
  const { setTriggerValue } = component;
  /** @param {unknown} data */
  const render = (data) => module.default(root, { data, rerunData: payload, setTriggerValue, client });
  if (revision) client.subscribe(source.key, root, { revision, data: payload }, render);
  else render(payload);
}

/**
 * Fetch the client, the module and its style sheet, retrying until the network is back.
 * @param {HTMLElement} root
 * @param {import("./types.js").Source} source
 * @returns {Promise<[typeof import("./client.js"), import("./types.js").Module]>}
 */
async function fetchFiles(root, source) {
  // Streamlit's own script shows where the app is, even behind a path prefix.
  const script = /** @type {HTMLScriptElement} */ (document.querySelector("script[src*='static/js/']"));
  /** @param {string} path */
  const resolve = (path) => new URL(`../../${path}`, script.src).href;
  /** @param {string} path */
  const importScript = (path) => retry((suffix) => import(resolve(path + suffix)));
  /** @param {string} path */
  const linkStyles = (path) =>
    retry((suffix) => new Promise((onload, onerror) => {
      root.before(Object.assign(document.createElement("link"), { rel: "stylesheet", href: resolve(path + suffix), onload, onerror }));
    }));
  // The client holds the page's state, so it must be imported once, whichever retry succeeds.
  window.digitLabClient ??= importScript(source.client);
  window.digitLabLoadingCount = (window.digitLabLoadingCount ?? 0) + 1; // For first_paint.js.
  const [client, module] = await Promise.all([window.digitLabClient, importScript(source.script), ...source.styles.map(linkStyles)]);
  window.digitLabLoadingCount--;
  return [client, module];
}

/**
 * Browsers remember an import that failed, so each retry has another URL suffix.
 * @template T
 * @param {(suffix: string) => Promise<T>} load
 * @returns {Promise<T>}
 */
async function retry(load) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await load(attempt ? `?${attempt}` : "");
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
