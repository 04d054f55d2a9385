// The embeddings of the pixels and of one layer, side by side, with the visitor's input located in both.
import { applyClassColours, attachSpriteSheet, createThumbnail, renderLegend, ScatterPlot } from "./scatter_plot.js";

const PLACEHOLDER = "Draw or add an image, and its nearest neighbours appear here.";
const PANEL_MARKUP = '<section><h4></h4><div class="plot"></div><div class="neighbours"></div></section>';

/** @typedef {import("./scatter_painter.js").Query} Query */
/** @typedef {{title: string, subtitle: string, positions: number[], axisTitles: string[]}} Panel */
/** @typedef {import("./scatter_painter.js").Sample & {id: string, panels: Panel[]}} Scene */
/** @typedef {{id: string, hasThumbnails: boolean, input: {url: string, queries: Query[]} | null}} Data */
/** @typedef {{data?: Data, fetching?: Promise<void>, view?: EmbeddingView, figure?: import("./types.js").FigureSource}} State */

class EmbeddingView {
  /**
   * @param {HTMLElement} root
   * @param {Scene} scene
   * @param {HTMLImageElement} sheetImage
   * @param {number} [pixelRatio]
   */
  constructor(root, scene, sheetImage, pixelRatio) {
    this.root = root;
    this.scene = scene;
    this.sheetImage = sheetImage;
    root.innerHTML = `<div class="view">${PANEL_MARKUP.repeat(scene.panels.length)}<ul class="legend"></ul></div>`;
    attachSpriteSheet(root, scene);
    this.plots = scene.panels.map(({ title, subtitle, positions, axisTitles }, index) => {
      const [heading, container] = /** @type {HTMLElement[]} */ ([...root.querySelectorAll("section")[index].children]);
      heading.append(`${title} `, createElement("small", subtitle));
      const plot = new ScatterPlot(container, scene, `${title}: ${axisTitles.join(" against ")}.`, (point) => scene.classes[scene.labels[point]]);
      plot.update({ positions, axisTitles, pixelRatio });
      return plot;
    });
    renderLegend(/** @type {HTMLElement} */ (root.querySelector(".legend")), scene, this.plots);
  }

  /** @param {Data} data */
  update({ input, hasThumbnails }) {
    for (const [index, row] of this.root.querySelectorAll(".neighbours").entries()) {
      const query = input?.queries[index];
      row.replaceChildren(...(query ? this.#createFigures(input.url, query) : [createElement("p", PLACEHOLDER)]));
      this.plots[index].update({ query, thumbnails: hasThumbnails ? this.sheetImage : null });
    }
    applyClassColours(this.root);
  }

  /**
   * Return a figure for the input, and one for each of its neighbours.
   * @param {string} inputUrl
   * @param {Query} query
   */
  #createFigures(inputUrl, { neighbours }) {
    const { classes, labels } = this.scene, image = Object.assign(new Image(), { src: inputUrl, alt: "" });
    const figures = neighbours.map((index) => {
      const figure = createElement("figure", createThumbnail(this.scene, index), createElement("figcaption", classes[labels[index]]));
      figure.dataset.label = String(labels[index]);
      return Object.assign(figure, { title: classes[labels[index]] });
    });
    return [createElement("figure", image, createElement("figcaption", "★")), ...figures];
  }
}

/**
 * @param {HTMLElement & State} root
 * @param {import("./types.js").Component<Data>} component
 */
export default async function renderEmbeddingView(root, { data, client }) {
  root.data = data;
  await root.fetching;
  if (root.data !== data) return;
  if (root.view?.scene.id !== data.id) await (root.fetching = fetchScene(root, client).catch(reportError));
  const { view } = root;
  if (root.data !== data || view?.scene.id !== data.id) return;
  view.update(data);
  root.figure = { draw: (copy, { pixelRatio }) => new EmbeddingView(copy, view.scene, view.sheetImage, pixelRatio).update(data) };
}

/**
 * Replace the view with the server's current scene, which is large, if that has been computed.
 * @param {HTMLElement & State} root
 * @param {import("./types.js").Client} client
 */
async function fetchScene(root, client) {
  /** @type {Scene | undefined} */
  const scene = (await client.call("embedding-scene", null, { isNeeded: () => root.isConnected }))?.scene;
  if (!scene) return;
  const sheetImage = Object.assign(new Image(), { src: scene.sheet.url });
  await sheetImage.decode();
  root.view = new EmbeddingView(root, scene, sheetImage);
}

/** @type {(tag: string, ...children: (Node | string)[]) => HTMLElement} */
function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}
