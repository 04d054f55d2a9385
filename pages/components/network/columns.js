// Which steps share a column. Activations and batch norm fold into the layer before them.
import { range } from "./common.js";

const MOST_ANSWERS = 10;

// A column has `steps`, the indices of those in it, and shows the values of the one that is `shown`.
// Its `head` is the step where its arithmetic begins, even when that is unfolded into an earlier column.
// `sources` are the columns that it reads. A block that is not in `openBlocks` is one column.
export function columnsOf({ steps, classes, blocks = [], isRanked }, opened, openBlocks = new Set()) {
  const columns = [];
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index], last = columns.at(-1);
    const block = blocks.find((candidate) => candidate.first === index && !openBlocks.has(candidate));
    const follows = step.role === "each" && !step.startsBranch && last.head > 0;
    if (block) {
      columns.push(createBlockColumn(steps, block));
      index = block.last;
    } else if (step.role === "same" || (follows && !opened.has(last.head))) {
      last.steps.push(index);
      if (follows) last.shown = index;
    } else columns.push({ ...step, steps: [index], shown: index, head: follows ? last.head : index });
  }
  for (const column of columns) column.sources = column.sources.map((source) => columns.findIndex((other) => other.steps.includes(source)));
  if (classes) {
    const units = range(isRanked ? steps.at(-1).units.length : Math.min(classes.length, MOST_ANSWERS));
    columns.push({ role: "answer", steps: [], sources: [columns.length - 1], units, count: classes.length });
  }
  return columns;
}

// A folded block shows its output, and the arithmetic of its last sum.
function createBlockColumn(steps, block) {
  const indices = range(block.last - block.first + 1).map((offset) => block.first + offset);
  const head = indices.findLast((index) => !["each", "same"].includes(steps[index].role));
  const shown = indices.findLast((index) => steps[index].role !== "same");
  const hasSkip = indices.some((index) => steps[index].role === "add");
  return { ...steps[head], role: "block", block, hasSkip, steps: indices, head, shown, sources: steps[block.first].sources };
}

// The classes in the answer's rows: all of them, or the likeliest, in their own order.
// Of very many classes, the frame names the top few, by rank.
export function listed({ classes, steps, isRanked }, frame) {
  if (isRanked) return (frame ?? { steps }).steps.at(-1).units;
  const all = classes.map((_, index) => index);
  if (frame) all.sort((a, b) => frame.probabilities[b] - frame.probabilities[a]);
  return all.slice(0, MOST_ANSWERS).sort((a, b) => a - b);
}

// The step whose values go into this one. Flatten and dropout only hand them on.
// A sum's shortcut is `side` 1.
export function sourceOf(steps, index, side = 0) {
  const source = steps[index].sources[side];
  return steps[source].role === "same" ? sourceOf(steps, source) : source;
}

// A frame has every `stride`-th row and column of a large map.
export const getSampledShape = (map, stride = 1) => (map ?? [1, 1]).map((side) => Math.ceil(side / stride));

export function getValue({ diagram, frame }, index, { slot, row, column }) {
  const { values, stride } = frame.steps[index], [height, width] = getSampledShape(diagram.steps[index].map, stride);
  return values[(slot * height + Math.floor(row / stride)) * width + Math.floor(column / stride)];
}

export const cellsOf = ({ map }) => (map ? map[0] * map[1] : 1);
// The input cells under a window at one position. Those outside the map are padding.
export const under = ({ first, stride, taps, dilation }, position) =>
  Array.from({ length: taps }, (_, tap) => first + position * stride + tap * dilation);

// A dense unit's weights for one pixel, from -1 to 1, one for each colour. Cells run on from unit to unit.
export function weightsAt(pictures, input, at) {
  const cells = cellsOf(input), first = Math.floor(at / cells) * input.count * cells + (at % cells);
  return input.units.map((colour) => pictures[first + colour * cells] / pictures.limit);
}
