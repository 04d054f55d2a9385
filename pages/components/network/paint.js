// Drawing the maps, the dots and the lines between them.
import { bitmap } from "./colours.js";
import { cellsOf, getSampledShape, weightsAt } from "./columns.js";
import { middle, range, sum } from "./common.js";
import { patch } from "./layout.js";
import { linksInto, linksOfUnit } from "./links.js";
import { receptiveField } from "./pointing.js";
import { paintSkipConnections } from "./skips.js";

const DIMMED = 0.45; // What is left of everything that the chosen unit cannot see.

export function paint(view) {
  const { canvas, columns, width, height, pixelRatio = devicePixelRatio } = view, pen = canvas.getContext("2d");
  const size = [width, height].map((side) => Math.round(side * pixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  pen.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.imageSmoothingEnabled = false;

  const unit = view.explained, fade = unit && view.chosen ? DIMMED : 1;
  paintSkipConnections(view, pen);
  for (const index of range(columns.length).slice(1)) lines(view, pen, index, linksInto(view, index), fade ** 2);
  for (const column of columns.filter(({ role }) => role !== "answer")) {
    pen.globalAlpha = column.role === "input" ? 1 : fade;
    if (column.block) paintStack(view, pen, column);
    column.units.forEach((_, slot) => tile(view, pen, column, slot));
  }
  filters(view, pen);
  if (unit) lightUp(view, pen, unit);
}

// Outlines behind a folded block's maps show that it hides more layers.
function paintStack({ colours, rem }, pen, { tiles, map }) {
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colours.css(0), colours.plain, 0.6];
  for (const box of tiles) {
    for (const offset of [0.3 * rem, 0.15 * rem]) {
      const outline = outlineOf({ ...box, x: box.x - offset, y: box.y - offset }, map);
      pen.fill(outline);
      pen.stroke(outline);
    }
  }
}

function lines(view, pen, index, links, opacity) {
  const target = view.columns[index], source = view.columns[target.role === "add" ? index - 1 : target.sources[0]];
  for (const { from, to, value } of links.toReversed()) {
    const strength = Math.abs(value);
    pen.globalAlpha = opacity * (0.1 + 0.7 * strength ** 1.3);
    pen.strokeStyle = view.weights ? view.colours.line(value) : view.colours.plain;
    pen.lineWidth = view.rem * (0.05 + 0.08 * strength ** 2);
    curve(view, pen, source.tiles[from], target.tiles[to]);
  }
}

// From the far side of one box to the near side of another.
function curve({ down }, pen, from, to) {
  const [a, b] = [middle(from), middle(to)];
  if (down) [a.y, b.y] = [from.y + from.height, to.y];
  else [a.x, b.x] = [from.x + from.width, to.x];
  const half = { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 };
  pen.beginPath();
  pen.moveTo(a.x, a.y);
  if (down) pen.bezierCurveTo(a.x, half.y, b.x, half.y, b.x, b.y);
  else pen.bezierCurveTo(half.x, a.y, half.x, b.y, b.x, b.y);
  pen.stroke();
}

function outlineOf(box, isMap) {
  const path = new Path2D();
  path.roundRect(box.x, box.y, box.width, box.height, isMap ? 2 : box.width);
  return path;
}

function tile(view, pen, column, slot) {
  if (column.pictured && view.frame) return pictured(view, pen, column, slot);
  const box = column.tiles[slot], values = view.frame?.steps[column.shown].values, shape = outlineOf(box, column.map);
  if (values && column.map) {
    // A column's maps are painted as one strip, once for each frame.
    if (column.stripOf !== values) [column.strip, column.stripOf] = [strip(view, column, values), values];
    const [high, wide] = getSampledShape(column.map, view.frame.steps[column.shown].stride);
    pen.drawImage(column.strip, 0, column.role === "input" ? 0 : slot * high, wide, high, box.x, box.y, box.width, box.height);
  } else {
    pen.fillStyle = view.colours.css(values ? shareOfDot(view, column, values, slot) : 0);
    pen.fill(shape);
    if (!view.weights) tint(view, pen, shape);
  }
  pen.strokeStyle = view.weights ? view.colours.edge : view.colours.plain;
  pen.lineWidth = 1;
  pen.stroke(shape);
}

// While it learns, a unit that looks at the pixels is drawn as its weights, with its value in a corner.
function pictured({ columns: [input], weights, frame, colours }, pen, column, slot) {
  const { pictures } = weights[column.head], { values } = frame.steps[column.shown], [high, wide] = input.map, box = column.tiles[slot];
  if (column.stripOf !== pictures) {
    const strip = bitmap(high * column.units.length, wide, (cell) => colours.weights(weightsAt(pictures, input, cell)), column.strip);
    [column.strip, column.stripOf] = [strip, pictures];
  }
  pen.drawImage(column.strip, 0, slot * high, wide, high, box.x, box.y, box.width, box.height);
  const dot = outlineOf({ ...box, width: box.width / 4, height: box.width / 4 });
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [colours.css(values[slot] / values.limit), colours.edge, 1];
  pen.fill(dot);
  pen.stroke(dot);
}

// In the builder, a unit has no value to show.
function tint({ colours }, pen, shape) {
  pen.save();
  [pen.fillStyle, pen.globalAlpha] = [colours.plain, 0.25];
  pen.fill(shape);
  pen.restore();
}

// Softmax sees only how the scores differ, so those are coloured by their distance from their mean.
function shareOfDot({ diagram, columns }, column, values, slot) {
  if (!diagram.softmax || column !== columns.at(-2)) return values[slot] / values.limit;
  const mean = sum(values) / values.length;
  return (values[slot] - mean) / (Math.max(...values.map((value) => Math.abs(value - mean))) || 1);
}

function strip({ colours, frame }, column, values) {
  const [high, wide] = getSampledShape(column.map, frame.steps[column.shown].stride), cells = high * wide;
  if (column.strip?.width !== wide) column.strip = null;
  if (column.role === "input") {
    const [red, green, blue] = range(3).map((colour) => values.subarray((colour % column.count) * cells));
    return bitmap(high, wide, (cell) => [255 * red[cell], 255 * green[cell], 255 * blue[cell]], column.strip);
  }
  // One very bright cell would leave all the others dark, so the brightest few share the top colour.
  const limit = Math.min(values.limit, 4.5 * Math.sqrt(values.reduce((total, value) => total + value * value, 0) / values.length)) || 1;
  return bitmap(high * column.units.length, wide, (cell) => colours.rgb(values[cell] / limit), column.strip);
}

// The first layer's filters sit on its lines: they are what the picture goes through.
function filters({ columns, weights, colours, down, rem, frame }, pen) {
  const [input, first] = columns.slice(columns[1].kind === "normalise" ? 1 : 0);
  if (first?.role !== "conv" || !weights) return;
  const all = weights[first.head].filters, [high, wide] = first.window.map(({ taps }) => taps), taps = high * wide;
  const gap = first.box.x - input.box.x - input.box.width, side = Math.min((frame?.gradients ? 0.95 : 0.42) * first.tiles[0].width, down ? rem : 0.45 * gap);
  if (side < 8 || (!down && first.box.width > 1.5 * first.tiles[0].width)) return; // No room, or two lanes.
  if (first.filtersOf !== all) {
    const shares = range(first.units.length).flatMap((slot) => {
      const filter = range(taps).map((tap) => range(input.count).map((colour) => all[(slot * input.count + colour) * taps + tap]));
      const limit = (input.count > 1 ? 1 : 1.3) * Math.max(...filter.flat().map(Math.abs)) || 1;
      return filter.map((channels) => channels.map((weight) => weight / limit));
    });
    [first.filters, first.filtersOf] = [bitmap(high * first.units.length, wide, (tap) => colours.weights(shares[tap]), first.filters), all];
  }
  for (const [slot, box] of first.tiles.entries()) {
    const [x, y] = down ? [middle(box).x - side / 2, box.y - side - 2] : [box.x - side - 3, middle(box).y - side / 2];
    pen.drawImage(first.filters, 0, slot * high, wide, high, x, y, side, side);
  }
}

// The unit, the lines into it, and all that it can see, back to the input.
function lightUp(view, pen, unit) {
  const { columns, colours, rem } = view;
  let slot = unit.slot, later = null, threadIndex = unit.index;
  for (const { index, slots, rows, columns: across } of receptiveField(view, unit)) {
    const column = columns[index], boxOf = (at) => patch(column.tiles[at], column.map, rows, across);
    const isWhole = column.map && (rows[1] - rows[0] + 1) * (across[1] - across[0] + 1) === cellsOf(column);
    pen.globalAlpha = 1;
    for (const at of column.role === "answer" || !view.weights ? [] : slots) {
      pen.save();
      if (column.map) pen.clip(outlineOf(boxOf(at), true));
      tile(view, pen, column, at);
      pen.restore();
      [pen.strokeStyle, pen.lineWidth] = [colours.pointer, 1];
      if (column.map && !isWhole) pen.stroke(outlineOf(boxOf(at), true));
    }
    if (slot === undefined || index !== threadIndex) continue;
    threadIndex = column.sources[0];
    // One thread runs back to the input, through the largest term of each sum.
    const box = boxOf(slot);
    [pen.strokeStyle, pen.lineWidth] = [colours.pointer, 0.125 * rem];
    if (column.role !== "answer") pen.stroke(outlineOf(later ? box : grown(box, 1.5), column.map || column.pictured));
    if (later) curve(view, pen, box, later);
    later = box;
    if (column.role === "answer") slot = linksInto(view, index).find(({ to }) => to === slot)?.from;
    else if (["conv", "dense"].includes(column.role)) {
      const links = linksOfUnit(view, index, slot);
      if (view.chosen) lines(view, pen, index, links, 1);
      slot = links[0]?.from;
    } else if (column.block || columns[threadIndex]?.count !== column.count) slot = undefined;
  }
}

const grown = ({ x, y, width, height }, by) => ({ x: x - by, y: y - by, width: width + 2 * by, height: height + 2 * by });
