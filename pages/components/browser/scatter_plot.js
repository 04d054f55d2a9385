// An interactive plot of an embedding, and its legend. scatter_plot.css styles them.
import { createPalette, getMarkerPath, paintScatter } from "./scatter_painter.js";

const TRANSITION_MS = 320;
const MAX_POINTER_DISTANCE = 16; // In CSS pixels.
/** @type {Record<string, number>} */
const KEY_OFFSETS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/** @typedef {import("./scatter_painter.js").Sample} Sample */
/** @typedef {import("./scatter_painter.js").PlotState} PlotState */

export class ScatterPlot {
  /** @type {PlotState} */
  #state = { positions: [] };
  /** @type {import("./scatter_painter.js").Point[]} */
  #points = [];
  #animationFrame = 0;

  /**
   * @param {HTMLElement} container It sets the plot's size.
   * @param {Sample} sample
   * @param {string} description For a screen reader.
   * @param {(index: number) => string} describePoint Returns a point's tooltip.
   */
  constructor(container, sample, description, describePoint) {
    container.innerHTML = '<canvas tabindex="0" role="application"></canvas><div class="tip" role="status" hidden></div>';
    const canvas = (this.canvas = /** @type {HTMLCanvasElement} */ (container.firstElementChild));
    this.tooltip = /** @type {HTMLElement} */ (container.lastElementChild);
    this.sample = sample;
    this.describePoint = describePoint;
    canvas.ariaLabel = `${description} The arrow keys visit each image.`;
    canvas.onpointermove = canvas.onpointerdown = ({ offsetX, offsetY }) => this.#selectPoint(this.#findNearestPoint(offsetX, offsetY));
    canvas.onpointerleave = ({ pointerType }) => pointerType !== "touch" && this.#selectPoint(undefined);
    canvas.onblur = () => this.#selectPoint(undefined);
    canvas.onkeydown = (event) => {
      const offset = KEY_OFFSETS[event.key], count = sample.labels.length;
      if (!offset) return;
      event.preventDefault();
      this.#selectPoint(((this.#state.selectedIndex ?? (offset > 0 ? -1 : 0)) + offset + count) % count);
    };
    new ResizeObserver(() => this.update()).observe(canvas);
  }

  /**
   * Apply `changes`, and paint the plot.
   * @param {Partial<PlotState>} [changes]
   */
  update(changes) {
    const { canvas, tooltip } = this, { positions, selectedIndex } = Object.assign(this.#state, changes);
    if (!positions.length || !canvas.clientWidth) return;
    this.#points = paintScatter(canvas, this.sample, this.#state);
    tooltip.hidden = selectedIndex === undefined;
    if (selectedIndex === undefined) return;
    const [x, y] = this.#points[selectedIndex];
    const translate = `${x > canvas.clientWidth / 2 ? "-110%" : "10%"} ${y > canvas.clientHeight / 2 ? "-105%" : "5%"}`;
    tooltip.replaceChildren(createThumbnail(this.sample, selectedIndex), this.describePoint(selectedIndex));
    Object.assign(tooltip.style, { left: `${x}px`, top: `${y}px`, translate });
  }

  /**
   * Animate the points from their current positions to `positions`.
   * @param {number[]} positions
   */
  movePoints(positions) {
    const start = this.#state.positions, startedAt = performance.now();
    const isAnimated = start.length && !matchMedia("(prefers-reduced-motion: reduce)").matches;
    const paintFrame = () => {
      const fraction = isAnimated ? Math.min((performance.now() - startedAt) / TRANSITION_MS, 1) : 1, eased = fraction * (2 - fraction);
      this.update({ positions: fraction < 1 ? start.map((value, index) => value + eased * (positions[index] - value)) : positions });
      if (fraction < 1) this.#animationFrame = requestAnimationFrame(paintFrame);
    };
    cancelAnimationFrame(this.#animationFrame);
    paintFrame();
  }

  /** @type {(x: number, y: number) => number | undefined} */
  #findNearestPoint = (x, y) => {
    const distances = this.#points.map((point) => Math.hypot(point[0] - x, point[1] - y)), minDistance = Math.min(...distances);
    return minDistance < MAX_POINTER_DISTANCE ? distances.indexOf(minDistance) : undefined;
  };

  /** @param {number | undefined} selectedIndex */
  #selectPoint(selectedIndex) {
    if (selectedIndex !== this.#state.selectedIndex) this.update({ selectedIndex });
  }
}

/**
 * Return an element that shows image `index` of `sample`.
 * @param {Sample} sample
 * @param {number} index
 */
export function createThumbnail({ sheet }, index) {
  const { column_count: columnCount, row_count: rowCount } = sheet, thumbnail = document.createElement("span");
  const [x, y] = [(index % columnCount) / (columnCount - 1 || 1), Math.floor(index / columnCount) / (rowCount - 1 || 1)];
  thumbnail.className = "thumbnail";
  thumbnail.style.backgroundSize = `${100 * columnCount}% ${100 * rowCount}%`;
  thumbnail.style.backgroundPosition = `${100 * x}% ${100 * y}%`;
  return thumbnail;
}

/**
 * Fill `legend` with the classes of `sample`. Pointing at one, or focusing it, highlights it in `plots`.
 * @param {HTMLElement} legend
 * @param {Sample} sample
 * @param {ScatterPlot[]} plots
 */
export function renderLegend(legend, { classes, labels }, plots) {
  const highlightClass = (/** @type {number | undefined} */ highlightedClass) => plots.forEach((plot) => plot.update({ highlightedClass }));
  const items = [...new Set(labels)].sort((a, b) => a - b).map((label) => {
    const item = Object.assign(document.createElement("li"), { tabIndex: 0, title: classes[label] });
    item.innerHTML = `<svg viewBox="-1.4 -1.4 2.8 2.8" data-label="${label}" aria-hidden="true"><path d="${getMarkerPath(label)}"/></svg>`;
    item.append(classes[label]);
    item.onpointerenter = item.onfocus = () => highlightClass(label);
    item.onpointerleave = item.onblur = () => highlightClass(undefined);
    return item;
  });
  legend.ariaLabel = "Classes";
  legend.replaceChildren(...items);
}

/**
 * Give the thumbnails in `root` their sprite sheet, in one rule, so that its long URL is parsed once.
 * @param {HTMLElement} root
 * @param {Sample} sample
 */
export function attachSpriteSheet(root, { sheet }) {
  root.append(Object.assign(document.createElement("style"), { textContent: `.thumbnail { background-image: url(${sheet.url}); }` }));
}

/**
 * Give each element in `root` that has a `data-label` the current theme's colour for that class.
 * @param {HTMLElement} root
 */
export function applyClassColours(root) {
  const getColour = createPalette(root);
  for (const element of /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("[data-label]"))) {
    element.style.setProperty("--class-colour", getColour(Number(element.dataset.label)));
  }
}
