// Where a unit's number comes from, written out. Every result is the engine's own number.
import { bitmap } from "./colours.js";
import { cellsOf, getSampledShape, getValue, listed, sourceOf, under, weightsAt } from "./columns.js";
import { argmax, element, range, sum } from "./common.js";

const COLOURS = ["red", "green", "blue"];
const MOST_WRITTEN_TAPS = 5; // A wider window is shown in colours alone.

// `room` runs from 1 to 3. With less, fewer of a sum's terms are written out one by one.
export function arithmetic(view, unit, room) {
  const column = view.columns[unit.index], { steps } = view.diagram;
  if (column.role === "answer") return answer(view, unit);
  const head = steps[column.head], valueOf = (index) => getValue(view, index, unit);
  const begin = { input, conv, pool, dense, each, moved, add: explainSum, mean: explainMean }[head.role];
  const parts = begin(view, column.head, unit, valueOf, room);
  for (let index = column.head + 1; index <= column.shown; index++) {
    if (steps[index].role === "each") parts.push(...then(view, index, unit, valueOf));
  }
  const where = column.map ? `row ${unit.row + 1}, column ${unit.column + 1}` : "";
  return card([getCardTitle(head), head.role === "input" ? "" : nameOf(head, head.units[unit.slot]), where], parts);
}

function getCardTitle({ role, kind, name, window }) {
  if (kind === "depthwise") return `Depthwise convolution ${window.map(({ taps }) => taps).join("×")}`;
  return { add: "Residual sum", mean: "Global average pool" }[role] ?? name;
}

function input(view, _, unit) {
  const [step] = view.diagram.steps;
  return step.units.flatMap((colour) => {
    const value = getValue(view, 0, { ...unit, slot: colour });
    return [figure(`${Math.round(255 * value)} ÷ 255`, step.count > 1 ? COLOURS[colour] : "the pixel"), sign("="), result(value, "goes in")];
  });
}

function conv(view, index, unit, valueOf, room) {
  const step = view.diagram.steps[index], source = view.diagram.steps[sourceOf(view.diagram.steps, index)];
  const { filters, bias } = view.weights[index], taps = step.window[0].taps * step.window[1].taps;
  // A filter reads only the maps of its own group.
  const groups = step.groups ?? 1, groupSize = source.count / groups, group = Math.floor(step.units[unit.slot] / (step.count / groups));
  const terms = source.units.flatMap((map, slot) => {
    if (Math.floor(map / groupSize) !== group) return [];
    const window = windowOf(view, index, slot, unit), start = (unit.slot * source.units.length + slot) * taps;
    const filter = [...filters.subarray(start, start + taps)];
    return { map, window, filter, value: sum(window.cells.map((value, tap) => (value ?? 0) * filter[tap])) };
  });
  const written = terms.sort((a, b) => Math.abs(b.value) - Math.abs(a.value)).slice(0, room);
  const limit = 1.3 * Math.max(...written.flatMap(({ filter }) => filter.map(Math.abs)));
  const shown = written.map(({ map, window, filter, value }) => ({
    value,
    source: map,
    factors: [grid(view, window, step, nameOf(source, map)), sign("×"), grid(view, { cells: filter, limit }, step, "filter")],
  }));
  const hidden = groupSize - written.length;
  const others = valueOf(index) - bias[unit.slot] - sum(written.map(({ value }) => value));
  return addition(shown, hidden && [others, `${hidden} other ${hidden > 1 ? "maps" : "map"}${groups > 1 ? " of its group" : ""}`], bias[unit.slot], valueOf(index));
}

function pool(view, index, unit, valueOf) {
  const step = view.diagram.steps[index], window = windowOf(view, index, unit.slot, unit), isMax = step.kind === "max_pool";
  const winner = isMax ? argmax(window.cells.map((value) => value ?? -Infinity)) : -1;
  return [grid(view, window, step, "window", winner), sign("→"), result(valueOf(index), isMax ? "the largest wins" : "their mean")];
}

function explainSum(view, index, unit, valueOf) {
  const { steps } = view.diagram, { addends } = view.frame.steps[index];
  const isProjected = steps[index - 1].branch === "shortcut" && steps[index - 1].number.startsWith(`${steps[index].number}.`);
  const captions = ["branch", isProjected ? "shortcut" : "shortcut (input)"];
  const values = [0, 1].map((side) => addends?.[side][unit.slot] ?? valueOf(sourceOf(steps, index, side)));
  const drawOperand = (step, caption) => (steps[index].map ? [figure(drawMap(view, step, unit), caption)] : []);
  const [branch, shortcut] = values.map((value, side) => {
    const map = drawOperand(sourceOf(steps, index, side), captions[side]);
    return element("div", "term addend", map.length ? map : figure("", captions[side]), number(value));
  });
  return [branch, sign("+"), shortcut, getEqualsSign(values, valueOf(index)), ...drawOperand(index, "output"), result(valueOf(index), "sum")];
}

function explainMean(view, index, { slot }, valueOf) {
  const source = sourceOf(view.diagram.steps, index), step = view.diagram.steps[source], cellCount = cellsOf(step);
  return [
    figure(drawMap(view, source, { slot }), nameOf(step, step.units[slot])),
    sign("→"),
    result(valueOf(index) * cellCount, `sum of its ${step.map.join("×")} cells`),
    sign("÷"),
    result(cellCount, "cells", `${cellCount}`),
    sign("≈"),
    result(valueOf(index), "mean"),
  ];
}

// One feature map, with a marker on the cell at `row` and `column`, if they are given.
function drawMap(view, index, { slot, row, column }) {
  const { map } = view.diagram.steps[index], { values, stride } = view.frame.steps[index], [height, width] = getSampledShape(map, stride);
  const cells = values.subarray(slot * height * width, (slot + 1) * height * width);
  const image = bitmap(height, width, (cell) => view.colours.rgb(cells[cell] / values.limit));
  const marker = row !== undefined && element("i", "");
  if (marker) marker.style.cssText = `top: ${(100 * row) / map[0]}%; left: ${(100 * column) / map[1]}%; height: ${100 / map[0]}%; width: ${100 / map[1]}%`;
  return element("div", "feature-map", image, marker);
}

function dense(view, index, { slot }, valueOf, room) {
  const { steps } = view.diagram, source = steps[sourceOf(steps, index)], cells = cellsOf(source);
  const { places, weights, inputs, others } = view.frame.steps[index].terms, { pictures } = view.weights[index];
  const bias = view.frame.steps[index].bias ?? view.weights[index].bias;
  const terms = places[slot].map((at, rank) => {
    const [weight, value] = [weights, inputs].map((all) => all[slot * places[slot].length + rank]);
    const cell = source.map && `(${Math.floor((at % cells) / source.map[1]) + 1}, ${(at % source.map[1]) + 1})`;
    const name = [nameOf(source, Math.floor(at / cells)), cell].filter(Boolean).join(" ");
    return { source: at, value: weight * value, factors: [figure(`${digits(value)} × ${digits(weight)}`, name)] };
  });
  const written = terms.slice(0, 2 * room), hidden = source.count * cells - written.length;
  const rest = others[slot] + sum(terms.slice(written.length).map(({ value }) => value));
  const parts = addition(written, hidden && [rest, `${hidden.toLocaleString("en")} others`], bias[slot], valueOf(index));
  if (!pictures) return parts;
  return [figure(bitmap(...source.map, (cell) => view.colours.weights(weightsAt(pictures, source, slot * cells + cell))), "its weights"), ...parts];
}

function each(view, index, unit, valueOf) {
  return [result(valueOf(sourceOf(view.diagram.steps, index)), "comes in"), ...then(view, index, unit, valueOf)];
}

function moved(_, index, __, valueOf) {
  return [result(valueOf(index), "moved here from another place, unchanged")];
}

function then({ diagram, weights }, index, { slot, row, column }, valueOf) {
  const step = diagram.steps[index], { times, plus, mean, std } = weights[index];
  if (!times && !mean) return [sign("→"), result(valueOf(index), step.kind === "relu6" ? "ReLU6\nclips to 0…6" : step.title)];
  // After Flatten, batch norm treats each cell of a map on its own.
  const at = (times ?? mean).length > step.units.length ? slot * cellsOf(step) + row * step.map[1] + column : slot;
  const formatOffset = (value) => `${value < 0 ? "−" : "+"} ${digits(Math.abs(value))}`;
  const how = mean ? `(x ${formatOffset(-mean[at])}) ÷ ${digits(std[at])}` : `× ${digits(times[at])} ${formatOffset(plus[at])}`;
  return [sign("→"), result(valueOf(index), `${step.title}\n${how}`)];
}

function answer({ diagram, frame }, { slot }) {
  const { classes, softmax } = diagram, label = listed(diagram, frame)[slot], score = frame.scores[label];
  const raised = frame.scores.map((value) => (softmax ? Math.exp(value) : Math.max(value, 0)));
  const own = softmax ? [figure(element("span", "", "e", element("sup", "", digits(score))), "e to its score"), sign("=")] : [];
  return card([softmax ? "Softmax" : "Share of the total", classes[label]], [
    ...own,
    result(raised[label], softmax ? "always positive" : "its score", formatSignificant(raised[label])),
    sign("÷"),
    result(sum(raised), `the same for all ${classes.length}, added up`, formatSignificant(sum(raised))),
    sign("≈"),
    result(frame.probabilities[label], "probability", `${formatSignificant(100 * (raised[label] / sum(raised) || frame.probabilities[label]))}%`),
  ]);
}

// Terms, what the unwritten ones add, and the bias. Rounding is owned up to with "≈".
function addition(terms, others, bias, total) {
  const addends = [...terms.map(({ value }) => value), ...(others ? [others[0]] : []), bias];
  const products = terms.map(({ factors, value, source }) => {
    const product = element("div", "term", element("div", "factors", factors), number(value));
    product.dataset.source = source;
    return product;
  });
  const parts = [...products, ...(others ? [figure(number(others[0]), others[1])] : []), figure(number(bias), "bias")];
  parts.forEach((part) => part.classList.add("addend"));
  return [...parts.flatMap((part, index) => (index ? [sign("+"), part] : [part])), getEqualsSign(addends, total), result(total, "sum")];
}

function getEqualsSign(addends, total) {
  const round = (value) => Number(digits(value).replace("−", "-"));
  return sign(Math.abs(sum(addends.map(round)) - round(total)) < 1e-9 ? "=" : "≈");
}

// The cells under a window, with null for padding.
function windowOf(view, index, slot, unit) {
  const { diagram: { steps }, frame } = view, from = sourceOf(steps, index), [high, wide] = steps[from].map, { values } = frame.steps[from];
  const [rows, columns] = [unit.row, unit.column].map((position, axis) => under(steps[index].window[axis], position));
  const valueAt = (row, column) => (row < 0 || row >= high || column < 0 || column >= wide ? null : getValue(view, from, { slot, row, column }));
  return { cells: rows.flatMap((row) => columns.map((column) => valueAt(row, column))), limit: values.limit, isPicture: from === 0 };
}

function grid({ colours }, { cells, limit, isPicture }, { window }, caption, winner = -1) {
  const [high, wide] = window.map(({ taps }) => taps), side = Math.max(high, wide);
  const colourAt = (tap) => (isPicture ? range(3).map(() => 255 * cells[tap]) : colours.rgb(cells[tap] / (limit || 1)));
  if (side > MOST_WRITTEN_TAPS) return figure(bitmap(high, wide, colourAt), caption);
  const table = element("div", "grid", cells.map((value, tap) => {
    const text = value === null ? "·" : digits(value, side > 3 ? 1 : 2).replace(/^(−?)0\./, "$1.");
    const cell = element("span", tap === winner ? "winner" : "", text);
    Object.assign(cell.style, { background: `rgb(${colourAt(tap)})`, color: sum(colourAt(tap)) > 400 ? "#000" : "#fff" });
    return cell;
  }));
  table.style.cssText = `--side: ${side}; --columns: ${wide}`;
  return figure(table, caption);
}

function digits(value, decimals = Math.abs(value) >= 100 ? 0 : 2) {
  if (Math.abs(value) >= 1e6) return value.toExponential(1).replace("-", "−");
  const text = value.toFixed(decimals);
  return Number(text) ? text.replace("-", "−") : "0";
}

const formatSignificant = (value) => (value >= 1000 ? digits(value) : value && value < 1e-4 ? value.toExponential(2).replace("-", "−") : `${Number(value.toPrecision(3))}`);
const nameOf = (step, unit) => (step.role === "input" || (step.kind === "normalise" && step.count === 3) ? (step.count > 1 ? COLOURS[unit] : "pixels") : `${step.map ? "map" : "unit"} ${unit + 1}`);
const number = (value, text = digits(value)) => Object.assign(element("data", "", text), { value });
const sign = (text) => element("span", "sign", text);
const figure = (content, caption) => element("figure", "", content, element("figcaption", "", caption));
const result = (value, caption, text) => Object.assign(figure(number(value, text), caption), { className: "result" });
const card = (titles, parts) => [element("h4", "", titles.filter(Boolean).join(" · ")), element("div", "working", parts)];
