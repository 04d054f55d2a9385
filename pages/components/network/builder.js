// The network as something to edit: pick a layer, or add one between two. It has no weights yet,
// so its lines show only what is connected, and green shows what the picked layer can see.
import { colours } from "./colours.js";
import { columnsOf } from "./columns.js";
import { clamp, element, getFixedHeight, middle, place, range, remPixels, roomBelow } from "./common.js";
import { SHORT } from "./labels.js";
import { paint } from "./paint.js";
import { ARC_REMS, hasSkipConnections } from "./skips.js";

const NARROWEST_REMS = 3.5; // For a column. With more than fit, the diagram scrolls.
const CHARACTER_REMS = { regular: 0.5, tight: 0.38 }, LABEL_GAP_REMS = 0.4; // For the output shape under a column.
const CHIP_REMS = 1.55;
const FIELDS_REMS = 10, WARNING_REMS = 6; // Left free under the diagram, for the picked layer's settings.

export class Builder {
  constructor(root) {
    Object.assign(this, { root, canvas: element("canvas", ""), words: element("div", "") });
    this.stage = element("div", "stage", this.canvas, this.words);
    root.classList.add("builder");
    root.replaceChildren(this.stage);
    this.canvas.onclick = ({ offsetX }) => {
      const { steps } = this.columns[Math.floor((offsetX / this.width) * this.columns.length)];
      if (steps.at(-1) > 0) this.pick(steps[0] || steps[1]);
    };
    new ResizeObserver(() => (root.clientWidth !== this.room || getFixedHeight(root)) && this.arrange()).observe(root);
    root.onscroll = () => this.markOverflow();
  }

  // Steps count from the input, so layer 1 is step 1.
  show({ steps, picked, linear, kinds }, send) {
    Object.assign(this, { diagram: { steps }, picked, linear, kinds, send });
    this.arrange();
  }

  pick(step) {
    this.picked = step;
    this.send("pick", step);
    this.arrange();
  }

  arrange() {
    const { root } = this, rem = remPixels();
    if (!this.diagram || !(this.room = root.clientWidth)) return;
    const columns = columnsOf(this.diagram, new Set()), labelLength = Math.max(...columns.map(({ size }) => size?.length ?? 0));
    const [regularRems, tightRems] = [CHARACTER_REMS.regular, CHARACTER_REMS.tight].map((rems) => labelLength * rems + LABEL_GAP_REMS);
    const width = Math.max(this.room, columns.length * Math.max(NARROWEST_REMS, tightRems) * rem);
    const chips = (Math.max(...columns.map(({ steps }) => steps.length)) * CHIP_REMS + 0.4 + (hasSkipConnections(this.diagram) ? ARC_REMS : 0)) * rem;
    const least = chips + 9 * rem;
    const height = getFixedHeight(root) || clamp(roomBelow(root.getRootNode().host) - (FIELDS_REMS + (this.linear.length ? WARNING_REMS : 0)) * rem, least, 0.5 * this.room);
    spread(columns, width, chips, height - chips - 2.4 * rem);
    Object.assign(this, { columns, width, height, rem, colours: colours(root) });
    Object.assign(this.stage.style, { width: `${width}px`, height: `${height}px` });
    root.classList.toggle("tight", width / columns.length < Math.max(4.6, regularRems) * rem);

    const index = columns.findIndex(({ steps }) => steps.includes(this.picked)), { map, units } = columns[index];
    const [row, column] = (map ?? [0, 0]).map((cells) => Math.floor(cells / 2));
    this.explained = units.length ? { index, slot: map ? units.length - 1 : Math.floor(units.length / 2), row, column } : null;
    paint(this);
    const focused = root.getRootNode().activeElement?.id;
    this.words.replaceChildren(...columns.flatMap((each, at) => [this.chips(each), this.figures(each), this.adder(each, at)]));
    if (focused) root.getRootNode().getElementById(focused)?.focus();
    if (this.picked !== this.revealedStep) root.scrollLeft = clamp(root.scrollLeft, ((index + 1.5) * width) / columns.length - this.room, ((index - 0.5) * width) / columns.length);
    this.revealedStep = this.picked;
    this.markOverflow();
  }

  // Fades each side beyond which there are more columns, since a phone shows no scrollbar.
  markOverflow() {
    const { classList, scrollLeft } = this.root;
    classList.toggle("overflows-left", scrollLeft > 1);
    classList.toggle("overflows-right", scrollLeft + this.room < this.width - 1);
  }

  chips({ steps, box }) {
    const isRoomy = this.width / this.columns.length > 7.5 * this.rem;
    const chip = (index) => {
      const step = this.diagram.steps[index], label = `${step.number} · ${step.name}`;
      if (!index) return element("b", "", step.name);
      const button = element("button", `${step.role} ${step.branch ?? ""}`, isRoomy && step.role !== "mean" ? step.name : (SHORT[step.kind] ?? step.title));
      return Object.assign(button, { id: `layer-${index}`, title: label, ariaLabel: label, ariaPressed: index === this.picked, onclick: () => this.pick(index) });
    };
    return place(element("div", "heading", steps.map(chip)), { x: middle(box).x });
  }

  figures({ steps, size, role, box, sources }) {
    const parameters = steps.reduce((total, index) => total + this.diagram.steps[index].parameters, 0);
    const count = element("small", "", parameters ? parameters.toLocaleString("en") : role === "input" && "parameters:");
    const [branch, shortcut] = sources.map((source) => this.columns[source].size);
    const mismatch = branch && shortcut && [element("em", "", branch), element("em", "", `≠ ${shortcut}`)];
    const figures = element("div", "figures", role === "unfit" ? mismatch || "?" : element("b", "", size), !mismatch && count);
    return place(figures, { x: middle(box).x, y: box.y + box.height });
  }

  adder({ steps, box }, at) {
    const after = steps.at(-1), isLinear = this.linear.some(([first]) => steps.includes(first));
    const options = Object.entries(this.kinds).map(([kind, title]) => new Option(title, kind));
    const menu = element("select", "", Object.assign(new Option("Add a layer here", "", true, true), { disabled: true }), options);
    menu.onchange = () => this.send("add", { after, kind: menu.value });
    Object.assign(menu, { id: `add-${after}`, disabled: !options.length });
    menu.ariaLabel = menu.title = `Add a layer after ${after ? `layer ${this.diagram.steps[after].number}` : "the input"}`;
    const x = Math.min(((at + 1) * this.width) / this.columns.length, this.width - 0.7 * this.rem);
    return place(element("label", `adder ${isLinear ? "linear" : ""}`, isLinear ? "!" : "+", menu), { x, y: box.y + 0.1 * this.rem });
  }
}

// Every column gets the same room. Its maps overlap like a hand of cards, so that they can be large.
function spread(columns, width, top, height) {
  const room = width / columns.length, longest = Math.max(...columns.flatMap(({ map }) => map ?? []));
  for (const [index, column] of columns.entries()) {
    const { map, units: { length: count } } = column;
    const side = map ? Math.min(0.52 * room, 0.42 * height) * (Math.max(...map) / longest) ** 0.45 : Math.min((0.8 * height) / Math.max(count, 10), 0.3 * room);
    const [high, wide] = (map ?? [1, 1]).map((cells, _, both) => (side * cells) / Math.max(...both));
    const pitch = Math.min((height - high) / Math.max(count - 1, 1), (map ? 0.3 : 1.25) * high);
    const lean = map ? (0.24 * room) / Math.max(count - 1, 4) : 0, left = (index + 0.5) * room - (wide + lean * (count - 1)) / 2;
    const first = top + (height - high - pitch * (count - 1)) / 2;
    column.box = { x: index * room, y: top, width: room, height };
    column.tiles = range(count).map((slot) => ({ x: left + slot * lean, y: first + slot * pitch, width: wide, height: high }));
  }
}
