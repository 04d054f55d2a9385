// The Save figure button. The dialog's code is fetched on its first click.
import { addTitleTool } from "./title_tools.js";

const ICON_PATH = "M12 19H4V5h16v6M4 16l5-5 4 4M18.5 14v7m-3-3l3 3 3-3";

/**
 * Add the button to the app.
 * @param {import("./types.js").Client} client
 */
export function installSaveFigure(client) {
  const app = document.querySelector(".stApp");
  if (!app) return;
  app.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL("save_figure.css", import.meta.url) }));
  addTitleTool("Save figure", ICON_PATH, async () => {
    const { openFigureDialog } = await import("./figure_dialog.js");
    if (!app.querySelector(".save-figure")) await openFigureDialog(app, client);
  });
}
