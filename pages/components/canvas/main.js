// Follows the pen across the canvas, by mouse, finger or stylus, and holds Undo and Clear.
import { Ink } from "./ink.js";
import { Paper } from "./paper.js";
import { rehearse } from "./rehearsal.js";

const LOOK_MS = 50; // How often to look for the canvas, which comes and goes on its own.
const inks = {}; // By canvas. They outlast a page switch.

export default function (root, { data, client }) {
  const ink = (inks[data.name] ??= new Ink(data.name));
  Object.assign(root, { data, ink, client });
  root.watch ??= start(root);
  if (data.hasSendButton) return;
  if (!ink.down) root.querySelector("output").textContent = data.says;
  root.querySelector("p").textContent = data.problem;
  // A blank canvas needs no answer from a server that has never seen it.
  const answered = data.answered || (ink.strokes.length ? "" : ink.stamp);
  Object.assign(ink, { answered, followsMoves: data.followsMoves, send: () => post(root) });
  ink.sendIfDue();
}

// Resolves to whether the server answered. The answer's updates have then been shown.
async function post(root) {
  const { ink, client, data: { name } } = root, { send, stamp } = ink;
  try {
    const reply = await client.call(`pen-${name}`, () => ink.message, { isOptional: ink.down, isNeeded: () => root.isConnected });
    if (!root.isConnected && ink.send === send) ink.send = null;
    return Boolean(reply);
  } catch (error) {
    root.querySelector("p").textContent = error.message;
    ink.answered = stamp;
    return true;
  }
}

async function sendAndClear(root, button) {
  const { ink, client, data: { name } } = root, { message } = ink, problem = root.querySelector("p");
  if (!ink.strokes.length && root.hasSent) return; // The second half of a double tap.
  [button.disabled, problem.textContent] = [true, ""];
  try {
    root.hasSent = await client.call(`pen-${name}`, message, { isNeeded: () => root.isConnected });
    if (root.hasSent && ink.stamp === message.stamp) clear(root);
  } catch (error) {
    problem.textContent = error.message;
  }
  button.disabled = false;
}

function start(root) {
  const send = root.data.hasSendButton ? '<button class="send"><span>Send</span></button>' : "";
  root.innerHTML = `<button><span>Undo</span></button><button><span>Clear</span></button>${send}<output></output><p role="alert"></p>`;
  const [undoButton, clearButton, sendButton] = root.querySelectorAll("button");
  if (sendButton) sendButton.onclick = () => sendAndClear(root, sendButton);
  undoButton.onclick = () => undo(root);
  clearButton.onclick = () => {
    const { ink } = root, { strokes } = ink;
    if (!strokes.length) return;
    clear(root);
    ink.clearedDrawings = [...(ink.clearedDrawings ?? []), strokes];
  };
  // Another script takes the strokes, and the canvas is at once ready for the next drawing.
  const handOver = ({ detail }) => {
    if (!root.isConnected || detail.name !== root.data.name) return;
    detail.strokes = root.ink.strokes;
    clear(root);
  };
  document.addEventListener("take-ink", handOver);
  return setInterval(() => {
    if (!root.isConnected) return clearInterval(root.watch), document.removeEventListener("take-ink", handOver);
    const paper = Paper.find(root.data.name);
    if (paper && paper !== root.paper) attach(root, (root.paper = paper));
    paper?.mark(!root.ink.strokes.length);
  }, LOOK_MS);
}

function attach(root, paper) {
  const { ink, data: { sharpness, rehearsal } } = root, { canvas } = paper;
  const pointOf = (event) => paper.pointOf(event).map((value) => Math.round((10 * value) / sharpness) / 10);
  if (!paper.isRedrawn) redrawStrokes(root);
  paper.isRedrawn = true;
  canvas.onpointerdown = (event) => {
    if (!event.isPrimary || event.button || ink.down) return;
    canvas.setPointerCapture((paper.pointer = event.pointerId));
    ink.begin(pointOf(event));
  };
  canvas.onpointermove = (event) => ink.down && event.pointerId === paper.pointer && ink.extend(pointOf(event));
  canvas.onlostpointercapture = ({ pointerId }) => ink.down && pointerId === paper.pointer && ink.settle();
  if (rehearsal && !ink.strokes.length) {
    const { stamp } = ink, isOver = () => ink.stamp !== stamp || !root.isConnected || root.paper !== paper;
    rehearse(paper, rehearsal, sharpness, root.client, isOver);
  }
}

function redrawStrokes({ paper, ink, data: { sharpness } }) {
  paper?.redraw(ink.strokes.map((points) => points.map((point) => point.map((value) => value * sharpness))));
}

function undo(root) {
  if (!root.ink.strokes.length && root.ink.clearedDrawings?.length) {
    root.ink.settle(root.ink.clearedDrawings.pop());
    return redrawStrokes(root);
  }
  if (root.ink.strokes.length <= 1) return clear(root);
  root.paper?.undo();
  root.ink.settle(root.ink.strokes.slice(0, -1));
}

function clear(root) {
  if (!root.ink.strokes.length) return;
  root.ink.settle([]);
  root.paper?.clear();
}
