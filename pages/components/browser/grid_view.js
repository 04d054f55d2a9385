// A diagram of number grids that the learner points at or steps through. The server sends every
// number. An element with data-select changes the selection, and a click stores it in the URL.
const STEP_MS = 1200;
const COMMIT_DELAY_MS = 500;
const MIN_FONT_PIXELS = 7.5;

/** @typedef {Record<string, number>} Selection It always has `position`, a flat output index. */
/** @typedef {{id: string, label: string, selection: Selection, gridShape: number[]}} ViewData */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {(number | null)[][]} Matrix Null is a cell without a number. */
/**
 * The top left corner and the size of one cell. Each row is `shear` further left than the one above.
 * @typedef {Box & {shear?: number}} Grid
 */
/**
 * @template Data
 * @typedef {object} View
 * @property {(data: Data, selection: Selection, width: number, height: number) => string} drawSvg
 * @property {(data: Data, selection: Selection) => string} describeSelection Returns HTML.
 */

/** @type {WeakMap<HTMLElement, GridView<any>>} */
const mountedViews = new WeakMap();

/**
 * @template {ViewData} Data
 * @param {HTMLElement} root
 * @param {import("./types.js").Component<Data>} component
 * @param {View<Data>} view
 */
export function renderGridView(root, component, view) {
  const mounted = mountedViews.get(root) ?? new GridView(root, component, view);
  mountedViews.set(root, mounted);
  mounted.updateData(component);
}

/** @template {ViewData} Data */
class GridView {
  playTimer = 0;
  commitTimer = 0;
  /** @type {Selection | undefined} */
  committed;

  /**
   * @param {HTMLElement} root
   * @param {import("./types.js").Component<Data>} component
   * @param {View<Data>} view
   */
  constructor(root, component, view) {
    this.root = root;
    this.component = component;
    this.view = view;
    this.selection = component.data.selection;
    root.innerHTML = `<div class="stage" tabindex="0" role="application"></div><div class="footer"><div class="description"></div>
      <div class="controls"><button>Play</button><button>Back</button><button>Step</button></div></div>`;
    const stage = findElement(root, ".stage");
    const [play, back, step] = root.querySelectorAll("button");
    stage.onpointermove = stage.onpointerdown = (event) => {
      const changes = /** @type {Element} */ (event.target).closest("[data-select]")?.getAttribute("data-select");
      if (changes) this.selectCell(JSON.parse(changes));
      if (changes && event.type === "pointerdown") this.commitSelection();
    };
    stage.onkeydown = (event) => {
      const columnCount = this.component.data.gridShape[1];
      const offset = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount }[event.key];
      if (!offset) return;
      event.preventDefault();
      this.movePosition(offset);
    };
    play.onclick = () => this.setPlaying(!this.playTimer);
    back.onclick = () => this.movePosition(-1);
    step.onclick = () => this.movePosition(1);
    new ResizeObserver(() => this.drawInto(root)).observe(stage);
    /** @type {import("./types.js").FigureSource} */
    const figure = {
      draw: (copy, { frameIndex }) => {
        copy.innerHTML = '<div class="stage"></div><div class="description"></div>';
        this.drawInto(copy, { ...this.selection, position: frameIndex ?? this.selection.position });
      },
      getAnimation: () => ({ frameCount: this.positionCount, frameMs: STEP_MS }),
    };
    Object.assign(root, { figure });
  }

  get positionCount() {
    return this.component.data.gridShape[0] * this.component.data.gridShape[1];
  }

  /**
   * Keep the pointer's selection, unless the numbers have changed or a link has set another.
   * @param {import("./types.js").Component<Data>} component
   */
  updateData(component) {
    const previous = this.component.data, { id, selection, label } = component.data;
    const isKnown = [previous.selection, this.committed].some((known) => isSubset(selection, known));
    if (id !== previous.id || !isKnown) this.selection = selection;
    this.component = component;
    findElement(this.root, ".stage").ariaLabel = `${label}. The arrow keys select a position.`;
    this.drawInto(this.root);
  }

  /** @param {HTMLElement} target */
  drawInto(target, selection = this.selection) {
    const stage = findElement(target, ".stage"), { data } = this.component;
    findElement(target, ".description").innerHTML = this.view.describeSelection(data, selection);
    const { clientWidth: width, clientHeight: height } = stage;
    if (width && height) stage.innerHTML = `<svg viewBox="0 0 ${width} ${height}">${this.view.drawSvg(data, selection, width, height)}</svg>`;
  }

  /** @param {Selection} changes */
  selectCell(changes) {
    this.setPlaying(false);
    if (isSubset(changes, this.selection)) return;
    this.selection = { ...this.selection, ...changes };
    this.drawInto(this.root);
  }

  /** @param {number} offset */
  getPositionAfter(offset) {
    return (this.selection.position + offset + this.positionCount) % this.positionCount;
  }

  /** @param {number} offset */
  movePosition(offset) {
    this.selectCell({ position: this.getPositionAfter(offset) });
    this.commitSelection();
  }

  commitSelection() {
    const { selection } = this;
    clearTimeout(this.commitTimer);
    this.commitTimer = setTimeout(() => this.root.isConnected && this.component.setTriggerValue("select", (this.committed = selection)), COMMIT_DELAY_MS);
  }

  /** @param {boolean} isPlaying */
  setPlaying(isPlaying) {
    const advancePosition = () => {
      if (!this.root.isConnected) clearInterval(this.playTimer);
      this.selection = { ...this.selection, position: this.getPositionAfter(1) };
      this.drawInto(this.root);
    };
    clearInterval(this.playTimer);
    this.playTimer = isPlaying ? setInterval(advancePosition, STEP_MS) : 0;
    findElement(this.root, "button").textContent = isPlaying ? "Pause" : "Play";
    if (isPlaying) advancePosition();
  }
}

/** @type {(root: HTMLElement, selector: string) => HTMLElement} */
const findElement = (root, selector) => /** @type {HTMLElement} */ (root.querySelector(selector));

/** @type {(part: Selection, whole?: Selection) => boolean} */
const isSubset = (part, whole) => Object.entries(part).every(([name, value]) => whole?.[name] === value);

/** @param {number} value */
export const formatNumber = (value) => String(Number(value.toFixed(2))).replace("-", "−");

/** @param {number} value */
export const formatOperand = (value) => (value < 0 ? `(${formatNumber(value)})` : formatNumber(value));

/** @param {Selection} changes */
export const formatSelectAttribute = (changes) => `data-select='${JSON.stringify(changes)}'`;

/** @param {unknown[]} values Numbers, nested to any depth. */
export const findMaxMagnitude = (values) => values.flat(Infinity).reduce((/** @type {number} */ max, value) => Math.max(max, Math.abs(Number(value))), 1);

/** @type {(x: number, y: number, text: string, fontSize: number, className?: string) => string} */
export const drawText = (x, y, text, fontSize, className = "") => `<text x="${x}" y="${y}" font-size="${fontSize}" class="${className}">${text}</text>`;

/** @type {(grid: Grid, row: number, column: number) => [number, number]} */
export const getGridPoint = ({ x, y, width, height, shear = 0 }, row, column) => [x + column * width - row * shear, y + row * height];

/** @type {(grid: Grid, row: number, column: number, rowCount: number, columnCount: number, attributes: string) => string} */
export function drawRegion(grid, row, column, rowCount, columnCount, attributes) {
  const corners = [[0, 0], [0, columnCount], [rowCount, columnCount], [rowCount, 0]];
  return `<polygon points="${corners.map(([down, across]) => getGridPoint(grid, row + down, column + across)).join(" ")}" ${attributes}/>`;
}

/**
 * Draw `values` as cells, orange above zero and blue below, with their numbers where those are legible.
 * @param {Grid} grid
 * @param {Matrix} values
 * @param {{scale?: number, hasNumbers?: boolean, getSelection?: (row: number, column: number) => Selection | undefined}} [options]
 */
export function drawGrid(grid, values, { scale = findMaxMagnitude(values), hasNumbers = true, getSelection } = {}) {
  const characterCount = Math.max(2.4, ...values.flat().map((value) => formatNumber(value ?? 0).length));
  const fontSize = Math.min(0.82 * grid.height, (1.42 * grid.width) / characterCount);
  const cells = values.flatMap((cellsOfRow, row) => cellsOfRow.map((value, column) => {
    const selection = getSelection?.(row, column);
    const opacity = (0.55 * Math.abs(value ?? 0)) / scale;
    const cell = drawRegion(grid, row, column, 1, 1, `class="cell ${Number(value) < 0 ? "below-zero" : "above-zero"}" fill-opacity="${opacity}" ${selection ? formatSelectAttribute(selection) : ""}`);
    const isLabelled = hasNumbers && value !== null && fontSize >= MIN_FONT_PIXELS;
    return cell + (isLabelled ? drawText(...getGridPoint(grid, row + 0.5, column + 0.5), formatNumber(value), fontSize, value ? "" : "faint") : "");
  }));
  /** @param {string} className */
  const drawCard = (className) => drawRegion(grid, 0, 0, values.length, values[0].length, `class="${className}"`);
  return drawCard("card") + cells.join("") + drawCard("edge");
}

/** @type {(start: number[], end: number[], className?: string) => string} */
export function drawLink([x1, y1], [x2, y2], className = "") {
  const middle = (x1 + x2) / 2;
  return `<path class="link ${className}" d="M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}"/>`;
}
