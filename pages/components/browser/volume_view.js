// A layer's input channels, filters and output channels as stacks, and the terms of one output.
import { drawGrid, drawLink, drawRegion, drawText, findMaxMagnitude, formatNumber, formatOperand, formatSelectAttribute, getGridPoint, renderGridView } from "./grid_view.js";

/** @typedef {import("./grid_view.js").Box} Box */
/** @typedef {import("./grid_view.js").Grid} Grid */
/** @typedef {import("./grid_view.js").Matrix} Matrix */
/** @typedef {import("./grid_view.js").Selection} Selection */
/** @typedef {{size: number, before: number, windows: number[][]}} Axis */
/**
 * @typedef {object} Volume
 * @property {Axis} rows
 * @property {Axis} columns
 * @property {Matrix[]} input By channel, with its padding.
 * @property {number[][][]} output By output channel.
 * @property {Matrix[][]} [weight] By filter and channel. A pool has no weight, bias, terms or sums.
 * @property {number[]} [bias]
 * @property {number[][]} channels The input channels that each output channel reads.
 * @property {Matrix[][][]} terms By position, output channel and input channel.
 * @property {number[][][]} sums Of each matrix of `terms`.
 * @property {"max" | "mean"} reduction A pool's.
 * @property {boolean} isPerChannel Whether each output channel reads only its own input channel.
 */
/** @typedef {Volume & import("./grid_view.js").ViewData} Data */

const MIN_WIDE_ASPECT_RATIO = 1.3;

/** @type {(root: HTMLElement, component: import("./types.js").Component<Data>) => void} */
export default (root, component) => renderGridView(root, component, { drawSvg, describeSelection });

/** @type {(data: Data, position: number) => number[]} */
const getOutputCell = ({ gridShape }, position) => [Math.floor(position / gridShape[1]), position % gridShape[1]];

/** @type {(axis: Axis, index: number) => number[]} */
const getPaddedIndices = ({ windows, before }, index) => windows[index].map((cell) => cell + before);

/** @type {(data: Data, selection: Selection) => string} */
function describeSelection(data, { filter, position }) {
  const [row, column] = getOutputCell(data, position), { bias, channels, reduction } = data;
  const result = `<b>${formatNumber(data.output[filter][row][column])}</b>`;
  const subject = `<b>Output channel ${filter + 1}, row ${row + 1}, column ${column + 1}</b>`;
  const ownChannel = `input channel ${channels[filter][0] + 1} alone`;
  if (!bias) return `${subject} is the ${reduction === "max" ? "largest value" : "mean"} of its window in ${ownChannel}: ${result}`;
  const sums = data.sums[position][filter], source = sums.length > 1 ? `sums over all ${sums.length} input channels` : `reads ${ownChannel}`;
  return `${subject} ${source}:<br>${sums.map(formatOperand).join(" + ")} + bias ${formatOperand(bias[filter])} = ${result}`;
}

/** @type {(data: Data, selection: Selection, width: number, height: number) => string} */
function drawSvg(data, selection, width, height) {
  const isWide = width / height > MIN_WIDE_ASPECT_RATIO, fontSize = Math.max(11, Math.min(width / 58, height / 28));
  /** @type {(left: number, top: number, right: number, bottom: number) => Box} */
  const createBox = (left, top, right, bottom) => ({ x: left * width, y: top * height, width: (right - left) * width, height: (bottom - top) * height });
  const [inputBox, filterBox, termBox, outputBox] = isWide
    ? [createBox(0, 0, 0.25, 1), createBox(0.29, 0, 0.73, 0.2), createBox(0.28, data.weight ? 0.22 : 0, 0.75, 1), createBox(0.78, 0, 1, 1)]
    : [createBox(0, 0, 0.41, 0.44), createBox(0.42, 0, 0.62, 0.44), createBox(0, 0.46, 1, 1), createBox(0.63, 0, 1, 0.44)];
  const input = drawInput(data, selection, inputBox, fontSize), output = drawOutput(data, selection, outputBox, fontSize);
  const terms = drawTerms(data, selection, termBox, fontSize);
  const links = terms.anchors.map(({ channel, filter, start, end }) => {
    const className = filter === selection.filter ? "" : "faint";
    return drawLink(input.anchors[channel], start, className) + (end ? drawLink(end, output.anchors[filter], className) : "");
  });
  return input.svg + (isWide ? links.join("") : "") + drawFilters(data, selection, filterBox, fontSize) + terms.svg + output.svg;
}

/**
 * Return a grid for each of `layers`, tilted and one above another in `box`, and their labels.
 * @type {(title: string, layers: Matrix[], box: Box, fontSize: number) => {grids: Grid[], labels: string}}
 */
function layOutStack(title, layers, box, fontSize) {
  const rowCount = layers[0].length, columnCount = layers[0][0].length, top = box.y + 1.7 * fontSize, left = box.x + fontSize;
  const availableHeight = box.y + box.height - top, availableWidth = box.width - fontSize;
  const width = Math.min(availableWidth / (columnCount + 0.22 * rowCount), 3.4 * fontSize);
  const height = Math.min((0.9 * availableHeight) / layers.length / rowCount, 0.8 * width), shear = Math.min(0.22 * width, 0.6 * height);
  const pitch = (height * rowCount) / 0.9, x = left + (availableWidth - columnCount * width + rowCount * shear) / 2;
  const firstY = top + (availableHeight - pitch * layers.length) / 2;
  const grids = layers.map((_, index) => ({ x, y: firstY + index * pitch, width, height, shear }));
  const numbers = grids.map((grid, index) => drawText(x - (rowCount * shear) / 2 - fontSize, grid.y + (height * rowCount) / 2, `${index + 1}`, fontSize, "faint"));
  return { grids, labels: drawText(left + availableWidth / 2, firstY - fontSize, title, fontSize, "strong") + numbers.join("") };
}

/** @type {(data: Data, selection: Selection, box: Box, fontSize: number) => {svg: string, anchors: number[][]}} */
function drawInput(data, { filter, position }, box, fontSize) {
  const { rows, columns, input } = data, [row, column] = getOutputCell(data, position);
  const { grids, labels } = layOutStack(`Input ${rows.size}×${columns.size}×${input.length}`, input, box, fontSize);
  const down = getPaddedIndices(rows, row), across = getPaddedIndices(columns, column), scale = 1.6 * findMaxMagnitude(input);
  const [rowSpan, columnSpan] = [down, across].map((cells) => cells[cells.length - 1] - cells[0] + 1);
  /** @type {(axis: Axis, cell: number) => number} */
  const findNearestWindow = ({ windows, before }, cell) => {
    const distances = windows.map((cells) => Math.abs((cells[0] + cells[cells.length - 1]) / 2 + before - cell));
    return distances.indexOf(Math.min(...distances));
  };
  const cards = grids.map((grid, channel) => {
    /** @type {(r: number, c: number) => Selection} */
    const getSelection = (r, c) => ({ position: findNearestWindow(rows, r) * data.gridShape[1] + findNearestWindow(columns, c), filter: data.isPerChannel ? channel : filter });
    const isPadded = input[0].length > rows.size || input[0][0].length > columns.size;
    const border = isPadded ? drawRegion(grid, rows.before, columns.before, rows.size, columns.size, 'class="rule"') : "";
    const window = rowSpan === down.length
      ? drawRegion(grid, down[0], across[0], rowSpan, columnSpan, 'class="selected"')
      : down.flatMap((r) => across.map((c) => drawRegion(grid, r, c, 1, 1, 'class="selected"'))).join("");
    return `<g class="${data.channels[filter].includes(channel) ? "" : "unread"}">${drawGrid(grid, input[channel], { scale, getSelection })}${border}${window}</g>`;
  });
  return { svg: labels + cards.join(""), anchors: grids.map((grid) => getGridPoint(grid, down[0] + rowSpan / 2, input[0][0].length)) };
}

/** @type {(data: Data, selection: Selection, box: Box, fontSize: number) => {svg: string, anchors: number[][]}} */
function drawOutput(data, selection, box, fontSize) {
  const { output, gridShape } = data, [row, column] = getOutputCell(data, selection.position), scale = findMaxMagnitude(output);
  const { grids, labels } = layOutStack(`Output ${gridShape.join("×")}×${output.length}`, output, box, fontSize);
  const cards = grids.map((grid, filter) => drawGrid(grid, output[filter], { scale, getSelection: (r, c) => ({ filter, position: r * gridShape[1] + c }) }));
  const marker = drawRegion(grids[selection.filter], row, column, 1, 1, 'class="selected"');
  return { svg: labels + cards.join("") + marker, anchors: grids.map((grid) => getGridPoint(grid, row + 0.5, column)) };
}

/**
 * Draw each filter as a stack of kernels, one for each channel that it reads.
 * @type {(data: Data, selection: Selection, box: Box, fontSize: number) => string}
 */
function drawFilters({ weight }, selection, box, fontSize) {
  if (!weight) return "";
  const depth = weight[0].length, size = weight[0][0].length, isRow = box.width > box.height;
  const top = box.y + 1.6 * fontSize, height = box.height - 1.6 * fontSize;
  const laneCount = isRow ? weight.length : weight.length > 4 ? 2 : 1, rowCount = Math.ceil(weight.length / laneCount);
  const pitch = Math.min(box.width / laneCount, height / rowCount), offset = Math.min(0.12, 0.4 / depth) * pitch;
  const extent = 0.78 * pitch, side = extent - offset * (depth - 1), scale = findMaxMagnitude(weight);
  const stacks = weight.map((kernels, filter) => {
    const x = box.x + box.width / 2 + ((filter % laneCount) - laneCount / 2) * pitch, y = top + height / 2 + (Math.floor(filter / laneCount) - rowCount / 2) * pitch;
    const cards = kernels.map((kernel, index) => {
      const margin = (pitch - extent) / 2, grid = { x: x + margin + index * offset, y: y + margin + (depth - 1 - index) * offset, width: side / size, height: side / size };
      return drawGrid(grid, kernel, { scale, hasNumbers: false });
    });
    const frame = `x="${x + 1}" y="${y + 1}" width="${pitch - 2}" height="${pitch - 2}" rx="${0.08 * pitch}"`;
    return `${cards.reverse().join("")}<rect ${frame} class="hit-area" ${formatSelectAttribute({ filter })}/>${filter === selection.filter ? `<rect ${frame} class="selected"/>` : ""}`;
  });
  const count = `${weight.length} filter${weight.length > 1 ? "s" : ""}`;
  return drawText(box.x + box.width / 2, box.y + 0.7 * fontSize, isRow ? `${count} of ${size}×${size}×${depth}` : count, fontSize, "strong") + stacks.join("");
}

/** @typedef {{heading: string, matrix: Matrix, scale: number, isResult?: boolean} | string} Item A grid, or an operator. */

/**
 * List what one input channel contributes to output channel `filter`, from left to right.
 * @type {(data: Data, position: number, filter: number, index: number) => Item[]}
 */
function listItems(data, position, filter, index) {
  const { weight, bias } = data, [row, column] = getOutputCell(data, position), outputScale = findMaxMagnitude(data.output);
  const image = data.input[data.channels[filter][index]], inputScale = findMaxMagnitude(data.input);
  const values = getPaddedIndices(data.rows, row).map((r) => getPaddedIndices(data.columns, column).map((c) => image[r][c]));
  const window = { heading: "Window", matrix: values, scale: 1.6 * inputScale };
  const result = { heading: "Output", matrix: [[data.output[filter][row][column]]], scale: outputScale, isResult: true };
  if (!weight || !bias) return [window, `→ ${data.reduction} →`, result];
  const scale = findMaxMagnitude(weight);
  const kernel = { heading: "Kernel", matrix: weight[filter][index], scale };
  const products = { heading: "Products", matrix: data.terms[position][filter][index], scale: scale * inputScale };
  const items = [window, "×", kernel, "=", products, "→", { heading: "Sum", matrix: [[data.sums[position][filter][index]]], scale: outputScale }];
  return data.isPerChannel ? [...items, "+", { heading: "Bias", matrix: [[bias[filter]]], scale: outputScale }, "=", result] : items;
}

/**
 * Draw a row for each input channel and, if the layer adds them, the bias and the total below.
 * @param {Data} data
 * @param {Selection} selection
 * @param {Box} box
 * @param {number} fontSize
 */
function drawTerms(data, selection, box, fontSize) {
  const { position } = selection, { isPerChannel } = data, size = data.rows.windows[0].length;
  const rows = data.input.map((_, channel) => (isPerChannel ? listItems(data, position, channel, 0) : listItems(data, position, selection.filter, channel)));
  const widths = rows[0].map((item) => (typeof item === "string" ? Math.max(0.8, 0.42 * item.length) : Math.max(item.matrix.length, size > 1 ? 1.4 : 1.8)));
  const totalWidth = widths.reduce((sum, width) => sum + width), pitch = size + (size > 1 ? 0.35 : 0.15);
  const totalHeight = rows.length * pitch + (isPerChannel ? 0 : 2.7), headingHeight = 1.4 * fontSize;
  const unit = Math.min(box.width / totalWidth, (box.height - headingHeight) / totalHeight, 3.2 * fontSize);
  const top = box.y + headingHeight + (box.height - headingHeight - totalHeight * unit) / 2;
  let right = box.x + (box.width - totalWidth * unit) / 2;
  const centres = widths.map((width) => (right += width * unit) - (width * unit) / 2), sumX = centres[centres.length - 1];
  /** @type {(item: Item, x: number, y: number, isSelected: boolean) => string} */
  const drawItem = (item, x, y, isSelected) => {
    if (typeof item === "string") return drawText(x, y, item, Math.min(0.6 * unit, 1.4 * fontSize));
    const count = item.matrix.length, [width, height] = count > 1 ? [unit, unit] : [1.3 * unit, unit];
    const grid = { x: x - (count * width) / 2, y: y - (count * height) / 2, width, height };
    return drawGrid(grid, item.matrix, item) + (item.isResult && isSelected ? drawRegion(grid, 0, 0, 1, 1, 'class="selected"') : "");
  };
  const headingSize = Math.min(0.9 * fontSize, (size > 1 && !isPerChannel ? 0.75 : 0.55) * unit);
  let svg = rows[0].map((item, index) => (typeof item === "string" ? "" : drawText(centres[index], top - 0.6 * fontSize, item.heading, headingSize))).join("");
  const anchors = rows.map((items, channel) => {
    const y = top + (channel + 0.5) * pitch * unit, filter = isPerChannel ? channel : selection.filter, isSelected = filter === selection.filter;
    svg += `<g class="${isSelected ? "" : "unread"}" ${formatSelectAttribute({ filter })}>${items.map((item, index) => drawItem(item, centres[index], y, isSelected)).join("")}</g>`;
    if (channel && !isPerChannel && size > 1) svg += drawText(sumX, y - (pitch * unit) / 2, "+", 0.7 * unit);
    return { channel, filter, start: [centres[0] - (Math.max(size, 1.3) * unit) / 2, y], end: isPerChannel ? [sumX + 0.65 * unit, y] : undefined };
  });
  if (data.bias && !isPerChannel) {
    const [row, column] = getOutputCell(data, position), scale = findMaxMagnitude(data.output), y = top + rows.length * pitch * unit;
    /** @type {(heading: string, value: number, offset: number, isResult: boolean) => string} */
    const drawTotal = (heading, value, offset, isResult) =>
      drawText(sumX - 1.1 * unit, y + offset * unit, heading, fontSize, isResult ? "right-aligned strong" : "right-aligned") + drawItem({ heading, matrix: [[value]], scale, isResult }, sumX, y + offset * unit, true);
    svg += drawTotal("+ bias", data.bias[selection.filter], 0.6, false) + drawTotal("= output", data.output[selection.filter][row][column], 2.1, true);
    svg += `<path class="rule" d="M${sumX - unit} ${y + 1.35 * unit}h${1.8 * unit}"/>`;
    anchors[0].end = [sumX + 0.65 * unit, y + 2.1 * unit];
  }
  return { svg, anchors };
}
