// The forward and backward pass of a convolution and a pool, for one weight and one position.
import { drawGrid, drawRegion, drawText, formatNumber, getGridPoint, renderGridView } from "./grid_view.js";

/** @typedef {import("./grid_view.js").Selection} Selection */
/** @typedef {import("./grid_view.js").Matrix} Matrix */
/** @typedef {keyof typeof PANELS} PanelName */
/**
 * @typedef {object} Gradients
 * @property {Record<Exclude<PanelName, "terms">, Matrix>} arrays
 * @property {{name: string, tap: number[] | null, terms: Matrix, equation: string, termEquations: string[]}[]} parameters The kernel's weights, and then the bias.
 * @property {{rows: number[], columns: number[], receivers: number[]}[]} windows The pool's, with the positions that get their gradients.
 * @property {{window: number, routing: string}[]} positions
 */
/** @typedef {Gradients & import("./grid_view.js").ViewData} Data */

// Each panel's title, and its centre in the wide and in the tall layout, in cells.
const PANELS = {
  kernel: { title: "Kernel w", wide: [1.5, 2.9], tall: [1.8, 1.9] },
  bias: { title: "Bias b", wide: [1.5, 5.5], tall: [4.4, 1.9] },
  image: { title: "Input x", wide: [6.3, 3.9], tall: [2.8, 6.9] },
  featureMap: { title: "Feature map z", wide: [12.1, 3.9], tall: [2.8, 12.9] },
  pooled: { title: "Pooled p", wide: [16.9, 3.9], tall: [4.1, 17.5] },
  target: { title: "Target y", wide: [20.3, 3.9], tall: [1.3, 17.5] },
  dPooled: { title: "∂L/∂p = p − y", wide: [16.9, 10], tall: [8.6, 17.5] },
  dFeatureMap: { title: "δ = ∂L/∂z", wide: [12.1, 10], tall: [8.6, 12.9] },
  terms: { title: "", wide: [6.3, 10], tall: [8.6, 6.9] },
  dKernel: { title: "∂L/∂w", wide: [1.5, 9], tall: [7.6, 1.9] },
  dBias: { title: "∂L/∂b", wide: [1.5, 11.6], tall: [10.1, 1.9] },
  loss: { title: "Loss L", wide: [20.3, 10], tall: null },
};
/** @type {Record<"wide" | "tall", {size: number[], labels: [number, number, string][]}>} */
const LAYOUTS = {
  wide: { size: [21.6, 12.3], labels: [[3.15, 3.9, "∗"], [9.45, 3.9, "→"], [15, 3.9, "→"], [20.3, 7, "↓"], [18.8, 10, "←"], [3.4, 10, "← Σ"], [9.2, 10, "←"], [1.5, 0.5, "Forward →"], [1.5, 6.75, "← Backward"]] },
  tall: { size: [11, 18.7], labels: [[2.8, 3.3, "∗"], [2.8, 9.9, "↓"], [2.8, 15.4, "↓"], [6.3, 17.5, "→"], [8.6, 9.6, "↑"], [8.6, 3.5, "↑ Σ"]] },
};

/** @type {(root: HTMLElement, component: import("./types.js").Component<Data>) => void} */
export default (root, component) => renderGridView(root, component, { drawSvg, describeSelection });

/** @type {(data: Data, selection: Selection) => string} */
function describeSelection({ parameters, positions }, { parameter, position }) {
  const { equation, termEquations } = parameters[parameter];
  return `<b>${equation}</b><br>${positions[position].routing}<br>${termEquations[position]}`;
}

/** @type {(data: Data, selection: Selection, width: number, height: number) => string} */
function drawSvg(data, { parameter, position }, width, height) {
  const [wideUnit, tallUnit] = [LAYOUTS.wide, LAYOUTS.tall].map(({ size }) => Math.min(width / size[0], height / size[1]));
  const layoutName = wideUnit >= tallUnit ? "wide" : "tall", unit = Math.max(wideUnit, tallUnit), { size, labels } = LAYOUTS[layoutName];
  const left = (width - size[0] * unit) / 2, top = (height - size[1] * unit) / 2, fontSize = Math.max(0.42 * unit, 9);
  const { name, tap, terms } = data.parameters[parameter], [rowCount, columnCount] = data.gridShape, arrays = { ...data.arrays, terms };
  /** @param {number} index */
  const getCell = (index) => /** @type {[number, number]} */ ([Math.floor(index / columnCount), index % columnCount]);
  /** @param {PanelName} panel */
  const getGrid = (panel) => {
    const [x, y] = PANELS[panel][layoutName] ?? [0, 0];
    return { x: left + (x - arrays[panel][0].length / 2) * unit, y: top + (y - arrays[panel].length / 2) * unit, width: unit, height: unit };
  };

  const pooledWidth = arrays.pooled[0].length;
  /** @type {(row: number, column: number) => Selection | undefined} */
  const selectPosition = (r, c) => (r >= 0 && r < rowCount && c >= 0 && c < columnCount ? { position: r * columnCount + c } : undefined);
  /** @type {(panel: PanelName, row: number, column: number) => Selection | undefined} */
  const getSelection = (panel, r, c) => {
    if (panel === "kernel" || panel === "dKernel") return { parameter: r * arrays.kernel[0].length + c };
    if (panel === "bias" || panel === "dBias") return { parameter: data.parameters.length - 1 };
    if (panel === "image") return tap ? selectPosition(r - tap[0], c - tap[1]) : undefined;
    if (["pooled", "dPooled", "target"].includes(panel)) return { position: data.windows[r * pooledWidth + c].receivers[0] };
    return panel === "loss" ? undefined : selectPosition(r, c);
  };
  const panelNames = /** @type {PanelName[]} */ (Object.keys(PANELS)).filter((panel) => PANELS[panel][layoutName]);
  const panels = panelNames.map((panel) => {
    const grid = getGrid(panel), title = PANELS[panel].title || `Terms of ${name}: ${tap ? "x" : "1"} × δ`;
    const heading = drawText(...getGridPoint(grid, -0.4, arrays[panel][0].length / 2), title, fontSize, "strong");
    if (panel === "loss") return heading + drawText(...getGridPoint(grid, 0.5, 0.5), formatNumber(Number(arrays.loss[0][0])), 0.6 * unit);
    return heading + drawGrid(grid, arrays[panel], { getSelection: (r, c) => getSelection(panel, r, c) });
  });

  /** @type {(panel: PanelName, row: number, column: number) => string} */
  const markCell = (panel, r, c) => drawRegion(getGrid(panel), r, c, 1, 1, 'class="selected"');
  const [row, column] = getCell(position), windowIndex = data.positions[position].window, { rows, columns } = data.windows[windowIndex];
  const markers = [
    ...(tap
      ? [markCell("kernel", tap[0], tap[1]), markCell("dKernel", tap[0], tap[1]), markCell("image", row + tap[0], column + tap[1]), drawRegion(getGrid("image"), tap[0], tap[1], rowCount, columnCount, 'class="outline"')]
      : [markCell("bias", 0, 0), markCell("dBias", 0, 0)]),
    ...(/** @type {const} */ (["featureMap", "dFeatureMap"])).map((panel) => drawRegion(getGrid(panel), rows[0], columns[0], rows.length, columns.length, 'class="outline"')),
    ...(/** @type {const} */ (["featureMap", "dFeatureMap", "terms"])).map((panel) => markCell(panel, row, column)),
    ...(/** @type {const} */ (["pooled", "dPooled", "target"])).map((panel) => markCell(panel, Math.floor(windowIndex / pooledWidth), windowIndex % pooledWidth)),
  ];
  // An arrow from the pool's gradient to each cell that receives it. Both ends avoid the numbers.
  const start = getGridPoint(getGrid("dPooled"), Math.floor(windowIndex / pooledWidth) + 0.15, (windowIndex % pooledWidth) + 0.1);
  const arrows = data.windows[windowIndex].receivers.map((receiver) => {
    const [r, c] = getCell(receiver);
    return `<path class="link" marker-end="url(#arrowhead)" d="M${start}L${getGridPoint(getGrid("dFeatureMap"), r + 0.8, c + 0.85)}"/>`;
  });
  const arrowhead = '<marker id="arrowhead" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="5" markerHeight="5" orient="auto"><path class="arrowhead" d="M0 0L6 3L0 6z"/></marker>';
  const texts = labels.map(([x, y, text]) => drawText(left + x * unit, top + y * unit, text, text.length > 3 ? fontSize : 0.6 * unit, "faint"));
  return [arrowhead, ...panels, ...texts, ...markers, ...arrows].join("");
}
