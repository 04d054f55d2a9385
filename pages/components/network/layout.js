// Where everything goes. Columns follow each other "along" the flow, which runs left to right or
// downwards, and a column's units are spread "across" it.
import { clamp, range, sum } from "./common.js";

// The room before a column, by its role. Lines that cross need more than lines that run straight.
const GAPS = { input: 0, conv: 1, dense: 1.2, pool: 0.62, each: 0.62, moved: 0.62, mean: 1, add: 0.8, block: 0.8, answer: 0.12 };
const MOST_FILLED = 0.6; // Of the length, the share that is not lines.
const DOT_REMS = 0.7; // The least room for a dot, with its margin.
const PICTURES_IN_A_LANE = { across: 4, down: 8 };
const FEW_COLUMNS = 7; // Up to here there is room to spare, so dots form more lanes and grow.

// Gives each column its `box`, and `tiles`, which has a box for each unit.
export function layOut(columns, { width, height, rem, down, margins, longNames, hasBars, isRanked }) {
  const [before, after] = margins;
  const breadth = Math.max((down ? width : height) - before - after, rem);
  const inLane = Math.min(Math.floor(breadth / (DOT_REMS * rem)), columns.length <= FEW_COLUMNS ? 16 : 32);
  const isRoomy = !down && width / columns.length > 5.5 * rem;
  const hasBlocks = columns.some(({ block, role }) => block || role === "add"); // Their headings need the width.
  const shapes = columns.map((column) => shapeOf(column, { breadth, rem, down, longNames, inLane, isRoomy, isRanked, hasBlocks }));
  const isAnswerApart = columns.at(-2)?.units.length > 16 || (down && hasBars); // A gradient's bar goes between.
  const gaps = columns.map(({ role }) => (role === "answer" && isAnswerApart ? 1 : GAPS[role]));
  const fixed = sum(shapes.filter((shape) => shape.fixed).map((shape) => shape.along));
  const wanted = sum(shapes.filter((shape) => !shape.fixed).map((shape) => shape.along * shape.lanes));
  const edge = down ? 0 : 0.6 * rem;
  const shrink = down ? 1 : Math.min(1, (MOST_FILLED * (width - fixed)) / wanted);
  const gap = down ? 2 * rem : Math.min((width - edge - fixed - shrink * wanted) / sum(gaps), 16 * rem);

  let along = down ? 0 : Math.max(edge, (width - fixed - shrink * wanted - gap * sum(gaps)) / 2);
  for (const [index, column] of columns.entries()) {
    const shape = shapes[index], scale = shape.fixed ? 1 : shrink, thick = scale * shape.along;
    along += gap * gaps[index];
    const box = (start, across, length, span) =>
      down ? { x: before + across, y: start, width: span, height: length } : { x: start, y: before + across, width: length, height: span };
    const rows = Math.ceil(shape.count / shape.lanes), first = (breadth - rows * shape.pitch) / 2;
    const [length, span] = [thick * shape.filled, scale * shape.across * shape.filled];
    column.box = box(along, 0, thick * shape.lanes, breadth);
    column.tiles = range(column.units.length).map((slot) => {
      const [lane, row] = [slot % shape.lanes, Math.floor(slot / shape.lanes) % rows]; // Colours share one tile.
      return box(along + (lane + 0.5) * thick - length / 2, first + (row + 0.5) * shape.pitch - span / 2, length, span);
    });
    along += thick * shape.lanes;
  }
  return down ? along : height;
}

function shapeOf({ role, map, units, pictured }, { breadth, rem, down, longNames, inLane, isRoomy, isRanked, hasBlocks }) {
  const count = role === "input" ? 1 : units.length;
  const spread = (among) => Math.min(breadth / among, breadth / 4);
  if (role === "answer") {
    const along = down ? (longNames ? 9 : 5) * rem : (longNames && !isRanked ? 11 : isRanked ? 8.6 : 7.4) * rem;
    return { count, lanes: 1, pitch: spread(count), along, across: spread(count), filled: 1, fixed: true };
  }
  if (pictured) {
    const lanes = Math.ceil(count / PICTURES_IN_A_LANE[down ? "down" : "across"]), pitch = spread(Math.ceil(count / lanes));
    return { count, lanes, pitch, along: pitch, across: pitch, filled: 0.92 };
  }
  if (!map) {
    const lanes = count <= 16 ? 1 : Math.max(2, Math.ceil(count / inLane));
    const pitch = spread(Math.ceil(count / lanes)), side = Math.min(pitch, 1.6 * rem);
    return { count, lanes, pitch, along: side, across: side, filled: 0.78 };
  }
  // A smaller map is drawn smaller, though not in proportion, or the last would be specks.
  const lanes = isRoomy && breadth / count < rem ? 2 : 1, rows = Math.ceil(count / lanes);
  const pitch = role === "input" ? breadth * (isRanked ? 0.6 : 0.27) : spread(rows);
  const side = role === "input" ? pitch : pitch * clamp(0.33 * Math.max(...map) ** 0.37 * (count / 8) ** 0.8, hasBlocks ? 0.8 : 0.45, 1);
  const [high, wide] = map.map((cells) => (side * cells) / Math.max(...map));
  return { count, lanes, pitch, along: down ? high : wide, across: down ? wide : high, filled: 0.93 };
}

// The box of some of a tile's cells, each range being [first, last].
export function patch(tile, map, rows, columns) {
  if (!map) return tile;
  const [high, wide] = [tile.height / map[0], tile.width / map[1]];
  const [height, width] = [(rows[1] - rows[0] + 1) * high, (columns[1] - columns[0] + 1) * wide];
  return { x: tile.x + columns[0] * wide, y: tile.y + rows[0] * high, width, height };
}
