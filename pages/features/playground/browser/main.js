// The Playground: a player that holds the frames, and views that draw the moment it is at.
import { Controls } from "./controls.js";
import { Curves } from "./curves.js";
import { Editor } from "./editor.js";
import { markup } from "./markup.js";
import { Network } from "./network.js";
import { readTheme } from "./paint.js";
import { Plane } from "./plane.js";
import { Player, same } from "./player.js";
import { Surface } from "./surface.js";

const THEME_CHECK_MS = 300;
const REPORT_MS = 150; // A slider that is being dragged causes one rerun, not one for each step.
const FIGURE_FRAME_MS = 120;

export default function (root, { data, setTriggerValue, client }) {
  root.send = async (request) => {
    reportSetup(root, request.setup, setTriggerValue);
    try {
      return (await client.call("playground", request, { isNeeded: () => root.isConnected })) ?? {};
    } catch (error) {
      return { problem: error.message };
    }
  };
  root.serverSetup = data.setup;
  root.classList.toggle("is-embedded", data.isEmbedded);
  const player = (root.player ??= start(root, data));
  if (data.waits && data.step !== root.step) player.waitAtStart(data.setup);
  else if (data.link !== root.link) player.open(data.setup);
  Object.assign(root, { link: data.link, step: data.step });
}

function reportSetup(root, setup, setTriggerValue) {
  if (same(setup, root.reportedSetup ?? root.serverSetup) && same(setup, root.serverSetup)) return;
  clearTimeout(root.reportTimer);
  root.reportTimer = setTimeout(() => root.player && setTriggerValue("setup", { link: root.link, setup: (root.reportedSetup = root.player.setup) }), REPORT_MS);
}

// Draw the run on a slide, up to the frame `context.frameIndex` or else the one on the screen.
function drawFigure({ catalogue, player, find }, root, context) {
  const position = context.frameIndex ?? Math.floor(player.position), frame = player.frames[position];
  if (!frame) throw new Error("The Playground has not started yet. Try again in a moment.");
  const { setup } = frame.scene, theme = { ...readTheme(root), pixelRatio: context.pixelRatio };
  root.innerHTML = markup(catalogue);
  const stage = { root, catalogue, theme, player: { frames: player.frames, position, furthest: position, setup }, find: (selector) => root.querySelector(selector) };
  stage.find(".held-out").checked = find(".held-out").checked;
  for (const View of [Network, Plane, Curves, Surface]) new View(stage).draw({ ...frame, frame, next: frame, share: 0 });
  const activation = setup.layers.length ? `Activation: ${find("[name=activation]").selectedOptions[0].text}. ` : "Purple is low loss. ";
  context.caption = `Epoch ${frame.epoch}. ${activation}Learning rate: ${setup.rate}. Weights and outputs: orange is positive, blue is negative.`;
}

function start(root, data) {
  const { catalogue } = data;
  root.innerHTML = markup(catalogue);
  root.link = data.link;
  const player = new Player(catalogue, data.setup, (message) => root.send(message));
  // What the views share. A unit is { layer, index }, and layer 0 is the inputs.
  const stage = { root, catalogue, player, find: (selector) => root.querySelector(selector), pointed: null, picked: null };
  const views = [Controls, Network, Editor, Plane, Curves, Surface].map((View) => new View(stage));
  root.figure = {
    draw: (copy, context) => drawFigure(stage, copy, context),
    getAnimation: () => ({ frameCount: Math.floor(player.position) + 1, frameMs: FIGURE_FRAME_MS }),
  };

  const redraw = () => (player.changed = true);
  for (const event of ["pointermove", "pointerout", "click", "input", "keydown", "focusin", "focusout"]) {
    root.addEventListener(event, redraw);
  }
  const watcher = new ResizeObserver(redraw);
  watcher.observe(root);

  let [before, themeRead] = [performance.now(), -Infinity];
  requestAnimationFrame(function tick(now) {
    if (!root.isConnected) {
      root.player = null;
      return watcher.disconnect();
    }
    requestAnimationFrame(tick);
    player.advance(Math.max(now - before, 0) / 1000);
    before = now;
    if (now - themeRead > THEME_CHECK_MS) {
      const theme = readTheme(root);
      if (theme.key !== stage.theme?.key) {
        stage.theme = theme;
        redraw();
      }
      themeRead = now;
    }
    if (!player.changed || !player.frames.length) return;
    player.changed = false;
    const moment = player.moment();
    for (const view of views) view.draw(moment);
  });
  return player;
}
