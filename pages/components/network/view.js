// One network on the screen: its state, and what happens when it is pointed at or resized.
import { FeatureSelector } from "../browser/feature_selector.js";
import { arithmetic } from "./arithmetic.js";
import { colours } from "./colours.js";
import { columnsOf } from "./columns.js";
import { clamp, element, getFixedHeight, remPixels, roomBelow } from "./common.js";
import { BRACKET_REMS, createBrackets, headings, readings, summary } from "./labels.js";
import { layOut } from "./layout.js";
import { unpackFrame } from "./packing.js";
import { paint } from "./paint.js";
import { brightest, unitAfterKey, unitAt } from "./pointing.js";
import { ARC_REMS, hasSkipConnections } from "./skips.js";

const DOWN_BELOW_REMS = 30; // Any narrower, and the network runs downwards.
const CARD_REMS = 8.6;
const DOCKED_FROM_REMS = 27; // Any lower, and the arithmetic floats over the page.
const HINT = "Point at any unit, or use the arrow keys, to see where its number comes from.";
const SELECTABLE_HINT = "Point at a unit for its arithmetic. Click a map to see what it looks for.";
const FIRST_UNIT = { index: 1, slot: 0, row: 0, column: 0 }; // Where the arrow keys start without a frame.
const LEGEND_REMS = 1.5;
const FRAME_LEGEND = "Squares are feature maps, dots are units, and lines are the largest terms.";
const TRAINING_LEGEND = "Squares: feature maps. Dots: units. ∇: gradient norm.";
const AT_REST = "The network is at rest. Its lines are its weights.";
const AT_WORK = "Each square is a map of numbers, and each dot is one number. The lines show what adds most to the next layer.";

export class View {
  opened = new Set();
  frame = null;
  chosen = null;

  constructor(root) {
    this.root = root;
    this.canvas = Object.assign(element("canvas", ""), { tabIndex: 0, role: "application" });
    [this.headings, this.readings, this.card] = ["headings", "readings", "card"].map((name) => element("div", name));
    this.stage = element("div", "stage", this.canvas, this.headings, this.readings);
    root.replaceChildren(this.stage, this.card);
    this.listen();
    this.selector = new FeatureSelector(this);
    root.figure = { draw: (copy, context) => this.drawFigure(copy, context) };
  }

  // Draw this view on a slide, with the same columns open and no unit selected.
  async drawFigure(copy, { pixelRatio, networkFrame }) {
    const frame = networkFrame ? await unpackFrame(networkFrame, this.diagram) : this.frame;
    copy.classList.add("is-network");
    const view = (copy.view ??= new View(copy));
    const { diagram, opened, openBlocks } = this, height = copy.clientHeight - LEGEND_REMS * remPixels(copy.ownerDocument);
    Object.assign(view, { diagram, opened, openBlocks, pixelRatio });
    view.show(diagram, frame && { ...frame, sums: null }, { height });
    const legend = frame?.gradients ? TRAINING_LEGEND : frame ? FRAME_LEGEND : "Lines are weights.";
    view.card.replaceChildren(element("small", "legend", legend, element("span", "", "Negative"), element("i", ""), "Positive"));
  }

  listen() {
    const { canvas, root } = this;
    const point = ({ offsetX, offsetY }) => this.choose(unitAt(this, offsetX, offsetY));
    canvas.onpointermove = (event) => event.pointerType !== "touch" && point(event);
    canvas.onpointerleave = (event) => event.pointerType !== "touch" && this.choose(null);
    canvas.onclick = point;
    canvas.onblur = this.card.onclick = () => this.choose(null);
    canvas.onkeydown = (event) => {
      if (event.key === "Escape") return this.choose(null);
      const current = this.explained ?? this.chosen ?? (this.selector.selection && FIRST_UNIT);
      const next = current && unitAfterKey(this, current, event);
      if (!next) return;
      event.preventDefault();
      this.choose(next);
    };
    this.headings.onclick = ({ target }) => {
      const { head, block } = target.closest("button")?.dataset ?? {};
      if (head) this.toggle(Number(head));
      if (block) this.toggleBlock(Number(block));
    };
    const resized = () => (root.isConnected ? this.arrange() : removeEventListener("resize", resized));
    addEventListener("resize", resized);
    new ResizeObserver(() => root.clientWidth !== this.width && this.arrange()).observe(root);
  }

  // `size` has the `share` of the window that it may take, or else a fixed `height`.
  show(diagram, frame, size) {
    const isNew = diagram !== this.diagram, hadGradients = Boolean(this.frame?.gradients);
    if (isNew) [this.opened, this.chosen] = [new Set(), null];
    if (isNew) this.openBlocks = new Set(diagram.startsFolded ? [] : diagram.blocks);
    Object.assign(this, { diagram, frame, size, weights: frame?.weights ?? diagram.weights });
    const isSame = !isNew && hadGradients === Boolean(frame?.gradients) && this.setting === this.currentSetting();
    isSame ? this.draw() : this.arrange();
  }

  currentSetting() {
    return JSON.stringify([this.size, getComputedStyle(this.root).color]);
  }

  toggle(head) {
    this.opened.delete(head) || this.opened.add(head);
    this.applyFolding(`[data-head="${head}"]`);
  }

  // Opening a block of a deep network folds the others, so that the columns stay wide.
  toggleBlock(index) {
    const { blocks, startsFolded } = this.diagram, block = blocks[index], wasOpen = this.openBlocks.has(block);
    const contains = (outer, inner) => outer.first <= inner.first && outer.last >= inner.last;
    const staysOpen = (other) => (wasOpen ? !contains(block, other) : !startsFolded || contains(other, block));
    this.openBlocks = new Set([...this.openBlocks].filter(staysOpen));
    if (!wasOpen) this.openBlocks.add(block);
    this.applyFolding(`[data-block="${index}"]`);
  }

  applyFolding(buttonSelector) {
    this.chosen = null;
    this.arrange();
    this.headings.querySelector(buttonSelector).focus();
    this.onOpen?.(this.columns.flatMap(({ shown }) => shown ?? [])); // The answer has no step.
  }

  choose(unit) {
    if (!(this.frame?.sums || this.selector.selection) || JSON.stringify(unit) === JSON.stringify(this.chosen)) return;
    this.chosen = unit;
    this.draw();
  }

  arrange() {
    const { root, diagram } = this, rem = remPixels(root.ownerDocument);
    if (!diagram || !root.clientWidth) return;
    const width = root.clientWidth, down = !getFixedHeight(root) && width < DOWN_BELOW_REMS * rem, whole = getFixedHeight(root) || this.wholeHeight(rem);
    const docked = !down && !this.size.height && whole >= DOCKED_FROM_REMS * rem;
    const longNames = diagram.classes?.some((name) => name.length > 2) ?? false;
    for (const [name, isOn] of Object.entries({ down, docked, "long-names": longNames, ranked: diagram.isRanked })) root.classList.toggle(name, isOn);
    Object.assign(this, { width, rem, down, docked, colours: colours(root), setting: this.currentSetting() });
    root.style.cssText = `--ramp: ${[-1, -0.5, 0, 0.5, 1].map(this.colours.css)}; --card: ${CARD_REMS}rem`;

    this.columns = columnsOf(diagram, this.opened, this.openBlocks);
    const hasBars = Boolean(this.frame?.gradients);
    const arcs = hasSkipConnections(diagram) ? ARC_REMS : 0, isNested = [...this.openBlocks].some((block) => block.repeat_count > 1);
    const brackets = BRACKET_REMS * (isNested ? 2 : Math.min(this.openBlocks.size, 1));
    const margins = (down ? [4.6, arcs + brackets] : [3.7 + arcs, (hasBars ? 2.6 : 1.4) + brackets]).map((rems) => rems * rem); // For the words.
    root.style.setProperty("--margin", `${margins[1]}px`);
    this.height = layOut(this.columns, { width, height: whole - (docked ? CARD_REMS * rem : 0), rem, down, margins, longNames, hasBars, isRanked: diagram.isRanked });
    this.stage.style.height = `${this.height}px`;
    this.headings.replaceChildren(...headings(this), ...createBrackets(this));
    this.draw();
  }

  wholeHeight(rem) {
    const { share, height } = this.size;
    if (height) return height;
    // Views that share the window measure from the top of the container that they are in.
    const { host } = this.root.getRootNode(), from = (share < 1 && host.closest(".st-key-views")) || host;
    const room = share * (roomBelow(from) - rem) - (share < 1 ? 2.7 * rem : 0);
    const blockRems = hasSkipConnections(this.diagram) ? ARC_REMS + BRACKET_REMS : 0;
    return clamp(room, ((share < 1 || !this.diagram.weights ? 16.5 : 22) + blockRems) * rem, 0.8 * this.root.clientWidth);
  }

  draw() {
    if (!this.columns) return;
    const { frame, card } = this;
    // The last column shares this array with the diagram's step, and each frame has its own top classes.
    if (frame && this.diagram.isRanked) Object.assign(this.diagram.steps.at(-1).units, frame.steps.at(-1).units);
    this.explained = frame?.sums ? (this.chosen ?? brightest(this)) : null;
    paint(this);
    this.selector.render();
    this.readings.replaceChildren(...readings(this));
    this.canvas.ariaLabel = summary(this);
    card.ariaLive = this.chosen ? "polite" : "off";
    card.classList.toggle("chosen", Boolean(this.chosen && this.explained));
    card.classList.toggle("waiting", Boolean(frame && !frame.sums));
    if (this.explained) this.explain();
    // While the pen moves, the last arithmetic fades but stays, so that the card does not flicker.
    else if (!frame || !card.querySelector("h4")) card.replaceChildren(element("p", "", frame ? AT_WORK : AT_REST), this.legend());
  }

  // With as many terms as fit. Where even the fewest do not, all of it shrinks.
  explain() {
    for (const room of this.docked ? [3, 2, 1] : [1]) {
      this.card.replaceChildren(...arithmetic(this, this.explained, room), this.legend());
      const working = this.card.querySelector(".working"), share = working.clientWidth / working.scrollWidth;
      if (!(share < 1)) return;
      if (room === 1) working.style.zoom = 0.98 * share;
    }
  }

  legend() {
    const hint = this.selector.getHint(), text = this.explained && !this.chosen ? (hint ? SELECTABLE_HINT : HINT) : hint;
    return element("small", "legend", text && element("span", "hint", text), "−", element("i", ""), "+");
  }
}
