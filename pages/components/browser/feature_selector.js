// Selects a feature map or a unit in a network view, by mouse, touch or keyboard.
// The server opens its panel (components/feature_panel.py), and sends the selection back.

/**
 * @typedef {{layer: string | null, number?: number}} Selection
 * @typedef {{index: number, slot: number}} Unit
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{role: string, head: number, shown: number, units: number[], tiles: Box[]}} Column
 * @typedef {{number: string, size: string, map: number[] | null}} Step
 * @typedef {{canvas: HTMLElement, stage: HTMLElement, columns?: Column[], diagram: {steps: Step[]},
 *   chosen: Unit | null, explained: Unit | null, choose: (unit: null) => void}} View
 */

export class FeatureSelector {
  /** @type {Selection | null} Null while the view has no finished model. */
  selection = null;
  /** @type {(selection: Selection) => void} */
  #onSelect = () => {};
  #pointerType = "mouse";
  /** @type {Unit | null} What was pointed at before the latest press. */
  #previousUnit = null;
  #view;
  #outlines;

  /** @param {View} view Its own listeners run first, so `chosen` is the unit under a click. */
  constructor(view) {
    this.#view = view;
    this.#outlines = ["selected", "pointed"].map((name) => Object.assign(document.createElement("i"), { className: `outline ${name}`, hidden: true }));
    view.stage.append(...this.#outlines);
    view.canvas.addEventListener("pointerdown", ({ pointerType }) => ([this.#pointerType, this.#previousUnit] = [pointerType, view.chosen]));
    view.canvas.addEventListener("click", () => this.#handleClick());
    view.canvas.addEventListener("keydown", (event) => this.#handleKey(event));
    document.addEventListener("keydown", this.#closeOnEscape);
  }

  /**
   * @param {Selection | null} selection
   * @param {(selection: Selection) => void} onSelect
   */
  update(selection, onSelect) {
    [this.selection, this.#onSelect] = [selection, onSelect];
  }

  /** Return how to select the unit that is pointed at, or "" if it cannot be selected. */
  getHint() {
    const { chosen } = this.#view;
    if (!this.selection) return "";
    if (!chosen) return "Click a feature map to see what it looks for.";
    return this.#findFeature(chosen) ? `${this.#pointerType === "touch" ? "Tap it again" : "Click, or press Enter,"} to see what it looks for.` : "";
  }

  /** Outline the selected tile, and the one pointed at if no arithmetic highlights it. */
  render() {
    const { columns = [], chosen, explained } = this.#view, { layer, number = 0 } = this.selection ?? {};
    const column = columns.find((candidate) => this.#getLayerNumber(candidate) === layer);
    const pointedTile = chosen && !explained && this.#findFeature(chosen) ? columns[chosen.index].tiles[chosen.slot] : undefined;
    [column?.tiles[column.units.indexOf(number - 1)], pointedTile].forEach((tile, index) => {
      this.#outlines[index].hidden = !tile;
      if (tile) this.#outlines[index].style.cssText = `left: ${tile.x}px; top: ${tile.y}px; width: ${tile.width}px; height: ${tile.height}px`;
    });
  }

  // A first tap only points, if there is arithmetic to show.
  #handleClick() {
    const { chosen, explained } = this.#view, previous = this.#previousUnit, isTouch = this.#pointerType === "touch";
    if (isTouch && explained && (previous?.index !== chosen?.index || previous?.slot !== chosen?.slot)) return;
    if (this.#selectUnit(chosen) && isTouch) this.#view.choose(null); // The arithmetic would cover the panel.
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    this.#pointerType = "mouse";
    if (["Enter", " "].includes(event.key) && this.#selectUnit(this.#view.chosen ?? this.#view.explained)) event.preventDefault();
  }

  /** Close the panel wherever the focus is, unless Escape closes a dialog. */
  #closeOnEscape = (/** @type {KeyboardEvent} */ { key }) => {
    if (!this.#view.canvas.isConnected) document.removeEventListener("keydown", this.#closeOnEscape);
    else if (key === "Escape" && this.selection?.layer && !document.querySelector("dialog[open]")) this.#onSelect({ layer: null });
  };

  /** @param {Unit | null} unit */
  #selectUnit(unit) {
    const feature = unit && this.#findFeature(unit);
    if (feature) this.#onSelect(feature);
    return Boolean(feature);
  }

  /** @param {Unit} unit */
  #findFeature({ index, slot }) {
    const column = this.#view.columns?.[index], layer = column && this.#getLayerNumber(column);
    return this.selection && layer ? { layer, number: column.units[slot] + 1 } : undefined;
  }

  /** @param {Column} column */
  #getLayerNumber({ role, head, shown }) {
    if (["input", "answer"].includes(role)) return undefined;
    // An activation after Flatten is drawn as maps, but outputs a vector.
    const { steps } = this.#view.diagram, isFlattened = steps[shown].map && !steps[shown].size.includes("×");
    return steps[isFlattened ? head : shown].number;
  }
}
