// The lines between columns. Each is a term of a sum, and only the largest are drawn.
import { cellsOf, listed } from "./columns.js";
import { argmax, clamp, range } from "./common.js";

const MOST_LINES = 72; // Between two columns.
const MOST_INTO_ONE = 12;
const AT_FULL_STRENGTH = 3; // Were it only the largest, one outlier would fade all the others.

// Each line has the slots `from` and `to`, and a `value` between -1 and 1.
export function linksInto(view, index) {
  const { columns, frame } = view, column = columns[index];
  if (column.role === "answer") return intoAnswer(view, columns[index - 1]);
  if (column.role === "unfit" || column.sources[0] !== index - 1) return column.role === "add" && column.sources[1] === index - 1 ? linkSameSlots(view, index) : [];
  if (!view.weights && ["conv", "dense"].includes(column.role)) return wiring(columns[index - 1], column);
  const activity = peaks(view, column);
  if (column.role === "block") return wiring(columns[index - 1], column, 5).map((line) => ({ ...line, value: 0.35 * Math.abs(activity[line.to]) }));
  if (!["conv", "dense"].includes(column.role)) return linkSameSlots(view, index);
  // Into the scores, the lines that matter are those that made the answer.
  if (frame && column.role === "dense" && column.head === columns.at(-2).head) {
    return linksOfUnit(view, index, column.units.indexOf(argmax(frame.probabilities)));
  }
  const all = column.units.flatMap((_, to) => termsOf(view, index, to));
  const rank = ({ to, value }) => Math.abs(value) * (0.15 + Math.abs(activity[to]));
  return relative(all.sort((a, b) => rank(b) - rank(a)).slice(0, MOST_LINES), frame ? 1 : 0.55);
}

function linkSameSlots(view, index) {
  const lines = peaks(view, view.columns[index]).map((value, slot) => ({ from: slot, to: slot, value: 0.6 * value }));
  return lines.slice(0, view.columns[index - 1].units.length);
}

export const linksOfUnit = (view, index, to) =>
  relative(termsOf(view, index, to).sort((a, b) => Math.abs(b.value) - Math.abs(a.value)).slice(0, MOST_INTO_ONE));

// Before there are weights, an even sample of the lines shows that everything is connected.
function wiring(source, target, maxCount = MOST_INTO_ONE) {
  const sample = ({ units: { length } }) => range(Math.min(length, maxCount)).map((n, _, all) => Math.floor(((n + 0.5) * length) / all.length));
  const getGroup = ({ units }, slot) => Math.floor(((slot + 0.5) / units.length) * (target.role === "conv" ? (target.groups ?? 1) : 1));
  const lines = sample(source).flatMap((from) => sample(target).map((to) => ({ from, to, value: 0.2 })));
  return lines.filter(({ from, to }) => getGroup(source, from) === getGroup(target, to));
}

function termsOf({ columns, frame, weights }, index, to) {
  const { head, groups } = columns[index], source = columns[columns[index].sources[0]], sources = source.units.length;
  if (!weights) return [{ from: source.map || groups ? sources - 1 : Math.floor(sources / 2), to, value: 1 }];
  const { links } = (frame?.steps ?? weights)[head]; // At rest, the lines are the weights.
  return range(sources).map((from) => ({ from, to, value: links?.[to * sources + from] })).filter(({ value }) => value);
}

function relative(lines, strongest = 1) {
  const limit = lines.map(({ value }) => Math.abs(value)).sort((a, b) => b - a).slice(0, AT_FULL_STRENGTH).at(-1);
  return lines.map((line) => ({ ...line, value: strongest * clamp(line.value / limit, -1, 1) }));
}

// Each unit's highest value, as a share of its column's.
function peaks({ frame }, column) {
  const values = frame?.steps[column.shown].values, cells = values?.length / column.units.length;
  return column.units.map((_, slot) => {
    const own = values?.subarray(slot * cells, (slot + 1) * cells);
    return own ? own[argmax(own)] / values.limit : 0.25;
  });
}

function intoAnswer({ diagram, frame }, last) {
  const slotOf = (label) => last.units.indexOf(Math.floor(label / cellsOf(last)));
  const lines = listed(diagram, frame).map((label, to) => ({ from: slotOf(label), to, value: frame?.probabilities[label] ?? 0.1 }));
  const limit = frame ? Math.max(...frame.probabilities) : 1;
  return lines.filter(({ from }) => from >= 0).map((line) => ({ ...line, value: line.value / limit }));
}
