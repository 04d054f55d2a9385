// A class card's examples, and its button: add the doodle, hold to record, or choose pictures.
import { captureFrame, extractBase64 } from "../../../components/browser/live_camera.js";

const RECORDING_MS = 100; // Between frames.
const HINT_MS = 1800;
const BUTTONS = { Doodle: "Add drawing", Camera: "Hold to record", Upload: "Add images" };
const HINTS = { Doodle: "Draw an example, then add it", Camera: "Show it to the camera", Upload: "Drop images here" };
// By card, the examples that the page has yet to show. They outlast a lost connection and a page switch.
const outboxes = {};

export function showCard(root, { data, setTriggerValue, client }) {
  const isStored = (key) => data.samples.some((sample) => sample.key === key);
  Object.assign(root, { data, client, trigger: setTriggerValue, removedKeys: (root.removedKeys ?? []).filter(isStored) });
  root.dataset.name = data.name;
  root.parts ??= build(root);
  outboxes[data.card] = (outboxes[data.card] ?? []).filter(({ storedKey }) => !storedKey);
  paint(root);
}

function build(root) {
  root.innerHTML = '<div class="samples"></div><div class="foot"><button class="add"></button><output></output></div><p role="alert"></p>';
  const [samples, button, count, problem] = root.querySelectorAll(".samples, .add, output, p");
  const isPress = ({ key, repeat }) => (key === " " || key === "Enter") && !repeat;
  button.onclick = () => ({ Doodle: addDoodle, Upload: choosePictures })[root.data.source]?.(root);
  button.onpointerdown = (event) => event.button || (button.setPointerCapture(event.pointerId), record(root));
  button.onkeydown = (event) => isPress(event) && record(root);
  button.onlostpointercapture = button.onkeyup = button.onblur = () => endRecording(root);
  button.oncontextmenu = (event) => event.preventDefault(); // A long touch would open it.
  return { samples, button, count, problem };
}

function addDoodle(root) {
  if (isFull(root)) return;
  const detail = { name: root.data.canvas, strokes: [] };
  document.dispatchEvent(new CustomEvent("take-ink", { detail }));
  detail.strokes.length ? post(root, { strokes: detail.strokes }, { count: 1, pictures: [""] }) : hint(root, "Draw it first");
}

function choosePictures(root) {
  root.getRootNode().host.closest("[class*=st-key-card-]").querySelector("input[type=file]").click();
}

function record(root) {
  if (root.data.source !== "Camera" || root.recording || isFull(root)) return;
  if (!captureFrame()) return hint(root, "The camera is not on yet");
  const frames = [], longest = Math.min(root.data.longest, root.data.room);
  const take = () => {
    const frame = captureFrame();
    if (frame) frames.push(frame); // A busy computer's camera can miss one.
    root.isConnected && frames.length < longest ? paint(root) : endRecording(root);
  };
  root.recording = { frames, timer: setInterval(take, RECORDING_MS) };
  take();
}

function endRecording(root) {
  if (!root.recording) return;
  const { frames, timer } = root.recording;
  clearInterval(timer);
  root.recording = null;
  if (frames.length) post(root, { frames: frames.map(extractBase64) }, preview(frames));
}

const preview = (frames) => ({ count: frames.length, pictures: frames.slice(-4) });

function isFull(root) {
  if (root.data.room <= 0) hint(root, "Full: remove some first");
  return root.data.room <= 0;
}

function hint(root, text) {
  root.hint = text;
  paint(root);
  setTimeout(() => ((root.hint = null), paint(root)), HINT_MS);
}

async function post(root, example, shown) {
  const { card } = root.data, isStored = (key) => root.data.samples.some((sample) => sample.key === key);
  outboxes[card].push(shown);
  root.parts.problem.textContent = "";
  paint(root);
  try {
    shown.storedKey = (await root.client.call("add-example", { card, ...example })).key;
  } catch (error) {
    root.parts.problem.textContent = error.message;
  }
  // Otherwise the rerun that the new example causes takes it from the outbox.
  if (!shown.storedKey || isStored(shown.storedKey)) outboxes[card] = outboxes[card].filter((other) => other !== shown);
  paint(root);
}

function remove(root, key) {
  root.trigger("remove", (root.removedKeys = [...root.removedKeys, key]));
  paint(root);
}

function paint(root) {
  const { data, recording, parts: { samples, button, count } } = root, outbox = outboxes[data.card];
  const kept = data.samples.filter(({ key }) => !root.removedKeys.includes(key));
  const all = [...kept, ...outbox, ...(recording ? [preview(recording.frames)] : [])];
  const total = all.reduce((sum, sample) => sum + sample.count, 0), state = all.map(({ key, count }) => key ?? count).join();
  if (state !== root.painted) samples.replaceChildren(...all.map((sample) => tile(root, sample)).reverse());
  root.painted = state;
  samples.dataset.hint = HINTS[data.source];
  button.textContent = root.hint ?? (recording ? "Recording…" : BUTTONS[data.source]);
  button.ariaDescription = data.name;
  button.classList.toggle("recording", !!recording);
  count.textContent = total || "";
}

// A recording is one tile, and is removed as one.
function tile(root, { key, count, pictures }) {
  const title = count > 1 ? `Remove this recording of ${count} frames` : "Remove this example";
  const made = Object.assign(document.createElement("button"), { className: "sample", title, disabled: !key });
  made.append(...pictures.filter(Boolean).map((src) => Object.assign(new Image(), { src, alt: "", draggable: false })));
  if (count > 1) made.dataset.count = count;
  made.onclick = () => remove(root, key);
  return made;
}
