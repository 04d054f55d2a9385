// The network: a tile for each input and unit, and a link for each weight.
import { bytesOf } from "./frames.js";
import { blank, fill, label, number, stroke, write } from "./paint.js";
import { shading } from "./plane.js";

const FULL_WEIGHT = 3; // A link stops growing at about this weight.
const TILES_PER_FRAME = 8;

// An input's or a unit's values over the plane. The output's are its scores, and the others are levels.
export function valuesOf({ layer, index }, { scene, scores, tiles }, { inputs, sides }) {
  if (!layer) return (inputs[index].values ??= new Int8Array(bytesOf(inputs[index].tile).buffer));
  if (layer === scene.units.length - 1) return scores;
  const start = scene.units[layer][index].tile * sides.tile ** 2;
  return tiles.subarray(start, start + sides.tile ** 2);
}

export function nameOf({ layer, index }, scene, catalogue) {
  if (!layer) return `Input ${catalogue.inputs[index].label}`;
  return layer === scene.units.length - 1 ? "Output" : `Layer ${layer}, unit ${index + 1}`;
}

export class Network {
  constructor(stage) {
    const { find, player, catalogue } = (this.stage = stage);
    const layers = () => player.setup.layers;
    find(".fewer-layers").onclick = () => player.change({ layers: layers().slice(0, -1) });
    find(".more-layers").onclick = () => player.change({ layers: [...layers(), layers().at(-1) ?? 3].slice(0, catalogue.most.layers) });
    find(".diagram").onpointermove = ({ clientX, clientY }) => (this.pointer = [clientX, clientY]);
    find(".diagram").onpointerleave = () => (this.pointer = null);
  }

  draw(moment) {
    const { find, theme, catalogue } = this.stage;
    const { inputs, layers } = moment.scene.setup;
    const shape = `${inputs} ${layers}`;
    if (shape !== this.shape) this.#build(moment.scene);
    const size = `${shape} ${find(".diagram").clientWidth} ${find(".diagram").clientHeight} ${theme.key}`;
    const isNew = size !== this.size;
    if (isNew) this.#measure(moment.scene);
    Object.assign(this, { shape, size });

    // In a large network the hidden units are drawn in rotating groups, since each canvas that changes is composited again.
    const groupCount = this.stage.player.moving && !isNew ? Math.ceil(this.tiles.length / TILES_PER_FRAME) : 1;
    this.drawCount = (this.drawCount ?? 0) + 1;
    for (const [index, { unit, canvas }] of this.tiles.entries()) {
      if (unit.layer <= layers.length && (index + this.drawCount) % groupCount) continue;
      const level = unit.layer > layers.length ? shading(moment.scene) : undefined;
      if (unit.layer || isNew) fill(canvas, valuesOf(unit, moment, catalogue), theme.signed, level);
    }
    // Links cost the most to draw and change the least, so they are not blended between frames.
    const isPointedAt = this.pointer || this.stage.picked;
    if (isNew || isPointedAt || !this.stage.player.moving || moment.frame !== this.frame) this.#drawLinks(moment);
    this.frame = moment.frame;
  }

  #build(scene) {
    const { stage } = this;
    const { find, catalogue } = stage;
    const { inputs, layers } = scene.setup;
    const focused = stage.root.getRootNode().activeElement?.ariaLabel;
    const tile = (layer, index, words = "") =>
      `<button class="tile" data-layer="${layer}" data-index="${index}" aria-label="${nameOf({ layer, index }, scene, catalogue)}">${words}<canvas></canvas></button>`;
    const column = (heading, tiles) => `<div class="column"><h3>${heading}</h3><div>${tiles.join("")}</div></div>`;
    const resize = (n, by, words, off) => `<button data-repeats data-resize="${n} ${by}" aria-label="${words} layer ${n + 1}" ${off ? "disabled" : ""}>${by < 0 ? "−" : "+"}</button>`;
    find(".columns").innerHTML = [
      column("Inputs", Object.entries(catalogue.inputs).map(([name, input]) => tile(0, name, `<span>${input.label}</span>`))),
      ...layers.map((count, n) => column(
        `${resize(n, -1, "Remove a unit from", count === 1)}<span>${count}</span>${resize(n, 1, "Add a unit to", count === catalogue.most.units)}`,
        Array.from({ length: count }, (_, index) => tile(n + 1, index)))),
      column("Output", [tile(layers.length + 1, 0)]),
    ].join("");
    write(find(".network h2 span"), `${layers.length || "No"} hidden layer${layers.length > 1 ? "s" : ""}`);
    find(".fewer-layers").disabled = !layers.length;
    find(".more-layers").disabled = layers.length === catalogue.most.layers;
    find(".playground").classList.toggle("single", !layers.length);
    stage.pointed = stage.picked = null;

    this.tiles = [...stage.root.querySelectorAll(".tile")].map((button) => {
      const layer = Number(button.dataset.layer);
      const unit = { layer, index: layer ? Number(button.dataset.index) : button.dataset.index };
      if (!layer) button.ariaPressed = inputs.includes(unit.index);
      button.onpointerenter = () => (stage.pointed = unit);
      button.onpointerleave = () => (stage.pointed = null);
      button.onclick = () => (layer ? (stage.picked = stage.picked === unit ? null : unit) : this.#toggleInput(unit.index));
      return { unit, button, canvas: button.querySelector("canvas") };
    });
    for (const button of stage.root.querySelectorAll("[data-resize]")) button.onclick = () => this.#resize(...button.dataset.resize.split(" ").map(Number));
    if (focused) find(`.columns [aria-label="${focused}"]`)?.focus({ preventScroll: true });
  }

  #toggleInput(name) {
    const { player, catalogue } = this.stage;
    const inputs = Object.keys(catalogue.inputs).filter((other) => player.setup.inputs.includes(other) !== (other === name));
    if (inputs.length) player.change({ inputs });
  }

  #resize(layer, by) {
    const { player, catalogue } = this.stage;
    player.change({ layers: player.setup.layers.map((count, n) => (n === layer ? Math.max(1, Math.min(count + by, catalogue.most.units)) : count)) });
  }

  // Tiles are as large as there is room for. The links then run between wherever they landed.
  #measure({ setup, units }) {
    const { find, theme, catalogue } = this.stage;
    const diagram = find(".diagram");
    const [height, width] = [find(".column > div").clientHeight, diagram.clientWidth / units.length];
    const fit = (count) => Math.floor(Math.min((0.86 * height) / count, 0.56 * width, 6 * theme.rem));
    diagram.style.setProperty("--unit", `${fit(Math.max(...setup.layers, 1))}px`);
    diagram.style.setProperty("--input", `${Math.min(fit(Object.keys(catalogue.inputs).length), 3.2 * theme.rem)}px`);
    diagram.classList.toggle("crowded", width < 4.8 * theme.rem);

    const origin = diagram.getBoundingClientRect();
    const used = (layer) => this.tiles.filter(({ unit }) => unit.layer === layer && (layer || setup.inputs.includes(unit.index)));
    this.links = units.flatMap((own, layer) => (!layer ? [] : used(layer).flatMap((to, index) => used(layer - 1).map((from, n, all) => {
      const [a, b] = [from, to].map(({ canvas }) => canvas.getBoundingClientRect());
      const [x1, y1] = [a.right - origin.left, a.top + a.height / 2 - origin.top];
      const [x2, y2] = [b.left - origin.left, b.top + b.height * (0.25 + (0.5 * (n + 0.5)) / all.length) - origin.top];
      const middle = (x1 + x2) / 2;
      const path = new Path2D(`M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`);
      // A third of the way along, the links into one unit are still well apart.
      return { from: from.unit, to: to.unit, weight: own[index].weights[n], path, label: [x1 + 0.33 * (x2 - x1), y1 + 0.2 * (y2 - y1)] };
    }))));
  }

  #drawLinks({ state }) {
    const { find, theme, pointed, picked } = this.stage;
    const { pen } = blank(find(".links"), theme);
    pen.lineCap = "butt";
    const unit = pointed ?? picked;
    const lit = unit?.layer ? this.links.filter(({ to }) => to === unit) : unit ? [] : this.#linkAtPointer(pen);
    const widest = theme.rem * (this.links.length > 80 ? 0.24 : 0.42);
    for (const link of this.links) {
      const strength = Math.tanh(Math.abs(state[link.weight]) / FULL_WEIGHT * 1.5);
      const opacity = lit.includes(link) ? 1 : (0.2 + 0.7 * strength) * (lit.length && link.from !== unit ? 0.25 : 1);
      stroke(pen, link.path, state[link.weight] < 0 ? theme.blue : theme.orange, 0.5 + widest * strength, opacity);
    }
    for (const link of lit) label(pen, theme, number(state[link.weight]), ...link.label);
    for (const tile of this.tiles) tile.button.classList.toggle("picked", tile.unit === picked);
  }

  #linkAtPointer(pen) {
    if (!this.pointer) return [];
    const { left, top } = pen.canvas.getBoundingClientRect();
    const [x, y] = [this.pointer[0] - left, this.pointer[1] - top].map((length) => length * devicePixelRatio);
    pen.lineWidth = 8;
    return this.links.filter(({ path }) => pen.isPointInStroke(path, x, y)).slice(-1);
  }
}
