// A run's snapshots: followed as they come, and then replayed or scrubbed, on the map and in the view.
import { applyClassColours, attachSpriteSheet, renderLegend, ScatterPlot } from "../../../components/browser/scatter_plot.js";

const REPLAY_MS = 450;
const PLOT_EXTENT = 210; // The positions of every snapshot have a root mean square radius of 100.
const PLOT_MARKUP = '<div class="map"><div class="plot"></div><ul class="legend"></ul></div>';
const MARKUP = `${PLOT_MARKUP}
  <small></small>
  <div class="scrubber"><button>Replay</button><input type="range" min="0" aria-label="Moment of the run"></div>`;
let parts = {}; // The latest run's scene and snapshots, by name. Each is fetched once.

export default async function (root, { data, client }) {
  root.newest = data;
  await root.fetching;
  if (root.newest !== data) return;
  const missing = data.names.filter((name) => !parts[name]);
  const reply = missing.length && (await (root.fetching = client.call("snapshots", missing, { isNeeded: () => root.isConnected })));
  parts = Object.fromEntries(data.names.map((name) => [name, parts[name] ?? reply?.parts[name]]));
  const [scene, ...snapshots] = data.names.map((name) => parts[name]), kept = snapshots.filter(Boolean);
  if (!data.names.length) pause(root), root.replaceChildren(), (root.scene = null);
  if (!scene || !kept.length) return;
  const isFollowing = root.scene !== scene || (root.snapshot === root.snapshots.at(-1) && !root.playing);
  root.snapshots = kept;
  if (root.scene !== scene) build(root, scene, data.view);
  root.querySelector("input").max = kept.length - 1;
  root.querySelector("button").disabled = data.live || kept.length < 2;
  if (isFollowing) show(root, kept.length - 1);
  root.map.update(); // The theme may have changed.
  applyClassColours(root);
}

function build(root, scene, view) {
  pause(root);
  root.innerHTML = MARKUP;
  const [button, slider] = root.querySelectorAll("button, input");
  Object.assign(root, { scene, view, snapshot: null, map: createPlot(root, scene, () => root.snapshot) });
  root.figure = { draw: (copy, context) => drawFigure(root, copy, context), getAnimation: () => ({ frameCount: root.snapshots.length, frameMs: REPLAY_MS }) };
  slider.oninput = () => (pause(root), show(root, slider.valueAsNumber));
  button.onclick = () => (root.playing ? pause(root) : play(root, 0));
  // The view may arrive after its first frame was sent.
  root.greeter?.abort();
  root.greeter = new AbortController();
  const greet = ({ detail }) => root.isConnected && detail.name === view && !detail.hasFrame && showFrame(root);
  document.addEventListener("network-shown", greet, { signal: root.greeter.signal });
}

function createPlot(root, scene, getSnapshot) {
  const { classes, labels } = scene;
  const describePoint = (index) => {
    const [label, prediction] = [labels[index], getSnapshot().predictions[index]];
    return `${classes[label]}, read ${prediction === label ? "right" : `as ${classes[prediction]}`}`;
  };
  const plot = new ScatterPlot(root.querySelector(".plot"), scene, `PCA of the ${scene.layer_title}.`, describePoint);
  plot.update({ extent: PLOT_EXTENT });
  renderLegend(root.querySelector(".legend"), scene, [plot]);
  attachSpriteSheet(root, scene);
  return plot;
}

function describeSnapshot({ labels, are_held_out, layer_title }, { predictions, epoch, explained_variance }) {
  const accuracy = predictions.filter((prediction, index) => prediction === labels[index]).length / labels.length;
  const images = `${labels.length.toLocaleString("en")} ${are_held_out ? "validation" : "training"} images`;
  return [
    explained_variance ? `PCA of the ${layer_title}: ${(100 * explained_variance).toFixed(0)}% of its variance` : `The ${layer_title} is the same for every image`,
    `Epoch ${epoch.toFixed(2)}: ${(100 * accuracy).toFixed(1)}% right of ${images}`,
  ];
}

function drawFigure({ scene, snapshots, snapshot: visibleSnapshot }, copy, context) {
  const snapshot = snapshots[context.frameIndex] ?? visibleSnapshot;
  copy.innerHTML = PLOT_MARKUP;
  createPlot(copy, scene, () => snapshot).update({ positions: snapshot.positions, pixelRatio: context.pixelRatio });
  applyClassColours(copy);
  Object.assign(context, { caption: `${describeSnapshot(scene, snapshot).join(". ")}.`, networkFrame: snapshot.frame });
}

function show(root, index) {
  const snapshot = root.snapshots[index], lines = describeSnapshot(root.scene, snapshot);
  Object.assign(root.querySelector("input"), { value: index, ariaValueText: lines[1] });
  if (snapshot === root.snapshot) return;
  root.snapshot = snapshot;
  root.querySelector("small").textContent = lines.join("\n");
  root.map.movePoints(snapshot.positions);
  showFrame(root);
}

function showFrame({ view, snapshot }) {
  document.dispatchEvent(new CustomEvent("network-frame", { detail: { name: view, frame: snapshot.frame } }));
}

function play(root, index) {
  if (index >= root.snapshots.length || !root.isConnected) return pause(root);
  root.querySelector("button").textContent = "Hold";
  root.playing = setTimeout(play, REPLAY_MS, root, index + 1);
  show(root, index);
}

function pause(root) {
  clearTimeout(root.playing);
  root.playing = null;
  root.querySelector("button")?.replaceChildren("Replay");
}
