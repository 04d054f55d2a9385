// The Save figure dialog: it lists the page's figures, previews one, and saves it.
import { saveBlob } from "./download.js";
import { createGif, findElements, listFormats, renderFigure } from "./figure_formats.js";
import { HEIGHT, WIDTH, encodePng, paintSvg } from "./slide.js";

const PNG_WIDTH = 3840;
const MAX_FILE_NAME_CHARACTERS = 60; // At four bytes each, within the file systems' 255 bytes.
const MARKUP = `
  <header><h2>Save figure</h2><p role="status">Loading…</p><form method="dialog"><button>Close</button></form></header>
  <fieldset aria-label="Figure" hidden></fieldset>
  <canvas role="img" aria-label="Preview" hidden></canvas>
  <footer hidden>
    <label>Title <input type="text" maxlength="200" dir="auto"></label>
    <button value="png">Save PNG</button><button value="svg">Save SVG</button><button value="gif">Save animation (GIF)</button>
  </footer>`;

/**
 * Open the dialog in `app`. It is removed when it closes.
 * @param {Element} app
 * @param {import("./types.js").Client} client
 */
export async function openFigureDialog(app, client) {
  const dialog = Object.assign(document.createElement("dialog"), { className: "save-figure", ariaLabel: "Save figure", innerHTML: MARKUP });
  dialog.setAttribute("closedby", "any");
  dialog.onclose = () => dialog.remove();
  app.append(dialog);
  dialog.showModal();
  const [status, choices, footer] = ["p", "fieldset", "footer"].map((tag) => /** @type {HTMLElement} */ (dialog.querySelector(tag)));
  const preview = /** @type {HTMLCanvasElement} */ (dialog.querySelector("canvas"));
  const titleInput = /** @type {HTMLInputElement} */ (footer.querySelector("input"));
  const buttons = [...footer.querySelectorAll("button")];

  /** @type {import("./types.js").FigureCatalogue | null} */
  const catalogue = await client.call("figures", null, { isNeeded: () => dialog.open });
  if (!catalogue) return;
  const figures = catalogue.figures.filter((figure) => figure.isServerSvg || findElements(figure).length);
  status.textContent = figures.length ? "" : "This view has no figure to save.";
  if (!figures.length) return;
  const options = { ...catalogue, client, isNeeded: () => dialog.open };
  let selected = figures[0], svg = "", queue = Promise.resolve();

  /**
   * Run `task` after those before it, with `message` as the status. Report its error there too.
   * @param {string} message
   * @param {() => Promise<void>} task
   */
  function enqueueTask(message, task) {
    queue = queue.then(async () => {
      if (!dialog.open) return;
      status.textContent = message;
      for (const button of buttons) button.ariaDisabled = "true";
      await task().then(() => (status.textContent = ""), (error) => (status.textContent = error.message));
      for (const button of buttons) button.ariaDisabled = null;
    });
  }

  function updatePreview() {
    const figure = selected;
    enqueueTask("Drawing…", async () => {
      svg = "";
      const width = Math.round(preview.clientWidth * devicePixelRatio);
      Object.assign(preview, { width, height: (width * HEIGHT) / WIDTH }); // This also clears it.
      svg = await renderFigure(figure, options);
      await paintSvg(svg, preview);
    });
  }

  /** @param {import("./types.js").Figure} figure */
  function selectFigure(figure) {
    selected = figure;
    titleInput.value = figure.title;
    for (const button of buttons) button.hidden = !listFormats(figure).includes(button.value);
    updatePreview();
  }

  /**
   * @param {import("./types.js").Figure} figure
   * @param {string} format
   */
  async function createFile(figure, format) {
    if (format === "gif") return createGif(figure, options, (message) => (status.textContent = message));
    svg ||= await renderFigure(figure, options);
    return format === "svg" ? new Blob([svg], { type: "image/svg+xml" }) : encodePng(svg, PNG_WIDTH);
  }

  for (const figure of figures) {
    const label = choices.appendChild(document.createElement("label"));
    const settings = { type: "radio", name: "figure", checked: figure === selected, onchange: () => selectFigure(figure) };
    label.append(Object.assign(document.createElement("input"), settings), figure.title);
  }
  titleInput.onchange = () => {
    selected.title = titleInput.value;
    updatePreview();
  };
  for (const button of buttons) {
    button.onclick = ({ detail: clickCount }) => {
      const figure = selected;
      if (clickCount > 1) return;
      enqueueTask("Saving…", async () => saveBlob(await createFile(figure, button.value), formatFileName(figure.title, button.value)));
    };
  }
  choices.hidden = figures.length < 2;
  preview.hidden = footer.hidden = false;
  selectFigure(selected);
}

/**
 * Return a file name with the letters and digits of `title`, in any script.
 * @param {string} title
 * @param {string} extension
 */
function formatFileName(title, extension) {
  const stem = title.toLowerCase().match(/(?:[\p{L}\p{M}\p{N}]|(?<=\d)\.(?=\d))+/gu)?.join("-") ?? "figure";
  return `${[...stem].slice(0, MAX_FILE_NAME_CHARACTERS).join("")}.${extension}`;
}
