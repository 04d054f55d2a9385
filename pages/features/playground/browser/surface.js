// A single neuron's loss over its first two parameters, and the path that descent takes on it.
import { parametersOf } from "./editor.js";
import { blend } from "./frames.js";
import { blank, contour, disc, line, ramp, stroke, within, write } from "./paint.js";
import { markAxes, paintUnder } from "./plane.js";

const CONTOURS = 11;
const SHOWN_STEPS = 1500, DOTTED_STEPS = 80;
const FLOOR = 0.05; // Heights are ln(loss + this), so that the valley's floor has contours too.

export class Surface {
  constructor(stage) {
    const canvas = (this.canvas = (this.stage = stage).find(".surface"));
    canvas.onclick = (event) => {
      const { player } = stage;
      const [across, down] = within(canvas, event);
      const { reach } = player.frame;
      if (!reach) return;
      player.setParameters({ 0: reach * (2 * across - 1), 1: reach * (1 - 2 * down) });
    };
  }

  draw({ frame, next, share, scene }) {
    const { theme, player, catalogue } = this.stage;
    if (scene.setup.layers.length) return;
    const { pen, width } = blank(this.canvas, theme);
    this.canvas.previousElementSibling.hidden = !frame.reach;
    if (!frame.reach) return;
    const names = parametersOf({ layer: 1, index: 0 }, scene, catalogue);
    this.canvas.closest(".graph").querySelectorAll("i span").forEach((title, n) => write(title, names[1 - n].name));
    markAxes(this.canvas, next.reach);

    const heights = blend(next.surface, frame.surface, frame.reach === next.reach ? 1 - share : 0).map((loss) => Math.log(loss + FLOOR));
    const [lowest, highest] = [Math.min(...heights), Math.max(...heights) + 1e-6];
    if (this.theme !== theme) Object.assign(this, { theme, colours: ramp(theme.primary, theme.paper, theme.paper) });
    paintUnder(this.canvas, heights, this.colours, (height) => -95 * ((highest - height) / (highest - lowest)) ** 1.5);
    const contours = new Path2D();
    for (let n = 0.3; n < CONTOURS; n++) contour(heights, lowest + (n / CONTOURS) * (highest - lowest), width, contours);
    stroke(pen, contours, theme.text, 1, 0.22);

    // Each frame has the steps that led to it, and its state shows any move made by hand.
    const past = player.frames.slice(0, Math.floor(player.position) + 1).slice(-SHOWN_STEPS);
    const steps = past.flatMap(({ path, state }) => [...pairs(path).slice(0, -1), [state[0], state[1]]]).slice(-SHOWN_STEPS);
    const coming = [steps.at(-1), ...(share ? pairs(next.path) : [])];
    const along = share * (coming.length - 1);
    const head = blend(coming[Math.floor(along)], coming[Math.ceil(along)], along % 1);
    const place = ([first, second]) => [first, -second].map((value) => (width * (1 + value / next.reach)) / 2);
    const points = [...steps, ...coming.slice(1, Math.floor(along) + 1)].map(place);

    stroke(pen, line([...points, place(head)]), theme.text, width / 220, 0.75);
    pen.fillStyle = theme.text;
    pen.fill(points.slice(0, DOTTED_STEPS).reduce((dots, point) => disc(...point, width / 140, dots), new Path2D()));
    const ball = disc(...place(head), width / 50);
    stroke(pen, ball, theme.background, 4);
    pen.fillStyle = theme.green;
    pen.fill(ball);
  }
}

const pairs = (numbers) => Array.from({ length: numbers.length / 2 }, (_, n) => [numbers[2 * n], numbers[2 * n + 1]]);
