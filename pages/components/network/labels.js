// The words: each column's heading, how many units are hidden, and the answer.
import { listed } from "./columns.js";
import { argmax, element, middle, percent, place } from "./common.js";

export const SHORT = { conv: "Conv", max_pool: "Pool", average_pool: "Pool", batch_norm: "Norm", leaky_relu: "Leaky", depthwise: "DW", residual: "Res", global_average_pool: "Mean" };
export const BRACKET_REMS = 1.3; // The margin for each level of open blocks.
const TOOLTIPS = {
  depthwise: "Depthwise convolution: each filter reads one feature map",
  global_average_pool: "Global average pool: the mean of each feature map",
  normalise: "Normalise: subtracts a fixed mean and divides by a fixed deviation, for each channel",
  residual: "Residual sum: the output of the block's layers plus its shortcut",
};
// As headings get closer, in rem, they shrink, then wrap their shapes, then turn on their side.
const CROWDING = { tight: 4, narrow: 2.7, crowded: 1.9 };
// Long labels reach those levels earlier: below these font sizes, in rem, for a label that fits.
const MIN_LABEL_REMS = { tight: 0.78, narrow: 0.54, crowded: 0 }, LABEL_GAP_REMS = 0.25;
const textContext = new OffscreenCanvas(1, 1).getContext("2d");
const GRADIENT_DECADES = 5; // A gradient's bar is empty at this many powers of ten below the largest.

export function headings(view) {
  const { columns, down, rem } = view, centres = columns.map(({ box }) => middle(box).x);
  const closest = down ? Infinity : Math.min(...centres.slice(1).map((centre, index) => centre - centres[index]));
  const labelRems = down ? 1 : computeMaxLabelRems(view, centres, (shape) => shape);
  view.root.style.setProperty("--max-label-size", `${labelRems}rem`);
  view.root.style.setProperty("--max-wrapped-label-size", `${computeMaxLabelRems(view, centres, (shape) => splitShape(shape)[0])}rem`);
  for (const [name, rems] of Object.entries(CROWDING)) view.root.classList.toggle(name, closest < rems * rem || labelRems < MIN_LABEL_REMS[name]);
  return columns.flatMap((column, index) => {
    const { box } = column, hidden = column.count - column.units.length;
    const note = hidden > 0 && !(view.diagram.isRanked && column.role === "answer") && !["pool", "each", "add", "mean"].includes(column.role) && element("small", "hidden", `+${hidden.toLocaleString("en")} `, element("span", "", "more"));
    const head = element("div", "heading", column.role === "answer" ? answerHeading(view) : layerHeading(view, column, closest));
    head.title = column.block?.title ?? TOOLTIPS[column.kind] ?? `${column.name ?? "Answer"}${column.branch === "shortcut" ? ", in the shortcut" : ""}`;
    if (column.size) head.title += `\nOutput: ${column.size}`; // A crowded heading omits it.
    if (down) return [place(head, { y: middle(box).y }), ...(note ? [place(note, { y: box.y + box.height })] : [])];
    return [place(head, { x: centres[index] }), ...(note ? [place(note, { x: centres[index], y: box.y + box.height })] : [])];
  });
}

// Split "16×16×64" into "16×16" and "×64", which a narrow heading puts on two lines.
const splitShape = (shape) => shape.split(/(?=×[^×]*$)/);

function createShapeLabel(shape) {
  const [mapSize, channels] = splitShape(shape ?? "");
  return element("small", "size", mapSize, element("span", "", channels));
}

// Return the largest font size, up to 1 rem, at which adjacent output shapes do not overlap.
// The text is measured, since a saved figure has a wider font than the page.
function computeMaxLabelRems({ root, columns, rem }, centres, getFirstLine) {
  textContext.font = `${rem}px ${getComputedStyle(root).fontFamily}`;
  const widths = columns.map(({ size }) => textContext.measureText(getFirstLine(size ?? "")).width);
  return Math.min(1, ...centres.slice(1).map((centre, index) => (2 * (centre - centres[index] - LABEL_GAP_REMS * rem)) / (widths[index] + widths[index + 1])));
}

// A button beside the columns of each open block, which folds it.
export function createBrackets({ diagram: { blocks }, openBlocks, columns, down, rem, width, height }) {
  return [...openBlocks].map((block) => {
    const { first, last } = block, boxes = columns.filter(({ steps }) => steps[0] >= first && steps[0] <= last).map(({ box }) => box);
    const level = blocks.some((outer) => outer !== block && outer.first <= first && outer.last >= last) ? 2 : 1;
    const button = createBlockButton(blocks, block, true, `− ${block.repeat_count > 1 ? block.title : "block"}`);
    const [start, end] = [boxes[0], boxes.at(-1)], offset = level * BRACKET_REMS * rem, thickness = (BRACKET_REMS - 0.15) * rem;
    button.classList.add("bracket");
    if (down) return place(button, { x: width - offset, y: start.y, width: thickness, height: end.y + end.height - start.y });
    return place(button, { x: start.x, y: height - offset, width: end.x + end.width - start.x, height: thickness });
  });
}

function createBlockButton(blocks, block, isOpen, ...content) {
  const button = element("button", isOpen ? "" : "fold", content);
  button.title = button.ariaLabel = `${isOpen ? "Fold" : "Open"} ${block.title.toLowerCase()}`;
  button.ariaExpanded = isOpen;
  button.dataset.block = blocks.indexOf(block);
  return button;
}

const answerHeading = ({ diagram }) => [element("b", "", "Answer"), element("small", "", diagram.softmax ? "softmax" : "shares")];

function layerHeading(view, column, closest) {
  const { steps, blocks } = view.diagram, { block } = column, isShort = view.down || closest < 6.5 * view.rem;
  const name = (step) => (step.role === "add" ? "Add" : ((isShort || step.role === "mean") && SHORT[step.kind]) || step.title);
  if (block) {
    const [label, prefix, contents] = block.repeat_count > 1 ? ["Stage", `+ ${block.repeat_count} `, "blocks"] : ["Block", "+ ", "layers"];
    return [element("b", "", label), createShapeLabel(column.size), createBlockButton(blocks, block, false, prefix, element("span", "", contents))];
  }
  const folded = column.steps.slice(1).map((index) => steps[index]).filter(({ role }) => role === "each");
  const isOpen = view.opened.has(column.head) && column.steps[0] === column.head;
  const parts = [element("b", "", column.branch === "shortcut" && column.startsBranch ? "Skip" : name(column)), createShapeLabel(column.size)];
  if (folded.length || isOpen) {
    const toggle = element("button", "fold", isOpen ? "− " : "+ ", element("span", "", isOpen ? "fold" : name(folded.at(-1))));
    toggle.title = toggle.ariaLabel = isOpen ? `Fold ${column.name}` : `Open ${folded.map(({ title }) => title).join(" and ")}`;
    toggle.ariaExpanded = isOpen;
    toggle.dataset.head = column.head;
    parts.push(toggle);
  }
  return parts;
}

// The ten rows of the answer, and while it trains, a bar for the gradient that reaches each layer.
export function readings(view) {
  const { diagram: { classes }, frame, columns } = view, best = frame && argmax(frame.probabilities);
  if (!classes) return [];
  const rows = listed(view.diagram, frame).map((label, slot) => {
    const share = frame?.probabilities[label] ?? 0, bar = element("span", "track", element("i", ""));
    const isChosen = view.chosen?.index === columns.length - 1 && view.chosen.slot === slot;
    const row = element("li", label === best ? "best" : "", element("b", "", classes[label]), bar, element("span", "share", frame && percent(share)));
    row.classList.toggle("chosen", isChosen);
    row.classList.toggle("faint", share < 0.005);
    row.style.cssText = `--share: ${share}; --row: ${columns.at(-1).tiles[slot].height}px`;
    return place(row, columns.at(-1).tiles[slot]);
  });
  return [Object.assign(element("ul", "answers", rows), { ariaLabel: "Probabilities" }), ...gradients(view)];
}

function gradients({ frame, columns, down, rem }) {
  if (!frame?.gradients) return [];
  const largest = Math.max(...frame.gradients);
  return columns.filter(({ role }) => ["conv", "dense", "add", "block"].includes(role)).map(({ head, box }) => {
    const size = frame.gradients[head], bar = element("small", "gradient", element("span", "track", element("i", "")), `∇ ${size.toPrecision(2)}`);
    bar.title = "How much gradient reaches this layer";
    bar.style.setProperty("--share", size ? Math.max(1 + Math.log10(size / largest) / GRADIENT_DECADES, 0) : 0);
    return place(bar, down ? { x: box.x + 1.5 * rem, y: box.y + box.height } : { x: middle(box).x, y: box.y + box.height + 1.1 * rem });
  });
}

export function summary({ diagram: { steps, classes }, frame }) {
  const layers = `A network: ${steps.filter(({ branch }) => !branch).map(({ name }) => name).join(", ")}.`;
  if (!frame) return layers;
  const best = argmax(frame.probabilities);
  return `${layers} It answers ${classes[best]}, at ${percent(frame.probabilities[best])}. Arrow keys move among its units.`;
}
