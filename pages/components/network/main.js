// Takes what the server sends to a view. The page's other scripts can show it frames too:
//   document.dispatchEvent(new CustomEvent("network-frame", { detail: { name, frame } }))
import { Builder } from "./builder.js";
import { unpackDiagram, unpackFrame } from "./packing.js";
import { View } from "./view.js";

const FRAME_MS = 140;
const KEPT_DIAGRAMS = 8;
const diagrams = new Map(); // By id. Each is fetched once.
const roots = new Map(); // By name.

export default async function (root, { data, rerunData, setTriggerValue, client }) {
  if (data.builder) return (root.builder ??= new Builder(root)).show(data.builder, setTriggerValue);
  root.newest = data;
  if (!data.id) return;
  if (!diagrams.has(data.id)) {
    await (root.fetching ??= fetchDiagram(root, client).finally(() => (root.fetching = null)));
    if (root.newest !== data || !diagrams.has(data.id)) return;
  }
  root.view ??= new View(root);
  root.view.onOpen = (steps) => client.call(`${data.name}-opened`, steps);
  root.view.selector.update(rerunData.selection, (selection) => setTriggerValue("select", selection));
  roots.set(data.name, root);

  // A refresh that brings the same frames does not play them again.
  const reel = data.id + data.frames.map(({ numbers }) => numbers).join();
  const isRefresh = reel === root.reel;
  Object.assign(root, { data, reel });
  if (isRefresh) return show(root, root.packed);
  const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
  for (const frame of isStill ? [] : data.frames.slice(0, -1)) {
    await show(root, frame);
    await new Promise((resolve) => setTimeout(resolve, FRAME_MS));
    if (root.reel !== reel) return;
  }
  await show(root, data.frames.at(-1));
}

async function fetchDiagram(root, client) {
  let requestedId;
  while (root.newest.id && requestedId !== root.newest.id) {
    requestedId = root.newest.id;
    const reply = await client.call(`${root.newest.name}-diagram`, null, { isNeeded: () => root.isConnected });
    if (reply?.diagram) diagrams.set(reply.id, unpackDiagram(reply.diagram));
    if (diagrams.size > KEPT_DIAGRAMS) diagrams.delete(diagrams.keys().next().value);
  }
}

async function show(root, packed) {
  const { id, name, share } = root.data, turn = (root.turn = Symbol());
  root.packed = packed;
  const [diagram, frame] = await Promise.all([diagrams.get(id), packed ? unpackFrame(packed, diagrams.get(id)) : null]);
  if (root.turn !== turn) return;
  root.view.show(diagram, frame, { share });
  root.dispatchEvent(new CustomEvent("network-shown", { bubbles: true, composed: true, detail: { name, hasFrame: Boolean(frame) } }));
}

document.addEventListener("network-frame", ({ detail: { name, frame } }) => roots.has(name) && show(roots.get(name), frame));
