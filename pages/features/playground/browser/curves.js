// Training and validation loss so far. Dragging along them goes back in time.
import { blank, disc, line, number, stroke, within, write } from "./paint.js";

const LEAST_EPOCHS = 20;

// The next of 1, 2, 4, 6, 8, 10, 20… so that the axis seldom changes.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

export class Curves {
  constructor(stage) {
    const canvas = (this.canvas = (this.stage = stage).find(".curves"));
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons || !this.epochAt) return;
      canvas.setPointerCapture(event.pointerId);
      const { player } = stage;
      const epoch = Math.max(this.epochAt(within(canvas, event)[0] * canvas.clientWidth), 0);
      player.seek(Math.min(player.frames.findLastIndex((frame) => frame.epoch <= epoch + 0.5), player.furthest));
    };
  }

  draw({ frame, next, share }) {
    const { find, theme, player } = this.stage;
    const { pen, width, height } = blank(this.canvas, theme);
    const seen = player.frames.slice(0, Math.floor(player.furthest) + 1);
    const now = frame.epoch + share * (next.epoch - frame.epoch);
    const epochs = Math.max(seen.at(-1).epoch, now, LEAST_EPOCHS);
    const top = roundUp(Math.max(0.01, ...seen.map(({ training, validation }) => Math.max(training?.[0] ?? 0, validation?.[0] ?? 0))));
    const [left, right, high, low] = [2.3 * theme.rem, width - 5, 0.5 * theme.rem, height - 1.2 * theme.rem];
    const x = (epoch) => left + ((right - left) * epoch) / epochs;
    const y = (loss) => low - ((low - high) * loss) / top;
    this.epochAt = (across) => ((across - left) / (right - left)) * epochs;

    for (const loss of [0, top / 2, top]) stroke(pen, line([[left, y(loss)], [right, y(loss)]]), theme.border, 1);
    Object.assign(pen, { fillStyle: theme.text, textAlign: "right", globalAlpha: 0.75 });
    pen.fillText(top < 1e3 ? Number(top.toPrecision(1)) : top.toExponential(0), left - 5, high);
    pen.fillText("Loss", left - 5, (high + low) / 2);
    pen.fillText("0", left - 5, low);
    pen.fillText(Math.floor(epochs), right, low + 0.7 * theme.rem);
    pen.textAlign = "center";
    pen.fillText("Epoch", (left + right) / 2, low + 0.7 * theme.rem);
    if (player.position < player.furthest) stroke(pen, line([[x(now), high], [x(now), low]]), theme.green, 2);

    for (const [part, title, colour, dashes] of [["validation", "Validation", theme.primary, []], ["training", "Training", theme.text, [1, 4]]]) {
      const [loss, accuracy] = frame[part] ?? [];
      const right = typeof accuracy === "number" ? `, ${Math.floor(100 * accuracy + 1e-6)}% right` : "";
      write(find(`.losses .${part}`), frame[part] ? `${title} loss ${loss < 1e4 ? number(loss, 3) : loss.toExponential(0)}${right}` : `No ${part} points`);
      if (!frame[part]) continue;
      const points = seen.filter((own) => own[part]).map((own) => [x(own.epoch), y(own[part][0])]);
      const head = [x(now), y(loss + share * (next[part][0] - loss))];
      pen.setLineDash(dashes);
      stroke(pen, line(player.position < player.furthest ? points : [...points, head]), colour, theme.rem / 7);
      pen.fillStyle = colour;
      pen.fill(disc(...head, theme.rem / 5));
    }
  }
}
