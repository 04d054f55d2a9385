// Choosing a unit, by pointer or by keys. A unit is { index (its column's), slot, row, column }.
import { getSampledShape, getValue, under } from "./columns.js";
import { argmax, clamp, middle, range } from "./common.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const REACH = 12; // Pixels by which a finger may miss.

const allTiles = ({ columns }) => columns.flatMap(({ tiles }, index) => tiles.map((box, slot) => ({ index, slot, box })));
const nearest = (tiles, distance) => tiles[argmax(tiles.map((tile) => -distance(tile)))];

export function unitAt(view, x, y) {
  const distance = ({ box }) => Math.hypot(x - clamp(x, box.x, box.x + box.width), y - clamp(y, box.y, box.y + box.height));
  const tile = nearest(allTiles(view), distance), { index, slot, box } = tile;
  if (distance(tile) > REACH) return null;
  const [high, wide] = view.columns[index].map ?? [1, 1];
  const cell = (share, cells) => clamp(Math.floor(share * cells), 0, cells - 1);
  return snapToSamples(view, { index, slot, row: cell((y - box.y) / box.height, high), column: cell((x - box.x) / box.width, wide) });
}

// Only every `spacing`-th row and column of a large map has its arithmetic in the frame.
function snapToSamples({ columns }, unit) {
  const { spacing = 1 } = columns[unit.index];
  return { ...unit, row: unit.row - (unit.row % spacing), column: unit.column - (unit.column % spacing) };
}

// An arrow moves one cell, and off a map's edge to the next map. With Shift it moves a whole map.
export function unitAfterKey(view, unit, { key, shiftKey }) {
  if (!ARROWS[key]) return null;
  const [down, right] = ARROWS[key], [high, wide] = view.columns[unit.index].map ?? [1, 1];
  const { spacing = 1 } = view.columns[unit.index], [row, column] = [unit.row + down * spacing, unit.column + right * spacing];
  if (!shiftKey && row >= 0 && row < high && column >= 0 && column < wide) return { ...unit, row, column };

  const here = middle(view.columns[unit.index].tiles[unit.slot]);
  const ahead = ({ box }) => (middle(box).y - here.y) * down + (middle(box).x - here.x) * right;
  const aside = ({ box }) => Math.abs((middle(box).y - here.y) * right + (middle(box).x - here.x) * down);
  const columnsOn = view.down ? down : right;
  const reachable = allTiles(view).filter((tile) => ahead(tile) > 1 && [0, columnsOn].includes(tile.index - unit.index));
  const next = nearest(reachable, (tile) => ahead(tile) + 2 * aside(tile));
  if (!next) return unit;
  const [rows, columns] = view.columns[next.index].map ?? [1, 1];
  const enter = (move, at, from, to) => (shiftKey || !move ? Math.floor(((at + 0.5) / from) * to) : move > 0 ? 0 : to - 1);
  return snapToSamples(view, { index: next.index, slot: next.slot, row: enter(down, unit.row, high, rows), column: enter(right, unit.column, wide, columns) });
}

// What is explained until the visitor points: the first layer's most active unit.
export function brightest(view) {
  const { columns } = view, index = Math.min(columns[1].kind === "normalise" ? 2 : 1, columns.length - 2), first = columns[index];
  const { spacing } = first, [height, width] = getSampledShape(first.map, spacing);
  const toUnit = (at) => ({ index, slot: Math.floor(at / (height * width)), row: spacing * (Math.floor(at / width) % height), column: spacing * (at % width) });
  return toUnit(argmax(range(first.units.length * height * width).map((at) => getValue(view, first.shown, toUnit(at)))));
}

// For each column from the unit's back to the input, the slots and the cells that reach the unit.
export function receptiveField({ columns, diagram: { steps } }, unit) {
  const start = { slots: [unit.slot], rows: [unit.row, unit.row], columns: [unit.column, unit.column] };
  const { role, shown } = columns[unit.index], isAnswer = role === "answer";
  const fields = new Map(isAnswer ? [[steps.length - 1, getSourceField({ role }, steps.at(-1), start)]] : [[shown, start]]);
  for (let index = steps.length - 1; index > 0; index--) {
    for (const source of fields.has(index) ? steps[index].sources : []) {
      const field = getSourceField(steps[index], steps[source], fields.get(index));
      if (field) fields.set(source, mergeFields(field, fields.get(source) ?? field));
    }
  }
  const earlier = range(unit.index).reverse().filter((index) => fields.has(columns[index].shown));
  return [{ index: unit.index, ...start }, ...earlier.map((index) => ({ index, ...fields.get(columns[index].shown) }))];
}

// The part of `source` that the `field` of `step` reads, or null if it reads only padding.
function getSourceField(step, source, field) {
  const { role, window, groups = 1 } = step, isElementwise = ["each", "same", "add"].includes(role) && step.count === source.count;
  const [rows, columns] = [field.rows, field.columns].map(([first, last], axis) => {
    const end = (source.map?.[axis] ?? 1) - 1;
    if (isElementwise) return [first, last];
    if (!window?.length) return [0, end];
    return [Math.max(under(window[axis], first)[0], 0), Math.min(under(window[axis], last).at(-1), end)];
  });
  if (rows[0] > rows[1] || columns[0] > columns[1]) return null;
  if (!["conv", "dense", "answer"].includes(role) && step.count === source.count) return { slots: field.slots, rows, columns };
  const getGroup = ({ units, count }, slot) => Math.floor((units[slot] * groups) / count);
  const isRead = (slot) => groups === 1 || field.slots.some((target) => getGroup(step, target) === getGroup(source, slot));
  return { slots: range(source.units.length).filter(isRead), rows, columns };
}

function mergeFields(a, b) {
  const [rows, columns] = ["rows", "columns"].map((axis) => [Math.min(a[axis][0], b[axis][0]), Math.max(a[axis][1], b[axis][1])]);
  return { slots: [...new Set([...a.slots, ...b.slots])], rows, columns };
}
