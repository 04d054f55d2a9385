// Gives the client this session's tab, and a way to ask for a rerun.
import { revealWhenLaidOut } from "./first_paint.js";
import { installGlossary } from "./glossary.js";
import { prefetchPlotly } from "./plotly_loader.js";
import { rerunOnReconnection } from "./reconnection.js";
import { renderOfflineCode, submitPendingCode } from "./recovery.js";
import { installSaveFigure } from "./save_figure.js";
import { installShare } from "./share.js";

let isConnected = false;

/**
 * @param {import("./types.js").Root} _root
 * @param {import("./types.js").Component<{tab: string, token: string, recoveryCode?: string, hasVisitorChanged: boolean}>} component
 */
export default function connect(_root, { data, setTriggerValue, client }) {
  if (data.hasVisitorChanged) {
    localStorage.removeItem("digit-lab-drafts"); // See shell/clicks.js. They are the previous visitor's.
    location.reload();
    return;
  }
  client.connect({ ...data, requestRerun: () => setTriggerValue("rerun", true) });
  submitPendingCode(client);
  renderOfflineCode(data.recoveryCode);
  if (isConnected) return;
  isConnected = true;
  revealWhenLaidOut(prefetchPlotly);
  installGlossary();
  installShare(client);
  installSaveFigure(client);
  rerunOnReconnection(client);
}
