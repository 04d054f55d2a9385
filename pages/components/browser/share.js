// The Share button. Its dialog is fetched on the first click. See pages/shell/share.py.
import { addTitleTool } from "./title_tools.js";

const ICON_PATH = "M12 15V3M8 7l4-4 4 4M8 11H5v10h14V11h-3";

/**
 * Add the button. An element `button.share` opens the same dialog, for the URL in its `value`.
 * @param {import("./types.js").Client} client
 */
export function installShare(client) {
  /** @param {string | null} url */
  const openDialog = async (url) => (await import("./share_dialog.js")).openShareDialog(client, url);
  addTitleTool("Share", ICON_PATH, () => openDialog(null));
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.matches("button.share")) void openDialog(target.getAttribute("value"));
  });
}
