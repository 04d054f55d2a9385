// The buttons, sliders and menus, which tell the player and then show what it holds.
import { ICONS } from "./markup.js";
import { write } from "./paint.js";
import { same } from "./player.js";

const NOTICES = {
  diverged: "The weights have blown up: each step overshot more than the last. Choose a smaller learning rate.",
  empty: "Click in the plane to add orange and blue points.",
  finished: "That is as far as the playground trains.",
};

export class Controls {
  constructor(stage) {
    const { root, find, player, catalogue } = (this.stage = stage);
    find(".restart").onclick = () => player.restart();
    (this.play = find(".play")).onclick = () => player.toggle();
    find(".step").onclick = () => player.step();
    find(".scrub").oninput = ({ target }) => player.seek(target.valueAsNumber);
    find(".reseed").onclick = () => player.change({ seed: (player.setup.seed + 1) % 1e6 });
    for (const button of root.querySelectorAll("[data-data]")) {
      const { data } = button.dataset;
      button.onclick = () => data !== player.setup.data && player.change({ data, own: [] });
    }

    this.fields = [...root.querySelectorAll("[name]:not([name=example])")];
    for (const field of this.fields) {
      field.oninput = () => player.change({ [field.name]: isNaN(field.value) ? field.value : Number(field.value) });
    }
    find("[name=example]").oninput = ({ target }) => {
      player.open(catalogue.examples[target.value] ?? player.setup);
      player.touched = true;
    };
    root.addEventListener("pointerdown", ({ target }) => target.closest("details") || (find("details").open = false));
  }

  draw({ frame }) {
    const { find, player } = this.stage;
    if (this.shown !== player.setup) this.#show((this.shown = player.setup));
    const title = player.moving ? "Pause" : "Play";
    if (this.play.title !== title) {
      this.play.title = this.play.ariaLabel = title;
      this.play.querySelector("path").setAttribute("d", ICONS[title.toLowerCase()]);
    }
    write(find(".epoch"), String(frame.epoch));
    Object.assign(find(".scrub"), { max: Math.floor(player.furthest), value: Math.floor(player.position) });
    const ending = player.atEnd ? NOTICES[player.ending] : "";
    write(find(".notice"), player.problem || ending || (player.isLate ? "Waiting for the server…" : ""));
  }

  #show(setup) {
    const { root, find, catalogue } = this.stage;
    for (const field of this.fields) {
      const value = String(setup[field.name]);
      // A link may hold a value that the menu does not offer.
      if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
      field.value = value;
    }
    for (const output of root.querySelectorAll("[data-for]")) write(output, String(setup[output.dataset.for]));
    for (const button of root.querySelectorAll("[data-data]")) button.ariaPressed = button.dataset.data === setup.data;
    find("[name=noise]").disabled = find("[name=points]").disabled = setup.data === "own";
    find("[name=activation]").disabled = !setup.layers.length;
    find("[name=strength]").disabled = setup.penalty === "none";
    const example = Object.entries(catalogue.examples).find(([, other]) => same(other, setup));
    find("[name=example]").value = example?.[0] ?? "";
  }
}
