// Reports Back, Forward and the app's own links to the server, and keeps one history entry for each
// navigation. See pages/session/navigation.py.

/**
 * @typedef {object} NavigationData
 * @property {string} sessionId
 * @property {string} page
 * @property {string} entryId The ID under which the server records the current history entry.
 * @property {string | null} eventId The last event that the server has handled.
 * @property {{ id: string, url: string, replace: boolean } | null} command
 */

/** @typedef {{ data: NavigationData, setStateValue: (name: string, value: unknown) => void }} Component */

const EMBED_PARAMETERS = ["embed", "embed_options"]; // Streamlit's own, which no page state holds.
const pushState = History.prototype.pushState.bind(history);
const replaceState = History.prototype.replaceState.bind(history);

/** @type {Component} */
let component;
/** @type {URL} The app's URL, which may have a path prefix of any length. */
let rootUrl;
/** @type {{ id: string, session_id: string, page: string, query: string, entry_id: string | null } | null} */
let lastEvent = null;
/** @type {string | null} */
let lastCommandId = null;
let urlAtLastClick = new URL(location.href);

function getCurrentPage() {
  return location.pathname.slice(rootUrl.pathname.length).replace(/\/$/, "") || "home";
}

/**
 * Open `url`, relative to the app, without leaving the session.
 * @param {string} url
 * @param {boolean} replace
 */
function openUrl(url, replace) {
  const target = new URL(url || ".", rootUrl);
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (EMBED_PARAMETERS.includes(name)) target.searchParams.append(name, value);
  }
  (replace ? replaceState : pushState)(null, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

/** Close the navigation menu of a narrow window, which covers the page. */
function closeMenu() {
  const button = document.querySelector("[data-testid=stSidebar][data-collapsed=false] [data-testid=stSidebarCollapseButton] button");
  if (button instanceof HTMLElement) button.click();
}

function reportNavigation() {
  lastEvent = {
    id: String(Math.random()),
    session_id: component.data.sessionId,
    page: getCurrentPage(),
    query: location.search.slice(1),
    entry_id: history.state?.entryId ?? null,
  };
  component.setStateValue("event", lastEvent);
  closeMenu();
}

/** @param {MouseEvent} event */
function handleClick(event) {
  if (!(event.target instanceof Element)) return;
  const scrollKey = event.target.closest("button.scroll")?.getAttribute("value");
  if (scrollKey) document.querySelector(`.st-key-${scrollKey}`)?.scrollIntoView({ block: "end" });
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.matches(".go")) {
    event.preventDefault();
    openUrl(link.getAttribute("href") ?? "", false);
  } else if (event.defaultPrevented) {
    // Streamlit's request for another page omits the widgets' values, and a busy server lets it
    // supersede the edit before it. This sends them again.
    component.setStateValue("event", lastEvent);
    setTimeout(closeMenu);
  }
}

function installListeners() {
  addEventListener("popstate", reportNavigation, { capture: true }); // Before Streamlit's listener.
  addEventListener("click", () => (urlAtLastClick = new URL(location.href)), { capture: true });
  addEventListener("click", handleClick);
  addEventListener("pagehide", closeMenu); // Streamlit would reopen it on every later visit.
  // Streamlit would add an entry for every change of the query, and erase the entry's ID.
  history.pushState = history.replaceState = (_state, _unused, url) => {
    const isSamePage = new URL(url ?? "", location.href).pathname === location.pathname;
    if (isSamePage) return replaceState(history.state, "", url);
    // Streamlit empties the query before it leaves a page. After a reload, Back needs that query.
    if (!location.search && urlAtLastClick.pathname === location.pathname) replaceState(history.state, "", urlAtLastClick);
    pushState(null, "", url);
  };
}

/** @param {Component} mounted */
export default function (mounted) {
  component = mounted;
  const { sessionId, page, entryId, eventId, command } = mounted.data;
  if (!rootUrl) {
    // Streamlit's own script is at static/js/ under the app's URL.
    const script = /** @type {HTMLScriptElement} */ (document.querySelector("script[src*='static/js/']"));
    rootUrl = new URL("../../", script.src);
    installListeners();
  }
  const isEventPending = lastEvent?.session_id === sessionId && lastEvent.id !== eventId;
  if (isEventPending) return;
  if (page === getCurrentPage()) replaceState({ entryId }, "");
  if (command && command.id !== lastCommandId) {
    lastCommandId = command.id;
    openUrl(command.url, command.replace);
  }
}
