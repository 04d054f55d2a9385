// One unit's weights and bias as sliders. For a single neuron it is always open.
import { nameOf } from "./network.js";
import { number, write } from "./paint.js";

const RANGE = 4;
const BENDS = { tanh: "tanh", relu: "ReLU", sigmoid: "σ", none: "" };

// Each parameter of a unit: its place in a state, and what it multiplies.
export function parametersOf({ layer, index }, { units, setup }, catalogue) {
  const { weights, bias } = units[layer][index];
  const sources = weights.map((_, n) => (layer === 1 ? catalogue.inputs[setup.inputs[n]].label : `unit ${n + 1}`));
  return [...weights.map((at, n) => ({ at, source: sources[n], name: `Weight of ${sources[n]}` })), { at: bias, name: "Bias" }];
}

export class Editor {
  constructor(stage) {
    this.stage = stage;
    this.box = stage.find(".editor");
    stage.root.addEventListener("pointerdown", ({ target }) => target.closest(".editor, .tile, .transport") || (stage.picked = null));
    stage.root.addEventListener("keydown", ({ key }) => key === "Escape" && (stage.picked = null));
  }

  draw({ scene, state }) {
    const { picked, catalogue, player } = this.stage;
    const isSingle = !scene.setup.layers.length;
    const unit = isSingle ? { layer: 1, index: 0 } : picked;
    this.box.hidden = !unit;
    if (!unit) return;
    const parameters = parametersOf(unit, scene, catalogue);
    const key = JSON.stringify([unit, parameters]);
    if (key !== this.key) {
      const rows = parameters.map(({ name }) => `<label><span>${name} <output></output></span><input type="range" step="0.05" aria-label="${name}"></label>`);
      this.box.innerHTML = `<p></p><div>${rows.join("")}</div>`;
      this.box.querySelectorAll("input").forEach((slider, n) => (slider.oninput = () => player.setParameters({ [parameters[n].at]: slider.valueAsNumber })));
      // It opens on the side away from its unit.
      this.box.classList.toggle("left", unit.layer > scene.units.length / 2 - 0.5);
      this.key = key;
    }
    write(this.box.firstChild, this.#formula(unit, scene, parameters, state));
    this.box.querySelectorAll("label").forEach((row, n) => {
      const [value, slider] = [state[parameters[n].at], row.lastChild];
      write(row.querySelector("output"), number(value));
      if (slider.matches(":active")) return; // It is being dragged.
      const range = Math.max(RANGE, Math.ceil(Math.abs(value)));
      Object.assign(slider, { min: -range, max: range, value });
    });
  }

  #formula(unit, scene, parameters, state) {
    const isOutput = unit.layer === scene.units.length - 1;
    const bend = isOutput ? (scene.regression ? "" : "σ") : BENDS[scene.setup.activation];
    const terms = parameters.map(({ at, source }) => number(state[at]) + (source ? `\u00a0·\u00a0${source}` : ""));
    const sum = parameters.length > 4 ? "weighted sum + bias" : terms.join(" + ").replaceAll("+ −", "− ");
    const name = isOutput && bend ? "Chance of orange" : nameOf(unit, scene, this.stage.catalogue);
    return `${name} = ${bend ? `${bend}(${sum})` : sum}`;
  }
}
