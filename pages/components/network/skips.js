// Skip connections: arcs that pass beside the columns, above them or else to their right.
import { middle } from "./common.js";

export const ARC_REMS = 1.5; // The margin that the arcs need.

export const hasSkipConnections = ({ steps }) => steps.some(({ kind }) => kind === "residual");

// Each connection that bypasses a column, with the column indices `from` and `to`.
export function listArcs(columns) {
  return columns.flatMap(({ sources, hasSkip, kind, branch, startsBranch, block }, to) => {
    if (block) return hasSkip ? [{ from: to - 1, to, isSkip: true }] : [];
    const startsShortcut = branch === "shortcut" && startsBranch;
    return sources.map((from, side) => ({ from, to, isSkip: startsShortcut || (kind === "residual" && side === 1) })).filter(({ from }) => from < to - 1);
  });
}

export function paintSkipConnections({ columns, colours, rem, down }, pen) {
  // Coordinates are [along the flow, away from the columns].
  const toPoint = (along, away) => (down ? [away, along] : [along, -away]);
  const getAnchor = ({ tiles, box }) => {
    const centre = middle(box), edges = tiles.map((tile) => (down ? tile.x + tile.width : -tile.y));
    return [down ? centre.y : centre.x, (edges.length ? Math.max(...edges) : -centre.y) + 0.2 * rem];
  };
  for (const { from, to, isSkip } of listArcs(columns)) {
    const [[start, startEdge], [end, endEdge]] = [from, to].map((index) => getAnchor(columns[index]));
    const { box } = columns[to], gap = 0.25 * rem;
    const level = (down ? box.x + box.width : -box.y) + (isSkip ? 0.8 : 0.45) * ARC_REMS * rem;
    const radius = Math.min(0.7 * rem, (end - start) / 2 - gap);
    [pen.globalAlpha, pen.lineWidth] = [0.9, (isSkip ? 0.14 : 0.09) * rem];
    pen.strokeStyle = pen.fillStyle = isSkip ? colours.plain : colours.line(1);
    pen.beginPath();
    pen.moveTo(...toPoint(start + gap, startEdge));
    pen.arcTo(...toPoint(start + gap, level), ...toPoint(end - gap, level), Math.max(radius, 0));
    pen.arcTo(...toPoint(end - gap, level), ...toPoint(end - gap, endEdge), Math.max(radius, 0));
    pen.lineTo(...toPoint(end - gap, endEdge + gap));
    pen.stroke();
    pen.beginPath();
    for (const side of [-1, 0, 1]) pen.lineTo(...toPoint(end - gap + side * gap, endEdge + Math.abs(side) * 1.6 * gap));
    pen.fill();
  }
}
