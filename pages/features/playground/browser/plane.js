// The plane: the network's answer as a colour, its boundary, and the points.
import { nameOf, valuesOf } from "./network.js";
import { blank, contour, disc, fill, number, stroke, within, write } from "./paint.js";

const WASH = 0.52; // The background stays paler than the points on it.
const NEAR_STEPS = 2; // A click this close to one of your points removes it.

// From −1 to 1 as the colours run: an amount as it is, and a score as how sure the network is.
const answerOf = (score, scene) => (scene.regression ? score : Math.tanh(score / 2));
export const shading = (scene) => (score) => 127 * Math.max(-1, Math.min(answerOf(score, scene), 1));

// A square's values lie at its pixels' centres, so the picture overhangs by half a pixel.
export function paintUnder(canvas, values, colours, level) {
  const under = canvas.previousElementSibling.firstChild;
  fill(under, values, colours, level);
  under.style.scale = under.width / (under.width - 1);
}

export function markAxes(canvas, reach) {
  const ends = canvas.closest(".graph").querySelectorAll("b");
  ends.forEach((end, n) => write(end, number(n % 2 ? reach : -reach, reach % 1 ? 1 : 0)));
}

export class Plane {
  brush = "o";

  constructor(stage) {
    const { root, find, player, catalogue } = (this.stage = stage);
    const canvas = (this.canvas = find(".plane"));
    canvas.onpointermove = (event) => (this.pointer = within(canvas, event));
    canvas.onpointerleave = () => (this.pointer = null);
    canvas.onclick = (event) => this.#click(within(canvas, event), event.shiftKey);
    this.brushes = [...root.querySelectorAll("[data-brush]")];
    for (const button of this.brushes) button.onclick = () => (this.brush = button.dataset.brush);
    find(".clear").onclick = () => player.change({ own: [] });
    find(".undo").onclick = () => player.undo();
    markAxes(canvas, catalogue.edge);
  }

  draw(moment) {
    const { find, theme, catalogue, player, pointed } = this.stage;
    const { scene } = moment;
    const output = { layer: scene.units.length - 1, index: 0 };
    const unit = pointed ?? output;
    const isOutput = unit.layer === output.layer;
    const values = valuesOf(unit, moment, catalogue);
    const level = isOutput ? shading(scene) : (value) => value;
    paintUnder(this.canvas, values, theme.signed, (value) => level(value) * (scene.regression ? 1 : WASH));

    const { pen, width } = blank(this.canvas, theme);
    if (isOutput && !scene.regression) stroke(pen, contour(values, 0, width), theme.text, width / 220);
    this.#updatePoints(scene, width);

    write(find(".caption"), isOutput ? this.#caption(values, scene) : `${nameOf(unit, scene, catalogue)} alone`);
    for (const button of this.brushes) button.ariaPressed = button.dataset.brush === this.brush;
    find(".clear").disabled = !player.setup.own.length;
    find(".undo").disabled = !player.canUndo;
  }

  // The points have a canvas of their own, which is redrawn only when they change.
  #updatePoints(scene, width) {
    const { find, theme } = this.stage;
    const hasValidation = find(".held-out").checked;
    const key = `${width} ${devicePixelRatio} ${theme.key} ${hasValidation}`;
    if (scene === this.pointsScene && key === this.pointsKey) return;
    Object.assign(this, { pointsScene: scene, pointsKey: key });
    const { pen } = blank(find(".points"), theme);
    this.#drawPoints(pen, width, scene.training, scene.regression, false);
    if (hasValidation) this.#drawPoints(pen, width, scene.validation, scene.regression, true);
  }

  #drawPoints(pen, size, points, isRegression, isHollow) {
    const { theme, catalogue } = this.stage;
    const place = (value) => (size * (1 + value / catalogue.edge)) / 2;
    const radius = Math.max(size / 95, 2.5);
    // Points of one colour are drawn together, which is many times quicker than one by one.
    const byColour = new Map();
    for (const [x1, x2, target] of points) {
      const tenths = Math.round(10 * target);
      byColour.set(tenths, disc(place(x1), place(-x2), radius, byColour.get(tenths)));
    }
    for (const [tenths, path] of byColour) {
      const colour = `color-mix(in srgb, ${tenths < 0 ? theme.blue : theme.orange} ${10 * Math.abs(tenths)}%, ${theme.paper})`;
      if (!isHollow) stroke(pen, path, isRegression ? theme.text : theme.background, 2);
      pen.fillStyle = isHollow ? theme.background : colour;
      pen.fill(path);
      if (isHollow) stroke(pen, path, colour, radius / 2);
    }
  }

  #caption(values, scene) {
    if (!this.pointer) return "The network's answer";
    const { catalogue } = this.stage;
    const last = catalogue.sides.plane - 1;
    const [column, row] = this.pointer.map((share) => Math.round(share * last));
    const answer = answerOf(values[row * (last + 1) + column], scene);
    const [x1, x2] = [column, last - row].map((cell) => number(catalogue.edge * ((2 * cell) / last - 1), 1));
    const verdict = scene.regression ? number(answer, 1) : `${Math.round(50 + 50 * Math.abs(answer))}% ${answer < 0 ? "blue" : "orange"}`;
    return `At (${x1}, ${x2}): ${verdict}`;
  }

  #click([across, down], otherColour) {
    const { player, catalogue } = this.stage;
    const { own } = player.setup;
    const [x1, x2] = [across, 0.999 - down].map((share) => Math.floor(share * catalogue.ownSteps));
    const kept = own.filter((point) => Math.hypot(point.slice(1, 3) - x1, point.slice(3) - x2) >= NEAR_STEPS);
    const colour = (this.brush === "o") !== otherColour ? "o" : "b";
    if (kept.length < own.length) player.change({ own: kept });
    else if (own.length < catalogue.most.own) player.change({ own: [...own, colour + [x1, x2].map((step) => String(step).padStart(2, "0")).join("")] });
    else player.problem = `The limit is ${catalogue.most.own} points of your own. Click one to remove it.`;
  }
}
